#include "common/fence.h"

#include "common/sys.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define GO_NOTE "\4\0\0\0Go\0"

/* From linux/landlock.h, which the oldest systems that we build on lack. */
enum {
    CALL_CREATE_RULESET = 444,
    CALL_ADD_RULE = 445,
    CALL_RESTRICT_SELF = 446,
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    RIGHT_WRITE_FILE = 1 << 1,
    RIGHTS_REMOVE_MAKE = 0x1ff0,
    RIGHT_REFER = 1 << 13,    /* from version 2 */
    RIGHT_TRUNCATE = 1 << 14, /* from version 3 */
};

static int open_path(const char *path, int flags)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC);
}

struct fence fence_open(unsigned kinds)
{
    long version = syscall(CALL_CREATE_RULESET, NULL, 0UL, ASK_VERSION);
    /* Every ruleset forbids moves between folders, unless it handles and allows them. */
    uint64_t rights = RIGHT_REFER |
                      (kinds & FENCE_WRITES ? RIGHT_WRITE_FILE | RIGHTS_REMOVE_MAKE : 0) |
                      (kinds & FENCE_TRUNCATING && version >= 3 ? RIGHT_TRUNCATE : 0);
    long fd = version >= 2 ? syscall(CALL_CREATE_RULESET, &rights, sizeof rights, 0) : 0;
    return (struct fence){fd > 0 ? (int)fd : 0, (unsigned)rights};
}

static void allow(struct fence fence, int fd, uint64_t allowed)
{
    struct __attribute__((packed)) {
        uint64_t allowed;
        int32_t fd;
    } rule = {allowed & fence.rights, fd};
    syscall(CALL_ADD_RULE, fence.fd, RULE_PATH_BENEATH, &rule, 0);
}

void fence_allow(struct fence fence, const char *path)
{
    char *start = strdupa(path);
    int fd;
    while ((fd = open_path(*start ? start : "/", O_PATH | O_DIRECTORY)) < 0 && *start)
        *strrchr(start, '/') = '\0';
    allow(fence, fd, fence.rights);
    sys_close(fd);
}

static void allow_if_inherited(const char *name, void *fence)
{
    int fd = (int)strtol(name, NULL, 10);
    if (*name != '.' && !syscall(SYS_fcntl, fd, F_GETFD) &&
        syscall(SYS_fcntl, fd, F_GETFL) & O_ACCMODE)
        allow(*(struct fence *)fence, fd, RIGHT_WRITE_FILE | RIGHT_TRUNCATE);
}

void fence_allow_inherited(struct fence fence)
{
    int folder = open_path("/proc/self/fd", O_RDONLY | O_DIRECTORY);
    sys_each_name(folder, allow_if_inherited, &fence);
    sys_close(folder);
}

/* python/bsguard/warm/trial.py does the same. */
void fence_enter(int fence_fd)
{
    if (fence_fd && syscall(CALL_RESTRICT_SELF, fence_fd, 0) &&
        !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        syscall(CALL_RESTRICT_SELF, fence_fd, 0);
}

bool fence_is_needed_by(const char *path)
{
    union {
        Elf64_Ehdr file;
        char bytes[4096];
    } start = {0};
    int fd = open_path(path, O_RDONLY | O_NONBLOCK);
    syscall(SYS_read, fd, &start, sizeof start);
    sys_close(fd);
    const Elf64_Ehdr *file = &start.file;
    if (memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 || file->e_ident[EI_CLASS] != ELFCLASS64 ||
        file->e_phoff > sizeof start ||
        file->e_phoff + file->e_phnum * sizeof(Elf64_Phdr) > sizeof start)
        return false;
    if (memmem(&start, sizeof start, GO_NOTE, sizeof GO_NOTE))
        return true;
    for (size_t i = 0; i < file->e_phnum; i++) {
        Elf64_Phdr part;
        memcpy(&part, start.bytes + file->e_phoff + i * sizeof part, sizeof part);
        if (part.p_type == PT_INTERP)
            return false;
    }
    /* The loader itself has no interpreter either, and does preload. */
    return strncmp(basename(path), "ld-", 3) != 0;
}
