/* Ranges of any size and alignment are found by every address in them, and by no other. */
#include "unit.h"

#include "shim/memory/mappings.h"

#include <stdlib.h>

enum {
    ADDRESSES = 4096
};

START_TEST(random_ranges_match_a_list_of_addresses)
{
    static uint64_t start_of[ADDRESSES];
    struct mappings mappings = {0};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        uint64_t start = 1 + (uint64_t)rand_r(&seed) % (ADDRESSES - 1), end = start;
        uint64_t most = 1 + (uint64_t)rand_r(&seed) % (1u << rand_r(&seed) % 9);
        struct entry range = {.key = start};
        if (start_of[start]) {
            ck_assert(mappings_take(&mappings, start_of[start], &range));
            for (uint64_t i = 0; i < range.value; i++)
                start_of[range.key + i] = 0;
        } else {
            while (end < ADDRESSES && end < start + most && !start_of[end])
                start_of[end++] = start;
            range.value = end - start;
            ck_assert(mappings_put(&mappings, range));
        }
        for (uint64_t address = 0; address < ADDRESSES; address++) {
            const struct entry *found = mappings_holding(&mappings, address);
            if ((found ? found->key : 0) != start_of[address])
                ck_abort_msg("address %d in round %d", (int)address, round);
        }
        uint64_t next = start;
        while (next < ADDRESSES && !start_of[next])
            next++;
        const struct entry *first = mappings_first_in(&mappings, start, ADDRESSES);
        ck_assert_uint_eq(first ? first->key : 0, next < ADDRESSES ? start_of[next] : 0);
    }
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, random_ranges_match_a_list_of_addresses);
    return "mappings";
}
