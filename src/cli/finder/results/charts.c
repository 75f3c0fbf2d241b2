#include "cli/finder/results/charts.h"

#include "cli/render/plot.h"

#include <inttypes.h>
#include <math.h>

/* A failure this many times above the largest pass would squeeze the rest into a corner. */
#define FURTHEST_FAILURE 2

const char *charts_class(enum verdict verdict)
{
    return verdict_passed(verdict) ? verdict_name(verdict) : "failed";
}

static void mark_row(const struct plot *plot, const struct results *results, const struct row *row,
                     double y, const char *value)
{
    const struct trial *trial = row->trial;
    char tooltip[128];
    snprintf(tooltip, sizeof tooltip, "%s %" PRIu64 ": %s, %s", results->searched, trial->batch,
             verdict_name(trial->verdict), value);
    plot_mark(plot, verdict_passed(trial->verdict) ? MARK_DOT : MARK_CROSS,
              charts_class(trial->verdict), (double)trial->batch, y, tooltip);
    if (row->is_answer)
        plot_mark(plot, MARK_RING, "answer", (double)trial->batch, y, tooltip);
}

void charts_write_memory(FILE *out, const struct results *results)
{
    double unit = (double)(results->usable_bytes >= 2 * GIB ? GIB : MIB);
    double usable = (double)results->usable_bytes / unit, largest_pass = 0;
    struct plot plot = {.out = out, .x_most = 1, .y_most = usable};
    const struct row *end = results->by_size + results->trials.count;
    for (const struct row *row = results->by_size; row < end; row++) {
        double batch = (double)row->trial->batch;
        if (verdict_passed(row->trial->verdict))
            largest_pass = batch;
        plot.y_most = fmax(plot.y_most, (double)row->trial->peak_bytes / unit);
    }
    for (const struct row *row = results->by_size; row < end; row++)
        if (largest_pass == 0 || (double)row->trial->batch <= FURTHEST_FAILURE * largest_pass)
            plot.x_most = (double)row->trial->batch;

    const char *size = results->is_curved ? results->searched : "batch size";
    char title[80];
    snprintf(title, sizeof title, "Peak memory against %s", size);
    plot_begin(&plot, title, size, unit == (double)GIB ? "peak memory (GiB)" : "peak memory (MiB)");
    char label[64];
    snprintf(label, sizeof label, "limit in each trial: %s", size_text(results->usable_bytes).text);
    plot_level(&plot, usable, label);
    if (results->cost.known) {
        double fixed = results->cost.fixed_bytes / unit, slope = results->cost.sample_bytes / unit;
        double last = fmax(0, fmin(plot.x_most, (plot.y_most - fixed) / slope));
        plot_line(&plot, "fit", 0, fixed, last, fixed + slope * last);
    }
    for (const struct row *row = results->by_size; row < end; row++)
        if (row->stands && (double)row->trial->batch <= plot.x_most)
            mark_row(&plot, results, row, (double)row->trial->peak_bytes / unit,
                     size_text(row->trial->peak_bytes).text);
    plot_end(&plot);
}

static bool has_speed(const struct row *row)
{
    return row->stands && row->samples_per_second > 0;
}

/* The speed of a step that is `sign` standard deviations longer than the mean. */
static double speed_at(const struct row *row, double sign)
{
    return row->samples_per_second / (1 + sign * fmin(row->trial->step_spread, 0.5));
}

void charts_write_speed(FILE *out, const struct results *results)
{
    struct plot plot = {.out = out, .x_log = true, .x_least = (double)BATCH_MAX, .x_most = 1};
    const struct row *end = results->by_size + results->trials.count;
    for (const struct row *row = results->by_size; row < end; row++) {
        if (row->samples_per_second == 0)
            continue;
        plot.x_least = fmin(plot.x_least, (double)row->trial->batch);
        plot.x_most = (double)row->trial->batch;
        plot.y_most = fmax(plot.y_most, speed_at(row, -1));
    }
    plot_begin(&plot, "Samples per second against batch size", "batch size", "samples per second");

    const struct row *previous = NULL;
    for (const struct row *row = results->by_size; row < end; row++) {
        if (!has_speed(row))
            continue;
        double batch = (double)row->trial->batch;
        if (previous)
            plot_line(&plot, "join", (double)previous->trial->batch, previous->samples_per_second,
                      batch, row->samples_per_second);
        plot_line(&plot, "spread", batch, speed_at(row, 1), batch, speed_at(row, -1));
        previous = row;
    }
    for (const struct row *row = results->by_size; row < end; row++)
        if (has_speed(row))
            mark_row(&plot, results, row, row->samples_per_second,
                     results_rate_text(row->samples_per_second).text);
    plot_end(&plot);
}
