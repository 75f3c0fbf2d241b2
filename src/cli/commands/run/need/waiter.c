#include "cli/commands/run/need/waiter.h"

#include "cli/base/output.h"
#include "cli/commands/run/need/reasons.h"
#include "cli/process/interrupt.h"
#include "common/sys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LOOK_INTERVAL_NS (250 * MS_NS)
#define BACK_INTERVAL_NS (3 * SECOND_NS)
#define RETELL_INTERVAL_NS (60 * SECOND_NS)

enum {
    FRONT_PLACES = 64, /* behind which a waiter looks less often */
    STEADY_TRIES = 4,
};

/* A quick look, and a thorough one if that shows room: the holders' use is then read on both sides
 * of the rest, so that memory which one has just freed is not taken for room. */
static int look(struct waiter *waiter, bool is_thorough, struct error *error)
{
    for (int tries = 0;; tries++, is_thorough = true) {
        if ((is_thorough ? queue_read : queue_skim)(&waiter->queue, error) ||
            candidates_read(&waiter->candidates, &waiter->bounds, is_thorough, &waiter->facts,
                            error))
            return -1;
        bool is_sure =
            is_thorough && queue_confirm_use(&waiter->queue, waiter->candidates.monitor.view);
        waiter->room = room_find(&waiter->facts);
        if (is_sure || (!is_thorough && !waiter->room.chosen) || tries == STEADY_TRIES)
            return 0;
    }
}

/* Published and then checked: of two that race for the same room, at least one sees the other.
 * Returns 1 if the claim stands. */
static int try_to_claim(struct waiter *waiter, struct error *error)
{
    if (look(waiter, false, error))
        return -1;
    uint64_t chosen = waiter->room.chosen;
    if (chosen) {
        waiter->own.ticket.is_holding = true;
        waiter->own.ticket.chosen = chosen;
        if (ticket_publish(&waiter->own, error) || look(waiter, true, error))
            return -1;
        if ((waiter->room.fitting & chosen) == chosen)
            return 1;
    }
    waiter->own.ticket.is_holding = false;
    waiter->own.ticket.chosen = waiter->room.allowed;
    return ticket_publish(&waiter->own, error);
}

/* NULL if there is room by now, or on failure. */
static char *find_reasons(struct waiter *waiter)
{
    return look(waiter, true, &(struct error){0}) || waiter->room.chosen
               ? NULL
               : reasons_describe(&waiter->candidates, &waiter->bounds, &waiter->facts,
                                  &waiter->room);
}

static void tell(struct waiter *waiter)
{
    static char *told;
    static uint64_t told_ns;
    static unsigned told_ahead;
    if (waiter->is_quiet || (told && (ticket_now_ns() - told_ns < RETELL_INTERVAL_NS ||
                                      waiter->room.ahead_count == told_ahead)))
        return;
    char *reasons = find_reasons(waiter);
    if (!reasons)
        return;
    output_note("waiting for %s: %s", reasons_need(&waiter->own.ticket).text, reasons);
    free(told);
    told = reasons, told_ns = ticket_now_ns(), told_ahead = waiter->room.ahead_count;
}

static int give_up(struct waiter *waiter, struct error *error)
{
    char *reasons = find_reasons(waiter);
    struct phrase after = text_phrase(" after %s", duration_text(waiter->wait_ns).text);
    error_set(error, "no room for %s%s: %s", reasons_need(&waiter->own.ticket).text,
              waiter->wait_ns ? after.text : "", reasons ?: "others took it first");
    free(reasons);
    return -1;
}

int waiter_wait(struct waiter *waiter, struct error *error)
{
    uint64_t start_ns = sys_now_ns();
    for (unsigned races = 0; !interrupt_signal();) {
        int result = try_to_claim(waiter, error);
        if (result)
            return result < 0 ? -1 : 0;
        /* The clock's low bits keep two that have both stepped back from meeting again. */
        if (waiter->room.chosen && races++ < STEADY_TRIES) {
            sys_sleep(sys_now_ns() % (10 * MS_NS));
            continue;
        }
        races = 0;
        if (sys_now_ns() - start_ns >= waiter->wait_ns)
            return give_up(waiter, error);
        tell(waiter);
        uint64_t rest_ns =
            waiter->room.ahead_count < FRONT_PLACES ? LOOK_INTERVAL_NS : BACK_INTERVAL_NS;
        sys_sleep(MIN(rest_ns, excess(waiter->wait_ns, sys_now_ns() - start_ns)));
        waiter->waited_ns = sys_now_ns() - start_ns;
    }
    return -1;
}

int waiter_join(struct waiter *waiter, const struct job *job, struct span folder,
                const char *program, struct error *error)
{
    struct ticket *ticket = &waiter->own.ticket;
    *ticket = (struct ticket){.magic = TICKET_MAGIC,
                              .version = TICKET_VERSION,
                              .arrived_ns = ticket->arrived_ns,
                              .need_bytes = ticket->need_bytes,
                              .gpu_count = ticket->gpu_count,
                              .chosen = UINT64_MAX,
                              .pid = (uint32_t)getpid(),
                              .pid_namespace = sys_pid_namespace()};
    snprintf(ticket->command, sizeof ticket->command, "%s", basename(program));
    snprintf(waiter->own.name, sizeof waiter->own.name, "%s", job->file.place.name);
    waiter->facts =
        (struct room_facts){.queue = &waiter->queue, .ticket = ticket, .name = waiter->own.name};
    if (queue_open(&waiter->queue, &job->env, folder, error) || queue_read(&waiter->queue, error) ||
        bounds_open(&waiter->bounds, job, &waiter->queue, error) ||
        candidates_open(&waiter->candidates, &job->env, &waiter->bounds, ticket, error))
        return -1;
    if (waiter->queue.count >= QUEUE_MAX_TICKETS)
        return error_set(error, "the queue is full: it has %d jobs", QUEUE_MAX_TICKETS);
    ticket->machine = waiter->bounds.enclosing ? 0 : waiter->queue.machine;
    for (unsigned i = 0; i < waiter->bounds.count; i++)
        ticket->bounds[i] = waiter->bounds.items[i].is_own ? 0 : waiter->bounds.items[i].key;
    return queue_join(&waiter->queue, &waiter->own, error);
}

void waiter_close(struct waiter *waiter)
{
    candidates_close(&waiter->candidates);
    bounds_close(&waiter->bounds);
    queue_close(&waiter->queue);
}
