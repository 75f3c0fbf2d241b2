#include "shim/base/thread.h"

#include "shim/base/dl.h"

#include <pthread.h>
#include <signal.h>

/* The oldest versions, so that a shim built here loads under an older glibc. */
__asm__(".symver pthread_create, pthread_create@" DL_VERSION);
__asm__(".symver pthread_detach, pthread_detach@" DL_VERSION);
__asm__(".symver pthread_sigmask, pthread_sigmask@" DL_VERSION);

int thread_start(void *(*work)(void *), void *argument)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (!failure)
        pthread_detach(thread);
    return failure;
}
