/* Sizes, percentages and durations as people type them. */
#include "unit.h"

#include "common/size.h"

#include <string.h>

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

static const struct {
    const char *text;
    uint64_t bytes;
} good[] = {
    {"8G", 8 * GIB},
    {"8g", 8 * GIB},
    {"8GB", 8 * GIB},
    {"8Gi", 8 * GIB},
    {"8GiB", 8 * GIB},
    {"8 GB", 8 * GIB},
    {" 8G ", 8 * GIB},
    {"8192m", 8 * GIB},
    {"8589934592", 8 * GIB},
    {"1.5G", 1536 * MIB},
    {"0.5g", 512 * MIB},
    {".5G", 512 * MIB},
    {"8G\r", 8 * GIB},
    {"\"8G\"\r", 8 * GIB},
    {"' 8G'", 8 * GIB},
    {"512B", 512},
    {"0.1G", 107374182},
    {"1048576", MIB},
    {"1024T", 1024 * KIB *GIB},
    {"1.50000000000000000000000000000G", 1536 * MIB},
};

START_TEST(sizes_are_binary_however_they_are_spelt)
{
    uint64_t bytes = 0;
    struct error error;
    ck_assert_int_eq(size_parse(span_of(good[_i].text), SIZE_NONZERO, &bytes, &error), 0);
    ck_assert_uint_eq(bytes, good[_i].bytes);
}

static const char *const bad[][2] = {
    {"8", "did you mean 8G"},
    {"24576", "did you mean 24576M"},
    {"1,5G", "comma"},
    {"-1G", "negative"},
    {"8X", "unknown unit 'X'"},
    {"150%", "more than 100%"},
    {"0", "zero"},
    {"0G", "zero"},
    {"0%", "zero"},
    {"1025T", "too large"},
    {"99999999999999999999G", "too large"},
    {"17179869184G", "too large"},
    {"junk", "number"},
    {"", "empty"},
    {".", "number"},
    {"8G8", "unknown unit"},
    {"1e9", "unknown unit"},
    {"5G%", "percentage"},
    {"0.5", "no unit"},
    {"\"8G", "number"},
};

START_TEST(bad_sizes_name_their_cause)
{
    struct amount amount;
    struct error error;
    ck_assert_int_eq(amount_parse(span_of(bad[_i][0]), SIZE_NONZERO, &amount, &error), -1);
    ck_assert_msg(strstr(error.message, bad[_i][1]), "%s", error.message);
}

START_TEST(rules_allow_zero_and_small_numbers)
{
    uint64_t bytes = 1;
    struct error error;
    ck_assert(!size_parse(span_of("0"), SIZE_ZERO_OK, &bytes, &error) && bytes == 0);
    ck_assert(size_parse(span_of("512"), SIZE_ZERO_OK, &bytes, &error));
    ck_assert(!size_parse(span_of("512"), SIZE_SMALL_OK, &bytes, &error) && bytes == 512);
}

START_TEST(a_percentage_is_of_the_whole)
{
    struct amount amount;
    struct error error;
    ck_assert_int_eq(amount_parse(span_of("12.5 %"), SIZE_NONZERO, &amount, &error), 0);
    ck_assert_uint_eq(amount_of(amount, 80 * GIB), 10 * GIB);
}

START_TEST(durations_default_to_seconds)
{
    uint64_t ns;
    struct error error;
    ck_assert(!duration_parse(span_of("90"), &ns, &error) && ns == 90000000000);
    ck_assert(!duration_parse(span_of("1.5m"), &ns, &error) && ns == 90000000000);
    ck_assert(!duration_parse(span_of("250ms"), &ns, &error) && ns == 250000000);
    ck_assert(duration_parse(span_of("0s"), &ns, &error) && strstr(error.message, "zero"));
    ck_assert(duration_parse(span_of("3w"), &ns, &error) && strstr(error.message, "unit"));
    ck_assert(duration_parse(span_of("9999999d"), &ns, &error) && strstr(error.message, "long"));
}

START_TEST(sizes_are_printed_short)
{
    ck_assert_str_eq(size_text(0).text, "0 B");
    ck_assert_str_eq(size_text(1536 * MIB).text, "1.5 GiB");
    ck_assert_str_eq(size_text(8 * GIB - 20 * MIB).text, "7.98 GiB");
    ck_assert_str_eq(size_text(UINT64_MAX).text, "16 EiB");
    ck_assert_str_eq(duration_text(7500000000000).text, "2 h 05 min");
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sizes_are_binary_however_they_are_spelt, 0, COUNT(good));
    tcase_add_loop_test(tests, bad_sizes_name_their_cause, 0, COUNT(bad));
    tcase_add_test(tests, rules_allow_zero_and_small_numbers);
    tcase_add_test(tests, a_percentage_is_of_the_whole);
    tcase_add_test(tests, durations_default_to_seconds);
    tcase_add_test(tests, sizes_are_printed_short);
    return "size";
}
