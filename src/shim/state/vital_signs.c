#include "shim/state/vital_signs.h"

#include "shim/base/thread.h"
#include "shim/state/process.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SLOTS_KNOWN_BY_LOCK = 16
};

/* The list is on this thread's stack, since other users can write to the ledger. It takes the place
 * of glibc's, which the thread never uses. */
static void *hold_futex(void *argument)
{
    struct ledger_slot *slot = argument;
    struct robust_list_head head;
    struct robust_list entry = {&head.list};
    head = (struct robust_list_head){
        {&entry}, (long)((uintptr_t)&slot->robust_futex - (uintptr_t)&entry), NULL};
    prctl(PR_SET_NAME, "bsguard-member");
    if (syscall(SYS_set_robust_list, &head, sizeof head))
        return NULL;
    atomic_store(&slot->robust_futex, (uint32_t)syscall(SYS_gettid));
    atomic_fetch_or(&slot->flags, SLOT_HAS_FUTEX);
    for (;;)
        pause();
}

void vital_signs_start(void)
{
    static PER_PROCESS atomic_bool started;
    if (atomic_exchange(&started, true))
        return;
    for (EACH_LEDGER(file))
        if (file->slot >= SLOTS_KNOWN_BY_LOCK)
            thread_start(hold_futex, &file->ledger->slots[file->slot]);
}
