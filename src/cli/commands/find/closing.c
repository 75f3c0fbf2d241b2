#include "cli/commands/find/closing.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/find/results/results.h"
#include "cli/commands/find/runner.h"
#include "cli/commands/find/warnings.h"
#include "cli/process/interrupt.h"
#include "cli/render/quote.h"
#include "cli/trial/transcript.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static json_t *count_or_null(uint64_t count)
{
    return count ? json_integer((json_int_t)count) : json_null();
}

static json_t *real_or_null(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static json_t *trial_json(const struct search *search, const struct trial *trial)
{
    const struct record *record = history_record(&search->history, trial);
    char *log = runner_log_path(search, record);
    json_t *json = json_pack(
        "{sI ss sI sI so so sI sb so so}", "batch", (json_int_t)trial->batch, "verdict",
        verdict_name(record->verdict), "peak_bytes", (json_int_t)record->seen.peak_bytes, "steps",
        (json_int_t)trial->steps, "samples_per_second", real_or_null(trial->samples_per_second),
        "step_spread", real_or_null(trial->step_spread), "refusals",
        (json_int_t)record->seen.refusals, "confirming", record->order.confirming, "detail",
        output_string(record->why.message), "log", output_string(log));
    if (trial->samples_per_second > 0)
        json_object_set_new(json, "speed_is_estimate", json_boolean(record->seen.detected));
    if (record->seen.byte_read)
        json_object_set_new(json, "read_byte", json_integer((json_int_t)record->order.read_byte));
    free(log);
    return json;
}

static void write_json(const struct search *search, const struct remarks *remarks,
                       const char *failure)
{
    const struct plan *plan = &search->plan;
    const struct card *card = search_card(search);
    const struct advice *advice = &remarks->advice;
    bool found = plan->state == PLAN_FOUND;
    json_t *trials = json_array(), *document = json_object();
    for (size_t i = 0; i < search->history.count; i++)
        json_array_append_new(trials, trial_json(search, &search->history.trials[i]));
    const struct {
        const char *key;
        json_t *value;
    } entries[] = {
        {"batch", count_or_null(found ? plan->batch : 0)},
        {"clean_batch", count_or_null(found ? plan->clean_batch : 0)},
        {"simulated", json_boolean(search->options.guard.sim)},
        {"limit_bytes", count_or_null(card->limit_bytes)},
        {"headroom_bytes",
         json_integer((json_int_t)amount_of(search->options.headroom, card->limit_bytes))},
        {"confirmed_steps", count_or_null(remarks->confirmed_steps)},
        {"limit_step", count_or_null(remarks->limit_step)},
        {"processes", count_or_null(remarks->processes)},
        {"micro_batch", count_or_null(advice->micro_batch)},
        {"accumulation_steps", count_or_null(advice->accumulation_steps)},
        {"effective_batch", count_or_null(advice->effective_batch)},
        {"learning_rate", real_or_null(advice->learning_rate)},
        {"output_dir", output_string(search->store.folder)},
        {"trials", trials},
        {"notes", fields_pack_words(remarks->notes)},
    };
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        json_object_set_new(document, entries[i].key, entries[i].value);
    if (*failure)
        json_object_set_new(document, "error", output_string(failure));
    output_json(document);
}

static bool write_file(const char *path, void (*write)(FILE *, const struct results *),
                       const struct results *results)
{
    if (!path)
        return true;
    FILE *file = fopen(path, "we");
    if (file)
        write(file, results);
    if (file && !(ferror(file) | fclose(file)))
        return true;
    output_note("cannot write '%s': %s", path, strerror(errno));
    return false;
}

static bool write_tables(const struct search *search, const struct remarks *remarks)
{
    const struct find_options *options = &search->options;
    const struct history *history = &search->history;
    const struct card *card = search_card(search);
    const char **details = xcalloc(history->count + 1, sizeof *details);
    for (size_t i = 0; i < history->count; i++)
        if (!verdict_passed(history->records[i].verdict))
            details[i] = history->records[i].why.message;
    struct results results = {
        .command = options->command,
        .device = *card->name ? card->name : NULL,
        .simulated = options->guard.sim,
        .limit_bytes = card->limit_bytes,
        .headroom = options->headroom,
        .allowed = &options->allowed,
        .goal = options->goal,
        .trials = history_trials(history),
        .plan = search->plan,
        .details = details,
        .warnings = (const char *const *)remarks->warnings,
        .notes = (const char *const *)remarks->notes,
    };
    fputc('\n', stderr);
    results_write_table(stderr, &results);
    fputc('\n', stderr);
    bool written = write_file(options->csv, results_write_csv, &results);
    written &= write_file(options->html, results_write_html, &results);
    free(details);
    return written;
}

/* Returns the exit code, and says why if it is not zero. */
static int explain(const struct search *search, struct error *message)
{
    const struct plan *plan = &search->plan;
    if (search->failure_code) {
        *message = search->failure;
        return search->failure_code;
    }
    if (plan->state == PLAN_FOUND)
        return 0;
    if (plan->state == PLAN_RUN) {
        char *folder = quote_word(search->store.folder);
        error_set(message, "interrupted; to continue, run the same command with --resume %s",
                  folder);
        free(folder);
        return 128 + interrupt_signal();
    }
    char *log = runner_log_path(search, history_record(&search->history, plan->trial));
    if (plan->state != PLAN_FLAT)
        transcript_show_tail(log);
    free(log);
    return remarks_explain_ending(search, message);
}

int closing_report(const struct search *search)
{
    static struct remarks remarks;
    remarks_collect(search, &remarks);
    bool written = !search->history.count || write_tables(search, &remarks);
    for (char **note = remarks.notes; *note; note++)
        output_note("%s", *note);
    for (char **warning = remarks.warnings; *warning; warning++)
        output_warn("%s", *warning);

    struct error message = {""};
    int code = explain(search, &message);
    if (code)
        output_note("%s", message.message);
    else if (output_wants_text())
        printf("%" PRIu64 "\n", search->plan.batch);
    write_json(search, &remarks, message.message);
    return code || written ? code : EXIT_OWN_ERROR;
}
