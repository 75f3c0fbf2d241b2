#include "cli/commands/run/need/candidates.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

_Static_assert((int)PROBE_MAX_DEVICES <= (int)TICKET_MAX_CARDS &&
                   (int)PROBE_MAX_DEVICES <= (int)MONITOR_MAX_CARDS,
               "every device has a place");

static uint64_t card_bytes(const struct candidates *candidates, unsigned ordinal)
{
    return MIN(candidates->probe.devices[ordinal].total_bytes,
               candidates->monitor.view->cards[ordinal].total_bytes);
}

static uint64_t limit_on(const struct candidates *candidates, const struct bound *bound,
                         const struct ticket *ticket, unsigned ordinal)
{
    const struct probe_device *device = &candidates->probe.devices[ordinal];
    return bounds_limit_on(bound, &device->uuid, ordinal, ticket->gpu_count, device->total_bytes);
}

static int refuse(const struct ticket *ticket, const char *cause, struct error *error)
{
    struct phrase count = text_phrase(" with --gpus %u", ticket->gpu_count);
    return error_set(error, "--need %s%s can never be met: %s", size_text(ticket->need_bytes).text,
                     ticket->gpu_count > 1 ? count.text : "", cause);
}

/* Keeps those cards that are large enough in `bytes`, which has a figure for each. */
static int sift(struct ordinals *cards, const struct ticket *ticket, const uint64_t *bytes,
                const char *subject, struct error *error)
{
    unsigned count = 0;
    uint64_t most_bytes = 0;
    for (unsigned i = 0; i < cards->count; i++) {
        most_bytes = MAX(most_bytes, bytes[i]);
        if (bytes[i] >= ticket->need_bytes)
            cards->items[count++] = cards->items[i];
    }
    cards->count = count;
    if (count >= ticket->gpu_count)
        return 0;
    struct phrase cause =
        count ? text_phrase("%s that much on only %u card%s", subject, count, count == 1 ? "" : "s")
              : text_phrase("%s at most %s on a card", subject, size_text(most_bytes).text);
    return refuse(ticket, cause.text, error);
}

/* On a copy, because a card that a quota rules out now may be let in again. */
static int check_bounds(const struct candidates *candidates, const struct bounds *bounds,
                        const struct ticket *ticket, struct error *error)
{
    struct ordinals cards = candidates->ordinals;
    uint64_t bytes[TICKET_MAX_CARDS] = {0};
    for (const struct bound *bound = bounds->items; bound < bounds->items + bounds->count;
         bound++) {
        struct phrase subject = text_phrase("%s allows", bounds_name(bound).text);
        uint64_t total_bytes = bounds_total_limit(bound);
        if (total_bytes && total_bytes < ticket->need_bytes * ticket->gpu_count)
            return refuse(
                ticket, text_phrase("%s %s in all", subject.text, size_text(total_bytes).text).text,
                error);
        for (unsigned i = 0; i < cards.count; i++)
            bytes[i] = limit_on(candidates, bound, ticket, cards.items[i]);
        if (sift(&cards, ticket, bytes, subject.text, error))
            return -1;
    }
    return 0;
}

static int look_at_cards(struct candidates *candidates, const struct env *env, struct error *error)
{
    if (probe_run(PROBE_NAMES, env->entries, &candidates->probe, error))
        return error_prefix(error, "--need found no card%s",
                            getenv("CUDA_VISIBLE_DEVICES") ? " within CUDA_VISIBLE_DEVICES" : "");
    if (monitor_start(&candidates->monitor, env, error))
        return -1;
    struct monitor_view *view = candidates->monitor.view;
    for (; view->card_count < candidates->probe.device_count; view->card_count++)
        view->cards[view->card_count].uuid = candidates->probe.devices[view->card_count].uuid;
    return monitor_look(&candidates->monitor, false, error)
               ? error_prefix(error, "--need cannot tell what is free")
               : 0;
}

