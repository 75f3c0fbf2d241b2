/* The results as CSV: a row for each trial, then one for each predicted card. */
#include "cli/render/csv.h"
#include "cli/finder/results/forms.h"

#include <inttypes.h>

/* The columns from `device` to `sample_bytes`. */
static void write_setting(FILE *out, const struct results *results, const char *device,
                          uint64_t limit_bytes)
{
    csv_text(out, device);
    fprintf(out, ",%" PRIu64 ",%s,", limit_bytes, results->simulated ? "true" : "false");
    if (results->cost.known)
        fprintf(out, "%.0f,%.0f,", results->cost.fixed_bytes, results->cost.sample_bytes);
    else
        fputs(",,", out);
}

static void write_trial(FILE *out, const struct results *results, const struct row *row)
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
    write_setting(out, results, results->device, results->limit_bytes);
    fprintf(out, "%s,", row->remark);
    csv_text(out, row->detail);
    fputc('\n', out);
}

void results_write_csv(FILE *out, const struct results *results)
{
    fputs("batch,verdict,peak_bytes,steps,samples_per_second,step_spread,"
          "device,limit_bytes,simulated,fixed_bytes,sample_bytes,remark,detail\n",
          out);
    for (size_t i = 0; i < results->trials.count; i++)
        write_trial(out, results, &results->by_size[i]);
    for (size_t i = 0; i < results->prediction_count; i++) {
        const struct prediction *prediction = &results->predictions[i];
        if (prediction->batch)
            fprintf(out, "%" PRIu64, prediction->batch);
        fputs(",predicted,,,,,", out);
        write_setting(out, results, prediction->card, prediction->memory_bytes);
        fputs("not run,\n", out);
    }
}
