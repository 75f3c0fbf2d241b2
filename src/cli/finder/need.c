#include "cli/finder/need.h"

#include "cli/base/memory.h"
#include "cli/finder/sim_line.h"
#include "cli/job/sim.h"
#include "cli/job/sim_cards.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Room for a full fine-tune of 70B parameters, with address space left for expandable segments. */
#define LARGER_BYTES (2048 * GIB)
#define LARGER_FACTOR 4
/* A program that has looked at what is free, and takes this much of it, fills any card. */
#define FILLING_SHARE 0.25

static const struct need_run *run_of(const struct search *search)
{
    const struct need_run *run = search->history.need;
    bool is_current = run && search->plan.state == PLAN_NOTHING_FITS &&
                      run->record.order.batch == search->plan.trial->batch;
    return is_current ? run : NULL;
}

bool need_order(const struct search *search, struct order *order)
{
    if (search->plan.state != PLAN_NOTHING_FITS || !search->options.guard.sim || run_of(search))
        return false;
    /* It covers as much as an answer's confirming run would. */
    *order = search_deciding_record(search)->order;
    order->steps = order->steps ? MAX(order->steps, search->options.confirm_steps) : 0;
    order->confirming = false;
    return true;
}

uint64_t need_larger_bytes(const struct search *search)
{
    return MIN(
        MAX(LARGER_BYTES, LARGER_FACTOR * sim_spec_of(search->options.guard.sim).memory_bytes),
        SIZE_MAX_BYTES);
}

char *need_larger_card(const struct search *search)
{
    struct sim_spec spec = sim_spec_of(search->options.guard.sim);
    return xasprintf("%s@%" PRIu64 ":%u", spec.card, need_larger_bytes(search), spec.count);
}

/* The fullest process's uses, brought up to the card's peak. */
static struct breakdown uses_of(struct follower *follower, uint64_t peak_bytes)
{
    struct explanation explanation = follower_explain(follower);
    const struct rank *rank = explanation.focus;
    struct breakdown uses = {0};
    if (rank && rank->has_tensors) {
        uses = census_breakdown(&rank->peak);
        uint64_t then_bytes = rank->peak.level.footprint_bytes;
        uint64_t own_bytes = MIN(rank->peak_footprint_bytes, peak_bytes);
        uses.bytes[USE_CACHED] += excess(own_bytes, then_bytes);
        uses.bytes[USE_OUTSIDE] += excess(peak_bytes, MAX(own_bytes, then_bytes));
    }
    explanation_free(&explanation);
    return uses;
}

void need_keep(struct search *search, const struct record *record, struct follower *follower)
{
    struct history *history = &search->history;
    history->need = history->need ?: xcalloc(1, sizeof *history->need);
    *history->need = (struct need_run){.record = *record};
    if (follower)
        history->need->uses = uses_of(follower, record->seen.peak_bytes);
}

static bool is_unknown(const struct search *search, const struct record *record, struct error *why)
{
    const struct observation *seen = &record->seen;
    uint64_t card_bytes = need_larger_bytes(search);
    if (record->verdict == VERDICT_OOM)
        return error_set(why, "it ran out of memory there too, at %s",
                         size_text(seen->peak_bytes).text);
    if (!verdict_passed(record->verdict))
        return error_set(why, "it %.400s (%s)", record->why.message, verdict_name(record->verdict));
    if (seen->memory.asked_free && (double)seen->peak_bytes >= FILLING_SHARE * (double)card_bytes)
        return error_set(why, "it took its share of whatever was free");
    if (!seen->exited && seen->rise_bytes_per_step > 0)
        return error_set(why, "its memory was still rising, by %s a step, at %s",
                         size_text((uint64_t)seen->rise_bytes_per_step).text,
                         size_text(seen->peak_bytes).text);
    return false;
}

uint64_t need_bytes(const struct search *search)
{
    const struct need_run *run = run_of(search);
    return run && !is_unknown(search, &run->record, &(struct error){0})
               ? run->record.seen.peak_bytes
               : 0;
}

/* PyTorch's cache is no need, and the last request may have come after the peak had passed. */
static uint64_t least_bytes_of(const struct observation *seen)
{
    if (seen->torch.wanted_bytes)
        return seen->torch.wanted_bytes + seen->memory.outside_bytes;
    return MAX(MAX(seen->peak_bytes, seen->refusal.bytes), seen->refusal.wanted_bytes);
}

static int by_memory(const void *a, const void *b)
{
    const struct sim_card *left = *(const struct sim_card *const *)a;
    const struct sim_card *right = *(const struct sim_card *const *)b;
    return (left->memory_mib > right->memory_mib) - (left->memory_mib < right->memory_mib);
}

/* Smallest first, and ending with NULL: those that have room for `bytes`, but not for `below`. */
static char **cards_holding(const struct search *search, uint64_t bytes, uint64_t below_bytes)
{
    struct sim_spec spec = sim_spec_of(search->options.guard.sim);
    uint64_t processes = MAX(run_of(search)->record.seen.holders.count, 1);
    uint64_t own_bytes = spec.context_bytes + (spec.count > 1 ? spec.nccl_bytes : 0);
    const struct sim_card **cards = xcalloc(sim_card_count, sizeof(void *));
    size_t count = 0;
    for (const struct sim_card *card = sim_cards; card < sim_cards + sim_card_count; card++) {
        uint64_t memory_bytes = card->memory_mib * MIB;
        uint64_t its_bytes = (card->context_mib + (spec.count > 1 ? card->nccl_mib : 0)) * MIB;
        uint64_t usable_bytes =
            excess(memory_bytes, amount_of(search->options.headroom, memory_bytes));
        uint64_t room_bytes = excess(usable_bytes, processes * excess(its_bytes, own_bytes));
        if (room_bytes >= bytes && room_bytes < below_bytes &&
            room_bytes > search_binding_card(search)->trial_bytes)
            cards[count++] = card;
    }
    qsort(cards, count, sizeof(void *), by_memory);
    char **names = xcalloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = xasprintf(spec.count > 1 ? "%s:%u" : "%s", cards[i]->name, spec.count);
    free(cards);
    return names;
}

struct need need_of(const struct search *search)
{
    if (search->plan.state != PLAN_NOTHING_FITS)
        return (struct need){0};
    const struct need_run *run = run_of(search);
    struct need need = {
        .bytes = need_bytes(search),
        .least_bytes = least_bytes_of(&search_deciding_record(search)->seen),
        .log = run ? search_log_path(search, &run->record) : NULL,
        .sim_command = search->options.guard.sim ? NULL : sim_line_of(search),
    };
    if (!run || is_unknown(search, &run->record, &need.why_unknown))
        return need;
    need.least_bytes = MIN(need.least_bytes, need.bytes);
    need.uses = run->uses;
    /* A cap of the program's own would go with it to any card. */
    if (search_deciding_record(search)->seen.refusal.is_self_imposed ||
        need.bytes <= search_binding_card(search)->trial_bytes)
        return need;
    need.cards = cards_holding(search, need.bytes, UINT64_MAX);
    need.tight_cards = cards_holding(search, need.bytes - run->uses.bytes[USE_CACHED], need.bytes);
    return need;
}
