#include "cli/commands/sweep/table.h"

#include "cli/base/memory.h"
#include "cli/commands/sweep/row.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_FOOTNOTES 4

static const char samples_unit[] = "samples/s", steps_unit[] = "steps/s";

const char *sweep_speed_unit(const struct sweep *sweep)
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

double sweep_speed(const char *unit, const struct sweep_row *row)
{
    return unit == samples_unit ? row->samples_per_second : unit ? row->steps_per_second : 0;
}

static void add_size(struct table *table, const char *heading, uint64_t bytes)
{
    table_add(table, heading, TABLE_NUMBER, "%s", bytes ? size_text(bytes).text : "-");
}

struct table sweep_table(const struct sweep *sweep)
{
    bool has_needs = false;
    for (EACH_ROW(row, sweep))
        has_needs |= row->search.result.need.bytes > 0;
    const char *unit = sweep_speed_unit(sweep), *searched = sweep->options.searched;
    struct table table = {0};
    for (EACH_ROW(row, sweep)) {
        table_row(&table, row->pace == PACE_FASTEST ? "answer" : NULL);
        table_add(&table, "row", TABLE_NUMBER, "%zu", row->index + 1);
        for (size_t i = 0; i < row->values.count; i++) {
            const struct point_value *value = &row->values.values[i];
            table_add(&table, value->name, TABLE_WORD, "%s", *value->text ? value->text : "(none)");
        }
        table_add(&table, "card", TABLE_WORD, "%s", row->card);
        if (searched)
            table_add(&table, searched, TABLE_NUMBER, row->batch ? "%" PRIu64 : "-", row->batch);
        add_size(&table, "peak", row->peak_bytes);
        if (has_needs)
            add_size(&table, "needs", row->search.result.need.bytes);
        if (unit)
            table_add(&table, unit, TABLE_NUMBER, "%s",
                      result_rate_text(sweep_speed(unit, row)).text);
        char *remark = row_remark(row);
        table_add(&table, "", TABLE_TEXT, "%s", remark);
        free(remark);
    }
    return table;
}

const char **sweep_footnotes(const struct sweep *sweep)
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
        *next++ = sweep_speed_unit(sweep) == samples_unit
                      ? "A batch is one process's and memory one card's; samples/s are of all."
                      : "A batch is one process's, and memory one card's.";
    return notes;
}
