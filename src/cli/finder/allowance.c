#include "cli/finder/allowance.h"

#include "cli/finder/shortening.h"
#include "common/size.h"

#include <math.h>

/* PyTorch's true edge lies up to 13% below where its tensors alone would meet the limit. */
#define SHARE_FOR_TENSORS 0.87
/* With tensors below this share, a retry only empties a cache that had grown for want of a limit.
 */
#define SHARE_OF_HARMLESS_RETRIES (2.0 / 3)
/* A run that was seen whole may draw other samples the next time. */
#define RUNS_ALLOWED_FOR 10
/* A few steps overrate a tail, and many do not: one more run is allowed for with each so many. */
#define STEPS_FOR_A_RUN 500
/* The headroom takes care of less. */
#define LEAST_RATIO 1.02
#define LEAST_GAP_SHARE 0.05

static const struct card *card_of(const struct evidence *evidence, const struct trial *trial)
{
    return cards_find(evidence->cards, trial->seen.device);
}

static double room_for_tensors(const struct evidence *evidence, const struct trial *trial,
                               uint64_t floor_bytes)
{
    uint64_t fixed_bytes = trial->seen.memory.outside_bytes + floor_bytes;
    return SHARE_FOR_TENSORS * (double)excess(card_of(evidence, trial)->trial_bytes, fixed_bytes);
}

/* From a usual batch to the worst that was met, and as far again as the samples may go. So a cap
 * that most batches reach leaves nothing. */
static double expected_of_unseen(const struct observation *seen)
{
    const struct needs *needs = &seen->memory.needs;
    double most_bytes = (double)needs->most_bytes;
    double gap_share = fmax(1 - seen->miniature.usual_share, LEAST_GAP_SHARE);
    double varying_bytes = fmin(most_bytes, (most_bytes - (double)needs->usual_bytes) / gap_share);
    return most_bytes + varying_bytes * fmax(0, seen->miniature.unseen_factor - 1);
}

static double expected_of_steps(const struct evidence *evidence, const struct observation *seen)
{
    const struct unevenness *uneven = &seen->memory.uneven;
    double steps = (double)shortening_run_steps(evidence->options, seen);
    double runs = fmin(fmax(1, (double)seen->steps / STEPS_FOR_A_RUN), RUNS_ALLOWED_FOR);
    steps *= shortening_ran_whole(seen) ? RUNS_ALLOWED_FOR : runs;
    return (double)uneven->expected_bytes * pow(steps / SHAPE_HORIZON_STEPS, uneven->tail);
}

static double most_needed(const struct memory_seen *memory)
{
    return (double)(memory->uneven.most_bytes ?: memory->needs.most_bytes);
}

/* The size at which a step that needs this much in `trial` would fit; or zero. */
static double size_for_step(const struct evidence *evidence, const struct trial *trial,
                            double step_bytes)
{
    const struct observation *seen = &trial->seen;
    double most_bytes = most_needed(&seen->memory);
    double room_bytes =
        seen->torch.sees_tensors
            ? fmax(most_bytes, room_for_tensors(evidence, trial, seen->memory.floor_bytes))
            : (double)excess(card_of(evidence, trial)->trial_bytes, seen->peak_bytes) + most_bytes;
    return step_bytes ? (double)trial->order.batch * (room_bytes / step_bytes) : 0;
}

double allowance_for_rare_steps(const struct evidence *evidence, const struct trial *trial)
{
    const struct observation *seen = &trial->seen;
    double expected_bytes = seen->memory.uneven.most_bytes ? expected_of_steps(evidence, seen)
                                                           : expected_of_unseen(seen);
    return expected_bytes > LEAST_RATIO * most_needed(&seen->memory)
               ? size_for_step(evidence, trial, expected_bytes)
               : 0;
}

double allowance_for_evaluation(const struct evidence *evidence, const struct trial *trial)
{
    const struct observation *seen = &trial->seen;
    double bytes = (double)seen->miniature.early_evaluation_bytes;
    if (!bytes || seen->miniature.has_evaluated || seen->exited)
        return 0;
    double room_bytes = room_for_tensors(evidence, trial, seen->memory.high_floor_bytes);
    return (double)trial->order.batch * fmax(1, room_bytes) / bytes;
}

static double harmless_tensor_bytes(const struct evidence *evidence, const struct trial *trial)
{
    return SHARE_OF_HARMLESS_RETRIES *
           (double)excess(card_of(evidence, trial)->trial_bytes, trial->seen.memory.outside_bytes);
}

static bool kept_retrying(const struct evidence *evidence, const struct trial *trial)
{
    const struct observation *seen = &trial->seen;
    bool has_room = seen->holders.count == 1 &&
                    (double)seen->torch.live_peak_bytes < harmless_tensor_bytes(evidence, trial);
    bool is_harmless = seen->torch.sees_tensors && (!seen->refusal.recurs || has_room);
    return trial->verdict == VERDICT_RECOVERED && seen->refusals && !is_harmless;
}

/* The size that would meet with the whole limit what this trial met without the headroom. */
static double size_at_the_limit(const struct evidence *evidence, const struct trial *trial)
{
    const struct card *card = card_of(evidence, trial);
    uint64_t fixed_bytes = trial->seen.memory.outside_bytes + trial->seen.memory.floor_bytes;
    return (double)trial->order.batch * (double)excess(card->limit_bytes, fixed_bytes) /
           fmax(1, (double)excess(card->trial_bytes, fixed_bytes));
}

/* Retries only cost time, and the real run has the headroom too. Where the answer keeps a margin
 * already, that is counted, or else both would be taken off. */
bool allowance_has_steady_retries(const struct evidence *evidence, const struct trial *trial)
{
    if (!kept_retrying(evidence, trial))
        return false;
    if (!allowance_margin_bytes(evidence, trial))
        return true;
    for (EACH_TRIAL(other, evidence))
        if (verdict_passed(other->verdict) && other->order.batch < trial->order.batch &&
            !kept_retrying(evidence, other) &&
            size_at_the_limit(evidence, other) >= (double)trial->order.batch)
            return false;
    return true;
}

uint64_t allowance_margin_bytes(const struct evidence *evidence, const struct trial *trial)
{
    const struct card *card = card_of(evidence, trial);
    return excess(sim_notes_margin(&trial->seen.notes, card->limit_bytes).bytes,
                  card->limit_bytes - card->trial_bytes);
}

void allowance_fill(const struct evidence *evidence, const struct trial *trial,
                    struct sample *sample)
{
    const bool *accepts = evidence->options->accepts;
    if (trial->is_settled)
        return;
    sample->has_steady_retries =
        !accepts[RISK_RETRIES] && allowance_has_steady_retries(evidence, trial);
    const struct observation *seen = &trial->seen;
    if (sample->has_steady_retries && seen->torch.sees_tensors && !seen->torch.backward_passes)
        sample->harmless_bytes =
            seen->memory.outside_bytes + (uint64_t)harmless_tensor_bytes(evidence, trial);
    sample->margin_bytes = accepts[RISK_UNMODELLED] ? 0 : allowance_margin_bytes(evidence, trial);
    if (accepts[RISK_UNEVEN])
        return;
    double rare = allowance_for_rare_steps(evidence, trial)
                      ?: size_for_step(evidence, trial, most_needed(&trial->seen.memory));
    double evaluation = allowance_for_evaluation(evidence, trial);
    sample->safe_size = fmin(rare ?: evaluation, evaluation ?: rare);
}
