#include "shim/life.h"

#include "common/ledger_lock.h"
#include "common/ledger_slot.h"
#include "common/standard_fds.h"
#include "common/sys.h"
#include "shim/account/context.h"
#include "shim/account/overhead.h"
#include "shim/base/fork_gate.h"
#include "shim/base/log.h"
#include "shim/memory/gauge.h"
#include "shim/memory/handles.h"
#include "shim/memory/late_frees.h"
#include "shim/memory/pools.h"
#include "shim/reserve/ballast.h"
#include "shim/state/vital_signs.h"
#include "shim/watch/stack.h"
#include "shim/watch/summary.h"
#include "shim/watch/trace.h"

#include <pthread.h>
#include <string.h>

void (*life_before_first_call)(void);

static atomic_bool prepared;
static PER_PROCESS atomic_bool joined;
static PER_PROCESS struct lock start_lock;
static PER_PROCESS pid_t joined_pid;

static void configure(enum setting id, int (*apply)(struct span, struct error *))
{
    struct error error;
    struct span text = process_settings.text[id];
    if (apply(text, &error))
        process_fail("%s=%.*s: %s", setting_table[id].variable, SPAN_ARGS(text), error.message);
}

static void collect(enum collect_effort effort)
{
    late_frees_collect();
    if (effort == COLLECT_AND_TRIM)
        late_frees_await_refunds();
    handles_collect(effort != COLLECT_SOME);
    pools_collect(effort == COLLECT_AND_TRIM);
}

static void on_thread_abandoned(void)
{
    account_abandon_thread();
    gauge_abandon_thread();
}

static void prepare(void)
{
    if (life_before_first_call)
        life_before_first_call();
    account_callbacks = (struct account_callbacks){collect, pools_release, overhead_refresh};
    process_read_settings();
    guest_configure(process_settings.warn_signal, on_thread_abandoned);
    if (!process_settings.text[SETTING_WITHIN].length) /* or else the command has said so */
        settings_warn_unknown(log_warn);
    configure(SETTING_INJECT, inject_configure);
    configure(SETTING_TRACE, trace_configure);
    process_is_watched = trace_enabled || log_level == LOG_DEBUG || process_settings.reserve ||
                         amount_is_set(process_settings.warn) ||
                         process_settings.text[SETTING_LAUNCHES].length;
}

static void join(void)
{
    process_join_ledgers();
    joined_pid = getpid();
}

static void attach(void)
{
    process_count(processes, 1);
    for (EACH_LEDGER(file))
        atomic_fetch_and(&file->ledger->slots[file->slot].flags, ~(uint32_t)SLOT_NVML_ONLY);
}

static void once(atomic_bool *done, void (*stage)(void))
{
    if (atomic_load(done))
        return;
    lock_take(&start_lock);
    if (!atomic_load(done)) {
        stage();
        atomic_store(done, true);
    }
    lock_give(&start_lock);
}

void life_prepare(void)
{
    once(&prepared, prepare);
}

void life_join(void)
{
    life_prepare();
    once(&joined, join);
}

void life_attach(void)
{
    life_join();
    once(&process_attached, attach);
    vital_signs_start(); /* with no lock held, since a new thread may wait for the loader's */
}

bool life_admit_thread(enum function id)
{
    if (!process_is_attached()) {
        if (!driver_provides(id))
            return false;
        life_attach();
    }
    guest_thread.state &= ~GUEST_STRANGER;
    return true;
}

static void before_fork(void)
{
    fork_gate_close();
    lock_take(&ledger_fork_lock);
}

static void after_fork(void)
{
    lock_give(&ledger_fork_lock);
    fork_gate_open();
}

/* Another thread may have been anywhere in the shim, so nothing inherited is read, or unmapped. */
static void after_fork_in_child(void)
{
    extern char __start_bsguard_process[], __stop_bsguard_process[];
    memset(__start_bsguard_process, 0, (size_t)(__stop_bsguard_process - __start_bsguard_process));
    for (EACH_LEDGER(file))
        sys_close(ledger_kept_descriptor(file));
    ledger_lock_forget();
    process_ledgers.count = 0;
    standard_fds_forget();
    after_fork();
    guest_thread.state |= GUEST_STRANGER;
    context_forget();
    stack_forget();
    inject_forget();
    trace_forget();
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* The driver may be gone by now, so it is never called. A signal handler may have called exit() on
 * a thread that holds any of our locks, so none is taken unless the thread is outside. */
__attribute__((destructor)) static void on_unload(void)
{
    if (!atomic_load(&joined) || joined_pid != getpid()) /* vfork and clone run no fork handlers */
        return;
    if (process_settings.reserve)
        ballast_stop();
    if (process_is_attached())
        summary_print();
    trace_finish();
    if (guest_is_inside())
        return; /* the next job sweeps up */
    if (process_is_attached())
        inject_report();
    process_leave_ledgers();
}
