#include "writes/entry/faults.h"

#include "writes/entry/hook.h"
#include "writes/view/mappings.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_bool is_catching;
static struct sigaction programs;

HOOK(int, sigaction, (int number, const struct sigaction *action, struct sigaction *old))
{
    if (number != SIGSEGV || !is_catching)
        return NEXT(sigaction)(number, action, old);
    struct sigaction before = programs;
    if (action)
        programs = *action;
    if (old)
        *old = before;
    return 0;
}

HOOK(sighandler_t, signal, (int number, sighandler_t handler))
{
    if (number != SIGSEGV || !is_catching)
        return NEXT(signal)(number, handler);
    struct sigaction old;
    hook_sigaction(number, &(struct sigaction){.sa_handler = handler}, &old);
    return old.sa_handler;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SEGV_ACCERR && mappings_allow_write(info->si_addr))
        return;
    struct sigaction action = programs;
    if (action.sa_flags & SA_RESETHAND)
        programs = (struct sigaction){.sa_handler = SIG_DFL};
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        is_catching = false;
        NEXT(sigaction)(number, &action, NULL);
        if (info->si_code <= 0) /* a true fault comes again by itself */
            raise(number);
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, info, context);
    } else {
        action.sa_handler(number);
    }
}

/* Not on the program's stack for signals, which is too small for a copy. */
void faults_catch(void)
{
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    if (!atomic_exchange(&is_catching, true))
        NEXT(sigaction)(SIGSEGV, &ours, &programs);
}
