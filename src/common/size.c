#include "common/size.h"

#include "common/sys.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Splits "1.5 GB" into the number and its unit. */
static int take_number(struct span text, const char *example, struct decimal *number,
                       struct span *unit, struct error *error)
{
    *unit = text;
    *number = (struct decimal){.scale = 1};
    if (!text.length)
        return error_set(error, "the value is empty; write it like %s", example);
    if (text.start[0] == '-')
        return error_set(error, "'%.*s' is negative; write it like %s", SPAN_ARGS(text), example);
    if (!span_take_decimal(unit, number)) {
        bool digit = text.start[0] >= '0' && text.start[0] <= '9';
        return error_set(error, "'%.*s' %s; write it like %s", SPAN_ARGS(text),
                         digit ? "is too large" : "does not start with a number", example);
    }
    if (unit->length && unit->start[0] == ',')
        return error_set(error,
                         "'%.*s' has a comma; use a point for decimals and no thousands separator",
                         SPAN_ARGS(text));
    *unit = span_trim(*unit);
    return 0;
}

static uint64_t unit_bytes(struct span unit)
{
    if (!unit.length || span_equals_any_case(unit, "b"))
        return 1;
    struct span prefix = {unit.start, 1}, rest = {unit.start + 1, unit.length - 1};
    if (rest.length && !span_equals_any_case(rest, "b") && !span_equals_any_case(rest, "i") &&
        !span_equals_any_case(rest, "ib"))
        return 0;
    static const char *const prefixes[] = {"k", "m", "g", "t", "p"};
    for (unsigned i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (span_equals_any_case(prefix, prefixes[i]))
            return KIB << (10 * i);
    return 0;
}

int size_parse(struct span text, enum size_rules rules, uint64_t *bytes, struct error *error)
{
    struct decimal number;
    struct span unit;
    text = span_trim(text);
    if (take_number(text, "8G or 512M", &number, &unit, error))
        return -1;
    uint64_t factor = unit_bytes(unit);
    if (!factor)
        return error_set(error, "'%.*s' has the unknown unit '%.*s'; use K, M, G or T",
                         SPAN_ARGS(text), SPAN_ARGS(unit));
    if (!decimal_times(number, factor, bytes) || *bytes > SIZE_MAX_BYTES)
        return error_set(error, "'%.*s' is too large; the most is 1024T", SPAN_ARGS(text));
    bool zero = !number.whole && !number.fraction;
    if (!unit.length && !zero && *bytes < MIB && !(rules & SIZE_SMALL_OK && !number.fraction))
        return error_set(error, "'%.*s' has no unit; did you mean %.*s%c?", SPAN_ARGS(text),
                         SPAN_ARGS(text), *bytes < 512 ? 'G' : 'M');
    if (!*bytes && !(rules & SIZE_ZERO_OK))
        return error_set(error, "'%.*s' is zero; give a size such as 8G", SPAN_ARGS(text));
    return 0;
}

int amount_parse(struct span text, enum size_rules rules, struct amount *amount,
                 struct error *error)
{
    *amount = (struct amount){0};
    text = span_trim(text);
    if (!text.length || text.start[text.length - 1] != '%')
        return size_parse(text, rules, &amount->bytes, error);

    struct decimal number;
    struct span unit;
    uint64_t millionths;
    if (take_number(text, "12.5%", &number, &unit, error))
        return -1;
    if (unit.length != 1)
        return error_set(error, "'%.*s' is not a percentage such as 12.5%%", SPAN_ARGS(text));
    if (!decimal_times(number, 10000, &millionths) || millionths > 1000000)
        return error_set(error, "'%.*s' is more than 100%%", SPAN_ARGS(text));
    if (!millionths && !(rules & SIZE_ZERO_OK))
        return error_set(error, "'%.*s' is zero; give a share such as 50%%", SPAN_ARGS(text));
    amount->millionths = (uint32_t)millionths;
    return 0;
}

uint64_t amount_of(struct amount amount, uint64_t whole_bytes)
{
    if (!amount.millionths)
        return amount.bytes;
    return (uint64_t)((unsigned __int128)whole_bytes * amount.millionths / 1000000);
}

int duration_parse(struct span text, uint64_t *duration_ns, struct error *error)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"", SECOND_NS},          {"ms", SECOND_NS / 1000}, {"s", SECOND_NS},
        {"m", 60 * SECOND_NS},    {"min", 60 * SECOND_NS},  {"h", 3600 * SECOND_NS},
        {"d", 86400 * SECOND_NS},
    };
    struct decimal number;
    struct span unit;
    text = span_trim(text);
    if (take_number(text, "30s or 10m", &number, &unit, error))
        return -1;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (!span_equals_any_case(unit, units[i].name))
            continue;
        if (!decimal_times(number, units[i].ns, duration_ns) ||
            *duration_ns > 3650 * (86400 * SECOND_NS))
            return error_set(error, "'%.*s' is too long; the most is 3650d", SPAN_ARGS(text));
        if (!*duration_ns)
            return error_set(error, "'%.*s' is zero; give a time such as 30s", SPAN_ARGS(text));
        return 0;
    }
    return error_set(error, "'%.*s' has the unknown unit '%.*s'; use ms, s, m, h or d",
                     SPAN_ARGS(text), SPAN_ARGS(unit));
}

/* Integers only: "%f" would print the host program's decimal comma. */
struct short_text size_text(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    unsigned unit = bytes ? (unsigned)(63 - __builtin_clzll(bytes)) / 10 : 0;
    uint64_t factor = (uint64_t)1 << (10 * unit);
    uint64_t hundredths = (uint64_t)(((unsigned __int128)bytes * 100 + factor / 2) / factor);
    uint64_t whole = hundredths / 100;
    unsigned rest = (unsigned)(hundredths % 100);

    struct short_text out;
    if (!rest)
        snprintf(out.text, sizeof out.text, "%" PRIu64 " %s", whole, names[unit]);
    else if (rest % 10 == 0)
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%u %s", whole, rest / 10, names[unit]);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%02u %s", whole, rest, names[unit]);
    return out;
}

struct short_text amount_text(struct amount amount)
{
    struct short_text out = size_text(amount.bytes);
    if (!amount.millionths)
        return out;
    int length = snprintf(out.text, sizeof out.text, "%u.%04u", amount.millionths / 10000,
                          amount.millionths % 10000);
    while (out.text[length - 1] == '0')
        length--;
    length -= out.text[length - 1] == '.';
    out.text[length] = '%', out.text[length + 1] = '\0';
    return out;
}

struct short_text duration_text(uint64_t duration_ns)
{
    struct short_text out;
    unsigned long ms = duration_ns / 1000000, s = ms / 1000;
    if (ms < 1000)
        snprintf(out.text, sizeof out.text, "%lu ms", ms);
    else if (s < 10 && ms % 1000 >= 100)
        snprintf(out.text, sizeof out.text, "%lu.%lu s", s, ms % 1000 / 100);
    else if (s < 120)
        snprintf(out.text, sizeof out.text, "%lu s", s);
    else if (s < 7200)
        snprintf(out.text, sizeof out.text, "%lu min", s / 60);
    else
        snprintf(out.text, sizeof out.text, "%lu h %02lu min", s / 3600, s % 3600 / 60);
    return out;
}
