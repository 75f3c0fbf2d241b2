#include "unit.h"

#include "cli/trial/point.h"
#include "cli/trial/transcript.h"
#include "cli/trial/verdict.h"
#include "common/sys.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const struct {
    const char *pattern, *lines;
    uint64_t processes, steps;
} countings[] = {
    {"step (\\d+)", "step 1|step 2|other|step 3", 1, 3},
    {"step (\\d+)", "step 5001|step 5002", 1, 2},
    {"step (\\d+)", "step 10|step 20|step 20|step 30", 1, 21},
    {"step ([\\d,]+)", "step 999|step 1,001", 1, 3},
    {"step (\\d+)", "step 1|step 2|step 1|step 2|step 1", 1, 5},
    {"step (\\d+)", "step 1|step 2|step 3|step 1|step 2|step 4|step 3|step 4", 2, 4},
    {"(?:it|step)\\s*[=:\\-]\\s*(\\d+)", "it = 4|step-6", 1, 3},
    {"(\\d+)/\\d+", "0/9 [00:00<?, ?it/s]", 1, 0},
    {"loss", "loss 1|loss 1|done", 1, 2},
    {"[[:digit:]]+ (done)", "1 done|1 done", 1, 2},
    {"step (\\d+)", "step 1|step 99999999999999999999999", 1, 2},
    {"\\Astep (\\d+)", "step 1|next step 50|step 4", 1, 4},
    {"step.*?(\\d+)", "step: 10 of 99|step: 20 of 99", 1, 11},
    {"(?i)STEP (?P<n>\\d+)", "step 1|Step 7", 1, 7},
    {"(?<=step )(\\d+)(?!%)\\b", "step 1|step 3|step 90%", 1, 3},
    {"\\[([^\\]]+)\\]", "[1] a]|[5] b]", 1, 5},
    {"step[\\t](\\d+)", "step\t1|step\t3|stept9", 1, 3},
    {"\\Q(step)\\E (\\d+)", "(step) 1|(step) 3", 1, 3},
    {"\\'step\\': (\\d+)", "{'step': 1}|{'step': 3}", 1, 3},
    /* As Python reads them, and grep does not. */
    {"step (\\d+|\\d+,\\d+)", "step 1,001|step 3,001", 1, 3},
    {"step (\\d{1,3}?)", "step 100|step 305", 1, 3},
    {"at (\\d+)|at \\d+ ms", "at 1|at 50 ms", 1, 50},
    {"step (\\d++)0", "step 10|step 40", 1, 0},
    {"run[\\/](\\d+)", "run/1|run\\4", 1, 1},
    {"\\`(\\d+)", "`1|4", 1, 1},
    {"step {,2}(\\d+)x{,}$", "step1|step  4xx|step   9", 1, 4},
    {"[{,2}]x (\\d+)", "2x 1|0x 4", 1, 1},
    {"[\\<]\\\\<(\\d+)", "<\\<1|<\\<4", 1, 4},
    {"^\\w+ .{2} (\\d+)", "époque ██ 1|époque █▏ 4", 1, 4},
    {"(?i)ÉTAPE (\\d+)", "étape 1|\xff étape 4", 1, 4},
    {"done|step (\\d+)", "done|done", 1, 2},
};

START_TEST(printed_steps_are_counted)
{
    struct printed_steps printed;
    struct error error;
    ck_assert_int_eq(printed_open(&printed, countings[_i].pattern, 0, &error), 0);
    char lines[128], *rest = lines;
    snprintf(lines, sizeof lines, "%s", countings[_i].lines);
    for (uint64_t time_ns = 1; rest; time_ns++)
        printed_take(&printed, strsep(&rest, "|"), time_ns, countings[_i].processes);
    ck_assert_uint_eq(printed.steps, countings[_i].steps);
    printed_close(&printed);
}

static const char *const bad_patterns[] = {
    "",        "(",       "[0-9",       "(?P<n",   "step \\y(\\d+)", "*step",
    "step \\", "\\<step", "(step\\>)+", "(\\d+))", "(\\d+)[/\\]",    "step **",
};

START_TEST(a_pattern_that_would_be_misread_is_refused)
{
    struct printed_steps printed;
    struct error error;
    ck_assert_int_eq(printed_open(&printed, bad_patterns[_i], 0, &error), -1);
}

