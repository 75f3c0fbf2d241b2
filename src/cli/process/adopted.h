/* The processes that a warm parent forks for a command, which lie outside the command's own tree.
 *
 * One of the command's Pythons connects to the reaper, and is sent a byte with the fence. It hands
 * that link to the parent, whose subreaper writes a byte on it, and closes it once nothing is left
 * below. python/bsguard/warm/messages.py is the other side. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
    ADOPTED_MOST = 64 /* at one time; further Pythons start cold */
};

struct adopted {
    int socket_fd, fence;
    struct link {
        int fd;
        pid_t subreaper; /* zero until it has spoken */
    } links[ADOPTED_MOST];
    size_t count;
};

struct roots {
    pid_t items[ADOPTED_MOST + 1];
    size_t count;
};

/* A new socket in `folder` that never blocks; or -1. Parents listen on one too. */
int adopted_listen(const char *folder, const char *name, int type);

/* Listens in `folder`, unless that is NULL. If it cannot, nothing is ever adopted. */
void adopted_open(struct adopted *adopted, const char *folder, int fence);

/* Whether it uses this descriptor, as long as it has no link. */
bool adopted_needs(const struct adopted *adopted, int fd);

/* Fills in what to wait for, and returns how many: ADOPTED_MOST + 1 at most. */
size_t adopted_watch(const struct adopted *adopted, struct pollfd *watches);

/* Takes in the news. True if there is a new subreaper. */
bool adopted_poll(struct adopted *adopted);

struct roots adopted_roots(const struct adopted *adopted);
