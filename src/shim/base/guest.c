#include "shim/base/guest.h"

#include "shim/base/dl.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

/* The oldest versions, so that a shim built here loads under an older glibc. */
__asm__(".symver pthread_key_create, pthread_key_create@" DL_VERSION);
__asm__(".symver pthread_setspecific, pthread_setspecific@" DL_VERSION);

THREAD_LOCAL struct guest_thread guest_thread = {.state = GUEST_CAREFUL | GUEST_STRANGER};

static atomic_bool configured;
static int signal_number;
static void (*abandon)(void);
static bool has_key;
static pthread_key_t key;

/* Returns whether the signal was blocked before. */
static bool change_mask(int how)
{
    sigset_t only, old;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    sigprocmask(how, &only, &old);
    return sigismember(&old, signal_number);
}

bool guest_has_handler(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
           action.sa_handler != SIG_IGN;
}

/* With no handler it may be what someone sends to end a program that hangs in the driver. */
bool guest_hold_signal(void)
{
    return atomic_load(&configured) && signal_number && guest_has_handler(signal_number) &&
           !change_mask(SIG_BLOCK);
}

void guest_release_signal(bool was_held)
{
    if (was_held)
        change_mask(SIG_UNBLOCK);
}

static void on_thread_end(void *unused)
{
    (void)unused;
    if (!guest_is_inside())
        return;
    abandon();
    guest_thread.state &= ~GUEST_INSIDE; /* the host's own destructors may yet free memory */
}

static void look_after_thread(void)
{
    int saved_errno = errno;
    if (has_key)
        pthread_setspecific(key, &guest_thread);
    errno = saved_errno;
    guest_thread.holds_signal = guest_hold_signal();
    if (!signal_number)
        guest_thread.state &= ~GUEST_CAREFUL;
}

void guest_configure(int held_signal, void (*on_abandon)(void))
{
    signal_number = held_signal;
    abandon = on_abandon;
    has_key = pthread_key_create(&key, on_thread_end) == 0;
    atomic_store(&configured, true);
    look_after_thread();
}

bool guest_enter_carefully(void)
{
    if (guest_is_inside())
        return false;
    guest_thread.errno_address = &errno;
    if (guest_thread.state & GUEST_CAREFUL && atomic_load(&configured))
        look_after_thread();
    guest_thread.state |= GUEST_INSIDE;
    return true;
}

void guest_leave_carefully(void)
{
    bool was_held = guest_thread.holds_signal;
    guest_thread.holds_signal = false;
    guest_release_signal(was_held);
}
