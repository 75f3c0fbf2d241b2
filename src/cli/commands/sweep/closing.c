#include "cli/commands/sweep/closing.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/sweep/forms.h"
#include "cli/commands/sweep/table.h"
#include "cli/finder/result/build.h"
#include "search/fastest.h"

#include <stdlib.h>

static void mark_fastest(const struct sweep *sweep)
{
    const char *unit = sweep_speed_unit(sweep);
    struct sweep_row *best = sweep->rows;
    for (EACH_ROW(row, sweep))
        best = sweep_speed(unit, row) > sweep_speed(unit, best) ? row : best;
    for (EACH_ROW(row, sweep))
        if (fastest_is_tied(sweep_speed(unit, row), row->speed_error, sweep_speed(unit, best),
                            best->speed_error))
            row->pace = row == best ? PACE_FASTEST : PACE_AS_FAST;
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
    error_set(&sweep->failure, "no row has an answer, and %zu of %zu ended in an error",
              counts[ROW_ERROR], sweep->row_count);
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
        for (char *const *warning = row->search.result.warnings; *warning; warning++)
            gather(warnings, *warning, row);
    }
    tell_each(notes, output_note);
    tell_each(warnings, output_warn);
}

int sweep_close(struct sweep *sweep)
{
    mark_fastest(sweep);
    size_t fitting = 0;
    int code = exit_code_of(sweep, &fitting);
    bool written = output_report(sweep->options.csv, sweep_write_csv, sweep);
    written &= output_report(sweep->options.html, sweep_write_page, sweep);
    tell_of_rows(sweep);
    fputc('\n', stderr);
    table_write_text(output_wants_text() ? stdout : stderr, sweep_table(sweep));
    fflush(stdout);
    fputc('\n', stderr);
    const char **notes = sweep_footnotes(sweep);
    for (const char **note = notes; *note; note++)
        output_note("%s", *note);
    free(notes);
    output_json(sweep_json(sweep));
    fflush(stdout);
    if (code)
        output_note("%s", sweep->failure.message);
    else
        output_note("%zu of %zu rows fit; each of those was run as the table shows it.", fitting,
                    sweep->row_count);
    return code || written ? code : EXIT_OWN_ERROR;
}
