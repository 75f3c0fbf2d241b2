#include "search/trial.h"

#include <math.h>
#include <string.h>

/* Measured context overhead wanders a little from run to run. */
#define SAME_FRACTION 0.002
#define SAME_BYTES (2.0 * 1024 * 1024)

static const char *const names[VERDICT_COUNT] = {
    [VERDICT_FITS] = "fits",       [VERDICT_RECOVERED] = "recovered",     [VERDICT_OOM] = "oom",
    [VERDICT_EMPTY] = "empty",     [VERDICT_UNSUPPORTED] = "unsupported", [VERDICT_ERROR] = "error",
    [VERDICT_TIMEOUT] = "timeout",
};

const char *verdict_name(enum verdict verdict)
{
    return names[verdict];
}

bool verdict_from_name(const char *name, enum verdict *verdict)
{
    for (enum verdict candidate = 0; candidate < VERDICT_COUNT; candidate++) {
        if (strcmp(name, names[candidate]) == 0) {
            *verdict = candidate;
            return true;
        }
    }
    return false;
}

bool trial_bytes_agree(double bytes, double other_bytes)
{
    return fabs(bytes - other_bytes) <= fmin(SAME_BYTES, SAME_FRACTION * bytes);
}

const struct trial *trials_latest(struct trials trials, uint64_t batch)
{
    for (size_t i = trials.count; i-- > 0;)
        if (trials.items[i].batch == batch)
            return &trials.items[i];
    return NULL;
}

size_t trials_trusted_from(struct trials trials)
{
    size_t from = 0;
    for (size_t i = 1; i < trials.count; i++) {
        const struct trial *trial = &trials.items[i];
        if (verdict_passed(trial->verdict) || trials_latest(trials, trial->batch) != trial)
            continue;
        struct trials before = {trials.items + from, i - from};
        for (size_t j = 0; j < before.count; j++)
            if (before.items[j].batch == trial->batch && verdict_passed(before.items[j].verdict))
                from = i;
    }
    return from;
}
