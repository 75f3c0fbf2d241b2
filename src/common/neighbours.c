#include "common/neighbours.h"

#include "common/size.h"
#include "common/sys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool neighbour_is_repeat(const struct neighbour *list, const struct neighbour *one)
{
    while (list->pid != one->pid)
        list++;
    return list != one;
}

int neighbour_has_mapped(unsigned pid, const char *text)
{
    char path[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%u/maps", pid);
    int fd = sys_openat(AT_FDCWD, path, O_RDONLY, 0), found = -1;
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    for (size_t size = 0; maps && found < 1 && getline(&line, &size, maps) > 0;)
        found = strstr(line, text) != NULL;
    free(line);
    maps ? (void)fclose(maps) : sys_close(fd);
    return found;
}

bool neighbours_have_our_pids(const struct neighbour *list, size_t count)
{
    if (sys_pid_namespace() == SYS_FIRST_PID_NAMESPACE)
        return true;
    for (size_t i = 0; i < count; i++)
        if (neighbour_has_mapped(list[i].pid, "/libcuda.so") == 1)
            return true;
    return false;
}

/* The last number in a line of /proc/PID/status, or with `first` the first. */
static uint32_t status_number(const char *status, const char *label, bool first)
{
    const char *line = strstr(status, label);
    if (!line)
        return 0;
    struct span rest = span_of(line + strlen(label)), numbers = span_split(&rest, '\n');
    uint64_t number = 0;
    while (numbers.start && span_to_u64(span_split(&numbers, '\t'), &number) && !first)
        continue;
    return (uint32_t)number;
}

bool neighbour_identify(unsigned pid, struct neighbour_identity *identity)
{
    char path[32], status[2048];
    *identity = (struct neighbour_identity){0};
    snprintf(path, sizeof path, "/proc/%u/comm", pid);
    sys_read_text(path, identity->command, sizeof identity->command);
    size_t length = strlen(identity->command);
    if (length && identity->command[length - 1] == '\n')
        identity->command[length - 1] = '\0';
    snprintf(path, sizeof path, "/proc/%u/status", pid);
    sys_read_text(path, status, sizeof status);
    identity->uid = status_number(status, "\nUid:\t", true);
    identity->inner_pid = status_number(status, "\nNSpid:\t", false) ?: pid;
    return *status;
}

void neighbours_describe(const struct neighbour *list, size_t count, char *text, size_t size)
{
    const struct neighbour *largest = NULL;
    size_t others = 0;
    for (const struct neighbour *one = list; one < list + count; one++) {
        if (!one->pid || one->pid == (unsigned)getpid() || neighbour_is_repeat(list, one))
            continue;
        others += largest != NULL;
        if (!largest || neighbour_bytes(one) > neighbour_bytes(largest))
            largest = one;
    }
    *text = '\0';
    if (!largest)
        return;

    struct neighbour_identity who = {0};
    char user[24] = "", details[96] = "", more[40] = "";
    if (neighbours_have_our_pids(list, count) && neighbour_identify(largest->pid, &who) &&
        who.uid != getuid())
        snprintf(user, sizeof user, ", user %u", who.uid);
    for (char *letter = who.command; *letter; letter++)
        if (*letter < ' ' || *letter > '~')
            *letter = '?';
    uint64_t bytes = neighbour_bytes(largest);
    if (*who.command || bytes)
        snprintf(details, sizeof details, " (%s%s%s%s)", who.command, user,
                 *who.command && bytes ? ", " : "", bytes ? size_text(bytes).text : "");
    if (others)
        snprintf(more, sizeof more, " and %zu more", others);
    snprintf(text, size, "process %u%s%s", largest->pid, details, more);
}