START_TEST(a_line_that_would_take_for_ever_is_given_up_and_the_next_is_read)
{
    struct printed_steps printed;
    struct error error;
    ck_assert_int_eq(printed_open(&printed, "^(?:\\w+ ?)+: (\\d+)$", 0, &error), 0);
    printed.pattern.spare_steps = 50000;
    printed_take(&printed, "step: 1", 1, 1);
    for (int i = 0; i < 100; i++)
        printed_take(&printed, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!: 9",
                     2, 1);
    printed_take(&printed, "step: 4", 3, 1);
    ck_assert_uint_eq(printed.pattern.slow_lines, 100);
    ck_assert_uint_eq(printed.pattern.spare_steps, 0);
    ck_assert_uint_eq(printed.steps, 4);
    printed_close(&printed);
}

START_TEST(slow_first_steps_and_lines_read_together_do_not_skew_the_time)
{
    static const uint64_t times_ms[] = {0, 9000, 9100, 9120, 9120, 9130, 9160, 9160, 9160, 9170};
    struct printed_steps printed;
    struct error error;
    ck_assert_int_eq(printed_open(&printed, "step", 3, &error), 0);
    for (int i = 0; i < COUNT(times_ms); i++)
        printed_take(&printed, "step", 1 + times_ms[i] * MS_NS, 1);
    ck_assert_uint_eq(printed.timed_steps, 7);
    ck_assert_double_eq_tol(timing_of(printed.intervals, printed.interval_count).step_seconds, 0.01,
                            1e-9);
    printed_close(&printed);
}

static const struct {
    const char *output;
    bool gpu_oom, any_oom;
} outputs[] = {
    {"\033[1;35mtorch.OutOfMemoryError\033[0m: CUDA out of \033[31mmemory\033[0m.", true, true},
    {"RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED\n", true, true},
    {"XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying\n", true, true},
    {"OOM: skipping this batch\r", false, true},
    {"java.lang.OutOfMemoryError: Java heap space\n", false, true},
    {"loading bigscience/BLOOM\n", false, false},
    {"[rank1] 3/9 bsguard: refused cuMemAlloc: out of memory\n", false, false},
    {"[W] memory allocation failed with OOM on device 0 while trying\n", false, false},
    {"E Failed to allocate device memory of 7GiB: CUDA_ERROR_OUT_OF_MEMORY\n", false, false},
    {"failed to allocate 2GiB from device: CUDA_ERROR_OUT_OF_MEMORY\n", false, false},
};

static struct gpu_work work_now;

static struct gpu_work read_work(void *context)
{
    (void)context;
    return work_now;
}

START_TEST(a_message_counts_only_after_a_refusal)
{
    static struct transcript transcript;
    struct ledger_totals totals = {0};
    transcript = (struct transcript){.totals = &totals, .work.read = read_work};
    const char *banner = "a buffer to avoid OOM\n", *own = "bsguard: refused cuMemAlloc on\n";
    transcript_take(&transcript, banner, strlen(banner));
    ck_assert_str_eq(transcript.messages.any_oom, "");
    totals.refusals = 1; /* as when the banner is read late */
    transcript_take(&transcript, banner, strlen(banner));
    transcript_take(&transcript, own, strlen(own));
    ck_assert_str_eq(transcript.messages.any_oom, "");
    transcript_take(&transcript, "OOM\n", 4);
    transcript_take(&transcript, own, strlen(own));
    ck_assert_str_eq(transcript.messages.any_oom, "OOM");
}

/* Each line is "NUMBER LAUNCHES MS": what it prints, and what was so when it was read. */
static const struct {
    const char *lines;
    uint64_t steps, final_steps;
} backings[] = {
    {"1 10 10|2 20 20|3 30 30", 3, 3},
    /* Read when the next step had begun. */
    {"1 20 10|2 30 20|3 30 30", 3, 3},
    {"1 20 10|2 20 20", 0, 2},
    {"1 0 10|2 0 20|3 0 30|4 0 40", 0, 0},
    /* A bar after the model's initialisation, and then training. */
    {"1000 500 10|2000 500 40|3000 500 70", 0, 0},
    {"1000 500 10|2000 500 40|3000 500 70|1 510 80|2 520 90", 2, 2},
    {"1 500 10|2 500 40|3 500 70|5000 9000 80|5001 9010 90", 2, 2},
    /* Output that was held in a buffer. */
    {"1 40 10|2 40 10|3 40 10|4 40 10", 0, 4},
    {"1 20 10|2 20 10|3 40 90|4 40 90", 4, 4},
    /* Logged now and then; and a counter that outruns the GPU. */
    {"10 100 10|20 200 20|30 300 30", 21, 21},
    {"1 1 10|1000 2 20", 2, 2},
    {"1 10 10|2 20 20|1 30 30|2 40 40", 4, 4},
};

