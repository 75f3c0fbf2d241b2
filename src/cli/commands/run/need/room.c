#include "cli/commands/run/need/room.h"

#include <string.h>
#include <sys/param.h>

/* What is left as the queue is served. */
struct left {
    uint64_t card_bytes[TICKET_MAX_CARDS];
    uint64_t bound_bytes[SCOPE_MAX][TICKET_MAX_CARDS], total_bytes[SCOPE_MAX];
};

bool room_counts_against(const struct ticket *ticket, uint64_t bound_key)
{
    for (unsigned i = 0; i < SCOPE_MAX; i++)
        if (ticket->bounds[i] == bound_key)
            return true;
    return false;
}

static void take(uint64_t *left_bytes, uint64_t bytes)
{
    *left_bytes = excess(*left_bytes, bytes);
}

static bool shares_cards(const struct room_facts *facts, const struct ticket *other)
{
    return facts->ticket->machine && other->machine == facts->ticket->machine;
}

/* A holder's use is in what was read. Its ledger may say more than the card has of it, as with
 * managed memory, so the claims alone must fit too. */
static void serve_holders(const struct room_facts *facts, struct left *left)
{
    const struct ticket *own = facts->ticket;
    uint64_t unclaimed_bytes[TICKET_MAX_CARDS];
    memcpy(unclaimed_bytes, facts->total_bytes, sizeof unclaimed_bytes);
    for (size_t n = 0; n < facts->queue->count; n++) {
        const struct queued *item = &facts->queue->items[n];
        const struct ticket *other = &item->ticket;
        if (!other->is_holding || strcmp(item->name, facts->name) == 0)
            continue;
        for (unsigned i = 0; shares_cards(facts, other) && i < own->card_count; i++) {
            take(&left->card_bytes[i], queue_unspent_bytes(item, &own->cards[i]));
            if (ticket_chosen_index(other, &own->cards[i]) >= 0)
                take(&unclaimed_bytes[i], other->need_bytes);
        }
        for (unsigned b = 0; b < facts->bound_count; b++) {
            if (!room_counts_against(other, facts->bounds[b].key))
                continue;
            for (unsigned i = 0; i < own->card_count; i++)
                take(&left->bound_bytes[b][i], queue_unspent_bytes(item, &own->cards[i]));
            for (unsigned i = 0; i < other->card_count; i++)
                take(&left->total_bytes[b], queue_unspent_bytes(item, &other->cards[i]));
        }
    }
    for (unsigned i = 0; i < own->card_count; i++)
        left->card_bytes[i] = MIN(left->card_bytes[i], unclaimed_bytes[i]);
}

/* Of our cards. The emptiest are the quickest, since their time is shared too. Of equals it takes
 * the last, because programs that do not queue go to the first. */
static uint64_t choose(const struct ticket *ticket, uint64_t among, const uint64_t *left_bytes)
{
    uint64_t chosen = 0;
    for (unsigned count = 0; count < ticket->gpu_count; count++) {
        int best = -1;
        for (uint64_t rest = among & ~chosen; rest; rest &= rest - 1) {
            int i = __builtin_ctzll(rest);
            if (left_bytes[i] >= ticket->need_bytes &&
                (best < 0 || left_bytes[i] >= left_bytes[best]))
                best = i;
        }
        if (best < 0)
            return 0;
        chosen |= UINT64_C(1) << best;
    }
    return chosen;
}

/* Which of our cards are another ticket's too: all of those, or only its chosen ones. */
static uint64_t in_common(const struct ticket *own, const struct ticket *other, bool only_chosen)
{
    uint64_t common = 0;
    for (unsigned i = 0; i < own->card_count; i++)
        for (unsigned j = 0; j < other->card_count; j++)
            if ((!only_chosen || other->chosen >> j & 1) &&
                uuid_equals(&own->cards[i], &other->cards[j]))
                common |= UINT64_C(1) << i;
    return common;
}

static void take_from_each(uint64_t *left_bytes, uint64_t cards, uint64_t bytes)
{
    for (; cards; cards &= cards - 1)
        take(&left_bytes[__builtin_ctzll(cards)], bytes);
}

/* A waiter that can start is about to. One that cannot keeps its need on every card that it might
 * get, so that nothing smaller delays it. One that its own quota holds back keeps nobody outside
 * that quota from a card. Returns whether it is in our way at all. */
static bool serve_waiter(const struct room_facts *facts, const struct ticket *other,
                         struct left *left)
{
    uint64_t wanted = shares_cards(facts, other) ? in_common(facts->ticket, other, true) : 0;
    uint64_t chosen = choose(other, wanted, left->card_bytes);
    take_from_each(left->card_bytes, chosen ?: wanted, other->need_bytes);
    bool shares_a_bound = false;
    for (unsigned b = 0; b < facts->bound_count; b++) {
        if (!room_counts_against(other, facts->bounds[b].key))
            continue;
        shares_a_bound = true;
        take_from_each(left->bound_bytes[b], chosen ?: in_common(facts->ticket, other, false),
                       other->need_bytes);
        take(&left->total_bytes[b], other->need_bytes * other->gpu_count);
    }
    return wanted || shares_a_bound;
}

static void allow(const struct room_facts *facts, const struct left *left, struct room *room)
{
    const struct ticket *own = facts->ticket;
    room->allowed = own->card_count < 64 ? (UINT64_C(1) << own->card_count) - 1 : UINT64_MAX;
    for (unsigned b = 0; b < facts->bound_count && room->allowed; b++) {
        for (unsigned i = 0; i < own->card_count; i++)
            if (left->bound_bytes[b][i] < own->need_bytes)
                room->allowed &= ~(UINT64_C(1) << i);
        if ((unsigned)__builtin_popcountll(room->allowed) < own->gpu_count ||
            (facts->bounds[b].total_limit_bytes &&
             left->total_bytes[b] < own->need_bytes * own->gpu_count)) {
            room->allowed = 0;
            room->obstacle = (int)b;
        }
    }
}

struct room room_find(const struct room_facts *facts)
{
    const struct ticket *own = facts->ticket;
    struct room room = {.obstacle = -1};
    struct left left = {0};
    /* Within an enclosing claim, the card's room has been had already. */
    memcpy(left.card_bytes, own->machine ? facts->free_bytes : facts->total_bytes,
           sizeof left.card_bytes);
    for (unsigned b = 0; b < facts->bound_count; b++) {
        const struct room_bound *bound = &facts->bounds[b];
        for (unsigned i = 0; i < own->card_count; i++)
            left.bound_bytes[b][i] = excess(bound->limit_bytes[i], bound->used_bytes[i]);
        left.total_bytes[b] = excess(bound->total_limit_bytes, bound->total_used_bytes);
    }
    serve_holders(facts, &left);
    memcpy(room.unclaimed_bytes, left.card_bytes, sizeof room.unclaimed_bytes);

    for (size_t n = 0; n < facts->queue->count; n++) {
        const struct queued *item = &facts->queue->items[n];
        if (item->ticket.arrived_ns > own->arrived_ns || strcmp(item->name, facts->name) == 0)
            break;
        if (item->ticket.is_holding || queue_is_stopped(facts->queue, &item->ticket) ||
            !serve_waiter(facts, &item->ticket, &left))
            continue;
        room.first_ahead = room.first_ahead ?: item;
        room.ahead_count++;
    }
    allow(facts, &left, &room);
    for (unsigned i = 0; i < own->card_count; i++)
        room.fitting |= room.allowed & (uint64_t)(left.card_bytes[i] >= own->need_bytes) << i;
    room.chosen = choose(own, room.allowed, left.card_bytes);
    return room;
}
