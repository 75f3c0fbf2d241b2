#include "cli/commands/top/overview.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <string.h>

static struct overview_card *card_with(struct overview *overview, const struct uuid *uuid)
{
    for (size_t i = 0; i < overview->card_count; i++)
        if (uuid_equals(&overview->cards[i].uuid, uuid))
            return &overview->cards[i];
    overview->cards =
        xgrow(overview->cards, overview->card_count, &overview->capacity, sizeof *overview->cards);
    struct overview_card *card = &overview->cards[overview->card_count++];
    *card = (struct overview_card){.uuid = *uuid, .index = -1, .busy_percent = -1};
    return card;
}

static struct overview_process *add_process(struct overview_card *card, uint32_t pid)
{
    card->processes =
        xgrow(card->processes, card->process_count, &card->capacity, sizeof *card->processes);
    card->processes[card->process_count] = (struct overview_process){.pid = pid};
    return &card->processes[card->process_count++];
}

static void add_member(struct overview *overview, const struct snapshot_entry *entry,
                       const struct member *member)
{
    const struct device_usage *device = &entry->usage.devices[member->device];
    struct overview_card *card = card_with(overview, &device->uuid);
    struct overview_process *process = card->processes, *end = process + card->process_count;
    while (process < end &&
           (process->pid != member->pid || process->pid_namespace != member->pid_namespace))
        process++;
    if (process == end) {
        process = add_process(card, member->pid);
        process->pid_namespace = member->pid_namespace;
        process->other_namespace = member->other_namespace;
        process->has_user = process->is_member = true;
        process->uid = member->uid;
        process->guarded = GUARDED_YES;
        process->used_bytes = member->used_bytes;
        process->peak_bytes = member->peak_bytes;
        process->refusals = member->refusals;
        snprintf(process->command, sizeof process->command, "%s", member->command);
        snprintf(process->job, sizeof process->job, "%s", member->job);
        card->used_bytes += card->is_known ? 0 : member->used_bytes;
    }
    card->total_bytes = card->total_bytes ?: device->total_bytes;
    if (entry->place.kind == PLACE_GROUP && !*process->group)
        snprintf(process->group, sizeof process->group, "%s", entry->place.name);
    if (device->limit_bytes &&
        (!process->limit_bytes || device->limit_bytes < process->limit_bytes))
        process->limit_bytes = device->limit_bytes;
}

/* A member in a container gave the ledger its PID there. */
static struct overview_process *find_member(struct overview_card *card, unsigned pid,
                                            const struct neighbour_identity *who)
{
    for (size_t i = 0; i < card->process_count && card->processes[i].is_member; i++) {
        struct overview_process *member = &card->processes[i];
        if (member->is_listed ||
            (member->other_namespace ? who->inner_pid == pid || who->inner_pid != member->pid ||
                                           strncmp(who->command, member->command, 15) != 0
                                     : member->pid != pid))
            continue;
        return member;
    }
    return NULL;
}

static void add_stranger(const struct overview *overview, struct overview_card *card,
                         const struct neighbour *listed, const struct neighbour_identity *who)
{
    struct overview_process *process = add_process(card, listed->pid);
    process->used_bytes = neighbour_bytes(listed);
    process->other_namespace = !who;
    if (!who)
        return;
    process->has_user = true;
    process->uid = who->uid;
    snprintf(process->command, sizeof process->command, "%s", who->command);
    int has_shim = neighbour_has_mapped(listed->pid, "/libbsguard.so");
    process->guarded = has_shim < 0 ? GUARDED_UNKNOWN : has_shim ? GUARDED_YES : GUARDED_NO;
    for (size_t i = 0; has_shim && i < overview->queue->count; i++) {
        const struct queued *item = &overview->queue->items[i];
        if (item->uid != who->uid || !holding_has_member(item, who->inner_pid))
            continue;
        process->guarded = GUARDED_YES;
        process->limit_bytes = item->ticket.need_bytes;
        snprintf(process->job, sizeof process->job, "%s", item->name);
    }
}

