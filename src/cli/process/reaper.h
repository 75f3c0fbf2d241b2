/* The process that stands between us and a child: it adopts the child's orphans and ends them. */
#pragma once

#include "cli/process/child.h"

enum keeper_news {
    KEEPER_STARTED, /* the value is exec's errno, or 0 */
    KEEPER_EXITED,  /* the command's status */
    KEEPER_DONE,    /* how many processes survived */
};

struct keeper_message {
    enum keeper_news news;
    int value;
};

/* Call it in a fresh fork. The tree is stopped when the other end of `socket_fd` stops writing. */
__attribute__((noreturn)) void keeper_run(const struct child_spec *spec, int terminal_fd,
                                          int socket_fd);
