#include "cli/process/descendants.h"

#include "cli/base/memory.h"
#include "common/size.h"
#include "common/sys.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct process {
    pid_t pid, parent;
};

static pid_t parent_of(pid_t pid)
{
    char path[32], text[256];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    sys_read_text(path, text, sizeof text);
    /* "PID (NAME) S PARENT", where the name may itself hold brackets and spaces. */
    const char *end = strrchr(text, ')');
    return end && strlen(end) > 4 ? (pid_t)strtol(end + 4, NULL, 10) : 0;
}

/* The numbers in the /proc of another PID namespace would name the wrong processes. */
bool descendants_can_be_found(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

static struct process *list_processes(size_t *count)
{
    struct process *all = NULL;
    size_t capacity = 0;
    DIR *proc = descendants_can_be_found() ? opendir("/proc") : NULL;
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0) {
            all = xgrow(all, *count, &capacity, sizeof *all);
            all[(*count)++] = (struct process){pid, parent_of(pid)};
        }
    }
    if (proc)
        closedir(proc);
    return all;
}

size_t descendants_each(pid_t root, void (*visit)(pid_t pid, void *context), void *context)
{
    size_t count = 0, found = 0;
    struct process *all = list_processes(&count);

    /* Descendants move to the front, parents first: a launcher that is told last would restart its
     * workers, or report their deaths as failures. */
    pid_t parent = root;
    for (size_t next = 0;; parent = all[next++].pid) {
        for (size_t i = found; i < count; i++) {
            if (all[i].parent == parent) {
                struct process child = all[i];
                all[i] = all[found];
                all[found++] = child;
            }
        }
        if (next == found)
            break;
    }
    for (size_t i = 0; i < found; i++)
        visit(all[i].pid, context);
    free(all);
    return found;
}

static void send_signal(pid_t pid, void *number)
{
    kill(pid, *(int *)number);
}

unsigned descendants_signal(pid_t root, int number)
{
    return (unsigned)descendants_each(root, send_signal, &number);
}

static void add_resident(pid_t pid, void *total_bytes)
{
    char path[32], text[128], *rest;
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    sys_read_text(path, text, sizeof text);
    (void)strtoull(text, &rest, 10);
    uint64_t resident = strtoull(rest, &rest, 10), shared = strtoull(rest, NULL, 10);
    *(uint64_t *)total_bytes += excess(resident, shared) * (uint64_t)getpagesize();
}

uint64_t descendants_resident_bytes(pid_t root)
{
    uint64_t total_bytes = 0;
    descendants_each(root, add_resident, &total_bytes);
    return total_bytes;
}
