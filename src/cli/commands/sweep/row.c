#include "cli/commands/sweep/row.h"

#include "cli/base/memory.h"
#include "cli/base/text.h"
#include "cli/finder/outcome.h"
#include "cli/finder/setup.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The same in a later sweep whose lists are longer. The caller frees it. */
static char *folder_name(const struct sweep_row *row, const char *card)
{
    struct xtext key;
    FILE *out = xtext_open(&key);
    for (const struct point_value *one = row->values.values;
         one < row->values.values + row->values.count; one++)
        fprintf(out, "%s=%zu:%s", one->name, strlen(one->text), one->text);
    fputs(card ?: "", out);
    struct point_label label = point_label(row->values);
    struct point_label on =
        point_label((struct point){&(struct point_value){"on", card ?: "gpu"}, 1});
    char *name = xasprintf("%s%s%s-%012" PRIx64, label.text, *label.text ? "-" : "", on.text,
                           text_hash(xtext_close(&key)) >> 16);
    free(key.text);
    return name;
}

/* Its trials' folders have the same names as other rows'. */
static void separate_trace(struct guard_options *guard, const char *name)
{
    struct span chosen = guard->settings.text[SETTING_TRACE];
    if (!chosen.length)
        return;
    char *parent = xasprintf("%.*s", (int)chosen.length, chosen.start);
    mkdir(parent, 0777);
    guard_set(guard, SETTING_TRACE, xasprintf("%s/%s", parent, name));
    free(parent);
}

static void place(const struct sweep *sweep, const struct sweep_row *row,
                  struct find_options *options)
{
    char *name = folder_name(row, options->guard.sim);
    options->output_dir = xasprintf("%s/%s", sweep->folder, name);
    char *saved = xasprintf("%s/" STORE_FILE, options->output_dir);
    options->resume = options->resume && access(saved, F_OK) == 0 ? options->output_dir : NULL;
    separate_trace(&options->guard, name);
    free(saved);
    free(name);
}

/* Saved trials go on as they began, so a search that had ended has nothing more to run. */
static void start_from_nearest(const struct sweep_row *row, struct search *search)
{
    const struct find_options *options = &search->options;
    if (!row->nearest || !options->searched || options->prefer || options->goal != GOAL_MAX ||
        (search->history.count && !search->store.state.near))
        return;
    /* Where the smallest size is known to fit, that neighbour says nothing about the edge. */
    uint64_t needed_bytes = row->nearest->results.need.bytes;
    if (needed_bytes && needed_bytes <= search_card(search)->trial_bytes)
        return;
    search->neighbour = row->nearest->search;
    search->has_twin = row->distance < GRID_OTHER_PROGRAM;
    search->store.state.near = search->neighbour->plan.trial->batch;
}

bool row_begin(const struct sweep *sweep, struct sweep_row *row)
{
    const struct search *base = &sweep->cards[grid_card_of(&sweep->grid, row->index)].base;
    struct search *search = row->search = xcalloc(1, sizeof *search);
    *search = *base;
    search->cards = cards_copy(&base->cards);
    search->options.values.values = row->values.values;
    snprintf(search->label, sizeof search->label, "row %zu: ", row->index + 1);
    row->status = ROW_UNFINISHED;
    if (search->failure_code)
        return false;
    place(sweep, row, &search->options);
    if (store_open(&search->store, &search->options, &search->failure) ||
        (search->options.resume && setup_resume(search, &search->failure))) {
        search->failure_code = EXIT_OWN_ERROR;
        search->history.count = 0;
        return false;
    }
    start_from_nearest(row, search);
    return true;
}

/* The size searched, or else a value that is named so; or zero. */
static uint64_t samples_in_a_step(const struct sweep_row *row)
{
    const struct find_options *options = &row->search->options;
    uint64_t batch = row->batch;
    if (!options_search_batch(options) &&
        !span_to_u64(span_of(point_text(row->values, POINT_BATCH) ?: ""), &batch))
        return 0;
    return batch * (options->batch_is == BATCH_IN_TOTAL ? 1 : row->results.processes);
}

