/* The results as a table for the terminal. */
#include "cli/commands/find/results/view.h"

#include <inttypes.h>

#define CARDS_PER_LINE 4

/* A program's output may hold escape sequences, which must not reach the terminal. */
static void write_plain(FILE *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += c1_control;
        fputc(c1_control || *at < ' ' || *at == 0x7f ? ' ' : *at, out);
    }
}

static void write_row(FILE *out, const struct view *view, const struct row *row)
{
    const struct trial *trial = row->trial;
    fprintf(out, "%10" PRIu64 "  %-11s %11s %6" PRIu64, trial->batch, verdict_name(trial->verdict),
            size_text(trial->peak_bytes).text, trial->steps);
    if (view->timed)
        fprintf(out, " %10s %7s", view_speed_text(row).text, view_spread_text(row).text);
    if (*row->remark)
        fprintf(out, row->is_answer ? "  <- %s" : "  (%s)", row->remark);
    if (*row->detail)
        fputs("  ", out);
    write_plain(out, row->detail);
    fputc('\n', out);
}

static void write_predictions(FILE *out, const struct view *view, const struct results *results)
{
    fprintf(out, "\n%s\n%s%c\n", view_cost_text(view).text,
            view_prediction_text(view, results).text, view->prediction_count ? ':' : '.');
    for (size_t i = 0; i < view->prediction_count; i++) {
        const struct prediction *prediction = &view->predictions[i];
        fprintf(out, "  %12s ", prediction->card);
        bool ends_line = (i + 1) % CARDS_PER_LINE == 0 || i + 1 == view->prediction_count;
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
    struct view view;
    view_init(&view, results);
    fprintf(out, "%10s  %-11s %11s %6s", "batch", "verdict", "peak memory", "steps");
    if (view.timed)
        fprintf(out, " %10s %7s", "samples/s", "spread");
    fputc('\n', out);
    for (size_t i = 0; i < view.row_count; i++)
        write_row(out, &view, &view.rows[i]);
    if (view.speed_estimated)
        fprintf(out, "%s\n", view_estimated_text);
    if (results->simulated)
        fprintf(out, "%s\n", view_simulated_text);
    if (view.cost.known)
        write_predictions(out, &view, results);
    view_free(&view);
}
