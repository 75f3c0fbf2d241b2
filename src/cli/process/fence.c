#include "cli/process/fence.h"

#include "cli/base/paths.h"
#include "common/sys.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* From linux/landlock.h, which the oldest systems that we build on lack. */
enum {
    CALL_CREATE_RULESET = 444,
    CALL_ADD_RULE = 445,
    CALL_RESTRICT_SELF = 446,
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    RIGHT_WRITE_FILE = 1 << 1,
    RIGHTS_REMOVE_MAKE_REFER = 0x3ff0, /* from version 2 */
    RIGHT_TRUNCATE = 1 << 14,          /* from version 3 */
};

static uint64_t rights;

int fence_open(void)
{
    long version = syscall(CALL_CREATE_RULESET, NULL, 0UL, ASK_VERSION);
    rights = RIGHT_WRITE_FILE | RIGHTS_REMOVE_MAKE_REFER | (version >= 3 ? RIGHT_TRUNCATE : 0);
    long fd = version >= 2 ? syscall(CALL_CREATE_RULESET, &rights, sizeof rights, 0) : 0;
    return fd > 0 ? (int)fd : 0;
}

static void allow(int fence, int fd, uint64_t allowed)
{
    struct __attribute__((packed)) {
        uint64_t allowed;
        int32_t fd;
    } rule = {allowed & rights, fd};
    syscall(CALL_ADD_RULE, fence, RULE_PATH_BENEATH, &rule, 0);
}

void fence_allow(int fence, const char *path)
{
    size_t length = paths_existing_length(path);
    int fd = sys_openat(AT_FDCWD, strndupa(path, length ?: 1), O_PATH | O_DIRECTORY, 0);
    allow(fence, fd, rights);
    sys_close(fd);
}

void fence_allow_inherited(int fence)
{
    DIR *list = opendir("/proc/self/fd");
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && !fcntl(fd, F_GETFD) && fcntl(fd, F_GETFL) & O_ACCMODE)
            allow(fence, fd, RIGHT_WRITE_FILE | RIGHT_TRUNCATE);
    }
    if (list)
        closedir(list);
}

/* python/bsguard/warm/trial.py does the same. */
void fence_enter(int fence)
{
    if (fence && syscall(CALL_RESTRICT_SELF, fence, 0) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        syscall(CALL_RESTRICT_SELF, fence, 0);
}