START_TEST(a_printed_step_counts_only_if_the_gpu_worked_in_it)
{
    struct printed_steps printed;
    struct error error;
    ck_assert_int_eq(printed_open(&printed, "^(\\d+)", 0, &error), 0);
    printed.work.read = read_work;
    char lines[128], *rest = lines;
    snprintf(lines, sizeof lines, "%s", backings[_i].lines);
    while (rest) {
        char *line = strsep(&rest, "|"), *at = strchr(line, ' ');
        work_now.launches = strtoull(at, &at, 10);
        printed_take(&printed, line, strtoull(at, NULL, 10) * MS_NS, 1);
    }
    ck_assert_uint_eq(printed.steps, backings[_i].steps);
    ck_assert_uint_eq(printed_final_steps(&printed), backings[_i].final_steps);
    printed_close(&printed);
}

START_TEST(out_of_memory_messages_are_told_apart)
{
    static struct transcript transcript;
    struct ledger_totals totals = {.refusals = 1};
    transcript = (struct transcript){.totals = &totals, .work.read = read_work};
    for (const char *byte = outputs[_i].output; *byte; byte++)
        transcript_take(&transcript, byte, 1);
    transcript_end(&transcript);
    ck_assert_int_eq(!!*transcript.messages.gpu_oom, outputs[_i].gpu_oom);
    ck_assert_int_eq(!!*transcript.messages.any_oom, outputs[_i].any_oom);
}

START_TEST(a_flood_of_output_keeps_its_start_and_its_end)
{
    static struct transcript transcript;
    static char flood[1 << 20];
    transcript.log = tmpfile();
    memset(flood, '\n', sizeof flood);
    for (int i = 0; i < 66; i++)
        transcript_take(&transcript, flood, sizeof flood);
    transcript_take(&transcript, "end", 3);
    transcript_end(&transcript);
    ck_assert_int_lt(ftell(transcript.log), 65 << 20);
    char last[4] = "";
    fseek(transcript.log, -3, SEEK_END);
    ck_assert_str_eq(fgets(last, sizeof last, transcript.log) ? last : "", "end");
    fclose(transcript.log);
}

#define FAILED .exited = true, .status = W_EXITCODE(1, 0)

static const struct {
    struct observation seen;
    enum verdict verdict;
} judgements[] = {
    {{.reached = true, .steps = 13}, VERDICT_FITS},
    {{.reached = true, .steps = 13, .refusals = 1}, VERDICT_RECOVERED},
    {{.reached = true, .steps = 13, .refusals = 1, .died_refused = true}, VERDICT_OOM},
    {{.exited = true}, VERDICT_EMPTY},
    {{.exited = true, .refusals = 1, .messages.any_oom = "OOM"}, VERDICT_OOM},
    {{FAILED}, VERDICT_ERROR},
    {{FAILED, .messages.any_oom = "fork: out of memory"}, VERDICT_ERROR},
    {{FAILED, .refusals = 1}, VERDICT_OOM},
    {{FAILED, .refusals = 1, .refusal.is_long_past = true}, VERDICT_ERROR},
    {{FAILED, .refusals = 2, .refusal.only_backed_off = true}, VERDICT_ERROR},
    {{FAILED, .refusal.unmet = 1, .torch.ooms = 1}, VERDICT_OOM},
    {{.exited = true, .steps = 5, .refusals = 1, .died_refused = true}, VERDICT_OOM},
    {{.reached = true, .steps = 13, .refusals = 1, .refusal.unmet = 1}, VERDICT_OOM},
    {{.exited = true, .idle_steps = 30}, VERDICT_FITS},
    {{.exited = true, .idle_steps = 30, .launches = 9}, VERDICT_EMPTY},
    {{.timed_out = true, .steps = 50, .was_stepping = true, .torch = {true, .updates = 1}},
     VERDICT_TIMEOUT},
    {{.exited = true, .status = SIGKILL, .refusals = 1}, VERDICT_ERROR},
    {{.exited = true, .status = SIGKILL, .refusals = 1, .left_refused = 1}, VERDICT_OOM},
    {{FAILED, .refusals = 1, .notes.unsupported = "cuFoo"}, VERDICT_UNSUPPORTED},
    {{.timed_out = true, .refusals = 1}, VERDICT_TIMEOUT},
    {{.timed_out = true, .refusals = 1, .left_refused = 1}, VERDICT_OOM},
    {{.timed_out = true, .steps = 50}, VERDICT_TIMEOUT},
    {{.timed_out = true, .steps = 50, .was_stepping = true}, VERDICT_FITS},
    {{.timed_out = true, .steps = 5, .was_stepping = true}, VERDICT_TIMEOUT},
};

