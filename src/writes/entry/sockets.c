/* Unix sockets whose names are in the view. An address holds 108 bytes, which an upper path can
 * pass, so the kernel is given a way through a descriptor. */
#include "writes/calls/names.h"
#include "writes/entry/hook.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>

#define NAME_OFFSET offsetof(struct sockaddr_un, sun_path)

struct address {
    struct sockaddr_un given;
    char name[sizeof(struct sockaddr_un)]; /* as the program has it, and ended */
    long fd;
};

static bool read_name(struct address *address, const struct sockaddr_un *given, socklen_t size)
{
    *address = (struct address){.given.sun_family = AF_UNIX, .fd = -1};
    if (!layer_is_on() || !given || size <= NAME_OFFSET || size > sizeof *given ||
        given->sun_family != AF_UNIX)
        return false;
    memcpy(address->name, given->sun_path, size - NAME_OFFSET);
    return *address->name;
}

static long lead_to(struct address *address, const char *real)
{
    const char *name = strrchr(real, '/');
    char *out = address->given.sun_path;
    if (strlen(real) < sizeof address->given.sun_path)
        return stpcpy(out, real), 0;
    if ((address->fd = raw_open(strndupa(real, (size_t)(name - real)), O_PATH, 0)) < 0)
        return address->fd;
    out = stpcpy(out, path_of_fd(address->fd).text);
    if (strlen(address->given.sun_path) + strlen(name) >= sizeof address->given.sun_path)
        return -ENAMETOOLONG;
    return stpcpy(out, name), 0;
}

HOOK(int, bind, (int fd, const struct sockaddr_un *given, socklen_t size))
{
    struct address address;
    struct entry entry;
    struct stat status;
    const char *path = address.name;
    if (!read_name(&address, given, size))
        return (int)raw_result(RAW(bind, fd, given, size));
    long failure = names_prepare(&entry, AT_FDCWD, &path) ?: lead_to(&address, path)
                       ?: RAW(bind, fd, &address.given, sizeof address.given);
    raw_close(address.fd);
    if (!failure && !raw_fstat(fd, &status))
        layer_add(MARK_ADDRESS, layer_inode_key(&status), address.name);
    return (int)raw_result(failure == -EEXIST ? -EADDRINUSE : failure);
}

HOOK(int, getsockname, (int fd, struct sockaddr_un *out, socklen_t *size))
{
    socklen_t room = size ? *size : 0;
    long failure = RAW(getsockname, fd, out, size);
    struct stat status;
    char name[sizeof *out];
    if (failure || !room || room <= NAME_OFFSET || out->sun_family != AF_UNIX || !layer_is_on() ||
        raw_fstat(fd, &status) ||
        raw_read_link(layer_mark_path(MARK_ADDRESS, layer_inode_key(&status)).text, name,
                      sizeof name) < 0)
        return (int)raw_result(failure);
    *size = (socklen_t)(NAME_OFFSET + strlen(name) + 1);
    memcpy(out->sun_path, name, MIN(*size, room) - NAME_OFFSET);
    return 0;
}

/* Changes the address to one that the kernel can find. */
static long find(struct address *address, const struct sockaddr_un **given, socklen_t *size)
{
    struct entry entry;
    const char *path = address->name;
    if (!read_name(address, *given, *size))
        return 0;
    long failure = lookup_to_read(&entry, AT_FDCWD, &path, LOOKUP_FOLLOW);
    if (failure || path == address->name)
        return failure;
    *given = &address->given;
    *size = sizeof address->given;
    return lead_to(address, path);
}

HOOK(int, connect, (int fd, const struct sockaddr_un *given, socklen_t size))
{
    struct address address;
    int result = raw_result(find(&address, &given, &size)) ? -1 : NEXT(connect)(fd, given, size);
    raw_close(address.fd);
    return result;
}

HOOK(ssize_t, sendto,
     (int fd, long a, long b, long c, const struct sockaddr_un *given, socklen_t size))
{
    struct address address;
    ssize_t result =
        raw_result(find(&address, &given, &size)) ?: NEXT(sendto)(fd, a, b, c, given, size);
    raw_close(address.fd);
    return result;
}