static void sum_up(struct sweep_row *row)
{
    const struct results *results = &row->results;
    row->batch = results->searched ? results->plan.batch : 0;
    for (const struct row *run = results->rows; run < results->rows + results->trials.count;
         run++) {
        if (run->trial->batch == results->plan.batch && verdict_passed(run->trial->verdict))
            row->peak_bytes = MAX(row->peak_bytes, run->trial->peak_bytes);
        if (run->is_answer && run->step_seconds > 0 && !results->simulated) {
            row->steps_per_second = 1 / run->step_seconds;
            row->speed_error = run->trial->speed_error;
        }
    }
    row->samples_per_second = (double)samples_in_a_step(row) * row->steps_per_second;
}

void row_end(struct sweep_row *row)
{
    struct search *search = row->search;
    store_close(&search->store);
    if (!search->cards.count) {
        row->results.failure = search->failure;
        row->status = ROW_ERROR;
        return;
    }
    int code = outcome_of(search, &row->results);
    row->status = !code                                     ? ROW_FITS
                  : search->failure_code                    ? ROW_ERROR
                  : search->plan.state == PLAN_RUN          ? ROW_UNFINISHED
                  : search->plan.state == PLAN_NOTHING_FITS ? ROW_NOTHING_FITS
                                                            : ROW_ERROR;
    if (row->status == ROW_UNFINISHED)
        error_set(&row->results.failure, "interrupted");
    if (row->status == ROW_FITS)
        sum_up(row);
}

char *row_title(const struct sweep *sweep, const struct sweep_row *row)
{
    struct xtext title;
    FILE *out = xtext_open(&title);
    for (size_t i = 0; i < row->values.count; i++) {
        fprintf(out, "%s%s=", i ? ", " : "", row->values.values[i].name);
        text_write(out, row->values.values[i].text, text_on_one_line);
    }
    if (sweep->grid.cards.count || !row->values.count) {
        fputs(row->values.count ? ", " : "", out);
        text_write(out, row->card, text_on_one_line);
    }
    return xtext_close(&title);
}

static char *misfit_remark(const struct results *results)
{
    const char *what = results->searched ? "nothing fits" : "does not fit";
    const struct need *need = &results->need;
    if (need->bytes || !need->least_bytes)
        return xstrdup(what);
    return xasprintf("%s; needs at least %s", what, size_text(need->least_bytes).text);
}

/* What kept the answer from being higher, if that was not the card's memory. */
static const char *bound_remark(const struct results *results)
{
    const struct trial *bound = results->plan.bound;
    if (!results->searched || results->goal != GOAL_MAX)
        return "";
    return !bound                              ? "the largest allowed"
           : bound->verdict == VERDICT_EMPTY   ? "bounded by the data, not by memory"
           : bound->verdict == VERDICT_TIMEOUT ? "bounded by --timeout, not by memory"
           : bound->verdict != VERDICT_OOM     ? "bounded by an error, not by memory"
                                               : "";
}

char *row_remark(const struct sweep_row *row)
{
    static const char *const paces[] = {
        [PACE_SLOWER] = "", [PACE_AS_FAST] = "as fast, within noise", [PACE_FASTEST] = "fastest"};
    const struct results *results = &row->results;
    if (row->status == ROW_WAITING || row->status == ROW_UNFINISHED)
        return xstrdup(row->status == ROW_WAITING ? "not run" : "unfinished");
    if (row->status == ROW_NOTHING_FITS)
        return misfit_remark(results);
    if (row->status == ROW_ERROR)
        return xasprintf("error: %s", results->failure.message);
    struct xtext text;
    FILE *out = xtext_open(&text);
    fputs(paces[row->pace], out);
    if (*bound_remark(results))
        fprintf(out, "%s%s", ftell(out) ? "; " : "", bound_remark(results));
    if (results->risk_count)
        fprintf(out, "%srisk: %s", ftell(out) ? "; " : "", results_risks_text(results).text);
    return xtext_close(&text);
}

const char *row_status_name(const struct sweep_row *row)
{
    static const char *const names[] = {
        [ROW_WAITING] = "not-run", [ROW_UNFINISHED] = "unfinished",     [ROW_FITS] = "fits",
        [ROW_ERROR] = "error",     [ROW_NOTHING_FITS] = "nothing-fits",
    };
    return names[row->status];
}
