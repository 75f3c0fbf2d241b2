/* libc's functions that start a program or load a library. */
#include "writes/calls/exec.h"
#include "writes/calls/open.h"
#include "writes/entry/hook.h"
#include "writes/entry/traps.h"
#include "writes/view/deferred.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef char *const words[];

HOOK_AS(int, execve, (const char *path, words argv, words envp),
        exec_path(path, argv, envp, exec_in_place))
HOOK_AS(int, execv, (const char *path, words argv), exec_path(path, argv, environ, exec_in_place))
HOOK_AS(int, execvpe, (const char *name, words argv, words envp),
        exec_search(name, argv, envp, exec_in_place, true))
HOOK_AS(int, execvp, (const char *name, words argv),
        exec_search(name, argv, environ, exec_in_place, true))

#define HOOK_WITH_LIST(name, hook, environment)                     \
    HOOK(int, name, (const char *path, char *first, ...))           \
    {                                                               \
        va_list more;                                               \
        size_t count = 1;                                           \
        va_start(more, first);                                      \
        for (char *word = first; word; word = va_arg(more, char *)) \
            count++;                                                \
        va_end(more);                                               \
        char *argv[count];                                          \
        va_start(more, first);                                      \
        for (size_t i = 0; i < count; i++)                          \
            argv[i] = i ? va_arg(more, char *) : first;             \
        char **envp = environment;                                  \
        va_end(more);                                               \
        return hook(path, argv, envp);                              \
    }

HOOK_WITH_LIST(execl, hook_execve, environ)
HOOK_WITH_LIST(execle, hook_execve, va_arg(more, char **))
HOOK_WITH_LIST(execlp, hook_execvpe, environ)

struct spawn {
    pid_t *pid;
    const void *actions, *attributes;
};

static long spawn(const char *path, words argv, words envp, void *context);

HOOK(int, posix_spawn,
     (pid_t * pid, const char *path, const void *actions, const void *attributes, words argv,
      words envp))
{
    struct spawn how = {pid, actions, attributes};
    return (int)-exec_path(path, argv, envp, (struct exec_starter){spawn, &how});
}

HOOK(int, posix_spawnp,
     (pid_t * pid, const char *name, const void *actions, const void *attributes, words argv,
      words envp))
{
    struct spawn how = {pid, actions, attributes};
    return (int)-exec_search(name, argv, envp, (struct exec_starter){spawn, &how}, false);
}

static long spawn(const char *path, words argv, words envp, void *context)
{
    const struct spawn *how = context;
    return -NEXT(posix_spawn)(how->pid, path, how->actions, how->attributes, argv, envp);
}

/* The child carries these out inside libc. A failure is left for it to meet. */
HOOK(int, posix_spawn_file_actions_addopen,
     (void *actions, int fd, const char *path, int flags, mode_t mode))
{
    struct entry entry;
    long way = open_prepare(&entry, AT_FDCWD, &path, flags, false);
    return NEXT(posix_spawn_file_actions_addopen)(actions, fd, way < 0 ? "" : path, flags, mode);
}

HOOK(int, posix_spawn_file_actions_addchdir_np, (void *actions, const char *path))
{
    struct entry entry;
    long failure = lookup_to_read(&entry, AT_FDCWD, &path, LOOKUP_FOLLOW);
    return NEXT(posix_spawn_file_actions_addchdir_np)(actions, failure ? "" : path);
}

HOOK(int, system, (const char *command))
{
    exec_mend_own_environment();
    int status = NEXT(system)(command);
    deferred_catch_up();
    return status;
}

HOOK(FILE *, popen, (const char *command, const char *mode))
{
    exec_mend_own_environment();
    return NEXT(popen)(command, mode);
}

static void *(*next_dlopen(void))(const char *, int)
{
    return hook_next[NEXT_dlopen] ?: hook_find_next(NEXT_dlopen);
}

/* Such a library comes with its whole path, so it matters little who loads it. */
static void *load_and_trap(const char *path, int flags)
{
    bool is_new = !next_dlopen()(path, RTLD_LAZY | RTLD_NOLOAD);
    const struct link_map *library = next_dlopen()(path, flags);
    if (library && is_new)
        traps_set(library->l_addr, false);
    return (void *)library;
}

struct dlopen_route {
    void *function;
    const char *path;
};

/* For dlopen.S. The loader copies the path before any constructor can come here again. */
struct dlopen_route dlopen_route(const char *path);
struct dlopen_route dlopen_route(const char *path)
{
    static __thread char *kept __attribute__((tls_model("initial-exec")));
    struct dlopen_route route = {next_dlopen(), path};
    struct entry entry;
    if (!path || !strchr(path, '/') || strchr(path, '$') || !layer_is_on())
        return route;
    long failure = lookup_existing(&entry, AT_FDCWD, path, LOOKUP_FOLLOW);
    if (!entry.is_plain) {
        free(kept);
        route.path = (kept = strdup(failure ? entry.upper : entry.real)) ?: path;
    }
    if (!failure && traps_are_needed_by(entry.real))
        route.function = load_and_trap;
    return route;
}
