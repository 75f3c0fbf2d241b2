#include "common/text.h"

#include <string.h>

enum {
    LONGEST_WORD = 64
};

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Not tolower(): in a Turkish locale that does not turn the I of "GIB" into i. */
static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

struct span span_trim_space(struct span text)
{
    while (text.length && is_space(text.start[0]))
        text.start++, text.length--;
    while (text.length && is_space(text.start[text.length - 1]))
        text.length--;
    return text;
}

struct span span_trim(struct span text)
{
    text = span_trim_space(text);
    if (text.length >= 2 && (text.start[0] == '"' || text.start[0] == '\'') &&
        text.start[text.length - 1] == text.start[0])
        return span_trim_space((struct span){text.start + 1, text.length - 2});
    return text;
}

bool span_equals(struct span text, const char *word)
{
    return strlen(word) == text.length && memcmp(text.start, word, text.length) == 0;
}

bool span_list_has(const char *list, char separator, const char *word)
{
    for (struct span rest = span_of(list); rest.start;)
        if (span_equals(span_split(&rest, separator), word))
            return true;
    return false;
}

bool span_equals_any_case(struct span text, const char *word)
{
    if (strlen(word) != text.length)
        return false;
    for (size_t i = 0; i < text.length; i++)
        if (lower(text.start[i]) != lower(word[i]))
            return false;
    return true;
}

struct span span_split(struct span *rest, char separator)
{
    struct span part = *rest;
    const char *end = memchr(part.start, separator, part.length);
    if (!end) {
        *rest = (struct span){NULL, 0};
        return part;
    }
    part.length = (size_t)(end - part.start);
    *rest = (struct span){end + 1, rest->length - part.length - 1};
    return part;
}

bool span_to_u64(struct span text, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < text.length; i++)
        if (!is_digit(text.start[i]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, (uint64_t)(text.start[i] - '0'), &sum))
            return false;
    *value = sum;
    return text.length > 0;
}

bool span_take_decimal(struct span *rest, struct decimal *number)
{
    *number = (struct decimal){.scale = 1};
    size_t at = 0;
    while (at < rest->length && is_digit(rest->start[at]))
        at++;
    size_t digits = at;
    if (digits && !span_to_u64((struct span){rest->start, digits}, &number->whole))
        return false;
    if (at < rest->length && rest->start[at] == '.') {
        for (at++; at < rest->length && is_digit(rest->start[at]); at++, digits++) {
            if (number->scale > UINT64_MAX / 100)
                continue; /* further digits are worth less than a byte of any unit */
            number->fraction = number->fraction * 10 + (uint64_t)(rest->start[at] - '0');
            number->scale *= 10;
        }
    }
    *rest = (struct span){rest->start + at, rest->length - at};
    return digits > 0;
}

bool decimal_times(struct decimal number, uint64_t unit, uint64_t *product)
{
    uint64_t part = (uint64_t)((unsigned __int128)number.fraction * unit / number.scale);
    return !__builtin_mul_overflow(number.whole, unit, product) &&
           !__builtin_add_overflow(*product, part, product);
}

size_t text_distance(struct span a, struct span b)
{
    if (a.length > LONGEST_WORD || b.length > LONGEST_WORD)
        return a.length > b.length ? a.length : b.length;
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= b.length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a.length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b.length; j++) {
            size_t replaced = diagonal + (lower(a.start[i - 1]) != lower(b.start[j - 1]));
            size_t shifted = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[b.length];
}

int text_hex_digit(char c)
{
    if (is_digit(c))
        return c - '0';
    return lower(c) >= 'a' && lower(c) <= 'f' ? lower(c) - 'a' + 10 : -1;
}

uint64_t text_hash(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

bool text_path_is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 &&
           (length == 1 || !path[length] || path[length] == '/');
}
