#include "unit.h"

#include "cli/trace/peaks.h"
#include "common/hash.h"

#include <sys/param.h>

enum {
    MOMENTS = 600,
    PLACES = 24,
};

START_TEST(each_peak_agrees_with_a_plain_count_of_every_moment)
{
    struct peaks peaks = {0};
    struct peaks_sums plain[MOMENTS] = {0};
    struct peaks_span *spans[PLACES] = {0};
    size_t births[PLACES] = {0}, now = 0, live = 0;
    for (uint64_t turn = 0; now < MOMENTS || live; turn++) {
        uint64_t dice = hash_mix(hash_add((uint64_t)_i, turn));
        size_t at = dice % PLACES;
        struct peaks_sums sizes;
        for (unsigned sum = 0; sum < PEAKS_SUMS; sum++)
            sizes.bytes[sum] = hash_mix(dice + sum) % 1000;
        if (spans[at]) {
            for (size_t moment = births[at]; moment < now; moment++)
                for (unsigned sum = 0; sum < PEAKS_SUMS; sum++)
                    plain[moment].bytes[sum] += sizes.bytes[sum];
            peaks_close(&peaks, spans[at], &sizes);
            spans[at] = NULL;
            live--;
        } else if (now < MOMENTS) {
            spans[at] = peaks_open(&peaks, &sizes);
            plain[births[at] = now++] = sizes;
            live++;
        }
    }
    for (unsigned sum = 0; sum < PEAKS_SUMS; sum++) {
        uint64_t highest = 0;
        for (size_t moment = 0; moment < MOMENTS; moment++)
            highest = MAX(highest, plain[moment].bytes[sum]);
        ck_assert_uint_eq(peaks_highest(&peaks, sum), highest);
    }
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_peak_agrees_with_a_plain_count_of_every_moment, 0, 10);
    return "peaks";
}
