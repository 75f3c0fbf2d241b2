#include "shim/memory/exported.h"

#include "common/hash.h"
#include "common/sys.h"

enum {
    TAG_COUNT = 64 /* the signals that F_SETSIG takes */
};

/* Every exported descriptor is an open of /dev/nvidiactl, so the inode cannot tell ours from one
 * that a peer has since sent under the same number. Each open has an owner and a signal of its own,
 * which do nothing unless O_ASYNC is set, and those serve as a label. */
static void label(int fd, unsigned number)
{
    syscall(SYS_fcntl, fd, F_SETOWN, getpid());
    syscall(SYS_fcntl, fd, F_SETSIG, 1 + number % TAG_COUNT);
}

/* 0 if it is closed. */
static uint64_t identity_of(int fd)
{
    struct stat status;
    if (sys_fstat(fd, &status))
        return 0;
    uint64_t hash = hash_add(status.st_dev, status.st_ino);
    hash = hash_add(hash, (uint64_t)syscall(SYS_fcntl, fd, F_GETOWN));
    return hash_add(hash, (uint64_t)syscall(SYS_fcntl, fd, F_GETSIG)) | 1;
}

/* A stack is linked through 1 + each descriptor, and starts at 0. */
static uint64_t link_key(uint32_t block, uint64_t link)
{
    return (uint64_t)block << 32 | link;
}

void exported_add(struct exported *exported, int fd, uint32_t block)
{
    uint64_t link = (uint64_t)fd + 1;
    struct table *stacks = &exported->stacks;
    label(fd, exported->count++);
    if (!table_put(&exported->descriptors,
                   (struct entry){.key = link, .value = identity_of(fd), .owner = block}) ||
        table_find(stacks, link_key(block, link)) || !table_make_room(stacks, 2))
        return;
    const struct entry *top = table_find(stacks, link_key(block, 0));
    table_put(stacks, (struct entry){.key = link_key(block, link), .value = top ? top->value : 0});
    table_put(stacks, (struct entry){.key = link_key(block, 0), .value = link});
}

uint32_t exported_block(const struct exported *exported, int fd)
{
    struct entry *known = table_find(&exported->descriptors, (uint64_t)fd + 1);
    return known && known->value == identity_of(fd) ? known->owner : 0;
}

bool exported_keeps(struct exported *exported, uint32_t block)
{
    struct entry top, below = {0};
    if (!table_take(&exported->stacks, link_key(block, 0), &top))
        return false;
    for (; top.value; top.value = below.value) {
        struct entry *known = table_find(&exported->descriptors, top.value);
        if (known && known->owner == block) {
            if (known->value == identity_of((int)(top.value - 1)))
                return table_put(&exported->stacks, top);
            table_remove(&exported->descriptors, known);
        }
        table_take(&exported->stacks, link_key(block, top.value), &below);
    }
    return false;
}
