#include "cli/finder/warmth.h"

#include "cli/finder/runner.h"
#include "common/sys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define TYPICAL_WARM_TRIALS 5
#define NEGLIGIBLE_NS SECOND_NS
#define PATIENCE_FACTOR 3
#define SPARE_PATIENCE_NS (15 * SECOND_NS)
/* Trials are looked at now and then, so the same point in two of them is known only roughly. */
#define BEFORE 0.75
#define AFTER 1.25
/* Within this share of a peak, the warm trials still describe the program. */
#define LITTLE_SHARE 0.02
/* A tensor is counted with what was left of its block. */
#define ROUNDING_SHARE 0.002

void warmth_begin(const struct search *search, struct warm *warm, const char *folder)
{
    const struct find_options *options = &search->options;
    /* A cold run can bear out memory, but not which of two speeds is higher. */
    if (options->start == START_COLD || options->launcher || options->goal == GOAL_FASTEST ||
        !options->searched || *search->store.state.why_cold.message)
        return;
    struct request request = runner_request(search);
    struct env env;
    env_init(&env, request.env);
    if (search->store.state.has_own_cards)
        env_set(&env, "CUDA_VISIBLE_DEVICES", "{" POINT_TMP "}");
    request.env = env.entries;
    struct point varying = options_varying(options);
    warm_open(warm, &request, varying, folder);
    free((void *)varying.values);
    env_free(&env);
}

bool warmth_pays(const struct search *search)
{
    const struct find_options *options = &search->options;
    bool is_confirmed_anyway = options->steps && options->confirm_steps > options->steps;
    for (EACH_RECORD(record, &search->history))
        if (!record->is_warm && !record->order.confirming && verdict_passed(record->verdict))
            return (is_confirmed_anyway && !record->seen.exited) ||
                   TYPICAL_WARM_TRIALS * record->startup_ns + NEGLIGIBLE_NS >= record->elapsed_ns;
    return true;
}

uint64_t warmth_patience_ns(const struct search *search, uint64_t longest_ns)
{
    for (EACH_RECORD(record, &search->history))
        longest_ns = MAX(longest_ns, record->elapsed_ns);
    return PATIENCE_FACTOR * longest_ns + SPARE_PATIENCE_NS;
}

static uint64_t work_of(const struct observation *seen)
{
    return seen->launches + seen->allocations;
}

static struct peaks peaks_of(const struct observation *seen)
{
    return (struct peaks){seen->peak_bytes, seen->torch.live_peak_bytes};
}

struct comparison warmth_compare_with(const struct search *search, const struct order *order)
{
    struct comparison comparison = {0};
    for (EACH_RECORD(twin, &search->history))
        if (confirm_is_same_point(&twin->order, order))
            comparison =
                (struct comparison){twin->is_warm, .verdict = twin->verdict, twin->seen.exited,
                                    work_of(&twin->seen), peaks_of(&twin->seen)};
    return comparison;
}

void warmth_follow(struct comparison *comparison, const struct observation *seen)
{
    double work = (double)work_of(seen);
    if (work <= BEFORE * (double)comparison->work)
        comparison->before = peaks_of(seen);
    if (!comparison->is_past)
        comparison->after = peaks_of(seen);
    comparison->is_past |= work > AFTER * (double)comparison->work;
}

/* The cold peak on the side on which the warm one lies outside the two; or else the warm one. */
static uint64_t nearest(uint64_t before_bytes, uint64_t warm_bytes, uint64_t after_bytes)
{
    return before_bytes > warm_bytes ? before_bytes : MIN(after_bytes, warm_bytes);
}

static enum agreement compare_peaks(uint64_t warm_bytes, uint64_t cold_bytes)
{
    uint64_t apart_bytes = MAX(warm_bytes, cold_bytes) - MIN(warm_bytes, cold_bytes);
    if ((double)apart_bytes > LITTLE_SHARE * (double)warm_bytes)
        return DISAGREES;
    return cold_bytes < warm_bytes ? TAKES_LESS : AGREES;
}

static bool differs_in_cache(const struct comparison *comparison, const struct record *cold)
{
    bool cold_passed = verdict_passed(cold->verdict);
    uint64_t cold_bytes = cold->seen.torch.live_peak_bytes,
             warm_bytes = comparison->twin.live_bytes;
    double failed_bytes = (double)(cold_passed ? warm_bytes : cold_bytes);
    double passed_bytes = (double)(cold_passed ? cold_bytes : warm_bytes);
    return (cold_passed ? comparison->verdict : cold->verdict) == VERDICT_OOM && failed_bytes > 0 &&
           failed_bytes <= (1 + ROUNDING_SHARE) * passed_bytes;
}

enum agreement warmth_agreement(const struct search *search, struct comparison *comparison,
                                const struct record *cold, struct error *how)
{
    const struct observation *seen = &cold->seen;
    if (!comparison->has_twin)
        return AGREES;
    warmth_follow(comparison, seen);
    /* A longer run that fails beyond the warm one's end has found a leak or a later phase. */
    bool twin_passed = verdict_passed(comparison->verdict);
    bool failed_later = twin_passed && !comparison->exited && work_of(seen) > comparison->work;
    struct size_name name = search_name(search, cold->order.batch);
    error_set(how, "%s gave '%s' warm and '%s' cold", name.text, verdict_name(comparison->verdict),
              verdict_name(cold->verdict));
    if (verdict_passed(cold->verdict) ? !twin_passed
                                      : cold->verdict != comparison->verdict && !failed_later)
        return differs_in_cache(comparison, cold) ? DIFFERS_IN_CACHE : DISAGREES;
    if (!twin_passed)
        return AGREES;

    struct peaks twin = comparison->twin, after = comparison->after;
    struct peaks before = comparison->exited && seen->exited ? peaks_of(seen) : comparison->before;
    struct peaks own = {nearest(before.bytes, twin.bytes, after.bytes),
                        nearest(before.live_bytes, twin.live_bytes, after.live_bytes)};
    enum agreement all = compare_peaks(twin.bytes, own.bytes);
    enum agreement live = compare_peaks(twin.live_bytes, own.live_bytes);
    /* With the same tensors, the rest is the shape of the cache. A cold run that passed with more
     * vouches for the failure above it, and one with less has that checked. */
    if (twin.live_bytes && live != DISAGREES && all == DISAGREES)
        all = own.bytes < twin.bytes ? TAKES_LESS : AGREES;
    error_set(how, "%s%s peaked at %s warm and %s cold", name.text, live > all ? "'s tensors" : "",
              size_text(live > all ? twin.live_bytes : twin.bytes).text,
              size_text(live > all ? own.live_bytes : own.bytes).text);
    return MAX(all, live);
}

const struct record *warmth_unchecked(const struct search *search)
{
    const struct plan *plan = &search->plan;
    const struct record *deciding = search_deciding_record(search);
    if (!deciding || !deciding->is_warm)
        return NULL;
    /* An answer that needs as much cold as warm vouches for the next size too. */
    bool was_compared = false, took_less = false;
    for (EACH_RECORD(record, &search->history)) {
        if (plan->state == PLAN_FOUND && record->order.batch == plan->batch) {
            was_compared |= record->is_warm;
            took_less |= record->took_less;
        }
    }
    return was_compared && !took_less ? NULL : deciding;
}

void warmth_give_up(struct search *search, const char *why)
{
    struct error *note = &search->store.state.why_cold;
    error_set(note,
              "Trials start cold, because %.300s. Any warm ones were set aside; --start cold "
              "saves their time.",
              why);
    search_note(search, "%s", note->message);
    history_forget_warm(&search->history);
}
