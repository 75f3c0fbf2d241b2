#include "cli/job/queue/ticket.h"

#include "common/ledger_file.h"
#include "common/ledger_lock.h"
#include "common/sys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Above those that a shell script redirects. */
    FIRST_PASSED_FD = 60
};

struct path {
    char text[PLACE_FOLDER_MAX + 2 * PLACE_NAME_MAX];
};

static struct path path_of(const char *folder, const char *prefix, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s", folder, prefix, name);
    return path;
}

int ticket_chosen_index(const struct ticket *ticket, const struct uuid *card)
{
    for (unsigned i = 0; i < ticket->card_count; i++)
        if (ticket->chosen >> i & 1 && uuid_equals(&ticket->cards[i], card))
            return (int)i;
    return -1;
}

uint64_t ticket_now_ns(void)
{
    return sys_clock_ns(CLOCK_MONOTONIC_RAW);
}

static bool write_copy(const struct own_ticket *own, const struct ticket_copy *copy)
{
    errno = ENOSPC;
    return pwrite(copy->writer, &own->ticket, sizeof own->ticket, 0) == sizeof own->ticket;
}

/* It gets its name only once it is locked, or a reader would remove it as dead. */
int ticket_add_copy(struct own_ticket *own, const char *folder, struct error *error)
{
    struct ticket_copy *copy = &own->copies[own->copy_count];
    if (place_init(&copy->ledger, PLACE_JOB, span_of(own->name), span_of(folder), error))
        return -1;
    struct path draft = path_of(folder, "." TICKET_PREFIX, own->name);
    copy->lock = -1;
    own->ticket.seen_ns = ticket_now_ns();
    if ((copy->writer = sys_openat(AT_FDCWD, draft.text, O_WRONLY | O_CREAT | O_EXCL, 0600)) >= 0 &&
        write_copy(own, copy) && !fchmod(copy->writer, 0644 | PLACE_LASTING) &&
        (copy->lock = sys_openat(AT_FDCWD, draft.text, O_RDONLY, 0)) >= 0 &&
        ledger_lock_try(copy->lock, LEDGER_LOCK_OPEN, F_RDLCK) &&
        !rename(draft.text, path_of(folder, TICKET_PREFIX, own->name).text)) {
        own->copy_count++;
        return 0;
    }
    error_set(error,
              "cannot join the queue in %s: %m; mend that, or set BSGUARD_DIR to a folder "
              "that the machine's users share",
              folder);
    unlink(draft.text);
    sys_close(copy->writer);
    sys_close(copy->lock);
    return -1;
}

int ticket_publish(struct own_ticket *own, struct error *error)
{
    own->ticket.seen_ns = ticket_now_ns();
    for (const struct ticket_copy *copy = own->copies; copy < own->copies + own->copy_count; copy++)
        if (!write_copy(own, copy))
            return error_set(error, "cannot write to the queue in %s: %m", copy->ledger.folder);
    return 0;
}

void ticket_pass_on(struct own_ticket *own)
{
    for (struct ticket_copy *copy = own->copies; copy < own->copies + own->copy_count; copy++) {
        int passed = fcntl(copy->lock, F_DUPFD, FIRST_PASSED_FD);
        if (passed < 0)
            continue;
        close(copy->lock);
        copy->lock = passed;
    }
}

int ticket_open_ledger(const char *folder, const char *name)
{
    return sys_openat(AT_FDCWD, path_of(folder, "job-", name).text,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
}

static bool has_members(const char *folder, const char *name)
{
    return ledger_lock_is_in_use(path_of(folder, "job-", name).text);
}

static void remove_with_ledger(const char *folder, const char *name)
{
    struct place place;
    struct error ignored;
    if (!unlink(path_of(folder, TICKET_PREFIX, name).text) &&
        !place_init(&place, PLACE_JOB, span_of(name), span_of(folder), &ignored))
        ledger_remove(&place, &ignored);
}

/* Unlocking reaches the copies of the descriptor too, which a daemon may have kept. */
void ticket_withdraw(struct own_ticket *own)
{
    for (const struct ticket_copy *copy = own->copies; copy < own->copies + own->copy_count;
         copy++) {
        if (!has_members(copy->ledger.folder, own->name))
            remove_with_ledger(copy->ledger.folder, own->name);
        ledger_lock_try(copy->lock, LEDGER_LOCK_OPEN, F_UNLCK);
        close(copy->lock);
        close(copy->writer);
    }
    own->copy_count = 0;
}

int ticket_read(const char *folder, const char *name, struct ticket *ticket, uint32_t *uid)
{
    struct path file = path_of(folder, TICKET_PREFIX, name);
    int fd = sys_openat(AT_FDCWD, file.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    struct stat status;
    *ticket = (struct ticket){0};
    bool is_ticket = fd >= 0 && !sys_fstat(fd, &status) && S_ISREG(status.st_mode) &&
                     pread(fd, ticket, sizeof *ticket, 0) > 0 &&
                     memcmp(ticket->magic, TICKET_MAGIC, sizeof ticket->magic) == 0;
    bool is_alive =
        is_ticket && (ledger_lock_is_held(fd, LEDGER_LOCK_OPEN) || has_members(folder, name));
    sys_close(fd);
    if (is_ticket && !is_alive)
        remove_with_ledger(folder, name);
    if (!is_alive)
        return 0;
    if (ticket->version != TICKET_VERSION)
        return -1;
    *uid = status.st_uid;
    ticket->command[sizeof ticket->command - 1] = '\0';
    return ticket->card_count <= TICKET_MAX_CARDS && ticket->gpu_count <= ticket->card_count &&
           ticket->need_bytes <= SIZE_MAX_BYTES;
}
