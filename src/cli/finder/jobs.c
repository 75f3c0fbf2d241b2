#include "cli/finder/jobs.h"

#include "cli/base/memory.h"
#include "cli/finder/next.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In a container, other programs cannot be listed, and show only by the memory that they take. */
#define IDLE_FREE_SHARE 0.9
#define SAME_LIMIT_SHARE 0.99

void jobs_hold(struct jobs *jobs, struct search *search, size_t most, const char *why)
{
    jobs->scheduler->most = most;
    if (!jobs->scheduler->is_by_default)
        search_note(search, "%s",
                    result_note(&search->result, "--jobs is held to %zu, because %s.", most, why));
}

static bool is_idle(const struct card *card)
{
    return !*card->neighbours &&
           (double)card->free_bytes >= IDLE_FREE_SHARE * (double)card->total_bytes;
}

/* A saved search's trials stand for exactly their limit. */
static bool is_like(const struct card *card, const struct card *model, bool is_saved)
{
    double least_bytes = (is_saved ? 1 : SAME_LIMIT_SHARE) * (double)model->limit_bytes;
    return is_idle(card) && strcmp(card->name, model->name) == 0 &&
           (double)card->limit_bytes >= least_bytes && card->limit_bytes <= model->limit_bytes;
}

static const struct card *freest_idle_card(const struct cards *cards)
{
    const struct card *freest = NULL;
    for (const struct card *card = cards->items; card < cards->items + cards->count; card++)
        if (is_idle(card) && (!freest || card->limit_bytes > freest->limit_bytes))
            freest = card;
    return freest;
}

/* Numbers where the user has given none, since some libraries take nothing else. */
static struct job_card place_on(const struct search *search, const struct card *card)
{
    struct job_card place = {0};
    memcpy(place.uuid, card->uuid, sizeof place.uuid);
    const char *list = env_get(&search->terms.options.env, "CUDA_VISIBLE_DEVICES")
                           ?: getenv("CUDA_VISIBLE_DEVICES");
    struct span rest = span_of(list ?: ""), entry = {0};
    for (uint64_t i = 0; i <= card->ordinal && rest.start; i++)
        entry = span_trim(span_split(&rest, ','));
    if (entry.length)
        snprintf(place.visible, sizeof place.visible, "%.*s", (int)entry.length, entry.start);
    else
        snprintf(place.visible, sizeof place.visible, "%" PRIu64, card->ordinal);
    return place;
}

/* The last card comes first, so that a program that insists on the first is found out at once. */
static void choose_cards(struct jobs *jobs, struct search *search, const struct card *model)
{
    struct cards *cards = &search->terms.cards;
    jobs->has_cards = true;
    jobs->cards = xcalloc(cards->count, sizeof *jobs->cards);
    size_t count = 0;
    struct card least = *model;
    for (size_t i = cards->count; i-- > 0;) {
        if (!is_like(&cards->items[i], model, search->evidence.count))
            continue;
        jobs->cards[count++] = place_on(search, &cards->items[i]);
        if (cards->items[i].limit_bytes < least.limit_bytes)
            least = cards->items[i];
    }
    if (!count)
        jobs->cards[count++] = place_on(search, model);
    for (size_t i = 0; i < count; i++) {
        struct card *card = &cards->items[cards_find(cards, jobs->cards[i].uuid) - cards->items];
        card->limit_bytes = least.limit_bytes;
        card->trial_bytes = least.trial_bytes;
    }
    if (count < jobs->scheduler->most)
        jobs_hold(jobs, search, count, "no more cards of that kind are idle");
}

static const char *why_only_one(const struct search *search)
{
    const struct find_options *options = &search->terms.options;
    if (options->guard.sim)
        return scheduler_would_share_ledger(&options->guard)
                   ? "the trials would share one job's or group's memory"
                   : NULL;
    if (search->terms.cards.count == 1)
        return "there is one card";
    if (env_get(&options->env, "CUDA_VISIBLE_DEVICES") &&
        !env_get(&options->fixed_env, "CUDA_VISIBLE_DEVICES"))
        return "--env chooses the cards";
    if (!freest_idle_card(&search->terms.cards))
        return "no card is idle";
    return search->evidence.count ? "the saved trials saw every card, and may have used several"
                                  : NULL;
}

static void choose(struct jobs *jobs, struct search *search)
{
    const struct find_options *options = &search->terms.options;
    jobs->scheduler->is_by_default = !options->jobs;
    jobs->scheduler->most = options->jobs
                                ?: options->launcher ? 1
                                                     : scheduler_default_most(&options->guard);
    if (search->evidence.count && search->terms.has_own_cards)
        choose_cards(jobs, search, evidence_card(&search->evidence));
    else if (jobs->scheduler->most > 1 && why_only_one(search))
        jobs_hold(jobs, search, 1, why_only_one(search));
    else if (jobs->scheduler->most > 1 && !options->guard.sim)
        choose_cards(jobs, search, freest_idle_card(&search->terms.cards));
}

void jobs_admit(struct jobs *jobs, struct search *search)
{
    if (!jobs->scheduler->most)
        choose(jobs, search);
    /* Saved trials that saw other cards stand, but no new ones can be added to them. */
    if (next_order(&search->evidence, &(struct order){0}))
        search->terms.has_own_cards = jobs->has_cards;
    search_review(search);
}

bool jobs_have_room(struct jobs *jobs, struct search *search)
{
    struct error why;
    bool has_room = scheduler_has_room(jobs->scheduler, &why);
    if (*why.message)
        jobs_hold(jobs, search, jobs->scheduler->most, why.message);
    return has_room;
}

struct job_card *jobs_take_card(struct jobs *jobs)
{
    struct job_card *card = jobs->has_cards ? jobs->cards : NULL;
    while (card && card->is_taken)
        card++;
    if (card)
        card->is_taken = true;
    return card;
}

bool jobs_release(struct job_card *card, const struct trial_run *run)
{
    const char *used = observation_device(&run->seen);
    if (card)
        card->is_taken = false;
    return !card || !*used || strcmp(used, card->uuid) == 0;
}
