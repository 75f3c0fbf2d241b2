#include "cli/finder/closing.h"

#include "cli/base/command.h"
#include "cli/base/files.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/finder/causes.h"
#include "cli/finder/results/forms.h"
#include "cli/finder/runner.h"
#include "cli/finder/warnings.h"
#include "cli/process/interrupt.h"
#include "cli/render/quote.h"
#include "cli/trial/transcript.h"

#include <inttypes.h>
#include <stdlib.h>

static void gather(const struct search *search, struct results *results)
{
    const struct find_options *options = &search->options;
    const struct history *history = &search->history;
    const struct card *card = search_binding_card(search);
    *results = (struct results){
        .command = options->command,
        .device = *card->name ? card->name : NULL,
        .output_dir = search->store.folder,
        .simulated = options->guard.sim,
        .limit_bytes = card->limit_bytes,
        .headroom = options->headroom,
        .allowed = &options->allowed,
        .goal = options->goal,
        .trials = history_trials(history),
        .rows = xcalloc(history->count, sizeof *results->rows),
        .plan = search->plan,
    };
    for (size_t i = 0; i < history->count; i++) {
        const struct record *record = &history->records[i];
        results->rows[i] = (struct row){&record->measured,
                                        record->why.message,
                                        runner_log_path(search, record),
                                        record->seen.refusals,
                                        .speed_is_estimate = record->seen.detected,
                                        .torch = record->seen.torch,
                                        .elapsed_ns = record->elapsed_ns};
    }
    const struct record *deciding = search_deciding_record(search);
    if (deciding && *observation_device(&deciding->seen))
        results->binding =
            (struct binding){observation_device(&deciding->seen), card->name, card->ordinal,
                             &deciding->seen.holders, card->neighbours};
    warnings_collect(search, results);
    results->is_withheld =
        options->strict && search->plan.state == PLAN_FOUND && results->risk_count;
    results_complete(results);
}

static bool write_file(const char *path, void (*write)(FILE *, const struct results *),
                       const struct results *results)
{
    struct out_file file;
    struct error error;
    if (!path)
        return true;
    if (!files_create(&file, path, 0, &error)) {
        write(file.stream, results);
        if (!files_finish(&file, &error))
            return true;
    }
    output_note("%s", error.message);
    return false;
}

/* Returns the exit code, and says why if it is not zero. */
static int explain(const struct search *search, struct results *results)
{
    struct error *message = &results->failure;
    const struct plan *plan = &search->plan;
    if (search->failure_code) {
        *message = search->failure;
        return search->failure_code;
    }
    if (results->is_withheld) {
        error_set(message, "--strict gives no answer, because batch %" PRIu64 " may not last: %s",
                  plan->batch, results_risks_text(results).text);
        return EXIT_OWN_ERROR;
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
    return causes_explain_ending(search, message);
}

int closing_report(const struct search *search)
{
    static struct results results;
    gather(search, &results);
    bool written = true;
    if (search->history.count) {
        fputc('\n', stderr);
        results_write_table(stderr, &results);
        fputc('\n', stderr);
        written &= write_file(search->options.csv, results_write_csv, &results);
        written &= write_file(search->options.html, results_write_html, &results);
    }
    for (char **note = results.notes; *note; note++)
        output_note("%s", *note);
    for (char **warning = results.warnings; *warning; warning++)
        output_warn("%s", *warning);

    int code = explain(search, &results);
    if (code)
        output_note("%s", results.failure.message);
    else if (output_wants_text())
        printf("%" PRIu64 "\n", search->plan.batch);
    output_json(results_json(&results));
    results_free(&results);
    return code || written ? code : EXIT_OWN_ERROR;
}
