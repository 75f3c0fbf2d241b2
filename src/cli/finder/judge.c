#include "cli/finder/judge.h"

#include "cli/finder/shortening.h"
#include "cli/trial/verdict.h"

#include <math.h>
#include <sys/param.h>

/* A program that probes for room does so once or twice, or halves its way down from an error. */
#define PROBING_ROUNDS 2
#define PROBING_ERRORS 10
/* One that fits itself to what is free fills most of it. Tensors are evidence enough with less. */
#define FULL_SHARE 0.75
#define FULL_SHARE_WITH_TENSORS 0.5
/* Less than one layer of a deep model. */
#define KEPT_LESS_SHARE 0.005
#define KEPT_LESS_SHARE_OF_TENSORS 0.015
/* A large tensor is counted with up to 1 MiB that was left of its block, by chance. This times the
 * square root of a floor is three standard deviations of the sum, for tensors of 3 MiB. */
#define ROUNDING_PER_ROOT_BYTE 768
/* An optimizer's state lands in the holes of a step, which moves ResNet-50's floor by 2.5%. */
#define KEPT_LESS_SHARE_IN_TRAINING 0.06
#define MOST_SHARE_OF_INPUTS 0.125
/* A run that reads ones may take this many times the launches of one that trained, and some more.
 */
#define STALLED_FACTOR 4
#define STALLED_SPARE_LAUNCHES 100000

/* What PyTorch has shown in all trials. */
struct shown {
    bool passes, updates;
    uint64_t updates_in_a_pass; /* the most in a trial that passed */
    bool never_updates;         /* a trial waited as long as it could, and passed with none */
    bool ends;                  /* such a one ran to the program's end */
    bool ends_growing;          /* with its memory still growing, as in a generation */
};

static struct shown shown_by(const struct evidence *evidence)
{
    struct shown shown = {0};
    for (EACH_TRIAL(trial, evidence)) {
        const struct observation *seen = &trial->seen;
        shown.passes |= seen->torch.backward_passes > 0;
        shown.updates |= seen->torch.updates > 0;
        if (!verdict_passed(trial->verdict) || !observation_sees_passes(&seen->torch))
            continue;
        shown.updates_in_a_pass = MAX(shown.updates_in_a_pass, seen->torch.updates);
        shown.never_updates |= seen->exited || seen->timed_out || seen->torch.backward_passes;
        shown.ends |= seen->exited;
        shown.ends_growing |= seen->exited && seen->memory.is_growing;
    }
    shown.never_updates &= !shown.updates;
    return shown;
}

static enum awaited awaited_by(const struct find_options *options, struct shown shown)
{
    if (options->expect == EXPECT_INFERENCE)
        return AWAIT_INFERENCE;
    if (options->expect == EXPECT_TRAINING || shown.updates)
        return AWAIT_UPDATES;
    return !shown.never_updates ? AWAIT_ANYTHING : shown.passes ? AWAIT_PASSES : AWAIT_SETTLING;
}

static uint64_t most_workers(const struct evidence *evidence)
{
    uint64_t most = 0;
    for (EACH_TRIAL(trial, evidence))
        if (verdict_passed(trial->verdict) && trial->seen.steps)
            most = MAX(most, trial->seen.workers);
    return most;
}

/* The pass with bytes read as zero that this run repeats with ones, or NULL. */
static const struct trial *repeated_by(const struct evidence *evidence, const struct order *order)
{
    const struct sample *pass = confirm_pass(evidence->samples, order->batch, 0);
    return pass && order->read_byte ? evidence_trial(evidence, pass) : NULL;
}

bool judge_stalled_on_guesses(const struct evidence *evidence, const struct trial *trial)
{
    /* A second time, the search rests on the ones, which ran out of memory at a larger size. */
    return !evidence->stalled && repeated_by(evidence, &trial->order) &&
           !verdict_passed(trial->verdict) && trial->verdict != VERDICT_OOM &&
           trial->verdict != VERDICT_UNSUPPORTED;
}

