/* The result as a table for the terminal. */
#include "cli/finder/result/forms.h"

#include <inttypes.h>
#include <sys/param.h>

#define MOST_ROWS 5

static void write_row(FILE *out, const struct result *result, const struct row *row)
{
    const struct trial *trial = row->trial;
    fprintf(out, "%10" PRIu64 "  %-11s %11s %6" PRIu64, trial->order.batch,
            verdict_name(trial->verdict), size_text(trial->seen.peak_bytes).text,
            trial->seen.steps);
    if (result->timed)
        fprintf(out, " %10s %7s", result_rate_text(row->samples_per_second).text,
                result_spread_text(row).text);
    fputs(row->is_answer ? "  <- the answer\n" : "\n", out);
}

void result_write_table(FILE *out, const struct result *result, size_t most_lines)
{
    size_t room = MIN(excess(most_lines, 1 + result->speed_estimated), MOST_ROWS);
    size_t count = 0, answer = 0;
    for (EACH_ROW(row, result)) {
        answer = row->is_answer ? count : answer;
        count += row->stands;
    }
    if (room < 2)
        return;
    /* The answer, the size above it, and those below. */
    size_t first = excess(MIN(answer + 2, count), room), index = 0;
    fprintf(out, "%10s  %-11s %11s %6s%s\n", result->evidence->options->searched, "verdict",
            "peak memory", "steps", result->timed ? "  samples/s  spread" : "");
    for (EACH_ROW(row, result))
        if (row->stands && index++ >= first && index <= first + room)
            write_row(out, result, row);
    if (result->speed_estimated)
        fprintf(out, "%s\n", result_estimated_text);
}
