/* Sizes, percentages, durations and lists of limits. */
#include "fuzz.h"

#include "common/limit.h"

#include <inttypes.h>

static void check_size(struct span text, enum size_rules rules)
{
    struct error error = {""};
    uint64_t bytes, again;
    if (size_parse(text, rules, &bytes, &error)) {
        MUST(error.message[0]);
        return;
    }
    MUST(bytes <= SIZE_MAX_BYTES && (bytes || rules & SIZE_ZERO_OK));
    char exact[32];
    snprintf(exact, sizeof exact, "%" PRIu64 "B", bytes);
    MUST(size_parse(span_of(exact), rules, &again, &error) == 0 && again == bytes);
    /* What we print can be pasted back, and is within its rounding. */
    MUST(size_parse(span_of(size_text(bytes).text), rules, &again, &error) == 0);
    MUST((again > bytes ? again - bytes : bytes - again) <= bytes / 50);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    struct error error;
    check_size(text, SIZE_NONZERO);
    check_size(text, SIZE_ZERO_OK | SIZE_SMALL_OK);

    struct amount amount;
    if (amount_parse(text, SIZE_NONZERO, &amount, &error) == 0)
        MUST(amount_is_set(amount) && (!amount.millionths || amount_of(amount, GIB) <= GIB));
    uint64_t duration_ns;
    if (duration_parse(text, &duration_ns, &error) == 0)
        MUST(duration_ns && duration_text(duration_ns).text[0]);
    static struct limit limit;
    if (limit_parse(text, &limit, &error) == 0) {
        uint64_t bytes = limit_for(&limit, 0, &(struct uuid){0}, 80 * GIB);
        MUST(limit_is_set(&limit) && (bytes == LIMIT_NONE || bytes <= SIZE_MAX_BYTES));
    }
    return 0;
}
