/* Has another process fork a command for us. python/bsguard/warm/trial.py is the other side.
 *
 * The request is one byte with descriptors: a file of words, the terminal, a link and any fence.
 * The delegate forks a subreaper, which adopts the command's orphans. On the link, that says that
 * it is there and later gives the command's status, each as an int. It closes the link when nothing
 * of the tree is left. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct delegate {
    int socket_fd;
    char *const *variables; /* NAME=value, to be set on top of its own */
    size_t word_count;      /* in its own command, which ours may fall short of */
};

struct delegated {
    int link_fd;
    bool has_spoken;
    pid_t subreaper; /* or zero */
    bool has_exited;
    int status;
};

/* Does not wait. A failure reads as a command that was killed at once. */
void delegate_start(struct delegated *command, const struct delegate *delegate, char *const *argv,
                    int terminal_fd, int fence);

/* Takes the subreaper's news. Returns whether anything of the tree is left. */
bool delegate_poll(struct delegated *command);
