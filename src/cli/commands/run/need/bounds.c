#include "cli/commands/run/need/bounds.h"

#include "common/ledger_slot.h"
#include "common/quota_default.h"

#include <string.h>
#include <sys/param.h>

/* Containers may have one folder under different paths. */
static uint64_t key_of(const struct place *place)
{
    struct stat folder = {0};
    stat(place->folder, &folder);
    return (text_hash(place->file) ^ sys_file_key(folder.st_dev, folder.st_ino)) | 1;
}

static bool encloses(const struct queued *item, const struct scopes *scopes)
{
    for (unsigned i = 0; item->ticket.is_holding && i < scopes->count; i++)
        if (scopes->items[i].place.kind == PLACE_JOB &&
            strcmp(scopes->items[i].place.name, item->name) == 0)
            return true;
    return false;
}

int bounds_open(struct bounds *bounds, const struct job *job, const struct queue *queue,
                struct error *error)
{
    static struct scopes scopes;
    job_read_scopes(job, &scopes);
    for (const struct scope *scope = scopes.items; scope < scopes.items + scopes.count; scope++) {
        bool is_group = scope->place.kind == PLACE_GROUP;
        if (!scope->shared || (!is_group && !scope->limit.length))
            continue;
        struct bound bound = {*scope,
                              key_of(&scope->place),
                              place_equals(&scope->place, &job->file.place),
                              {.slot = -1}};
        bool is_claimed = false;
        for (const struct queued *item = queue->items; item < queue->items + queue->count; item++) {
            if (!encloses(item, &scopes) ||
                (item->ticket.machine && item->ticket.machine != queue->machine))
                continue;
            bounds->enclosing = &item->ticket;
            is_claimed |= room_counts_against(&item->ticket, bound.key);
        }
        if (is_claimed)
            continue;
        if (is_group && quota_default_open_group(&bound.file, &scope->place, error))
            return -1;
        bounds->items[bounds->count++] = bound;
    }
    return 0;
}

void bounds_close(struct bounds *bounds)
{
    while (bounds->count)
        ledger_close(&bounds->items[--bounds->count].file);
}

uint64_t bounds_limit_on(const struct bound *bound, const struct uuid *card, unsigned ordinal,
                         unsigned gpu_count, uint64_t card_bytes)
{
    if (bound->file.ledger)
        return quota_on_card(&bound->file.ledger->head, card_bytes);
    static struct limit limit;
    limit_parse(bound->scope.limit, &limit, &(struct error){0}); /* job_open has checked it */
    uint64_t bytes = limit_for(&limit, (int)ordinal, card, card_bytes);
    for (unsigned later = 0; later < gpu_count; later++)
        bytes = MIN(bytes, limit_for(&limit, (int)later, card, card_bytes));
    return bytes;
}

uint64_t bounds_total_limit(const struct bound *bound)
{
    return bound->file.ledger ? bound->file.ledger->head.total_quota_bytes : 0;
}

/* A job's ledger comes and goes with its processes, so it is opened each time. */
void bounds_read_use(const struct bound *bound, const struct ticket *ticket,
                     struct room_bound *facts)
{
    *facts = (struct room_bound){.key = bound->key, .total_limit_bytes = bounds_total_limit(bound)};
    struct ledger_file opened = {.slot = -1};
    const struct ledger_file *file = bound->file.ledger ? &bound->file : &opened;
    if (bound->is_own || (!file->ledger && ledger_open(&opened, &bound->scope.place,
                                                       LEDGER_EXISTING, NULL, &(struct error){0})))
        return;
    ledger_reap(file, LEDGER_ALL_DEVICES, REAP_ALL);
    for (int device = 0; device < ledger_devices_used(file->ledger); device++) {
        uint64_t bytes =
            ledger_sum_promised(file->ledger, device, (struct ledger_count){.settled = true});
        facts->total_used_bytes += bytes;
        for (unsigned i = 0; i < ticket->card_count; i++)
            if (uuid_equals(&ticket->cards[i], &file->ledger->devices[device].uuid))
                facts->used_bytes[i] = bytes;
    }
    ledger_close(&opened);
}

struct phrase bounds_name(const struct bound *bound)
{
    const struct place *place = &bound->scope.place;
    return bound->is_own ? text_phrase("BSGUARD_LIMIT")
                         : text_phrase("%s '%s'", place_kind_name(place->kind), place->name);
}
