#include "cli/process/delegate.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_words(FILE *file, char *const *words)
{
    for (; *words; words++)
        fwrite(*words, 1, strlen(*words) + 1, file);
}

static void send_descriptors(int socket_fd, const int *descriptors, size_t count)
{
    union {
        char bytes[CMSG_SPACE(4 * sizeof(int))];
        struct cmsghdr header;
    } control = {{0}};
    control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof(int)),
                                      .cmsg_level = SOL_SOCKET,
                                      .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), descriptors, count * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){"?", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    sendmsg(socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void delegate_start(struct delegated *command, const struct delegate *delegate, char *const *argv,
                    int terminal_fd, int fence)
{
    int link[2] = {-1, -1};
    FILE *words = fdopen(memfd_create("bsguard-request", MFD_CLOEXEC), "w");
    if (words && !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link)) {
        setsockopt(link[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
        write_words(words, delegate->variables);
        fprintf(words, "%c%zu%c", 0, delegate->word_count, 0);
        write_words(words, argv);
        if (!fflush(words))
            send_descriptors(delegate->socket_fd,
                             (int[]){fileno(words), terminal_fd, link[1], fence}, fence ? 4 : 3);
        close(link[1]);
    }
    if (words)
        fclose(words);
    *command = (struct delegated){.link_fd = link[0], .status = W_EXITCODE(0, SIGKILL)};
}

/* The kernel names the sender. Its own word for its PID could be that of another namespace. */
static ssize_t receive(int link_fd, int *number, pid_t *sender)
{
    union {
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
        struct cmsghdr header;
    } control = {{0}};
    struct msghdr message = {.msg_iov = &(struct iovec){number, sizeof *number},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t count = recvmsg(link_fd, &message, MSG_DONTWAIT);
    struct ucred credentials = {0};
    if (control.header.cmsg_type == SCM_CREDENTIALS)
        memcpy(&credentials, CMSG_DATA(&control.header), sizeof credentials);
    *sender = credentials.pid;
    return count;
}

bool delegate_poll(struct delegated *command)
{
    int number = 0;
    pid_t sender;
    ssize_t count;
    while ((count = receive(command->link_fd, &number, &sender)) > 0) {
        command->subreaper = sender;
        command->has_exited = command->has_spoken;
        command->status = command->has_spoken ? number : command->status;
        command->has_spoken = true;
    }
    bool is_left = count < 0 && errno == EAGAIN;
    command->has_exited |= !is_left;
    return is_left;
}
