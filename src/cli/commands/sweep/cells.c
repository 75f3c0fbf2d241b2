#include "cli/commands/sweep/cells.h"

#include "cli/base/memory.h"
#include "cli/commands/sweep/row.h"

#include <inttypes.h>
#include <stdlib.h>

#define OWN_COLUMNS 7
#define MOST_FOOTNOTES 4

static const char samples_unit[] = "samples/s", steps_unit[] = "steps/s";

const char *cells_speed_unit(const struct sweep *sweep)
{
    const char *unit = NULL;
    for (EACH_ROW(row, sweep)) {
        if (row->samples_per_second > 0)
            return samples_unit;
        /* Steps of different sizes cannot be compared. */
        if (row->steps_per_second > 0 && !sweep->options.searched)
            unit = steps_unit;
    }
    return unit;
}

double cells_speed(const char *unit, const struct sweep_row *row)
{
    return unit == samples_unit ? row->samples_per_second : unit ? row->steps_per_second : 0;
}

static char *size_cell(uint64_t bytes)
{
    return xstrdup(bytes ? size_text(bytes).text : "-");
}

/* `row` is NULL for the headings. Returns the end. */
static char **fill_line(char **next, const struct sweep *sweep, const struct sweep_row *row,
                        bool has_needs, const char *unit)
{
    const char *searched = sweep->options.searched;
    *next++ = row ? xasprintf("%zu", row->index + 1) : xstrdup("row");
    for (size_t i = 0; i < sweep->grid.axis_count; i++) {
        const char *text = row ? row->values.values[i].text : sweep->grid.axes[i].name;
        *next++ = xstrdup(*text ? text : "(none)");
    }
    *next++ = xstrdup(row ? row->card : "card");
    if (searched)
        *next++ =
            row && row->batch ? xasprintf("%" PRIu64, row->batch) : xstrdup(row ? "-" : searched);
    *next++ = row ? size_cell(row->peak_bytes) : xstrdup("peak");
    if (has_needs)
        *next++ = row ? size_cell(row->search.result.need.bytes) : xstrdup("needs");
    if (unit)
        *next++ = xstrdup(row ? result_rate_text(cells_speed(unit, row)).text : unit);
    *next++ = row ? row_remark(row) : xstrdup("");
    return next;
}

struct cells cells_of(const struct sweep *sweep)
{
    bool has_needs = false;
    for (EACH_ROW(row, sweep))
        has_needs |= row->search.result.need.bytes > 0;
    const char *unit = cells_speed_unit(sweep);
    struct cells cells = {.line_count = sweep->row_count + 1,
                          .first_number = sweep->grid.axis_count + 2};
    cells.text = xcalloc(cells.line_count * (sweep->grid.axis_count + OWN_COLUMNS), sizeof(char *));
    char **next = fill_line(cells.text, sweep, NULL, has_needs, unit);
    cells.column_count = (size_t)(next - cells.text);
    for (EACH_ROW(row, sweep))
        next = fill_line(next, sweep, row, has_needs, unit);
    return cells;
}

void cells_free(struct cells *cells)
{
    for (size_t i = 0; i < cells->line_count * cells->column_count; i++)
        free(cells->text[i]);
    free(cells->text);
}

const char **cells_footnotes(const struct sweep *sweep)
{
    bool is_estimated = false, has_ranks = false, had_company = false;
    for (EACH_ROW(row, sweep)) {
        has_ranks |= row->search.result.processes > 1;
        had_company |= row->steps_per_second > 0 && row->search.terms.has_own_cards;
        for (EACH_TRIAL(trial, &row->search.evidence))
            is_estimated |= row->steps_per_second > 0 && trial->seen.detected;
    }
    const char **notes = xcalloc(MOST_FOOTNOTES + 1, sizeof *notes), **next = notes;
    if (sweep->grid.cards.count)
        *next++ = result_simulated_text;
    if (is_estimated)
        *next++ = result_estimated_text;
    if (had_company)
        *next++ =
            "Rows ran side by side, and may have slowed each other; without --jobs they do not.";
    if (has_ranks && sweep->options.batch_is == BATCH_OF_PROCESS)
        *next++ = cells_speed_unit(sweep) == samples_unit
                      ? "A batch is one process's and memory one card's; samples/s are of all."
                      : "A batch is one process's, and memory one card's.";
    return notes;
}
