/* The results as CSV: a row for each trial, then one for each predicted card. */
#include "cli/commands/find/results/view.h"

#include <inttypes.h>
#include <string.h>

/* Spreadsheets run a cell that starts like a formula, quoted or not; an apostrophe stops them. */
static void write_text(FILE *out, const char *text)
{
    if (!*text)
        return;
    char first = text[strspn(text, " ")];
    fputs(first && (strchr("=+-@", first) || (unsigned char)first < ' ') ? "\"'" : "\"", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
    }
    fputc('"', out);
}

/* The columns from `device` to `sample_bytes`. */
static void write_setting(FILE *out, const struct view *view, const struct results *results,
                          const char *device, uint64_t limit_bytes)
{
    write_text(out, device ?: "");
    fprintf(out, ",%" PRIu64 ",%s,", limit_bytes, results->simulated ? "true" : "false");
    if (view->cost.known)
        fprintf(out, "%.0f,%.0f,", view->cost.fixed_bytes, view->cost.sample_bytes);
    else
        fputs(",,", out);
}

static void write_trial(FILE *out, const struct view *view, const struct results *results,
                        const struct row *row)
{
    const struct trial *trial = row->trial;
    fprintf(out, "%" PRIu64 ",%s,%" PRIu64 ",%" PRIu64 ",", trial->batch,
            verdict_name(trial->verdict), trial->peak_bytes, trial->steps);
    if (row->samples_per_second > 0)
        fprintf(out, "%.6g", row->samples_per_second);
    fputc(',', out);
    if (row->samples_per_second > 0 && trial->step_spread > 0)
        fprintf(out, "%.4f", trial->step_spread);
    fputc(',', out);
    write_setting(out, view, results, results->device, results->limit_bytes);
    fprintf(out, "%s,", row->remark);
    write_text(out, row->detail);
    fputc('\n', out);
}

void results_write_csv(FILE *out, const struct results *results)
{
    struct view view;
    view_init(&view, results);
    fputs("batch,verdict,peak_bytes,steps,samples_per_second,step_spread,"
          "device,limit_bytes,simulated,fixed_bytes,sample_bytes,remark,detail\n",
          out);
    for (size_t i = 0; i < view.row_count; i++)
        write_trial(out, &view, results, &view.rows[i]);
    for (size_t i = 0; i < view.prediction_count; i++) {
        const struct prediction *prediction = &view.predictions[i];
        if (prediction->batch)
            fprintf(out, "%" PRIu64, prediction->batch);
        fputs(",predicted,,,,,", out);
        write_setting(out, &view, results, prediction->card, prediction->memory_bytes);
        fputs("not run,\n", out);
    }
    view_free(&view);
}
