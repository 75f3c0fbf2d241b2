#include "cli/commands/sweep/closing.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/sweep/forms.h"
#include "cli/commands/sweep/ranking.h"
#include "cli/commands/sweep/table.h"
#include "cli/finder/result/build.h"

#include <stdlib.h>

/* The one that all rows which failed have in common, or NULL. */
static const char *shared_error(const struct sweep *sweep)
{
    const char *shared = NULL;
    for (EACH_ROW(row, sweep)) {
        const char *own = row->search.result.failure.message;
        if (row->status == ROW_ERROR && shared && strcmp(shared, own) != 0)
            return NULL;
        shared = row->status == ROW_ERROR ? own : shared;
    }
    return shared;
}

static int exit_code_of(struct sweep *sweep, size_t *fitting)
{
    size_t counts[ROW_ERROR + 1] = {0};
    for (EACH_ROW(row, sweep))
        counts[row->status]++;
    if (counts[ROW_WAITING] || counts[ROW_UNFINISHED])
        return result_interrupted(sweep->folder, &sweep->failure);
    *fitting = counts[ROW_FITS];
    if (*fitting)
        return 0;
    if (!counts[ROW_ERROR]) {
        error_set(&sweep->failure, "nothing fits in any row");
        return 1;
    }
    const char *shared = shared_error(sweep);
    error_set(&sweep->failure, "no row has an answer, and %zu of %zu ended in an error%s%.680s",
              counts[ROW_ERROR], sweep->row_count, shared ? ": " : "", shared ?: "");
    return EXIT_OWN_ERROR;
}

/* Adds the row's number to the list that `message` has in `lists`. */
static void gather(json_t *lists, const char *message, const struct sweep_row *row)
{
    json_t *key = text_json(message);
    const char *before = json_string_value(json_object_get(lists, json_string_value(key)));
    json_object_set_new(lists, json_string_value(key),
                        json_sprintf("%s%s%zu", before ?: "", before ? ", " : "", row->index + 1));
    json_decref(key);
}

static void tell_each(json_t *lists,
                      __attribute__((format(printf, 1, 2))) void (*tell)(const char *, ...))
{
    const char *message;
    json_t *list;
    json_object_foreach (lists, message, list) {
        const char *numbers = json_string_value(list);
        tell("row%s %s: %s", strchr(numbers, ',') ? "s" : "", numbers, message);
    }
    json_decref(lists);
}

/* What several rows have in common is said once. */
static void tell_of_rows(const struct sweep *sweep)
{
    json_t *notes = json_object(), *warnings = json_object();
    for (EACH_ROW(row, sweep)) {
        for (char *const *line = row->search.result.need.lines; *line; line++)
            gather(notes, *line, row);
        const struct forecast *forecast = &row->search.result.forecast;
        char *why_not = forecast->why_not ? forecast_sentence(forecast) : NULL;
        if (why_not)
            gather(notes, why_not, row);
        free(why_not);
        for (char *const *warning = row->search.result.warnings; *warning; warning++)
            gather(warnings, *warning, row);
    }
    tell_each(notes, output_note);
    tell_each(warnings, output_warn);
}

static void tell_answer(const struct sweep *sweep, size_t fitting)
{
    size_t lent = 0;
    for (EACH_ROW(row, sweep))
        lent += row->lender && row->status == ROW_FITS;
    if (lent)
        output_note(
            "%zu of %zu rows fit; %zu of those take their figures from a run on a card with "
            "the same kernels.",
            fitting, sweep->row_count, lent);
    else
        output_note("%zu of %zu rows fit; each of those was run as the table shows it.", fitting,
                    sweep->row_count);
    char *best = ranking_sentence(sweep);
    if (best)
        output_note("%s", best);
    free(best);
}

int sweep_close(struct sweep *sweep)
{
    ranking_decide(sweep);
    size_t fitting = 0;
    int code = exit_code_of(sweep, &fitting);
    bool written = output_report(sweep->options.csv, sweep_write_csv, sweep);
    written &= output_report(sweep->options.html, sweep_write_page, sweep);
    tell_of_rows(sweep);
    fputc('\n', stderr);
    table_write_text(output_wants_text() ? stdout : stderr, sweep_table(sweep));
    fflush(stdout);
    fputc('\n', stderr);
    char **notes = sweep_footnotes(sweep);
    for (char **note = notes; *note; note++)
        output_note("%s", *note);
    xfree_words(notes);
    output_json(sweep_json(sweep));
    fflush(stdout);
    if (code)
        output_note("%s", sweep->failure.message);
    else
        tell_answer(sweep, fitting);
    return code || written ? code : EXIT_OWN_ERROR;
}
