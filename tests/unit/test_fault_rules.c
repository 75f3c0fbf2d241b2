#include "unit.h"

#include "common/fault_rules.h"

#include <stdio.h>
#include <string.h>

static struct fault_rules rules;
static struct error error;

static const struct fault_rule *parsed(const char *text)
{
    ck_assert_msg(fault_rules_parse(span_of(text), &rules, &error) == 0, "%s", error.message);
    return rules.items;
}

/* In `requests`, "+" passes the filters and "-" does not. In `failed`, "x" is a fault. */
static const struct {
    const char *rule, *requests, *failed;
} triggers[] = {
    {"device=0", "++-+", "xx.x"},
    {"nth=3", "+-+-++", "....x."},
    {"from=3", "++++-+", "..xx.x"},
    {"every=2", "++++++", ".x.x.x"},
    {"times=2", "++++", "xx.."},
    {"from=3,every=2,times=2", "++++++++", "...x.x.."},
    {"nth=2,then=all", "-+-+--+", "...xxxx"},
    {"nth=1,then=all,times=3", "-+---", ".xxx."},
    {"nth=2,then=squeeze", "-++-+-+", "..x.x.x"},
    {"prob=1", "+++", "xxx"},
    {"prob=0", "+++", "..."},
};

START_TEST(triggers_count_the_requests_that_pass_the_filters)
{
    const struct fault_rule *rule = parsed(triggers[_i].rule);
    struct fault_state state = {0};
    char failed[16] = "";
    for (size_t i = 0; triggers[_i].requests[i]; i++)
        failed[i] = fault_rule_fires(rule, &state, triggers[_i].requests[i] == '+') ? 'x' : '.';
    ck_assert_str_eq(failed, triggers[_i].failed);
}

static uint64_t draws(const char *text, int count, uint64_t *fired)
{
    const struct fault_rule *rule = parsed(text);
    struct fault_state state = {0};
    uint64_t last = 0;
    while (count--)
        last = last << 1 | fault_rule_fires(rule, &state, true);
    *fired = state.fired;
    return last;
}

START_TEST(chance_is_fair_and_follows_the_seed)
{
    uint64_t fired, pattern = draws("prob=0.25,seed=7", 100000, &fired);
    ck_assert(fired > 24400 && fired < 25600);
    ck_assert_uint_eq(draws("seed=7,prob=25%", 100000, &fired), pattern);
    ck_assert_uint_ne(draws("prob=0.25,seed=8", 100000, &fired), pattern);
}

START_TEST(filters_are_read_as_people_write_them)
{
    parsed(" \"min-size = 1.5G , device=1, api=cudaMallocAsync ; site=00Afc87e5195a473;"
           "site=ns::load*,api=cuMemAlloc_v2;\"\r");
    ck_assert_uint_eq(rules.count, 3);
    ck_assert_uint_eq(rules.items[0].min_bytes, UINT64_C(3) << 29);
    ck_assert_int_eq(rules.items[0].device, 1);
    ck_assert_str_eq(rules.items[0].api, "cuMemAllocAsync");
    ck_assert(rules.items[1].by_site_id && rules.items[1].site_id == 0x00afc87e5195a473);
    ck_assert(span_equals(rules.items[1].text, "site=00Afc87e5195a473"));
    ck_assert(!rules.items[2].by_site_id && span_equals(rules.items[2].site_glob, "ns::load*"));
    ck_assert_str_eq(rules.items[2].api, "cuMemAlloc");
    parsed("  ");
    ck_assert_uint_eq(rules.count, 0);
}

static const char *const mistakes[][2] = {
    {"nht=3", "rule 1, at 'nht=3': unknown term; did you mean nth?"},
    {"nth=1;min_size=1G", "rule 2, at 'min_size=1G': unknown term; did you mean min-size?"},
    {"banana", "at 'banana': unknown term; write NAME=VALUE with one of min-size"},
    {"nth", "at 'nth': nth needs a value"},
    {"site=", "at 'site=': site needs a value"},
    {"line=train.py", "at 'line=train.py': give a Python file and a line number"},
    {"line=:4", "give a Python file and a line number"},
    {"line=a.py:0", "give a Python file and a line number"},
    {"line=a.py:4-9", "give a Python file and a line number"},
    {"nth=0", "at 'nth=0': give a whole number; counts start at 1"},
    {"every=-1", "at 'every=-1'"},
    {"from=99999999999999999999", "at 'from=99999999999999999999'"},
    {"nth=1,nth=2", "at 'nth=2': nth comes twice"},
    {"nth=3,from=5", "at 'from=5': no request meets"},
    {"every=2,nth=3", "at 'nth=3': no request meets"},
    {"prob=1.5", "at 'prob=1.5': give a probability"},
    {"prob=101%", "at 'prob=101%'"},
    {"prob=0.5x", "at 'prob=0.5x'"},
    {"seed=4,nth=1", "at 'seed=4': a seed needs prob="},
    {"min-size=8X", "at 'min-size=8X'"},
    {"device=gpu", "at 'device=gpu'"},
    {"api=cudaMaloc", "the nearest is cudaMalloc"},
    {"rank=-1", "give a launcher's rank"},
    {"then=some", "the choices are then=all and then=squeeze"},
    {"nth=1,", "an empty term"},
    {";;", "no rule"},
};

START_TEST(a_mistake_is_pointed_at)
{
    ck_assert_int_eq(fault_rules_parse(span_of(mistakes[_i][0]), &rules, &error), -1);
    ck_assert_msg(strstr(error.message, mistakes[_i][1]), "%s", error.message);
}

START_TEST(one_rule_too_many_is_refused)
{
    char text[(FAULT_RULES_MAX + 1) * sizeof "nth=1;"], *end = text;
    for (int i = 0; i < FAULT_RULES_MAX; i++)
        end = stpcpy(end, "nth=1;");
    parsed(text);
    stpcpy(end, "nth=1");
    ck_assert_int_eq(fault_rules_parse(span_of(text), &rules, &error), -1);
    ck_assert_str_eq(error.message, "there may be at most 64 rules");
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, triggers_count_the_requests_that_pass_the_filters, 0,
                        sizeof triggers / sizeof *triggers);
    tcase_add_test(tests, chance_is_fair_and_follows_the_seed);
    tcase_add_test(tests, filters_are_read_as_people_write_them);
    tcase_add_loop_test(tests, a_mistake_is_pointed_at, 0, sizeof mistakes / sizeof *mistakes);
    tcase_add_test(tests, one_rule_too_many_is_refused);
    return "fault rules";
}
