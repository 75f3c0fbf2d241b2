#include "cli/process/host.h"

#include "common/host_memory.h"
#include "common/size.h"
#include "common/sys.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The two versions of control groups. `entry` leads the group's path in /proc/self/cgroup. */
static const struct hierarchy {
    const char *entry, *root, *limit, *used, *cache;
} hierarchies[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "\ninactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_inactive_file "},
};

/* The number that follows `key` in a file. */
static uint64_t number_in(const char *folder, const char *name, const char *key, uint64_t missing)
{
    char path[PATH_MAX + 32], text[8192], *end;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    sys_read_text(path, text, sizeof text);
    const char *at = strstr(text, key);
    if (!at)
        return missing;
    uint64_t number = strtoull(at += strlen(key), &end, 10);
    return end == at ? missing : number;
}

static uint64_t left_in_groups(const struct hierarchy *hierarchy)
{
    char groups[8192], folder[PATH_MAX];
    sys_read_text("/proc/self/cgroup", groups, sizeof groups);
    const char *group = strstr(groups, hierarchy->entry);
    if (!group)
        return UINT64_MAX;
    group += strlen(hierarchy->entry);
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->root, (int)strcspn(group, "\n"), group);
    uint64_t least_bytes = UINT64_MAX;
    for (; strlen(folder) >= strlen(hierarchy->root); *strrchr(folder, '/') = '\0') {
        uint64_t limit_bytes = number_in(folder, hierarchy->limit, "", UINT64_MAX);
        uint64_t used_bytes = excess(number_in(folder, hierarchy->used, "", 0),
                                     number_in(folder, "memory.stat", hierarchy->cache, 0));
        if (limit_bytes != UINT64_MAX)
            least_bytes = MIN(least_bytes, excess(limit_bytes, used_bytes));
    }
    return least_bytes;
}

uint64_t host_available_bytes(void)
{
    struct host_memory memory;
    uint64_t bytes =
        host_memory_read(&memory) ? memory.total_bytes - memory.used_bytes : UINT64_MAX;
    for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++) {
        uint64_t left_bytes = left_in_groups(&hierarchies[i]);
        bytes = MIN(bytes, left_bytes);
    }
    return bytes;
}