void judge_prepare(const struct evidence *evidence, const struct order *order,
                   struct request *request)
{
    struct shown shown = shown_by(evidence);
    request->awaited = awaited_by(evidence->options, shown);
    /* Such a program's memory can look settled early on, before the growth shows. */
    if (request->awaited == AWAIT_SETTLING && shown.ends_growing)
        request->awaited = AWAIT_END;
    if (request->awaited == AWAIT_ANYTHING && !evidence->log->count && !order->confirming &&
        evidence->options->searched && evidence->options->confirm_steps > order->steps)
        request->awaited = AWAIT_A_WHILE;
    request->is_known_to_train = shown.passes && request->awaited != AWAIT_INFERENCE;
    request->known_workers = most_workers(evidence);
    const struct trial *zeros = repeated_by(evidence, order);
    if (zeros && zeros->seen.torch.backward_passes && request->is_known_to_train)
        request->most_untrained_launches =
            STALLED_FACTOR * zeros->seen.launches + STALLED_SPARE_LAUNCHES;
}

struct confirm_options judge_confirm_options(const struct evidence *evidence)
{
    const struct find_options *options = evidence->options;
    struct shown shown = shown_by(evidence);
    /* With no optimizer step, nothing but the end says that every phase has been seen. */
    bool to_the_end = options->expect == EXPECT_AUTO && shown.never_updates && shown.ends &&
                      options->confirm_steps;
    return (struct confirm_options){options->steps, options->confirm_steps, to_the_end,
                                    shortening_goes_on(evidence), evidence->stalled != NULL};
}

static struct verdict_rules rules_for(const struct evidence *evidence, const struct trial *trial)
{
    const struct find_options *options = evidence->options;
    struct shown shown = shown_by(evidence);
    bool is_long = options->steps && trial->order.steps != options->steps;
    struct verdict_rules rules = {
        .expects_steps = options->step_regex,
        .enough_steps = is_long ? options->skip_steps + options->steps : 0,
        .awaited = awaited_by(options, shown),
        .least_updates = options->expect == EXPECT_TRAINING ? 2
                         : options->expect == EXPECT_AUTO   ? MIN(shown.updates_in_a_pass, 2)
                                                            : 0,
        .expects_training = shown.passes,
        .unmet_is_routine = trial->adaptation == ADAPTED_ALWAYS,
    };
    for (EACH_TRIAL(other, evidence)) {
        const struct observation *seen = &other->seen;
        bool passed = verdict_passed(other->verdict);
        if (passed && !seen->refusals && *seen->messages.mention)
            rules.harmless_line = seen->messages.mention;
        if (other->order.batch >= trial->order.batch)
            continue;
        rules.expects_steps |= seen->steps > 0;
        rules.expects_launches |= seen->launches > 0;
        rules.expects_no_message |= passed && !*seen->messages.mention;
    }
    return rules;
}

/* What it goes without at two sizes, and has had at none, is not the batch's doing. */
static bool always_goes_without(const struct evidence *evidence, const struct trial *trial)
{
    const struct refusal_seen *own = &trial->seen.refusal;
    if (!own->first_unmet_bytes ||
        own->unmet_rounds > (trial->seen.torch.ooms ? PROBING_ERRORS : PROBING_ROUNDS))
        return false;
    bool has_twin = false;
    for (EACH_TRIAL(other, evidence)) {
        const struct refusal_seen *theirs = &other->seen.refusal;
        bool is_same = theirs->first_unmet_bytes == own->first_unmet_bytes;
        if (verdict_passed(other->verdict) && !is_same)
            return false;
        has_twin |= is_same && theirs->unmet == own->unmet && verdict_went_without(&other->seen) &&
                    other->order.batch != trial->order.batch;
    }
    return has_twin;
}

static bool may_fit_itself(const struct evidence *evidence, const struct observation *seen)
{
    uint64_t room_bytes = cards_find(evidence->cards, seen->device)->trial_bytes;
    double share = seen->torch.sees_tensors ? FULL_SHARE_WITH_TENSORS : FULL_SHARE;
    /* After a refusal, a lower floor is a cache that was given up. Tensors are no cache. */
    return seen->memory.asked_free && seen->memory.floor_bytes &&
           (!seen->refusals || seen->torch.sees_tensors) &&
           (double)seen->peak_bytes >= share * (double)room_bytes;
}

