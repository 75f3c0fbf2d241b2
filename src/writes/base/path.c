#include "writes/base/path.h"

#include "common/hash.h"

static char *put_digits(char *out, uint64_t number, unsigned base)
{
    if (number >= base)
        out = put_digits(out, number / base, base);
    *out++ = "0123456789abcdef"[number % base];
    *out = '\0';
    return out;
}

char *path_put_number(char *out, uint64_t number)
{
    return put_digits(out, number, 10);
}

char *path_put_hex(char *out, uint64_t number)
{
    return put_digits(out, number, 16);
}

uint64_t path_take_number(const char **text, unsigned base)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t number = 0;
    for (const char *digit; (digit = memchr(digits, **text, base)); ++*text)
        number = number * base + (uint64_t)(digit - digits);
    return number;
}

bool path_append(char *path, const char *name)
{
    size_t length = strlen(path);
    if (length + strlen(name) + 2 > PATH_MAX)
        return false;
    stpcpy(stpcpy(path + length, "/"), name);
    return true;
}

bool path_ends_with(const char *path, const char *end)
{
    size_t length = strlen(path), end_length = strlen(end);
    return length >= end_length && strcmp(path + length - end_length, end) == 0;
}

struct fd_path path_of_fd(long fd)
{
    struct fd_path path;
    path_put_number(stpcpy(path.text, "/proc/self/fd/"), (uint64_t)fd);
    return path;
}

uint64_t path_hash(uint64_t seed, const char *text, size_t length)
{
    uint64_t hash = hash_add(seed, length), word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = hash_add(hash, word);
    }
    for (word = 0; length--;)
        word = word << 8 | (unsigned char)text[length];
    return hash_mix(hash ^ word);
}
