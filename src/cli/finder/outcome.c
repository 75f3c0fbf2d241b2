#include "cli/finder/outcome.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/finder/causes.h"
#include "cli/finder/need.h"
#include "cli/finder/warnings.h"
#include "cli/process/interrupt.h"
#include "cli/render/quote.h"

#include <stdlib.h>

static void gather(const struct search *search, struct results *results)
{
    const struct find_options *options = &search->options;
    const struct history *history = &search->history;
    const struct card *card = search_binding_card(search);
    *results = (struct results){
        .command = options->command,
        .searched = options->searched,
        .is_curved = !options_search_batch(options),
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
        .need = need_of(search),
    };
    for (size_t i = 0; i < history->count; i++) {
        const struct record *record = &history->records[i];
        results->rows[i] = (struct row){&record->measured,
                                        record->why.message,
                                        search_log_path(search, record),
                                        record->seen.refusals,
                                        .step_seconds = record->seen.step_seconds,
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

int outcome_interrupted(const char *folder, struct error *message)
{
    char *word = quote_word(folder);
    error_set(message, "interrupted; to continue, run the same command with --resume %s", word);
    free(word);
    return 128 + interrupt_signal();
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
        error_set(message, "--strict gives no answer, because %s may not last: %s",
                  search_name(search, plan->batch).text, results_risks_text(results).text);
        return EXIT_OWN_ERROR;
    }
    if (plan->state == PLAN_FOUND)
        return 0;
    if (plan->state == PLAN_RUN) {
        return outcome_interrupted(search->store.folder, message);
    }
    if (plan->state != PLAN_FLAT)
        results->failed_log = results->rows[plan->trial - results->trials.items].log;
    return causes_explain_ending(search, message);
}

int outcome_of(const struct search *search, struct results *results)
{
    gather(search, results);
    return explain(search, results);
}
