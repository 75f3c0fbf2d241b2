/* Lists of limits, and how enclosing jobs are passed down. */
#include "unit.h"

#include "common/scope.h"

#include <string.h>

#define CARD "GPU-0123abcd-0000-1111-2222-333344445555"

static uint64_t limit_of(const char *text, int ordinal)
{
    struct limit limit;
    struct error error = {""};
    struct uuid uuid;
    ck_assert_uint_eq(uuid_parse(span_of(CARD), &uuid), 32);
    ck_assert_str_eq(uuid_text(&uuid).text, CARD);
    ck_assert_msg(limit_parse(span_of(text), &limit, &error) == 0, "%s", error.message);
    return limit_for(&limit, ordinal, &uuid, 80 * GIB);
}

START_TEST(a_list_names_devices_by_ordinal_or_uuid)
{
    ck_assert_uint_eq(limit_of("0=8G,1=4G", 1), 4 * GIB);
    ck_assert_uint_eq(limit_of("0 = 8G, 1 = 50%,", 1), 40 * GIB);
    ck_assert_uint_eq(limit_of("0=8589934592,1=4G", 0), 8 * GIB);
    ck_assert_uint_eq(limit_of("0=8G", 1), LIMIT_NONE);
    ck_assert_uint_eq(limit_of("0=8G,2G", 1), 2 * GIB);
    ck_assert_uint_eq(limit_of("0=8G,2G", 0), 8 * GIB);
    ck_assert_uint_eq(limit_of(CARD "=3G", 5), 3 * GIB);
    ck_assert_uint_eq(limit_of("GPU-0123ABC=3G,0=8G", 0), 3 * GIB);
    ck_assert_uint_eq(limit_of("GPU-0123abd=3G", -1), LIMIT_NONE);
}

static const char *const bad[][2] = {
    {"0=8G,0=4G", "twice"},
    {"0=1,5G", "comma"},
    {"first=8G", "not a device"},
    {"0=", "empty"},
    {"0=8", "no unit"},
    {"0=8G,1G,2G", "names no device"},
    {"GPU-xyz=1G", "not a device"},
    {"8G,4G", "unknown unit"},
};

START_TEST(bad_lists_name_their_cause)
{
    struct limit limit;
    struct error error;
    ck_assert_int_eq(limit_parse(span_of(bad[_i][0]), &limit, &error), -1);
    ck_assert_msg(strstr(error.message, bad[_i][1]), "%s", error.message);
}

START_TEST(scopes_survive_any_name_and_folder)
{
    static struct settings outer, inner;
    static struct scopes written, read;
    struct error error;
    char text[4096];
    ck_assert(!settings_set(&outer, SETTING_JOB, "a+b:c/../%41", &error));
    ck_assert(!settings_set(&outer, SETTING_GROUP, "équipe", &error));
    ck_assert(!settings_set(&outer, SETTING_DIR, "/x:y+z w", &error));
    ck_assert(!settings_set(&outer, SETTING_LIMIT, "0=8G,1=5%", &error));
    ck_assert(!scopes_read(&outer, &written, &error));
    ck_assert(!scopes_write(&written, text, sizeof text, &error));
    ck_assert(!settings_set(&inner, SETTING_WITHIN, text, &error));
    ck_assert(!scopes_read(&inner, &read, &error));

    ck_assert_uint_eq(read.count, 3);
    ck_assert(!read.items[0].shared && span_equals(read.items[1].limit, "0=8G,1=5%"));
    ck_assert_str_eq(read.items[1].place.name, "a+b:c/../%41");
    ck_assert_ptr_null(strchr(read.items[1].place.file, '/'));
    ck_assert_str_eq(read.items[2].place.name, "équipe");
    ck_assert_str_eq(read.items[2].place.folder, "/x:y+z w");

    ck_assert(!settings_set(&inner, SETTING_WITHIN, "job-a:%2Fx", &error));
    ck_assert(scopes_read(&inner, &read, &error) && strstr(error.message, "BSGUARD_WITHIN"));
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_list_names_devices_by_ordinal_or_uuid);
    tcase_add_loop_test(tests, bad_lists_name_their_cause, 0, sizeof bad / sizeof *bad);
    tcase_add_test(tests, scopes_survive_any_name_and_folder);
    return "limit";
}
