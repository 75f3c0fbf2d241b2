#include "cli/finder/pace.h"

#include <math.h>

/* What a trial takes, as the mean of those that ran to the usual length. */
struct pace {
    double cold_startup_ns, warm_startup_ns;
    double pass_ns, failure_ns; /* from the first use of CUDA on */
    double step_ns;             /* at the largest size that passed */
    bool ends;                  /* the program ends before a trial is stopped */
};

static void add_to_mean(double *mean, unsigned *count, uint64_t value)
{
    *mean += ((double)value - *mean) / ++*count;
}

static struct pace pace_of(const struct history *history)
{
    struct pace pace = {0};
    unsigned cold = 0, failures = 0;
    uint64_t largest = 0;
    for (EACH_RECORD(record, history)) {
        uint64_t work_ns = record->elapsed_ns - record->startup_ns;
        if (!record->elapsed_ns) /* saved by a release that kept no times */
            continue;
        if (record->is_warm) /* the first of them may have waited for its parent */
            pace.warm_startup_ns = (double)record->startup_ns;
        else
            add_to_mean(&pace.cold_startup_ns, &cold, record->startup_ns);
        if (!verdict_passed(record->verdict)) {
            add_to_mean(&pace.failure_ns, &failures, work_ns);
        } else if (!record->order.confirming && record->order.batch >= largest) {
            largest = record->order.batch;
            pace.pass_ns = (double)work_ns;
            pace.step_ns = (double)record->step_ns;
            pace.ends = record->seen.exited;
        }
    }
    pace.pass_ns = pace.pass_ns ?: pace.failure_ns;
    pace.failure_ns = pace.failure_ns ?: pace.pass_ns;
    return pace;
}

uint64_t pace_left_ns(const struct search *search, const struct outlook *outlook, bool is_warm,
                      size_t jobs)
{
    struct pace pace = pace_of(&search->history);
    struct runs_left left = foresee_runs(outlook, is_warm);
    double more_steps = (double)excess(outlook->confirm.confirm_steps, outlook->confirm.steps);
    double trial_ns = (is_warm ? pace.warm_startup_ns : pace.cold_startup_ns) +
                      (pace.pass_ns + pace.failure_ns) / 2;
    double confirm_ns =
        pace.cold_startup_ns + pace.pass_ns + (pace.ends ? 0 : more_steps * pace.step_ns);
    /* N trials side by side cut the open sizes into N + 1 parts, where one cuts them in two. */
    double rounds = fmax(fmin(left.trials, 1), left.trials / log2((double)jobs + 1));
    double confirm_rounds = jobs > 1 ? fmin(left.confirmations, 1) : left.confirmations;
    return (uint64_t)(rounds * trial_ns +
                      confirm_rounds * fmin(confirm_ns, (double)search->options.timeout_ns));
}
