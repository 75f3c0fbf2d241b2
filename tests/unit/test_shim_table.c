/* The shim's hash table, against a plain array. */
#include "unit.h"

#include "shim/base/table.h"

#include <stdlib.h>

enum {
    KEYS = 5000
};

static uint64_t values[KEYS];

static void expect_same(const struct table *table)
{
    size_t count = 0;
    for (uint64_t i = 1; i < KEYS; i++) {
        const struct entry *entry = table_find(table, i * 512);
        if ((entry ? entry->value : 0) != values[i])
            ck_abort_msg("key %lu differs", (unsigned long)i);
        count += values[i] != 0;
    }
    ck_assert_uint_eq(table->count, count);
}

static void strike_out(const struct entry *entry)
{
    values[entry->key / 512] = 0;
}

START_TEST(random_changes_and_a_drain_match_an_array)
{
    struct table table = {0};
    unsigned seed = 1;
    for (uint64_t step = 1; step < 200000; step++) {
        uint64_t i = 1 + (uint64_t)rand_r(&seed) % (KEYS - 1);
        struct entry entry = {.key = i * 512, .value = step, .owner = step % 3};
        values[i] = rand_r(&seed) % 3 ? step : 0;
        if (values[i])
            table_put(&table, entry);
        else
            table_take(&table, entry.key, &entry);
        if (step % 10000 == 0)
            expect_same(&table);
    }
    table_drain(&table, &(struct lock){0}, table_is_owned_by, 1, strike_out);
    expect_same(&table);
    ck_assert_uint_gt(table.count, 0);
    for (size_t i = 0; i < KEYS; i++)
        if (values[i] % 3 == 1)
            ck_abort_msg("key %zu was not drained", i);
    table_clear(&table);
}

START_TEST(keys_that_all_belong_in_the_last_home_run_past_it)
{
    struct table table = {0};
    ck_assert(table_make_room(&table, 1));
    const struct entry *last_home = &table.entries[UINT64_MAX >> table.shift];
    for (uint64_t key = 1; table_has_room(&table, 1); key++)
        if (table_home(&table, key) == last_home)
            table_put(&table, (struct entry){.key = key, .owner = table.count % 2});
    table_drain(&table, &(struct lock){0}, table_is_owned_by, 0, NULL);

    size_t position = 0, count = 0;
    for (const struct entry *entry; (entry = table_next(&table, &position)); count++)
        ck_assert(entry->owner && table_find(&table, entry->key) == entry);
    ck_assert_uint_eq(count, table.most / 2);
    table_clear(&table);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, random_changes_and_a_drain_match_an_array);
    tcase_add_test(tests, keys_that_all_belong_in_the_last_home_run_past_it);
    return "shim table";
}
