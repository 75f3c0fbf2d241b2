#include "cli/process/adopted.h"

#include "common/sys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

int adopted_listen(const char *folder, const char *name, int type)
{
    /* By way of the folder's descriptor, since a socket's path must be short. */
    int folder_fd = sys_openat(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder_fd, name);
    int fd = socket(AF_UNIX, type | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, SOMAXCONN)) {
        sys_close(fd);
        fd = -1;
    }
    sys_close(folder_fd);
    return fd;
}

void adopted_open(struct adopted *adopted, const char *folder, int fence)
{
    int fd = folder ? adopted_listen(folder, "reaper", SOCK_SEQPACKET | SOCK_CLOEXEC) : -1;
    *adopted = (struct adopted){.socket_fd = fd, .fence = fence};
}

bool adopted_needs(const struct adopted *adopted, int fd)
{
    return fd == adopted->socket_fd || (adopted->fence && fd == adopted->fence);
}

size_t adopted_watch(const struct adopted *adopted, struct pollfd *watches)
{
    for (size_t i = 0; i < adopted->count; i++)
        watches[i] = (struct pollfd){.fd = adopted->links[i].fd, .events = POLLIN};
    watches[adopted->count] = (struct pollfd){.fd = adopted->socket_fd, .events = POLLIN};
    return adopted->count + 1;
}

static void send_fence(int link_fd, int fence)
{
    union {
        char bytes[CMSG_SPACE(sizeof fence)];
        struct cmsghdr header;
    } control = {{0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fence), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fence, sizeof fence);
    struct msghdr message = {.msg_iov = &(struct iovec){"?", 1},
                             .msg_iovlen = 1,
                             .msg_control = fence ? &control : NULL,
                             .msg_controllen = fence ? sizeof control : 0};
    sendmsg(link_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* The kernel names the sender. Its own word for its PID could be that of another namespace. */
static ssize_t receive(struct link *link)
{
    union {
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
        struct cmsghdr header;
    } control = {{0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t count = recvmsg(link->fd, &message, MSG_DONTWAIT);
    struct ucred credentials = {0};
    if (control.header.cmsg_type == SCM_CREDENTIALS)
        memcpy(&credentials, CMSG_DATA(&control.header), sizeof credentials);
    link->subreaper = count > 0 ? credentials.pid : link->subreaper;
    return count;
}

bool adopted_poll(struct adopted *adopted)
{
    for (int fd; (fd = accept4(adopted->socket_fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (adopted->count == ADOPTED_MOST) {
            close(fd);
            continue;
        }
        setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
        send_fence(fd, adopted->fence);
        adopted->links[adopted->count++] = (struct link){.fd = fd};
    }
    bool has_news = false;
    for (size_t i = adopted->count; i-- > 0;) {
        ssize_t count;
        while ((count = receive(&adopted->links[i])) > 0)
            has_news = true;
        if (count < 0 && errno == EAGAIN)
            continue;
        close(adopted->links[i].fd);
        adopted->links[i] = adopted->links[--adopted->count];
    }
    return has_news;
}

struct roots adopted_roots(const struct adopted *adopted)
{
    struct roots roots = {0};
    for (size_t i = 0; i < adopted->count; i++)
        if (adopted->links[i].subreaper)
            roots.items[roots.count++] = adopted->links[i].subreaper;
    return roots;
}
