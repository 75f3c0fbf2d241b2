#include "cli/finder/judging.h"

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
/* A run that reads ones may take this many times the launches of one that trained, and some more.
 */
#define ASTRAY_FACTOR 4
#define ASTRAY_SPARE_LAUNCHES 100000

/* A size this many times below the answer shows what the program keeps when it has room. */
#define REFERENCE_FACTOR 4

/* What PyTorch has shown in all trials. */
struct shown {
    bool passes, updates;
    uint64_t updates_in_a_pass; /* the most in a trial that passed */
    bool never_updates;         /* a trial waited as long as it could, and passed with none */
    bool ends;                  /* such a one ran to the program's end */
    bool ends_growing;          /* with its memory still growing, as in a generation */
};

static struct shown shown_by(const struct history *history)
{
    struct shown shown = {0};
    for (EACH_RECORD(record, history)) {
        const struct observation *seen = &record->seen;
        shown.passes |= seen->torch.backward_passes > 0;
        shown.updates |= seen->torch.updates > 0;
        if (!verdict_passed(record->verdict) || !observation_sees_passes(&seen->torch))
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

/* The pass with bytes read as zero that this run repeats with ones, or NULL. */
static const struct record *repeated_by(const struct history *history, const struct order *order)
{
    const struct trial *pass = confirm_pass(history_trials(history), order->batch, 0);
    return pass && order->confirming && order->read_byte ? history_record(history, pass) : NULL;
}

bool judging_went_astray(const struct search *search, const struct record *record)
{
    /* A second time, the search rests on the ones, which ran out of memory at a larger size. */
    return !search->astray_log && repeated_by(&search->history, &record->order) &&
           !verdict_passed(record->verdict) && record->verdict != VERDICT_OOM &&
           record->verdict != VERDICT_UNSUPPORTED;
}

void judging_prepare(const struct search *search, const struct order *order,
                     struct request *request)
{
    struct shown shown = shown_by(&search->history);
    request->awaited = awaited_by(&search->options, shown);
    /* Such a program's memory can look settled early on, before the growth shows. */
    if (request->awaited == AWAIT_SETTLING && shown.ends_growing)
        request->awaited = AWAIT_END;
    request->is_known_to_train = shown.passes && request->awaited != AWAIT_INFERENCE;
    const struct record *zeros = repeated_by(&search->history, order);
    if (zeros && zeros->seen.torch.backward_passes && request->is_known_to_train)
        request->most_untrained_launches =
            ASTRAY_FACTOR * zeros->seen.launches + ASTRAY_SPARE_LAUNCHES;
}

struct confirm_options judging_confirm_options(const struct search *search)
{
    const struct find_options *options = &search->options;
    struct shown shown = shown_by(&search->history);
    /* With no optimizer step, nothing but the end says that every phase has been seen. */
    bool to_the_end = options->expect == EXPECT_AUTO && shown.never_updates && shown.ends &&
                      options->confirm_steps;
    return (struct confirm_options){options->steps, options->confirm_steps, to_the_end,
                                    search->astray_log != NULL};
}

static struct verdict_rules rules_for(const struct search *search, const struct record *record)
{
    const struct find_options *options = &search->options;
    struct shown shown = shown_by(&search->history);
    bool is_long = options->steps && record->order.steps != options->steps;
    struct verdict_rules rules = {
        .expects_steps = options->step_regex,
        .enough_steps = is_long ? options->skip_steps + options->steps : 0,
        .awaited = awaited_by(options, shown),
        .least_updates = options->expect == EXPECT_TRAINING ? 2
                         : options->expect == EXPECT_AUTO   ? MIN(shown.updates_in_a_pass, 2)
                                                            : 0,
        .expects_training = shown.passes,
        .unmet_is_routine = record->adaptation == ADAPTED_ALWAYS,
    };
    for (EACH_RECORD(other, &search->history)) {
        const struct observation *seen = &other->seen;
        bool passed = verdict_passed(other->verdict);
        if (passed && !seen->refusals && *seen->messages.mention)
            rules.harmless_line = seen->messages.mention;
        if (other->order.batch >= record->order.batch)
            continue;
        rules.expects_steps |= seen->steps > 0;
        rules.expects_launches |= seen->launches > 0;
        rules.expects_no_message |= passed && !*seen->messages.mention;
    }
    return rules;
}

/* What it goes without at two sizes, and has had at none, is not the batch's doing. */
static bool always_goes_without(const struct history *history, const struct record *record)
{
    const struct refusal_seen *own = &record->seen.refusal;
    if (!own->first_unmet_bytes ||
        own->unmet_rounds > (record->seen.torch.ooms ? PROBING_ERRORS : PROBING_ROUNDS))
        return false;
    bool has_twin = false;
    for (EACH_RECORD(other, history)) {
        const struct refusal_seen *theirs = &other->seen.refusal;
        bool is_same = theirs->first_unmet_bytes == own->first_unmet_bytes;
        if (verdict_passed(other->verdict) && !is_same)
            return false;
        has_twin |= is_same && theirs->unmet == own->unmet && verdict_went_without(&other->seen) &&
                    other->order.batch != record->order.batch;
    }
    return has_twin;
}

static bool may_fit_itself(const struct search *search, const struct observation *seen)
{
    uint64_t room_bytes = cards_find(&search->cards, seen->device)->trial_bytes;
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

/* The smaller size at which more lasted from step to step, or NULL. */
static const struct record *kept_more(const struct search *search, const struct record *record)
{
    const struct observation *seen = &record->seen;
    if (!may_fit_itself(search, seen) || (seen->exited && seen->status))
        return NULL;
    double floor_bytes = (double)MAX(seen->memory.floor_bytes, seen->memory.high_floor_bytes);
    for (EACH_RECORD(other, &search->history))
        if (verdict_passed(other->verdict) && other->order.batch < record->order.batch &&
            other->order.read_byte == record->order.read_byte && !other->seen.rise_bytes_per_step &&
            !other->seen.torch.updates == !seen->torch.updates &&
            floor_bytes + slack_of(&seen->torch, floor_bytes) <
                (double)other->seen.memory.floor_bytes)
            return other;
    return NULL;
}

static enum adaptation adaptation_of(const struct search *search, const struct record *record)
{
    if (verdict_went_without(&record->seen))
        return always_goes_without(&search->history, record) ? ADAPTED_ALWAYS
                                                             : ADAPTED_WENT_WITHOUT;
    return kept_more(search, record) ? ADAPTED_KEPT_LESS : ADAPTED_NOT;
}

void judging_judge(const struct search *search, struct record *record)
{
    record->adaptation = adaptation_of(search, record);
    record->verdict = verdict_of(&record->seen, rules_for(search, record), &record->why);
    if (record->adaptation != ADAPTED_KEPT_LESS || !verdict_passed(record->verdict))
        return;
    const struct record *other = kept_more(search, record);
    record->verdict = VERDICT_OOM;
    error_set(&record->why, "read the free memory, and kept %s less on the GPU than at %s",
              size_text(other->seen.memory.floor_bytes - record->seen.memory.floor_bytes).text,
              search_name(search, other->order.batch).text);
}

void judging_review(struct search *search)
{
    struct history *history = &search->history;
    for (struct record *one = history->records; one < history->records + history->count; one++) {
        enum verdict before = one->verdict;
        if (one->adaptation == ADAPTED_KEPT_LESS || adaptation_of(search, one) == one->adaptation)
            continue;
        judging_judge(search, one);
        history_revise(history);
        if (one->verdict != before)
            search_note(search, "%s now counts as %s (%s)",
                        search_name(search, one->order.batch).text, verdict_name(one->verdict),
                        one->adaptation == ADAPTED_ALWAYS
                            ? "it goes without the same request at every size"
                            : one->why.message);
    }
}

/* A program that fits itself to what is free would not keep the same on two cards. */
static bool keeps_what_its_twin_does(const struct search *search, const struct observation *seen)
{
    const struct search *twin = search->has_twin ? search->neighbour : NULL;
    if (!twin || twin->plan.state != PLAN_FOUND)
        return false;
    double floor_bytes = (double)seen->memory.floor_bytes;
    double its_bytes =
        (double)history_record(&twin->history, twin->plan.trial)->seen.memory.floor_bytes;
    return fabs(floor_bytes - its_bytes) <= slack_of(&seen->torch, floor_bytes);
}

uint64_t judging_missing_reference(const struct search *search)
{
    const struct plan *plan = &search->plan;
    const struct batch_set *allowed = &search->options.allowed;
    if (plan->state != PLAN_FOUND)
        return 0;
    const struct observation *seen = &history_record(&search->history, plan->trial)->seen;
    if (!may_fit_itself(search, seen) || keeps_what_its_twin_does(search, seen))
        return 0;
    uint64_t small = plan->batch / REFERENCE_FACTOR;
    uint64_t wanted = options_search_batch(&search->options) ? 2 : small;
    uint64_t batch = batch_at(allowed, batch_rank(allowed, wanted) ?: 1);
    for (EACH_RECORD(record, &search->history))
        if (record->order.batch <= MAX(small, batch))
            return 0;
    return batch < plan->batch ? batch : 0;
}

bool judging_started_too_high(const struct search *search, const struct record *record)
{
    const struct observation *seen = &record->seen;
    if (!search->store.state.near || !verdict_passed(record->verdict) || !seen->exited)
        return false;
    for (EACH_RECORD(other, &search->history))
        if (verdict_passed(other->verdict))
            return false;
    const struct search *neighbour = search->neighbour;
    if (!neighbour || neighbour->plan.state != PLAN_FOUND)
        return !seen->steps || (seen->torch.is_seen && seen->torch.updates < 2);
    const struct observation *theirs =
        &history_record(&neighbour->history, neighbour->plan.trial)->seen;
    return (theirs->steps && !seen->steps) || (theirs->launches && !seen->launches) ||
           seen->torch.updates < MIN(theirs->torch.updates, 2);
}