static void add_listed(const struct overview *overview, struct overview_card *card,
                       const struct monitor_card *seen)
{
    const struct neighbour *list = seen->processes;
    size_t member_count = card->process_count;
    uint64_t rest_bytes = card->used_bytes;
    bool are_ours = neighbours_have_our_pids(list, seen->process_count);
    size_t strangers = 0, unmatched = 0;
    struct neighbour_identity who;
    for (const struct neighbour *one = list; one < list + seen->process_count; one++) {
        if (neighbour_is_repeat(list, one))
            continue;
        bool is_here = are_ours && neighbour_identify(one->pid, &who);
        struct overview_process *member = is_here ? find_member(card, one->pid, &who) : NULL;
        if (member) {
            member->is_listed = true;
            member->pid = one->pid;
            member->other_namespace = false;
        } else if (is_here || !member_count) {
            add_stranger(overview, card, one, is_here ? &who : NULL);
            rest_bytes = excess(rest_bytes, neighbour_bytes(one));
        } else {
            strangers++;
        }
    }
    /* Those that are left may be the members themselves, under the host's PIDs. */
    for (size_t i = 0; i < member_count; i++) {
        rest_bytes = excess(rest_bytes, card->processes[i].used_bytes);
        unmatched += !card->processes[i].is_listed && card->processes[i].used_bytes;
    }
    if (strangers > unmatched && rest_bytes)
        add_process(card, 0)->used_bytes = rest_bytes;
}

/* Frameworks ask every card for its size, which is enough to be in a ledger under it. */
static void drop_onlookers(struct overview_card *card)
{
    size_t kept = 0;
    for (size_t i = 0; i < card->process_count; i++) {
        const struct overview_process *process = &card->processes[i];
        if (!process->is_member || process->is_listed || process->used_bytes)
            card->processes[kept++] = *process;
    }
    card->process_count = kept;
}

static int compare_processes(const void *left, const void *right)
{
    const struct overview_process *a = left, *b = right;
    if (a->used_bytes != b->used_bytes)
        return a->used_bytes > b->used_bytes ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

struct overview overview_make(const struct monitor_view *view, const struct snapshot *snapshot,
                              const struct queue *queue)
{
    struct overview overview = {.queue = queue, .has_nvml = view};
    for (unsigned i = 0; view && i < view->card_count; i++) {
        const struct monitor_card *seen = &view->cards[i];
        struct overview_card *card = card_with(&overview, &seen->uuid);
        card->index = seen->index;
        card->is_known = seen->is_known;
        card->busy_percent = seen->busy_percent;
        card->total_bytes = seen->total_bytes;
        card->used_bytes = excess(seen->total_bytes, seen->free_bytes);
        memcpy(card->name, seen->name, sizeof card->name - 1);
    }
    for (size_t i = 0; i < snapshot->entry_count; i++)
        for (size_t j = 0; j < snapshot->entries[i].member_count; j++)
            add_member(&overview, &snapshot->entries[i], &snapshot->entries[i].members[j]);
    for (unsigned i = 0; view && i < view->card_count; i++)
        add_listed(&overview, card_with(&overview, &view->cards[i].uuid), &view->cards[i]);
    for (size_t i = 0; i < overview.card_count; i++) {
        struct overview_card *card = &overview.cards[i];
        for (size_t j = 0; j < queue->count; j++)
            if (queue->items[j].ticket.machine == queue->machine)
                card->claimed_bytes += queue_unspent_bytes(&queue->items[j], &card->uuid);
        drop_onlookers(card);
        if (card->process_count)
            qsort(card->processes, card->process_count, sizeof *card->processes, compare_processes);
    }
    return overview;
}

void overview_free(struct overview *overview)
{
    for (size_t i = 0; i < overview->card_count; i++)
        free(overview->cards[i].processes);
    free(overview->cards);
    *overview = (struct overview){0};
}

size_t overview_waiting_count(const struct overview *overview)
{
    size_t count = 0;
    for (size_t i = 0; i < overview->queue->count; i++)
        count += !overview->queue->items[i].ticket.is_holding;
    return count;
}
