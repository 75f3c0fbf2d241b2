#include "writes/entry/signals.h"

#include "writes/entry/hook.h"

#include <stdatomic.h>
#include <stddef.h>

static struct {
    signals_handler *_Atomic ours;
    struct sigaction programs;
} caught[SIGSYS + 1];

static bool is_caught(int number)
{
    return number > 0 && number <= SIGSYS && caught[number].ours;
}

HOOK(int, sigaction, (int number, const struct sigaction *action, struct sigaction *old))
{
    if (!is_caught(number))
        return NEXT(sigaction)(number, action, old);
    struct sigaction before = caught[number].programs;
    if (action)
        caught[number].programs = *action;
    if (old)
        *old = before;
    return 0;
}

HOOK(sighandler_t, signal, (int number, sighandler_t handler))
{
    if (!is_caught(number))
        return NEXT(signal)(number, handler);
    struct sigaction old = {0};
    hook_sigaction(number, &(struct sigaction){.sa_handler = handler}, &old);
    return old.sa_handler;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    signals_handler *ours = caught[number].ours;
    int saved_errno = errno;
    bool is_ours = ours && info->si_code > 0 && ours(info, context);
    errno = saved_errno;
    if (is_ours)
        return;
    struct sigaction action = caught[number].programs;
    if (action.sa_flags & SA_RESETHAND)
        caught[number].programs = (struct sigaction){.sa_handler = SIG_DFL};
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        caught[number].ours = NULL;
        NEXT(sigaction)(number, &action, NULL);
        if (number != SIGSEGV || info->si_code <= 0) /* a true fault comes again by itself */
            raise(number);
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, info, context);
    } else {
        action.sa_handler(number);
    }
}

/* Not on the program's stack for signals, which is too small for a copy. */
void signals_catch(int number, signals_handler *handler)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_NODEFER};
    if (!atomic_exchange(&caught[number].ours, handler))
        NEXT(sigaction)(number, &action, &caught[number].programs);
}