START_TEST(each_ending_has_its_verdict)
{
    struct error why;
    enum verdict verdict =
        verdict_of(&judgements[_i].seen, (struct verdict_rules){true, .enough_steps = 13}, &why);
    ck_assert_str_eq(verdict_name(verdict), verdict_name(judgements[_i].verdict));
    ck_assert_int_eq(!*why.message, verdict == VERDICT_FITS);
}

START_TEST(a_trial_that_stalls_after_a_refusal_does_not_use_up_its_timeout)
{
    struct deadline deadline = {.timeout_ns = 600 * SECOND_NS};
    struct observation seen = {.activity = 1};
    ck_assert(!observation_is_final(&seen, &deadline, SECOND_NS));
    ck_assert(!observation_is_final(&seen, &deadline, 100 * SECOND_NS));
    seen.left_refused = 1;
    ck_assert(!observation_is_final(&seen, &deadline, 150 * SECOND_NS));
    ck_assert(observation_is_final(&seen, &deadline, 170 * SECOND_NS));
    ck_assert(seen.timed_out);
}

START_TEST(a_filled_in_value_is_not_filled_in_again)
{
    struct point point = {(struct point_value[]){{"batch", "8"}, {"tmp", "/a{batch}"}}, 2};
    char *text = point_fill(point, "{{batch}}{tmp}${tmp}{config}{batch");
    ck_assert_str_eq(text, "{8}/a{batch}${tmp}{config}{batch");
    free(text);
}

START_TEST(a_point_has_any_names_and_labels_a_folder_safely)
{
    struct point point = {(struct point_value[]){{"seq", "512"}, {"s", "../a b"}}, 2};
    char *text = point_fill(point, "{s}{seq}{se}{batch}");
    ck_assert_str_eq(text, "../a b512{se}{batch}");
    ck_assert_str_eq(point_label(point).text, "seq-512-s-.._a_b");
    free(text);
}

#define TRACEBACK "Traceback (most recent call last):\n  File \"t.py\", line 1\n    f()\n"

static const struct {
    const char *output, *error;
} last_words[] = {
    {"usage: train\ntrain: error: no such flag\n", "train: error: no such flag"},
    {TRACEBACK "KeyError: 'a'\n\nDuring handling\n" TRACEBACK "ValueError: b\nBye\n",
     "ValueError: b"},
    {"[rank1]: Traceback (most recent call last):\n[rank1]:   File\n[rank1]: OSError: c\n" TRACEBACK
     "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n=====\nrank : 1\n=====\n",
     "OSError: c"},
    {TRACEBACK "Harmless\n1\n2\n3\n4\n5\n6\n7\n8\n9\n1\n2\n3\n4\n5\n6\n7\n8\n9\n1\n2\n3\nno data",
     "no data"},
};

START_TEST(the_line_that_says_what_went_wrong_is_kept)
{
    static struct transcript transcript;
    transcript = (struct transcript){0};
    transcript_take(&transcript, last_words[_i].output, strlen(last_words[_i].output));
    transcript_end(&transcript);
    ck_assert_str_eq(transcript.messages.error, last_words[_i].error);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, printed_steps_are_counted, 0, COUNT(countings));
    tcase_add_loop_test(tests, a_pattern_that_would_be_misread_is_refused, 0, COUNT(bad_patterns));
    tcase_add_test(tests, a_line_that_would_take_for_ever_is_given_up_and_the_next_is_read);
    tcase_add_test(tests, slow_first_steps_and_lines_read_together_do_not_skew_the_time);
    tcase_add_loop_test(tests, out_of_memory_messages_are_told_apart, 0, COUNT(outputs));
    tcase_add_test(tests, a_message_counts_only_after_a_refusal);
    tcase_add_loop_test(tests, a_printed_step_counts_only_if_the_gpu_worked_in_it, 0,
                        COUNT(backings));
    tcase_add_test(tests, a_flood_of_output_keeps_its_start_and_its_end);
    tcase_add_loop_test(tests, each_ending_has_its_verdict, 0, COUNT(judgements));
    tcase_add_test(tests, a_trial_that_stalls_after_a_refusal_does_not_use_up_its_timeout);
    tcase_add_test(tests, a_filled_in_value_is_not_filled_in_again);
    tcase_add_test(tests, a_point_has_any_names_and_labels_a_folder_safely);
    tcase_add_loop_test(tests, the_line_that_says_what_went_wrong_is_kept, 0, 4);
    return "find";
}
