/* Gets one fixed-size answer from a short-lived copy of the command, which may load the driver. */
#pragma once

#include "cli/process/child.h"

struct ask {
    struct child child;
    int answer_fd;
    uint64_t end_ns;
    bool timed_out;
    struct error words; /* what the child printed */
};

/* Starts `bsguard SUBCOMMAND QUESTION NUMBER` in `env`. */
int ask_start(struct ask *ask, char *subcommand, char *question, char *const *env,
              struct error *error);

/* Sleeps for at most `wait_ns`. True once ask_finish would not wait. */
bool ask_poll(struct ask *ask, uint64_t wait_ns);

int ask_finish(struct ask *ask, void *answer, size_t size, struct error *error);

/* The child's side, given its NUMBER. Returns the exit code. */
int ask_answer(const char *number, const void *answer, size_t size);
