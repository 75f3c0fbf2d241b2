#include "search/sample.h"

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

bool sample_bytes_agree(double bytes, double other_bytes)
{
    return fabs(bytes - other_bytes) <= fmin(SAME_BYTES, SAME_FRACTION * bytes);
}

const struct sample *samples_latest(struct samples samples, uint64_t batch)
{
    for (size_t i = samples.count; i-- > 0;)
        if (samples.items[i].batch == batch)
            return &samples.items[i];
    return NULL;
}

bool sample_is_clean(const struct sample *sample)
{
    return sample->verdict == VERDICT_FITS;
}

const struct sample *samples_up_to(struct samples samples, double batch, sample_test *counts)
{
    const struct sample *best = NULL;
    for (EACH_SAMPLE(sample, samples))
        if (counts(sample) && (double)sample->batch <= batch &&
            (!best || sample->batch > best->batch) &&
            samples_latest(samples, sample->batch) == sample)
            best = sample;
    return best;
}

const struct sample *samples_below(struct samples samples, const struct sample *near, double share,
                                   sample_test *counts)
{
    const struct sample *far = near, *lower;
    while ((double)far->batch > share * (double)near->batch &&
           (lower = samples_up_to(samples, (double)far->batch - 1, counts)))
        far = lower;
    return far == near ? NULL : far;
}

const struct sample *samples_contradicted(struct samples before, const struct sample *failed)
{
    const struct sample *found = NULL;
    for (EACH_SAMPLE(pass, before)) {
        bool was_easier = failed->went_on && !pass->went_on && !pass->finished;
        if (verdict_passed(pass->verdict) && !verdict_passed(failed->verdict) &&
            (pass->batch == failed->batch || (pass->batch > failed->batch && was_easier)) &&
            (!found || pass->batch <= found->batch))
            found = pass;
    }
    return found;
}

size_t samples_trusted_from(struct samples samples)
{
    size_t from = 0;
    for (size_t i = 1; i < samples.count; i++) {
        const struct sample *sample = &samples.items[i];
        if (!verdict_passed(sample->verdict) && samples_latest(samples, sample->batch) == sample &&
            samples_contradicted((struct samples){samples.items + from, i - from}, sample))
            from = i;
    }
    return from;
}

struct samples samples_trusted(struct samples samples)
{
    size_t from = samples_trusted_from(samples);
    return from ? (struct samples){samples.items + from, samples.count - from} : samples;
}