/* By how much a floor may be lower than another size's, with nothing left out. */
static double slack_of(const struct torch_seen *torch, double floor_bytes)
{
    if (!torch->sees_tensors)
        return KEPT_LESS_SHARE * floor_bytes;
    double share =
        torch->backward_passes ? KEPT_LESS_SHARE_IN_TRAINING : KEPT_LESS_SHARE_OF_TENSORS;
    return fmax(share * floor_bytes, ROUNDING_PER_ROOT_BYTE * sqrt(floor_bytes));
}

/* What lasts from step to step includes a batch's inputs and outputs, unless an epoch ends there. A
 * smaller batch's are at most its share of all that a step needs, and never a large part of it. */
static double bytes_for_batch(const struct trial *trial, uint64_t batch)
{
    const struct observation *seen = &trial->seen;
    uint64_t peak_bytes =
        seen->torch.live_peak_bytes ?: seen->memory.requested_peak_bytes ?: seen->peak_bytes;
    return (double)excess(peak_bytes, seen->memory.floor_bytes) *
           fmin((double)batch / (double)trial->order.batch, MOST_SHARE_OF_INPUTS);
}

/* The smaller size at which more lasted from step to step, or NULL. With `beyond_doubt`, by more
 * than its batch can account for. */
static const struct trial *kept_more(const struct evidence *evidence, const struct trial *trial,
                                     bool beyond_doubt)
{
    const struct observation *seen = &trial->seen;
    if (!may_fit_itself(evidence, seen) || (seen->exited && seen->status))
        return NULL;
    double floor_bytes = (double)MAX(seen->memory.floor_bytes, seen->memory.high_floor_bytes);
    floor_bytes += slack_of(&seen->torch, floor_bytes);
    for (EACH_TRIAL(other, evidence))
        if (verdict_passed(other->verdict) && other->order.batch < trial->order.batch &&
            other->order.read_byte == trial->order.read_byte && !other->seen.rise_bytes_per_step &&
            !other->seen.torch.updates == !seen->torch.updates &&
            floor_bytes + (beyond_doubt ? bytes_for_batch(trial, other->order.batch) : 0) <
                (double)other->seen.memory.floor_bytes)
            return other;
    return NULL;
}

static enum adaptation adaptation_of(const struct evidence *evidence, const struct trial *trial)
{
    if (verdict_went_without(&trial->seen))
        return always_goes_without(evidence, trial) ? ADAPTED_ALWAYS : ADAPTED_WENT_WITHOUT;
    /* Once one size has shown that the program does so, a smaller lack is evidence too. */
    bool does_adapt = kept_more(evidence, trial, true);
    for (EACH_TRIAL(other, evidence))
        does_adapt = does_adapt || kept_more(evidence, other, true);
    return does_adapt && kept_more(evidence, trial, false) ? ADAPTED_KEPT_LESS : ADAPTED_NOT;
}

void judge(const struct evidence *evidence, struct trial *trial)
{
    trial->adaptation = adaptation_of(evidence, trial);
    trial->verdict = verdict_of(&trial->seen, rules_for(evidence, trial), &trial->why);
    if (trial->adaptation != ADAPTED_KEPT_LESS || !verdict_passed(trial->verdict))
        return;
    const struct trial *other = kept_more(evidence, trial, false);
    trial->verdict = VERDICT_OOM;
    error_set(&trial->why, "read the free memory, and kept %s less on the GPU than at %s",
              size_text(other->seen.memory.floor_bytes - trial->seen.memory.floor_bytes).text,
              options_name(evidence->options, other->order.batch).text);
}

void judge_again(const struct evidence *evidence, struct trial *trial)
{
    /* A fixed batch comes before the small one that shows what to expect of it. */
    const struct find_options *options = evidence->options;
    bool has_reference = !options->searched && evidence->count > 1 && trial->seen.exited;
    if (has_reference || adaptation_of(evidence, trial) != trial->adaptation)
        judge(evidence, trial);
}

bool judge_needs_reference(const struct evidence *evidence, const struct trial *trial)
{
    const struct observation *seen = &trial->seen;
    bool may_be_empty =
        seen->exited && (!seen->steps || (seen->torch.is_seen && seen->torch.updates < 2));
    return verdict_passed(trial->verdict)
               ? may_fit_itself(evidence, seen) || (may_be_empty && !evidence->options->searched)
               : trial->adaptation == ADAPTED_WENT_WITHOUT;
}
