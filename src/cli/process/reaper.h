/* The process that stands between us and a child: it adopts the child's orphans and ends them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct child_spec {
    char *const *argv; /* argv[0] is looked up in the PATH of `env` */
    char *const *env;
    uint64_t grace_ns; /* from SIGTERM to SIGKILL; zero for 5 seconds */
    /* Gets stdout and stderr as they come, with no carriage return added. May be NULL. */
    void (*on_output)(void *context, const char *bytes, size_t count);
    void *context;
    /* Runs in the reaper, once the tree has ended, if we were killed meanwhile. May be NULL. */
    void (*on_orphaned)(const void *orphan_context);
    const void *orphan_context;
    const char *folder;    /* its working folder, or NULL for ours */
    const char *adopts_in; /* as adopted_open takes it */
    int fence;             /* as fence_enter takes it */
    bool is_weighed;       /* its tree's host memory is measured */
};

enum reaper_news {
    REAPER_STARTED, /* the value is exec's errno, or 0 */
    REAPER_EXITED,  /* the command's status */
    REAPER_ADOPTED, /* a warm parent has forked a process for it */
    REAPER_GREW,    /* the host memory of its tree, in MiB, at a new peak */
    REAPER_DONE,    /* how many processes survived */
};

struct reaper_message {
    enum reaper_news news;
    int value;
    uint64_t ran_ns; /* as in struct child */
};

/* Call it in a fresh fork. The tree is stopped when the other end of `socket_fd` stops writing. */
__attribute__((noreturn)) void reaper_run(const struct child_spec *spec, int terminal_fd,
                                          int socket_fd);
