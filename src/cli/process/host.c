#include "cli/process/host.h"

#include "common/host_memory.h"
#include "common/size.h"
#include "common/sys.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define VERSIONS 2

/* For each version of control groups. `entry` leads the group's path in /proc/self/cgroup. */
static const struct hierarchy {
    const char *entry, *root, *limit, *used, *detail;
} memory_groups[VERSIONS] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "\ninactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_inactive_file "},
};

/* `used` holds the quota's period. */
static const struct hierarchy processor_groups[VERSIONS] = {
    {"0::", "/sys/fs/cgroup", "cpu.max", "cpu.max", " "},
    {"cpuacct:", "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", ""},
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

/* The least that `figure` gives for our control group and for those above it. */
static uint64_t least_in_groups(const struct hierarchy *hierarchy,
                                uint64_t (*figure)(const struct hierarchy *, const char *folder))
{
    char groups[8192], folder[PATH_MAX];
    sys_read_text("/proc/self/cgroup", groups, sizeof groups);
    const char *group = strstr(groups, hierarchy->entry);
    if (!group)
        return UINT64_MAX;
    group += strlen(hierarchy->entry);
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->root, (int)strcspn(group, "\n"), group);
    uint64_t least = UINT64_MAX;
    for (; strlen(folder) >= strlen(hierarchy->root); *strrchr(folder, '/') = '\0') {
        uint64_t own = figure(hierarchy, folder);
        least = MIN(least, own);
    }
    return least;
}

static uint64_t bytes_left(const struct hierarchy *hierarchy, const char *folder)
{
    uint64_t limit_bytes = number_in(folder, hierarchy->limit, "", UINT64_MAX);
    uint64_t used_bytes = excess(number_in(folder, hierarchy->used, "", 0),
                                 number_in(folder, "memory.stat", hierarchy->detail, 0));
    return limit_bytes == UINT64_MAX ? UINT64_MAX : excess(limit_bytes, used_bytes);
}

uint64_t host_available_bytes(void)
{
    struct host_memory memory;
    uint64_t bytes =
        host_memory_read(&memory) ? memory.total_bytes - memory.used_bytes : UINT64_MAX;
    for (size_t i = 0; i < VERSIONS; i++) {
        uint64_t left_bytes = least_in_groups(&memory_groups[i], bytes_left);
        bytes = MIN(bytes, left_bytes);
    }
    return bytes;
}

static uint64_t processors_allowed(const struct hierarchy *hierarchy, const char *folder)
{
    uint64_t quota = number_in(folder, hierarchy->limit, "", UINT64_MAX);
    return quota / MAX(number_in(folder, hierarchy->used, hierarchy->detail, 1), 1);
}

unsigned host_processors(void)
{
    cpu_set_t set;
    uint64_t count = sched_getaffinity(0, sizeof set, &set) ? 1 : (uint64_t)CPU_COUNT(&set);
    for (size_t i = 0; i < VERSIONS; i++) {
        uint64_t allowed = least_in_groups(&processor_groups[i], processors_allowed);
        count = MIN(count, allowed);
    }
    return (unsigned)MAX(count, 1);
}
