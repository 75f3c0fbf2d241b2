#include "logs.h"

#include "cli/finder/result/build.h"
#include "cli/finder/result/forms.h"
#include "cli/job/sim_cards.h"
#include "cli/render/html.h"

#include <stdlib.h>
#include <string.h>

#define assert_has(text, part) ck_assert_msg(strstr(text, part), "no '%s' in %.3000s", part, text)
#define assert_lacks(text, part) ck_assert_msg(!strstr(text, part), "'%s' in %.3000s", part, text)

static struct result result;
static char *text;

static void append_timed(uint64_t batch, uint64_t steps, double speed)
{
    struct trial trial = passing(batch, steps);
    trial.seen.step_seconds = (double)batch / speed;
    trial.seen.step_spread = 0.021;
    append(trial);
}

static void begin(void)
{
    begin_log();
    append_timed(2, 10, 20.5);
    append(running_out(51, 10));
    append_timed(16, 10, 151.5);
    append_timed(50, 100, 4321);
}

static void write_table(FILE *out, const void *data)
{
    result_write_table(out, data, 10);
}

typedef void writer(FILE *, const void *);
static writer *const writers[] = {write_table, result_write_csv, result_write_html};

static void render(writer *write)
{
    size_t size;
    free(text);
    FILE *out = open_memstream(&text, &size);
    free(result.rows);
    free(result.predictions);
    for (char **note = result.notes; *note; note++)
        free(*note);
    result = (struct result){0};
    result_build(&result, &evidence, "/logs");
    write(out, &result);
    fclose(out);
}

START_TEST(the_table_is_sorted_and_marks_the_answer)
{
    render(write_table);
    assert_has(text, "4321    2.1%  <- the answer\n   51  oom");
    assert_has(result.closing.message,
               "Use batch 50 on Card: it was confirmed over 103 steps, and 51 did not fit.");
}

START_TEST(a_long_table_keeps_the_sizes_around_the_answer)
{
    for (uint64_t batch = 20; batch < 80; batch++)
        append(batch <= 50 ? passing(batch, 100) : running_out(batch, 10));
    render(write_table);
    assert_lacks(text, " 46 ");
    assert_has(text, " 47 ");
    assert_has(text, " 51 ");
    assert_lacks(text, " 52 ");
}

START_TEST(only_the_page_has_predictions)
{
    render(writers[_i]);
    ck_assert_int_eq(strstr(text, sim_cards[0].name) != NULL, _i == 2);
    ck_assert_uint_eq(result.predictions[0].batch, (sim_cards[0].memory_mib - 500) / 10);
}

START_TEST(a_card_like_the_one_searched_is_predicted_the_answer)
{
    /* The allocator's retries take it a third beyond the line. */
    struct card card = *terms.cards.items;
    card.limit_bytes = card.trial_bytes = sim_cards[0].memory_mib * MIB;
    terms.cards.items = &card;
    written.count = 1;
    struct trial retried = passing(1900, 100);
    retried.seen.refusals = 1;
    retried.seen.peak_bytes = card.trial_bytes - 7 * MIB;
    append(passing(1400, 10));
    append(running_out(1901, 10));
    append(retried);
    render(result_write_html);
    ck_assert(result.batch == 1900 && result.predictions[0].batch == 1900);
}

START_TEST(an_answer_that_memory_did_not_bound_predicts_nothing)
{
    allow((struct batch_rules){.max = 50});
    review_anew();
    render(result_write_html);
    ck_assert(result.batch == 50 && !result.prediction_count);
    assert_lacks(text, "predicted");
}

START_TEST(a_simulated_search_claims_no_speed)
{
    render(writers[_i]);
    assert_has(text, "151.5");
    terms.options.guard.sim = "1G";
    render(writers[_i]);
    assert_lacks(text, ">151.5<");
    assert_lacks(text, _i == 2 ? "samples per second" : "151.5");
}

START_TEST(a_search_with_no_answer_shows_none)
{
    for (written.count = 0; written.count < 4; written.count++) {
        review_anew();
        render(writers[_i]);
        assert_lacks(text, "the answer");
        assert_lacks(text, "redicted");
        assert_lacks(text, "nan");
    }
}

START_TEST(the_page_keeps_users_text_as_text)
{
    static const char hostile[] = "<img src=x onerror=alert(1)>";
    memcpy(terms.cards.items->name, hostile, sizeof hostile);
    memcpy(evidence.trials[1].why.message, hostile, sizeof hostile);
    render(result_write_html);
    assert_lacks(text, "<img");
    assert_lacks(text, "<script");
    assert_has(text, "python &#39;&lt;script&gt;it&#39;\\&#39;&#39;s&lt;/script&gt;&#39; {batch}");
    assert_has(strstr(text, "</svg>"), "<svg");
}

START_TEST(csv_cells_are_never_formulas)
{
    static const char *const details[] = {"=1+1", " @SUM(A1)", "say \"hi\",\nthen", "\t-2"};
    for (int i = 0; i < 4; i++)
        error_set(&evidence.trials[i].why, "%s", details[i]);
    render(result_write_csv);
    assert_has(text, ",\"'=1+1\"\n");
    assert_has(text, ",\"' @SUM(A1)\"\n");
    assert_has(text, ",\"say \"\"hi\"\", then\"\n");
    assert_has(text, ",\"' -2\"\n");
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
    tcase_add_checked_fixture(tests, begin, NULL);
    tcase_add_test(tests, the_table_is_sorted_and_marks_the_answer);
    tcase_add_test(tests, a_long_table_keeps_the_sizes_around_the_answer);
    tcase_add_loop_test(tests, only_the_page_has_predictions, 0, 3);
    tcase_add_test(tests, a_card_like_the_one_searched_is_predicted_the_answer);
    tcase_add_test(tests, an_answer_that_memory_did_not_bound_predicts_nothing);
    tcase_add_loop_test(tests, a_simulated_search_claims_no_speed, 0, 3);
    tcase_add_loop_test(tests, a_search_with_no_answer_shows_none, 0, 3);
    tcase_add_test(tests, the_page_keeps_users_text_as_text);
    tcase_add_test(tests, csv_cells_are_never_formulas);
    tcase_add_test(tests, html_text_replaces_what_is_not_utf8);
    return "results";
}
