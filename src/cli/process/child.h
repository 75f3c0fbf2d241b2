/* Runs a command on a pseudo-terminal, and leaves none of its descendants behind.
 *
 * Each child has a reaper process that is its subreaper, so several can run side by side, and a
 * tree ends even if we are killed. The terminal is the child's own: Ctrl-C reaches only us. */
#pragma once

#include "cli/process/reaper.h"
#include "common/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct child {
    bool exited;         /* the command itself has ended, and whatever it left is being stopped */
    int status;          /* then: as from waitpid */
    uint64_t ran_ns;     /* then: roughly how long it was free to run, even while we were stopped */
    uint64_t host_bytes; /* the most that its tree has held, if it is weighed */
    bool has_adopted;    /* a warm parent has forked a process for it */
    bool gone;           /* every descendant has ended too, and all output was delivered */
    unsigned survivors;  /* then: processes that even SIGKILL did not end */

    struct child_spec spec;
    pid_t reaper;
    int terminal_fd, reaper_fd;
};

/* Standard input is /dev/null. Returns 0, or the exit code to end with: 125, 126 or 127. */
int child_start(struct child *child, const struct child_spec *spec, struct error *error);

/* Sleeps until one of the children has news, an interrupt comes or the time is up; then delivers
 * their output and updates their fields. Entries that are NULL or gone are skipped. */
void child_wait(struct child *const *children, size_t count, uint64_t timeout_ns);

/* Has SIGTERM, then SIGKILL, sent to every descendant, whatever its session. Does not wait. */
void child_stop(struct child *child);

/* Stops the child and waits until it is gone. A child that is gone holds no resources. */
void child_finish(struct child *child);

struct status_text {
    char text[64];
};

/* "exited with code 3", "was killed by SIGSEGV". */
struct status_text child_status_text(int status);