int candidates_open(struct candidates *candidates, const struct env *env,
                    const struct bounds *bounds, struct ticket *ticket, struct error *error)
{
    const char *list = env_get(env, "CUDA_VISIBLE_DEVICES");
    candidates->inherited = list ? xstrdup(list) : NULL;
    struct env plain;
    env_init(&plain, env->entries);
    monitor_lift_limits(&plain);
    int result = look_at_cards(candidates, &plain, error);
    env_free(&plain);
    if (result)
        return -1;

    struct ordinals *cards = &candidates->ordinals;
    uint64_t bytes[TICKET_MAX_CARDS] = {0};
    bool is_any_unknown = false;
    for (unsigned ordinal = 0; ordinal < candidates->probe.device_count; ordinal++) {
        const struct monitor_card *card = &candidates->monitor.view->cards[ordinal];
        is_any_unknown |= !card->is_known;
        if (!card->is_known ||
            (bounds->enclosing && ticket_chosen_index(bounds->enclosing, &card->uuid) < 0))
            continue;
        bytes[cards->count] = card_bytes(candidates, ordinal);
        cards->items[cards->count++] = ordinal;
    }
    const char *subject = is_any_unknown      ? "of what NVML can read, the machine has"
                          : bounds->enclosing ? "the enclosing --need has"
                          : list              ? "within CUDA_VISIBLE_DEVICES, the machine has"
                                              : "the machine has";
    if (cards->count < ticket->gpu_count)
        return refuse(
            ticket,
            text_phrase("%s %u card%s", subject, cards->count, cards->count == 1 ? "" : "s").text,
            error);
    if (sift(cards, ticket, bytes, subject, error))
        return -1;
    for (; ticket->card_count < cards->count; ticket->card_count++)
        ticket->cards[ticket->card_count] = candidates_card(candidates, ticket->card_count)->uuid;
    return check_bounds(candidates, bounds, ticket, error);
}

void candidates_close(struct candidates *candidates)
{
    monitor_stop(&candidates->monitor);
    free(candidates->inherited);
    candidates->inherited = NULL;
}

int candidates_read(struct candidates *candidates, const struct bounds *bounds, bool wants_details,
                    struct room_facts *facts, struct error *error)
{
    if (monitor_look(&candidates->monitor, wants_details, error))
        return -1;
    const unsigned *ordinals = candidates->ordinals.items;
    facts->bound_count = bounds->count;
    for (unsigned b = 0; b < bounds->count; b++)
        bounds_read_use(&bounds->items[b], facts->ticket, &facts->bounds[b]);
    for (unsigned i = 0; i < facts->ticket->card_count; i++) {
        facts->total_bytes[i] = card_bytes(candidates, ordinals[i]);
        facts->free_bytes[i] = candidates_card(candidates, i)->free_bytes;
        for (unsigned b = 0; b < bounds->count; b++)
            facts->bounds[b].limit_bytes[i] =
                limit_on(candidates, &bounds->items[b], facts->ticket, ordinals[i]);
    }
    return check_bounds(candidates, bounds, facts->ticket, error);
}

const struct monitor_card *candidates_card(const struct candidates *candidates, unsigned index)
{
    return &candidates->monitor.view->cards[candidates->ordinals.items[index]];
}

/* Many launchers read the variable as numbers. CUDA and NVML can number cards differently, and a
 * program may switch from one order to the other, so a number is used only where they agree. */
struct phrase candidates_name(const struct candidates *candidates, unsigned index)
{
    const struct monitor_card *card = candidates_card(candidates, index);
    uint64_t number = candidates->ordinals.items[index];
    bool is_number = true;
    if (candidates->inherited) {
        struct span rest = span_of(candidates->inherited), item = rest;
        for (unsigned i = 0; i <= candidates->ordinals.items[index] && rest.start; i++)
            item = span_trim(span_split(&rest, ','));
        is_number = span_to_u64(item, &number);
    }
    if (is_number && card->index >= 0 && number == (uint64_t)card->index)
        return text_phrase("%d", card->index);
    return text_phrase("%s", (card->is_mig ? uuid_text_of_mig : uuid_text)(&card->uuid).text);
}
