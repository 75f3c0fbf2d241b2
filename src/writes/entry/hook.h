/* How this library takes the place of libc's functions.
 *
 * It is preloaded last, so a hook may go straight to the kernel. libc's own function is called only
 * where it does more: stdio, spawning, and the calls at which a thread can be cancelled. */
#pragma once

#include "writes/base/raw.h"

/* Under a name of its own, so that no macro, inline function or attribute in libc's headers applies
 * to it. */
#define HOOK(type, name, parameters)                                                   \
    __attribute__((visibility("default"))) type hook_##name parameters __asm__(#name); \
    type hook_##name parameters

#define ALIAS(other, name)                \
    __attribute__((visibility("default"), \
                   alias(#name))) __typeof__(hook_##name) hook_##other __asm__(#other)

/* One whose whole work is a call that returns a negative errno value. */
#define HOOK_AS(type, name, parameters, call) \
    HOOK(type, name, parameters)              \
    {                                         \
        return (type)raw_result(call);        \
    }

// clang-format off
#define NEXT_FUNCTIONS(X)                                                                          \
    X(close) X(connect) X(copy_file_range) X(dlopen) X(fallocate) X(fclose) X(fcntl) X(fdopen)     \
    X(fopen) X(freopen) X(ftruncate) X(glob) X(lockf) X(nftw) X(pathconf) X(poll) X(popen)         \
    X(posix_fallocate) X(posix_spawn) X(posix_spawn_file_actions_addchdir_np)                      \
    X(posix_spawn_file_actions_adddup2) X(posix_spawn_file_actions_addopen) X(pread) X(pwrite)     \
    X(pwritev) X(pwritev2) X(read) X(readv) X(realpath) X(recv) X(recvfrom) X(recvmsg)             \
    X(sem_clockwait) X(sem_timedwait) X(sem_trywait) X(sem_wait) X(sendfile) X(sendto)             \
    X(sigaction) X(signal) X(splice) X(statvfs) X(system) X(wait4) X(waitid) X(waitpid) X(write)   \
    X(writev)
// clang-format on

enum next_function {
#define NEXT_ID(name) NEXT_##name,
    NEXT_FUNCTIONS(NEXT_ID)
#undef NEXT_ID
    NEXT_COUNT
};

extern void *_Atomic hook_next[NEXT_COUNT];
void *hook_find_next(enum next_function id);

/* At the start, since dlsym is no call for a signal handler, and would clear the program's dlerror.
 */
void hook_find_all(void);

#define NEXT(name) \
    ((__typeof__(&hook_##name))(hook_next[NEXT_##name] ?: hook_find_next(NEXT_##name)))
