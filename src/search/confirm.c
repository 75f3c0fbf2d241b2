#include "search/confirm.h"

#include "search/noise.h"

#include <sys/param.h>

const struct sample *confirm_pass(struct samples samples, uint64_t batch, uint64_t read_byte)
{
    for (size_t i = samples.count, from = samples_trusted_from(samples); i-- > from;) {
        const struct sample *sample = &samples.items[i];
        if (sample->batch == batch && sample->read_byte == read_byte &&
            verdict_passed(sample->verdict))
            return sample;
    }
    return NULL;
}

struct sample confirm_worse_way(struct samples earlier, struct sample sample)
{
    const struct sample *other = confirm_pass(earlier, sample.batch, !sample.read_byte);
    if (other && verdict_passed(sample.verdict)) {
        sample.peak_bytes = MAX(sample.peak_bytes, other->peak_bytes);
        if (other->verdict == VERDICT_RECOVERED)
            sample.verdict = VERDICT_RECOVERED;
    }
    return sample;
}

static uint64_t long_steps(const struct confirm_options *options)
{
    return options->steps && !options->to_the_end ? MAX(options->steps, options->confirm_steps) : 0;
}

/* The search goes on under the conditions in which a size that had passed last failed. A failure
 * that came from reading bytes the other way does not yet call for long trials. Uneven steps do:
 * a short run of them only finds a size that a longer one cannot keep. */
struct order confirm_order(const struct plan_options *options, struct samples samples,
                           uint64_t batch, bool is_last)
{
    struct order order = {batch, .steps = options->confirm.steps};
    if (noise_spread(samples) > 0)
        order.steps = long_steps(&options->confirm);
    bool is_long = is_last;
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &samples.items[i];
        if (!samples_contradicted((struct samples){samples.items, i}, sample))
            continue;
        is_long |= sample->read_byte == order.read_byte;
        order.read_byte = sample->read_byte;
    }
    order.steps = is_long ? long_steps(&options->confirm) : order.steps;
    order.goes_on = is_long && order.steps && options->confirm.goes_on;
    order.confirming = is_last && (order.steps != options->confirm.steps || order.goes_on);
    return order;
}

static bool is_confirmed(struct samples samples, struct order order)
{
    const struct sample *pass = confirm_pass(samples, order.batch, order.read_byte);
    return pass &&
           (pass->finished || !pass->asked_steps ||
            (order.steps && pass->asked_steps >= order.steps && pass->went_on >= order.goes_on));
}

size_t confirm_lacking(const struct plan_options *options, struct samples samples, uint64_t batch,
                       struct order orders[2])
{
    struct order usual = confirm_order(options, samples, batch, true), other = usual;
    usual.confirming = other.confirming = true;
    other.read_byte = !usual.read_byte;
    bool both_ways = false;
    for (size_t i = samples_trusted_from(samples); i < samples.count; i++)
        both_ways |= samples.items[i].batch == batch && samples.items[i].byte_read;
    /* The way not yet tried is the likelier to fail, so it goes first. */
    size_t count = 0;
    if (both_ways && !(options->confirm.zeros_only && other.read_byte) &&
        !is_confirmed(samples, other))
        orders[count++] = other;
    if (!is_confirmed(samples, usual))
        orders[count++] = usual;
    return count;
}

bool confirm_next(const struct plan_options *options, struct samples samples,
                  const struct plan *plan, struct order *order)
{
    struct order orders[2] = {confirm_order(options, samples, plan->batch, plan->is_last)};
    bool is_wanted = plan->state == PLAN_FOUND
                         ? confirm_lacking(options, samples, plan->batch, orders)
                         : plan->state == PLAN_RUN;
    *order = *orders;
    return is_wanted;
}
