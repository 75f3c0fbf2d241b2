/* A sweep as CSV: a column for each name that was varied, and then our own. */
#include "cli/render/csv.h"
#include "cli/base/memory.h"
#include "cli/commands/sweep/forms.h"
#include "cli/commands/sweep/row.h"

#include <inttypes.h>
#include <stdlib.h>

static const char columns[] = ",card,batch,peak_bytes,needed_bytes,limit_bytes,samples_per_second,"
                              "steps_per_second,fastest,simulated,status,risks,error,";

static void write_count(FILE *out, uint64_t count)
{
    fprintf(out, count ? ",%" PRIu64 : ",", count);
}

static void write_rate(FILE *out, double rate)
{
    fprintf(out, rate > 0 ? ",%.6g" : ",", rate);
}

static void write_row(FILE *out, const struct sweep *sweep, const struct sweep_row *row)
{
    const struct results *results = &row->results;
    for (size_t i = 0; i < row->values.count; i++) {
        csv_text(out, row->values.values[i].text);
        fputc(',', out);
    }
    csv_text(out, row->card);
    write_count(out, row->batch);
    write_count(out, row->peak_bytes);
    write_count(out, results->need.bytes);
    write_count(out, results->limit_bytes);
    write_rate(out, row->samples_per_second);
    write_rate(out, row->steps_per_second);
    fprintf(out, ",%s,%s,%s,", row->pace == PACE_FASTEST ? "true" : "false",
            sweep->grid.cards.count ? "true" : "false", row_status_name(row));
    csv_text(out, results_risks_text(results).text);
    fputc(',', out);
    csv_text(out, results->failure.message);
    fputc('\n', out);
}

void sweep_write_csv(FILE *out, const struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->grid.axis_count; i++) {
        char *column = xasprintf(",%s,", sweep->grid.axes[i].name);
        fprintf(out, "%s%s", strstr(columns, column) ? "values." : "", column + 1);
        free(column);
    }
    fprintf(out, "%.*s\n", (int)strlen(columns) - 2, columns + 1);
    for (EACH_ROW(row, sweep))
        write_row(out, sweep, row);
}
