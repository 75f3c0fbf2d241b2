#include "cli/job/neighbours.h"

#include "common/size.h"
#include "common/sys.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The kernel's fixed number for the host's PID namespace. */
#define HOST_PID_NAMESPACE 0xeffffffcU
#define NOT_AVAILABLE UINT64_MAX

static bool has_driver_loaded(unsigned pid)
{
    char path[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%u/maps", pid);
    FILE *maps = fopen(path, "re");
    bool found = false;
    for (size_t size = 0; maps && !found && getline(&line, &size, maps) > 0;)
        found = strstr(line, "/libcuda.so");
    free(line);
    if (maps)
        fclose(maps);
    return found;
}

/* In a container NVML may give the host's PIDs, which here are nobody's or an innocent's. */
static void read_name(unsigned pid, char *name, size_t size)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/comm", pid);
    *name = '\0';
    if (sys_pid_namespace() == HOST_PID_NAMESPACE || has_driver_loaded(pid))
        sys_read_text(path, name, size);
    size_t length = strlen(name);
    if (length && name[length - 1] == '\n')
        name[length - 1] = '\0';
    for (; *name; name++)
        if (*name < ' ' || *name > '~')
            *name = '?';
}

static uint64_t known_bytes(const struct neighbour *one)
{
    return one->used_bytes == NOT_AVAILABLE ? 0 : one->used_bytes;
}

/* A process that both computes and draws is listed twice. */
static bool is_repeat(const struct neighbour *list, const struct neighbour *one)
{
    while (list->pid != one->pid)
        list++;
    return list != one;
}

void neighbours_describe(const struct neighbour *list, size_t count, char *text, size_t size)
{
    const struct neighbour *largest = NULL;
    size_t others = 0;
    for (const struct neighbour *one = list; one < list + count; one++) {
        if (!one->pid || one->pid == (unsigned)getpid() || is_repeat(list, one))
            continue;
        others += largest != NULL;
        if (!largest || known_bytes(one) > known_bytes(largest))
            largest = one;
    }
    *text = '\0';
    if (!largest)
        return;

    char name[32], details[96] = "", more[40] = "";
    read_name(largest->pid, name, sizeof name);
    uint64_t bytes = known_bytes(largest);
    if (*name || bytes)
        snprintf(details, sizeof details, " (%s%s%s)", name, *name && bytes ? ", " : "",
                 bytes ? size_text(bytes).text : "");
    if (others)
        snprintf(more, sizeof more, " and %zu more", others);
    snprintf(text, size, "process %u%s%s", largest->pid, details, more);
}
