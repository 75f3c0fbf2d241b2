#include "cli/finder/jobs.h"

#include "cli/base/memory.h"
#include "cli/process/host.h"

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

static void tell_why_fewer(struct search *search, size_t count, const char *why)
{
    struct error *note = &search->why_fewer_jobs;
    error_set(note, "--jobs is held to %zu, because %.400s.", count, why);
    search_note(search, "%s", note->message);
}

void jobs_go_alone(struct search *search, struct jobs *jobs, const char *why)
{
    tell_why_fewer(search, jobs->most = 1, why);
}

void jobs_give_up_cards(struct search *search, struct jobs *jobs)
{
    jobs_go_alone(search, jobs, "the program chooses its card for itself");
    free(jobs->cards);
    jobs->cards = NULL;
    search->store.state.has_own_cards = false;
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
    struct job_card place = {.card = card};
    const char *list =
        env_get(&search->options.env, "CUDA_VISIBLE_DEVICES") ?: getenv("CUDA_VISIBLE_DEVICES");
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
static void choose_cards(struct search *search, struct jobs *jobs, const struct card *model)
{
    struct cards *cards = &search->cards;
    jobs->cards = xcalloc(cards->count, sizeof *jobs->cards);
    size_t count = 0;
    struct card least = *model;
    for (size_t i = cards->count; i-- > 0;) {
        if (!is_like(&cards->items[i], model, search->history.count))
            continue;
        jobs->cards[count++] = place_on(search, &cards->items[i]);
        if (cards->items[i].limit_bytes < least.limit_bytes)
            least = cards->items[i];
    }
    if (!count)
        jobs->cards[count++] = place_on(search, model);
    for (size_t i = 0; i < count; i++) {
        struct card *card = &cards->items[jobs->cards[i].card - cards->items];
        card->limit_bytes = least.limit_bytes;
        card->trial_bytes = least.trial_bytes;
    }
    if (count < jobs->most)
        tell_why_fewer(search, jobs->most = count, "no more cards of that kind are idle");
}

/* Simulated cards have the same names in every trial, so one ledger would add the trials up. */
static bool shares_a_ledger(const struct guard_options *guard)
{
    const struct span *text = guard->settings.text;
    return text[SETTING_JOB].length || text[SETTING_GROUP].length || text[SETTING_WITHIN].length;
}

struct jobs jobs_choose(struct search *search)
{
    struct jobs jobs = {.most = search->options.jobs};
    bool *has_own_cards = &search->store.state.has_own_cards;
    if (search->history.count && *has_own_cards) {
        choose_cards(search, &jobs, search_card(search));
        return jobs;
    }
    *has_own_cards = false;
    const struct card *model = freest_idle_card(&search->cards);
    if (jobs.most == 1)
        return jobs;
    if (search->options.guard.sim) {
        if (shares_a_ledger(&search->options.guard))
            jobs_go_alone(search, &jobs, "the trials would share one job's or group's memory");
    } else if (search->cards.count == 1) {
        jobs_go_alone(search, &jobs, "there is one card");
    } else if (options_vary_in(&search->options,
                               env_get(&search->options.env, "CUDA_VISIBLE_DEVICES") ?: "")) {
        jobs_go_alone(search, &jobs, "--env chooses the cards");
    } else if (!model) {
        jobs_go_alone(search, &jobs, "no card is idle");
    } else if (search->history.count) {
        jobs_go_alone(search, &jobs, "the saved trials saw every card, and may have used several");
    } else {
        *has_own_cards = true;
        choose_cards(search, &jobs, model);
    }
    return jobs;
}

void jobs_admit(struct search *search, const struct jobs *jobs)
{
    bool *has_own_cards = &search->store.state.has_own_cards;
    if (*has_own_cards == (jobs->cards != NULL))
        return;
    /* Saved trials that saw other cards stand, but no new ones can be added to them. */
    struct plan_options options = search_plan_options(search);
    if (plan_next(&options, history_trials(&search->history)).state != PLAN_RUN)
        return;
    search->history.count = 0;
    *has_own_cards = jobs->cards;
}

bool jobs_have_room(struct search *search, struct jobs *jobs, size_t running)
{
    /* Until a trial has ended, nothing says what one needs. */
    if (running >= jobs->most || (running && !jobs->trial_bytes))
        return false;
    uint64_t now_bytes = host_available_bytes();
    if (!running) {
        jobs->host_bytes = now_bytes;
        return true;
    }
    double need_bytes = HOST_MARGIN * (double)jobs->trial_bytes;
    if ((double)(running + 1) * need_bytes <= (double)jobs->host_bytes)
        return need_bytes <= (double)now_bytes;
    struct error why;
    error_set(&why, "a trial takes %s of the host's memory, and %s is available",
              size_text(jobs->trial_bytes).text, size_text(jobs->host_bytes).text);
    tell_why_fewer(search, jobs->most = running, why.message);
    return false;
}

bool jobs_are_crowded(const struct jobs *jobs)
{
    return jobs->host_bytes != UINT64_MAX &&
           (double)host_available_bytes() < CROWDED_SHARE * (double)jobs->host_bytes;
}
