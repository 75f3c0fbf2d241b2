#include "cli/finder/jobs.h"

#include "cli/base/memory.h"
#include "cli/finder/next.h"
#include "cli/process/awake.h"
#include "cli/process/host.h"
#include "common/sys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* In a container, other programs cannot be listed, and show only by the memory that they take. */
#define IDLE_FREE_SHARE 0.9
#define SAME_LIMIT_SHARE 0.99
/* A larger batch may need more host memory than any trial so far. */
#define HOST_MARGIN 1.25
#define CROWDED_SHARE 0.05
#define HOST_LOOK_NS (200 * MS_NS)

void jobs_hold(struct jobs *jobs, struct search *search, size_t most, const char *why)
{
    jobs->most = most;
    if (!jobs->is_by_default)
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
    if (count < jobs->most)
        jobs_hold(jobs, search, count, "no more cards of that kind are idle");
}

static const char *why_only_one(const struct search *search)
{
    const struct find_options *options = &search->terms.options;
    const struct span *text = options->guard.settings.text;
    /* Simulated cards have the same names in every trial, so one ledger would add the trials up. */
    if (options->guard.sim)
        return text[SETTING_JOB].length || text[SETTING_GROUP].length || text[SETTING_WITHIN].length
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
    const struct writes_options *writes = &options->guard.writes;
    bool are_apart = options->guard.sim && !options->launcher && !writes->uploads &&
                     !(writes->through && *writes->through) && !layer_is_inherited();
    jobs->is_by_default = !options->jobs;
    jobs->most = options->jobs ?: are_apart ? MIN(host_processors(), FIND_MOST_JOBS) : 1;
    if (search->evidence.count && search->terms.has_own_cards)
        choose_cards(jobs, search, evidence_card(&search->evidence));
    else if (jobs->most > 1 && why_only_one(search))
        jobs_hold(jobs, search, 1, why_only_one(search));
    else if (jobs->most > 1 && !options->guard.sim)
        choose_cards(jobs, search, freest_idle_card(&search->terms.cards));
}

void jobs_admit(struct jobs *jobs, struct search *search)
{
    if (!jobs->most)
        choose(jobs, search);
    /* Saved trials that saw other cards stand, but no new ones can be added to them. */
    if (next_order(&search->evidence, &(struct order){0}))
        search->terms.has_own_cards = jobs->has_cards;
    search_review(search);
}

bool jobs_have_room(struct jobs *jobs, struct search *search, size_t running)
{
    uint64_t now_bytes = host_available_bytes();
    if (!running) {
        jobs->host_bytes = now_bytes;
        return true;
    }
    /* Until a trial has ended, nothing says what one needs. */
    if (!jobs->trial_bytes ||
        (running + 1) * (jobs->is_by_default ? jobs->trial_processes : 1) > jobs->most)
        return false;
    double need_bytes = HOST_MARGIN * (double)jobs->trial_bytes;
    if ((double)(running + 1) * need_bytes <= (double)jobs->host_bytes)
        return need_bytes <= (double)now_bytes;
    struct error why;
    error_set(&why, "a trial takes %s of the host's memory, and %s is available",
              size_text(jobs->trial_bytes).text, size_text(jobs->host_bytes).text);
    jobs_hold(jobs, search, running, why.message);
    return false;
}

bool jobs_are_crowded(struct jobs *jobs)
{
    if (jobs->host_bytes == UINT64_MAX || awake_now_ns() - jobs->looked_ns < HOST_LOOK_NS)
        return false;
    jobs->looked_ns = awake_now_ns();
    return (double)host_available_bytes() < CROWDED_SHARE * (double)jobs->host_bytes;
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

bool jobs_release(struct jobs *jobs, struct job_card *card, const struct trial_run *run)
{
    const char *used = observation_device(&run->seen);
    jobs->trial_bytes = MAX(MAX(jobs->trial_bytes, run->child.host_bytes), 1);
    jobs->trial_processes = MAX(MAX(jobs->trial_processes, run->seen.workers), 1);
    if (card)
        card->is_taken = false;
    return !card || !*used || strcmp(used, card->uuid) == 0;
}
