#include "cli/commands/run/need/reasons.h"

#include "cli/base/memory.h"
#include "cli/job/snapshot.h"
#include "common/sys.h"

#include <stdlib.h>

enum {
    MOST_CARDS_NAMED = 2,
    MOST_COMMAND_COLUMNS = 32,
};

struct phrase reasons_need(const struct ticket *ticket)
{
    struct short_text size = size_text(ticket->need_bytes);
    return ticket->gpu_count == 1
               ? text_phrase("%s on a card", size.text)
               : text_phrase("%s on each of %u cards", size.text, ticket->gpu_count);
}

static void write_who(FILE *out, uint32_t uid, const char *command, uint32_t pid, uint64_t bytes)
{
    text_write_visible(out, snapshot_user_name(uid), MOST_COMMAND_COLUMNS);
    fputs("'s ", out);
    text_write_visible(out, command, MOST_COMMAND_COLUMNS);
    fprintf(out, " (process %u, %s)", pid, size_text(bytes).text);
}

static void write_ticket(FILE *out, const struct queued *item)
{
    write_who(out, item->uid, item->ticket.command, item->ticket.pid, item->ticket.need_bytes);
}

/* The largest claim on a card, or with no card in a bound. */
static const struct queued *largest_holder(const struct room_facts *facts, const struct uuid *card,
                                           uint64_t bound_key)
{
    const struct queued *largest = NULL;
    for (size_t i = 0; i < facts->queue->count; i++) {
        const struct queued *item = &facts->queue->items[i];
        const struct ticket *other = &item->ticket;
        bool is_there =
            card ? other->machine == facts->ticket->machine && ticket_chosen_index(other, card) >= 0
                 : room_counts_against(other, bound_key);
        if (other->is_holding && is_there &&
            (!largest || other->need_bytes > largest->ticket.need_bytes))
            largest = item;
    }
    return largest;
}

static void write_card(FILE *out, const struct candidates *candidates,
                       const struct room_facts *facts, const struct room *room, unsigned index)
{
    const struct monitor_card *card = candidates_card(candidates, index);
    text_clause(out, "card %s has %s left", candidates_name(candidates, index).text,
                size_text(room->unclaimed_bytes[index]).text);
    const struct neighbour *process = NULL;
    for (const struct neighbour *one = card->processes; one < card->processes + card->process_count;
         one++)
        if (!process || neighbour_bytes(one) > neighbour_bytes(process))
            process = one;
    const struct queued *holder = largest_holder(facts, &card->uuid, 0);
    struct neighbour_identity who;
    if (holder || process)
        fputs(" beside ", out);
    if (holder && (!process || holder->ticket.need_bytes >= neighbour_bytes(process)))
        write_ticket(out, holder);
    else if (process && neighbours_have_our_pids(card->processes, card->process_count) &&
             neighbour_identify(process->pid, &who))
        write_who(out, who.uid, who.command, process->pid, neighbour_bytes(process));
    else if (process)
        fprintf(out, "process %u (%s)", process->pid, size_text(neighbour_bytes(process)).text);
}

/* Those that come nearest to having room. */
static void write_cards(FILE *out, const struct candidates *candidates,
                        const struct room_facts *facts, const struct room *room)
{
    uint64_t rest = room->allowed;
    for (unsigned i = 0; i < facts->ticket->card_count; i++)
        if (room->unclaimed_bytes[i] >= facts->ticket->need_bytes)
            rest &= ~(UINT64_C(1) << i);
    for (unsigned named = room->ahead_count > 0; rest && named < MOST_CARDS_NAMED; named++) {
        unsigned best = (unsigned)__builtin_ctzll(rest);
        for (unsigned i = best; i < facts->ticket->card_count; i++)
            if (rest >> i & 1 && room->unclaimed_bytes[i] > room->unclaimed_bytes[best])
                best = i;
        write_card(out, candidates, facts, room, best);
        rest &= ~(UINT64_C(1) << best);
    }
    if (rest)
        fputs(" ('bsguard top' shows the rest)", out);
}

static void write_member(FILE *out, const struct bound *bound)
{
    struct ledger_file file;
    struct snapshot_entry entry;
    if (ledger_open(&file, &bound->scope.place, LEDGER_EXISTING, NULL, &(struct error){0}))
        return;
    snapshot_read_entry(&file, &entry);
    ledger_close(&file);
    const struct member *largest = NULL;
    for (const struct member *one = entry.members; one < entry.members + entry.member_count; one++)
        if (one->used_bytes > (largest ? largest->used_bytes : 0))
            largest = one;
    if (largest) {
        fputs(" beside ", out);
        write_who(out, largest->uid, largest->command, largest->pid, largest->used_bytes);
    }
    free(entry.members);
}

char *reasons_describe(const struct candidates *candidates, const struct bounds *bounds,
                       const struct room_facts *facts, const struct room *room)
{
    struct xtext text;
    FILE *out = xtext_open(&text);
    if (room->ahead_count) {
        fprintf(out, "%u ahead in the queue, first ", room->ahead_count);
        write_ticket(out, room->first_ahead);
    }
    write_cards(out, candidates, facts, room);
    if (room->obstacle >= 0) {
        const struct bound *bound = &bounds->items[room->obstacle];
        const struct queued *holder = largest_holder(facts, NULL, bound->key);
        text_clause(out, "%s has too little left", bounds_name(bound).text);
        if (holder) {
            fputs(" beside ", out);
            write_ticket(out, holder);
        } else {
            write_member(out, bound);
        }
    }
    return xtext_close(&text);
}
