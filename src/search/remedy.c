#include "search/remedy.h"

#include <math.h>

/* The size that needs no retries is found to within this, and first looked for at the second. */
#define CLOSE_SHARE (1 - REMEDY_WITHIN_MILLIONTHS / 1e6)
#define FIRST_SHARE 0.9
/* A line through two peaks is not exact. */
#define SHORT_OF_THE_LINE 0.995
/* A run of this many times the steps knows the tail better, and is followed if it gains enough. */
#define TELLING_STEPS 4
#define LEAST_GAIN 1.1

static bool is_unsafe(const struct sample *pass)
{
    return pass->safe_size > 0 && pass->safe_size < (double)pass->batch;
}

bool remedy_is_due(const struct plan_options *options, const struct sample *pass)
{
    return !options->wants_edge && (pass->margin_bytes || pass->harmless_bytes || is_unsafe(pass));
}

/* What grows with the size gives up the margin. A size at the edge has taken all that there is. */
static double size_with_margin(const struct plan_options *options, const struct plan *plan)
{
    const struct sample *pass = plan->sample;
    double limit_bytes = (double)options->limit_bytes, fixed_bytes = (double)pass->live.floor_bytes;
    bool is_at_edge = plan->bound && plan->bound->verdict == VERDICT_OOM && !plan->fastest;
    double held_bytes = is_at_edge ? limit_bytes : (double)pass->peak_bytes;
    double room_bytes = limit_bytes - (double)pass->margin_bytes;
    if (!pass->margin_bytes || pass->peak_bytes + pass->margin_bytes <= options->limit_bytes)
        return (double)pass->batch;
    return (double)pass->batch * (room_bytes - fixed_bytes) / fmax(1, held_bytes - fixed_bytes);
}

/* The largest allowed size up to `size` that is not known to fail; or zero. */
static uint64_t open_size(const struct bracket *bracket, double size)
{
    for (uint64_t rank; size >= 1 && (rank = sizes_rank_near(bracket->allowed, size));) {
        uint64_t batch = sizes_at(bracket->allowed, rank);
        const struct sample *known = samples_latest(bracket->trusted, batch);
        if (!known || verdict_passed(known->verdict))
            return batch;
        size = fmin((double)batch - 1, CLOSE_SHARE * (double)batch);
    }
    return 0;
}

static bool needs_no_retries(const struct sample *sample)
{
    return verdict_passed(sample->verdict) && !sample->has_steady_retries;
}

static bool any_sample(const struct sample *sample)
{
    return sample;
}

size_t remedy_likely_sizes(const struct bracket *bracket, const struct sample *pass,
                           uint64_t sizes[2])
{
    const struct sample *small = samples_below(bracket->trusted, pass, 0, needs_no_retries);
    if (!pass->harmless_bytes || !small || small->live.peak_bytes >= pass->live.peak_bytes)
        return 0;
    double share = ((double)pass->harmless_bytes - (double)small->live.peak_bytes) /
                   (double)(pass->live.peak_bytes - small->live.peak_bytes);
    double size = (double)small->batch + share * (double)(pass->batch - small->batch);
    const struct sample *low =
        samples_up_to(bracket->trusted, (double)pass->batch, needs_no_retries);
    bool has_run = fabs((double)low->batch - size) <= REMEDY_NEAR_SHARE * size;
    uint64_t harmless = has_run ? low->batch : open_size(bracket, SHORT_OF_THE_LINE * size);
    uint64_t likely[] = {harmless, open_size(bracket, (double)harmless / CLOSE_SHARE)};
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        /* It is open if no size between that one and it has been run. */
        if (likely[i] > low->batch && (!count || likely[i] > *sizes) &&
            samples_up_to(bracket->trusted, (double)likely[i], any_sample) == low)
            sizes[count++] = likely[i];
    }
    return count;
}

/* The largest size below `pass` that needs none, or one to try for that; or zero. */
static uint64_t size_without_retries(const struct bracket *bracket, const struct sample *pass)
{
    const struct sample *low =
        samples_up_to(bracket->trusted, (double)pass->batch, needs_no_retries);
    const struct sample *high = pass;
    uint64_t low_batch = low ? low->batch : 0;
    for (const struct sample *next;
         (next = samples_up_to(bracket->trusted, (double)high->batch - 1, any_sample)) != low;)
        high = next;
    if ((double)low_batch >= CLOSE_SHARE * (double)high->batch)
        return low_batch;
    uint64_t likely[2];
    if (remedy_likely_sizes(bracket, pass, likely))
        return *likely;
    double middle = (double)(low_batch + high->batch) / 2;
    uint64_t batch =
        open_size(bracket, high == pass ? fmax(middle, FIRST_SHARE * (double)pass->batch) : middle);
    return batch > low_batch ? batch : low_batch;
}

/* A few steps overrate the tail. The long run at the size that they call safe may allow more. */
static uint64_t size_to_be_safe(const struct bracket *bracket, const struct sample *pass,
                                uint64_t most)
{
    uint64_t safe = open_size(bracket, fmin(pass->safe_size, (double)most));
    const struct sample *run = samples_latest(bracket->trusted, safe);
    if (!run || run->steps <= TELLING_STEPS * pass->steps || run->has_steady_retries)
        return safe;
    uint64_t better = open_size(bracket, fmin(run->safe_size, (double)most));
    return (double)better >= LEAST_GAIN * (double)safe ? better : safe;
}

struct plan remedy_apply(const struct plan_options *options, const struct bracket *bracket,
                         struct plan plan)
{
    const struct sample *edge = plan.sample;
    plan.edge_batch = plan.batch;
    if (options->wants_edge)
        return plan;
    uint64_t batch = open_size(bracket, size_with_margin(options, &plan));
    plan.lacks_margin = !batch;
    batch = batch ?: edge->batch;
    plan.has_margin = batch < edge->batch;
    /* A safe size is an estimate, and the smaller size's own would only differ by chance. */
    for (bool is_safe = false;;) {
        const struct sample *pass = plan.sample;
        bool is_last = true;
        if (!is_safe && is_unsafe(pass)) {
            uint64_t safe = size_to_be_safe(bracket, pass, batch);
            plan.lacks_safe_size = !safe;
            plan.has_safe_size = safe && safe < edge->batch;
            batch = safe ?: batch;
            is_safe = true;
        }
        if (batch == pass->batch && pass->has_steady_retries) {
            batch = size_without_retries(bracket, pass) ?: batch;
            plan.avoids_retries |= batch < pass->batch;
            is_last = false;
        }
        if (batch == pass->batch)
            return plan;
        plan.batch = batch;
        plan.sample = samples_latest(bracket->trusted, batch);
        if (!plan.sample)
            return (struct plan){PLAN_RUN, batch, .is_last = is_last, .edge_batch = edge->batch};
    }
}
