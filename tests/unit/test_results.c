#include "unit.h"

#include "cli/finder/results/forms.h"
#include "cli/job/sim_cards.h"
#include "cli/render/html.h"
#include "search/plan.h"

#include <stdlib.h>
#include <string.h>

#define assert_has(text, part) ck_assert_msg(strstr(text, part), "no '%s' in %.3000s", part, text)
#define assert_lacks(text, part) ck_assert_msg(!strstr(text, part), "'%s' in %.3000s", part, text)

static const struct trial trials[] = {
    {2, VERDICT_FITS, 520 * MIB, 13, .samples_per_second = 20.5},
    {51, VERDICT_OOM, .peak_bytes = 990 * MIB},
    {16, VERDICT_FITS, 660 * MIB, 13, .samples_per_second = 151.5},
    {50, VERDICT_FITS, 1000 * MIB, 13, 4321, .step_spread = 0.021},
};

static struct batch_set allowed;
static struct row rows[4];
static struct results results;
static char *text;

static void begin(void)
{
    static char *const command[] = {"python", "<script>it's</script>", "{batch}", NULL};
    struct error error;
    batch_set_init(&allowed, (struct batch_rules){0}, &error);
    results = (struct results){.searched = "batch",
                               .command = command,
                               .limit_bytes = 1000 * MIB,
                               .allowed = &allowed,
                               .trials = {trials, 4},
                               .rows = rows};
    for (int i = 0; i < 4; i++)
        rows[i] = (struct row){.trial = &trials[i]};
    struct plan_options options = {.allowed = &allowed, .limit_bytes = results.limit_bytes};
    results.plan = plan_next(&options, results.trials);
    text = NULL;
}

static void end(void)
{
    free(text);
}

typedef void writer(FILE *, const struct results *);
static writer *const writers[] = {results_write_table, results_write_csv, results_write_html};

static void render(writer *write)
{
    size_t size;
    free(text);
    FILE *out = open_memstream(&text, &size);
    struct results completed = results;
    results_complete(&completed);
    write(out, &completed);
    results_free(&completed);
    fclose(out);
}

START_TEST(the_table_is_sorted_and_marks_the_answer_and_the_predictions)
{
    render(results_write_table);
    assert_has(text, "4321    2.1%  <- the answer\n        51  oom");
    assert_has(text, "500 MiB fixed + 10 MiB a sample");
    assert_has(text, "Predicted");
    char expected[64];
    snprintf(expected, sizeof expected, "%s ~%u", sim_cards[0].name,
             (sim_cards[0].memory_mib - 500) / 10);
    assert_has(text, expected);
}

START_TEST(predictions_keep_the_headroom_and_the_multiple_but_not_the_maximum)
{
    struct error error;
    batch_set_init(&allowed, (struct batch_rules){.max = 128, .multiple_of = 64}, &error);
    results.headroom.millionths = 500000;
    render(results_write_csv);
    char expected[64];
    snprintf(expected, sizeof expected, "\n%u,predicted,,,,,\"%s\",",
             (sim_cards[0].memory_mib / 2 - 500) / 10 / 64 * 64, sim_cards[0].name);
    assert_has(text, expected);
}

START_TEST(a_simulated_search_claims_no_speed)
{
    render(writers[_i]);
    assert_has(text, "151.5");
    results.simulated = true;
    render(writers[_i]);
    assert_lacks(text, ">151.5<");
    assert_lacks(text, _i == 2 ? "samples per second" : "151.5");
    assert_has(text, _i == 1 ? ",true," : "Simulated");
}

START_TEST(a_search_with_no_answer_shows_none)
{
    results.plan = (struct plan){.state = PLAN_UNSUPPORTED};
    render(writers[_i]);
    assert_lacks(text, "the answer");
    assert_lacks(text, "redicted");
    for (results.trials.count = 0; results.trials.count < 3; results.trials.count++) {
        render(writers[_i]);
        assert_lacks(text, "nan");
    }
}

START_TEST(the_page_keeps_users_text_as_text)
{
    static char hostile[] = "<img src=x onerror=alert(1)>";
    results.device = rows[1].detail = results.warnings[0] = results.notes[0] = hostile;
    render(results_write_html);
    assert_lacks(text, "<img");
    assert_lacks(text, "<script");
    assert_has(text, "python &#39;&lt;script&gt;it&#39;\\&#39;&#39;s&lt;/script&gt;&#39; {batch}");
    assert_has(strstr(text, "</svg>"), "<svg");
}

START_TEST(csv_cells_are_never_formulas)
{
    static const char *const details[] = {"=1+1", " @SUM(A1)", "say \"hi\",\nthen", "\t-2"};
    for (int i = 0; i < 4; i++)
        rows[i].detail = details[i];
    render(results_write_csv);
    assert_has(text, ",\"'=1+1\"\n");
    assert_has(text, ",\"' @SUM(A1)\"\n");
    assert_has(text, ",\"say \"\"hi\"\", then\"\n");
    assert_has(text, ",\"' -2\"\n");
}

START_TEST(the_table_passes_no_escape_sequence_to_the_terminal)
{
    rows[1].detail = "a\033[2Jb\xc2\x9b!";
    render(results_write_table);
    assert_has(text, "a [2Jb !\n");
}

START_TEST(html_text_replaces_what_is_not_utf8)
{
    size_t size;
    FILE *out = open_memstream(&text, &size);
    html_text(out, "é😀\"&\x01\xc0\xbc\xed\xa0\x80\xe2\x82");
    fclose(out);
    ck_assert_str_eq(
        text, "é😀&quot;&amp;&#xfffd;&#xfffd;&#xfffd;&#xfffd;&#xfffd;&#xfffd;&#xfffd;&#xfffd;");
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, the_table_is_sorted_and_marks_the_answer_and_the_predictions);
    tcase_add_test(tests, predictions_keep_the_headroom_and_the_multiple_but_not_the_maximum);
    tcase_add_loop_test(tests, a_simulated_search_claims_no_speed, 0, 3);
    tcase_add_loop_test(tests, a_search_with_no_answer_shows_none, 0, 3);
    tcase_add_test(tests, the_page_keeps_users_text_as_text);
    tcase_add_test(tests, csv_cells_are_never_formulas);
    tcase_add_test(tests, the_table_passes_no_escape_sequence_to_the_terminal);
    tcase_add_test(tests, html_text_replaces_what_is_not_utf8);
    return "results";
}
