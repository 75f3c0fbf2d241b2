/* The results as a table for the terminal. */
#include "cli/base/text.h"
#include "cli/finder/results/forms.h"

#include <inttypes.h>

#define CARDS_PER_LINE 4

static void write_row(FILE *out, const struct results *results, const struct row *row)
{
    const struct trial *trial = row->trial;
    fprintf(out, "%10" PRIu64 "  %-11s %11s %6" PRIu64, trial->batch, verdict_name(trial->verdict),
            size_text(trial->peak_bytes).text, trial->steps);
    if (results->timed)
        fprintf(out, " %10s %7s", results_rate_text(row->samples_per_second).text,
                results_spread_text(row).text);
    if (*row->remark)
        fprintf(out, row->is_answer ? "  <- %s" : "  (%s)", row->remark);
    if (*results_failure_text(row))
        fputs("  ", out);
    text_write(out, results_failure_text(row), text_on_one_line);
    fputc('\n', out);
}

static void write_predictions(FILE *out, const struct results *results)
{
    fprintf(out, "\n%s\n%s%c\n", results_cost_text(results).text,
            results_prediction_text(results).text, results->prediction_count ? ':' : '.');
    for (size_t i = 0; i < results->prediction_count; i++) {
        const struct prediction *prediction = &results->predictions[i];
        fprintf(out, "  %12s ", prediction->card);
        bool ends_line = (i + 1) % CARDS_PER_LINE == 0 || i + 1 == results->prediction_count;
        int width = ends_line ? 0 : -7;
        if (prediction->batch)
            fprintf(out, "~%*" PRIu64, width, prediction->batch);
        else
            fprintf(out, " %*s", width, "none");
        if (ends_line)
            fputc('\n', out);
    }
}

void results_write_table(FILE *out, const struct results *results)
{
    if (!results->trials.count)
        return;
    fprintf(out, "%10s  %-11s %11s %6s", results->searched, "verdict", "peak memory", "steps");
    if (results->timed)
        fprintf(out, " %10s %7s", "samples/s", "spread");
    fputc('\n', out);
    for (size_t i = 0; i < results->trials.count; i++)
        write_row(out, results, &results->by_size[i]);
    if (results->speed_estimated)
        fprintf(out, "%s\n", results_estimated_text);
    if (results->simulated)
        fprintf(out, "%s\n", results_simulated_text);
    if (results->cost.known)
        write_predictions(out, results);
}
