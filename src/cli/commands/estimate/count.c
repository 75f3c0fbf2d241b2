#include "cli/commands/estimate/count.h"

#include "common/text.h"

#define MAX_EXPONENT 19

static bool parse_exponent(struct span rest, uint64_t *exponent)
{
    static const char *const suffixes[] = {"", "k", "m", "b", "t"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        if (span_equals_any_case(rest, suffixes[i])) {
            *exponent = 3 * i;
            return true;
        }
    }
    if (rest.start[0] != 'e' && rest.start[0] != 'E')
        return false;
    size_t skip = rest.length > 1 && rest.start[1] == '+' ? 2 : 1;
    return span_to_u64((struct span){rest.start + skip, rest.length - skip}, exponent);
}

int count_parse(const char *text, uint64_t most, uint64_t *count, struct error *error)
{
    struct span whole = span_trim(span_of(text)), rest = whole;
    struct decimal number;
    uint64_t exponent, unit = 1;
    if (!span_take_decimal(&rest, &number) || !parse_exponent(span_trim(rest), &exponent))
        return error_set(error, "'%.*s' is not a count such as 7B, 350M or 1e9", SPAN_ARGS(whole));
    for (uint64_t i = 0; i < exponent && i < MAX_EXPONENT; i++)
        unit *= 10;
    if (exponent > MAX_EXPONENT || !decimal_times(number, unit, count) || *count > most)
        return error_set(error, "'%.*s' is too many: the most is %.3g", SPAN_ARGS(whole),
                         (double)most);
    if ((unsigned __int128)number.fraction * unit % number.scale)
        return error_set(error, "'%.*s' is not a whole number: is a suffix such as B missing?",
                         SPAN_ARGS(whole));
    return *count ? 0 : error_set(error, "the count must be at least 1");
}
