#include "cli/job/queue/queue.h"

#include "cli/base/memory.h"
#include "common/sys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MACHINES_FOLDER "/bsguard-queue"
#define STOPPED_NS (10 * SECOND_NS)
#define SKIMMING_NS (5 * SECOND_NS)

enum {
    SKIMMED_WAITERS = 16
};

int queue_open(struct queue *queue, const struct env *env, struct span chosen, struct error *error)
{
    *queue = (struct queue){.machine = 1};
    const char *simulator = env_get(env, "BSSIM_DIR");
    struct stat status;
    if (simulator && stat(simulator, &status) == 0) {
        queue->machine = sys_file_key(status.st_dev, status.st_ino);
        char *folder = xasprintf("%s" MACHINES_FOLDER, simulator);
        int result = place_folder(span_of(folder), queue->folders[queue->folder_count++], error);
        free(folder);
        if (result)
            return -1;
    } else {
        if (!place_is_on_network(PLACE_DISK))
            strcpy(queue->folders[queue->folder_count++], PLACE_DISK MACHINES_FOLDER);
        strcpy(queue->folders[queue->folder_count++], PLACE_MEMORY MACHINES_FOLDER);
    }
    queue->own_folder_count = queue->folder_count;
    if (!chosen.length)
        return 0;
    if (place_folder(chosen, queue->folders[queue->folder_count], error))
        return -1;
    queue->folder_count += strcmp(queue->folders[queue->folder_count], queue->folders[0]) != 0;
    return 0;
}

void queue_close(struct queue *queue)
{
    free(queue->items);
    *queue = (struct queue){0};
}

/* Like /tmp, so that whoever comes first can make it and nobody can remove another's ticket. */
static int join_machines_folder(const char *folder, struct own_ticket *own, struct error *error)
{
    mode_t mask = umask(0);
    mkdir(folder, S_ISVTX | ACCESSPERMS);
    umask(mask);
    int fd = place_open_folder(folder, false, error);
    sys_close(fd);
    return fd < 0 ? -1 : ticket_add_copy(own, folder, error);
}

int queue_join(const struct queue *queue, struct own_ticket *own, struct error *error)
{
    struct error later;
    for (unsigned i = 0; i < queue->own_folder_count && !own->copy_count; i++)
        join_machines_folder(queue->folders[i], own, i ? &later : error);
    if (queue->folder_count > queue->own_folder_count &&
        ticket_add_copy(own, queue->folders[queue->own_folder_count], error))
        ticket_withdraw(own);
    return own->copy_count ? 0 : -1;
}

struct listing {
    struct queue *queue;
    const char *folder;
    struct error *error;
    int result;
};

static void add_ticket(const char *file, void *context)
{
    struct listing *listing = context;
    struct queue *queue = listing->queue;
    const char *name = file + strlen(TICKET_PREFIX);
    if (listing->result || strncmp(file, TICKET_PREFIX, strlen(TICKET_PREFIX)) != 0 ||
        strlen(name) > PLACE_NAME_MAX)
        return;
    queue->items = xgrow(queue->items, queue->count, &queue->capacity, sizeof *queue->items);
    struct queued *item = &queue->items[queue->count];
    int found = ticket_read(listing->folder, name, &item->ticket, &item->uid);
    if (found < 0)
        listing->result = error_set(listing->error, "%s/%s has a newer format; upgrade bsguard",
                                    listing->folder, file);
    snprintf(item->name, sizeof item->name, "%s", name);
    item->folder = listing->folder;
    queue->count += found > 0;
}

/* Of a ticket's copies, one that holds comes first: the other may have been read a moment earlier.
 */
static int compare_tickets(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;
    if (a->ticket.arrived_ns != b->ticket.arrived_ns)
        return a->ticket.arrived_ns < b->ticket.arrived_ns ? -1 : 1;
    return strcmp(a->name, b->name) ?: (int)b->ticket.is_holding - (int)a->ticket.is_holding;
}

static int read_folder(struct queue *queue, const char *folder, struct error *error)
{
    /* Nothing in it is trusted with more than making us wait. */
    int fd = sys_openat(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    struct listing listing = {queue, folder, error, 0};
    if (fd >= 0)
        sys_each_name(fd, add_ticket, &listing);
    else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        return error_set(error, "cannot read the queue in %s: %m", folder);
    sys_close(fd);
    return listing.result;
}

int queue_read(struct queue *queue, struct error *error)
{
    queue->count = 0;
    queue->read_ns = ticket_now_ns();
    for (unsigned i = 0; i < queue->folder_count; i++)
        if (read_folder(queue, queue->folders[i], error))
            return -1;
    if (queue->count)
        qsort(queue->items, queue->count, sizeof *queue->items, compare_tickets);
    size_t kept = 0;
    for (size_t i = 0; i < queue->count; i++)
        if (!kept || strcmp(queue->items[i].name, queue->items[kept - 1].name) != 0)
            queue->items[kept++] = queue->items[i];
    queue->count = kept;
    for (size_t i = 0; i < queue->count; i++)
        if (queue->items[i].ticket.is_holding)
            holding_read(&queue->items[i], NULL);
    return 0;
}

int queue_skim(struct queue *queue, struct error *error)
{
    if (queue->count <= SKIMMED_WAITERS || ticket_now_ns() - queue->read_ns > SKIMMING_NS)
        return queue_read(queue, error);
    size_t kept = 0, waiters = 0;
    for (size_t i = 0; i < queue->count; i++) {
        struct queued *item = &queue->items[i];
        if ((item->ticket.is_holding || waiters < SKIMMED_WAITERS) &&
            ticket_read(item->folder, item->name, &item->ticket, &item->uid) <= 0)
            continue;
        if (item->ticket.is_holding)
            holding_read(item, NULL);
        waiters += !item->ticket.is_holding;
        if (kept++ != i)
            queue->items[kept - 1] = *item;
    }
    queue->count = kept;
    return 0;
}

/* With no allocation between two readings, use can only have fallen. */
bool queue_confirm_use(struct queue *queue, const struct monitor_view *view)
{
    bool is_steady = true;
    for (struct queued *item = queue->items; item < queue->items + queue->count; item++) {
        if (!item->ticket.is_holding)
            continue;
        struct queued before = *item;
        holding_read(item, view);
        bool has_allocated = item->allocations != before.allocations;
        is_steady &= !has_allocated;
        for (unsigned i = 0; i < item->ticket.card_count; i++)
            item->used_bytes[i] =
                has_allocated ? 0 : MIN(item->used_bytes[i], before.used_bytes[i]);
    }
    return is_steady;
}

uint64_t queue_unspent_bytes(const struct queued *holder, const struct uuid *card)
{
    int index = holder->ticket.is_holding ? ticket_chosen_index(&holder->ticket, card) : -1;
    return index < 0 ? 0 : excess(holder->ticket.need_bytes, holder->used_bytes[index]);
}

bool queue_is_stopped(const struct queue *queue, const struct ticket *waiter)
{
    return !waiter->is_holding && waiter->seen_ns + STOPPED_NS < queue->read_ns;
}

const char *queue_waiting_state(const struct queue *queue, const struct ticket *waiter)
{
    return queue_is_stopped(queue, waiter) ? "stopped" : waiter->chosen ? "card" : "quota";
}
