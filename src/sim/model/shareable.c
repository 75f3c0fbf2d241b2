#include "sim/model/shareable.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* The descriptor is a timer, since those share an inode too. Its interval, of centuries, carries
 * the description. It has expired once, so an epoll instance reports it until its last copy is
 * closed. */
#define BASE_SECONDS ((uint64_t)1 << 32)

enum {
    FORMAT = 0xb55
};

int shareable_make(struct shareable shareable, int *watch)
{
    struct itimerspec time = {.it_interval = {(time_t)(BASE_SECONDS + shareable.bytes / PAGE_BYTES),
                                              FORMAT << 16 | (shareable.card + 1) << 8 |
                                                  shareable.location_type << 4 |
                                                  (shareable.usage & 15)},
                              .it_value = {0, 1}};
    int file = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    *watch = epoll_create1(EPOLL_CLOEXEC);
    if (!timerfd_settime(file, 0, &time, NULL) &&
        !epoll_ctl(*watch, EPOLL_CTL_ADD, file, &(struct epoll_event){.events = EPOLLIN}) &&
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = file, .events = POLLIN}, 1, -1)) == 1)
        return file;
    close(file);
    close(*watch);
    return -1;
}

bool shareable_is_open(int watch)
{
    int count = epoll_wait(watch, &(struct epoll_event){0}, 1, 0);
    if (!count) /* after an error it is no longer ours: the host has closed it */
        close(watch);
    return count > 0;
}

bool shareable_read(int file, struct shareable *shareable)
{
    struct itimerspec time;
    if (timerfd_gettime(file, &time) || time.it_interval.tv_nsec >> 16 != FORMAT)
        return false;
    unsigned bits = (unsigned)time.it_interval.tv_nsec;
    *shareable = (struct shareable){((uint64_t)time.it_interval.tv_sec - BASE_SECONDS) * PAGE_BYTES,
                                    (int)(bits >> 8 & 255) - 1, bits >> 4 & 15, bits & 15};
    return true;
}
