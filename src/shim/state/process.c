#include "shim/state/process.h"

#include "common/ledger_lock.h"
#include "common/ledger_slot.h"
#include "common/standard_fds.h"
#include "common/sys.h"
#include "shim/account/context.h"
#include "shim/base/fork_gate.h"
#include "shim/base/log.h"
#include "shim/memory/gauge.h"
#include "shim/reserve/ballast.h"
#include "shim/watch/inject.h"
#include "shim/watch/summary.h"
#include "shim/watch/trace.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    EXIT_CANNOT_GUARD = 125
};

struct settings process_settings;
struct scopes process_scopes;
struct process_ledgers process_ledgers;
PER_PROCESS atomic_bool process_attached;

static atomic_bool prepared;
static PER_PROCESS atomic_bool joined;
static PER_PROCESS struct lock start_lock;
static PER_PROCESS pid_t joined_pid;

void process_fail(const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    /* Not exit(): the host's handlers would call CUDA. What it has printed is still delivered. */
    if (ftrylockfile(stdout) == 0)
        fflush_unlocked(stdout);
    log_always("%s", message);
    for (unsigned i = 0; i < process_ledgers.count; i++)
        ledger_leave(&process_ledgers.files[i]);
    _exit(EXIT_CANNOT_GUARD);
}

/* The host may overwrite its environment, as servers do to set their title. */
static void keep_setting_texts(void)
{
    static char copies[2 * SETTING_MAX_BYTES];
    size_t used = 0;
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        struct span *text = &process_settings.text[id];
        if (used + text->length >= sizeof copies)
            process_fail("the BSGUARD_ variables are longer than %zu bytes in all; shorten them",
                         sizeof copies);
        if (text->length)
            memcpy(copies + used, text->start, text->length);
        text->start = copies + used;
        used += text->length + 1;
    }
}

static void configure(enum setting id, int (*apply)(struct span, struct error *))
{
    struct error error;
    struct span text = process_settings.text[id];
    if (apply(text, &error))
        process_fail("%s=%.*s: %s", setting_table[id].variable, SPAN_ARGS(text), error.message);
}

static void on_thread_abandoned(void)
{
    account_abandon_thread();
    gauge_abandon_thread();
}

static void read_settings(void)
{
    struct error error;
    process_settings = (struct settings){0};
    if (settings_read_environment(&process_settings, &error) ||
        settings_check(&process_settings, &error))
        process_fail("%s", error.message);
    keep_setting_texts();
    if (scopes_read(&process_settings, &process_scopes, &error))
        process_fail("%s", error.message);
    log_level = process_settings.log_level;
    guest_configure(process_settings.warn_signal, on_thread_abandoned);
    if (!process_settings.text[SETTING_WITHIN].length) /* or else the command has said so */
        settings_warn_unknown(log_warn);
    configure(SETTING_INJECT, inject_configure);
    configure(SETTING_TRACE, trace_configure);
    account_is_watched = trace_enabled || log_level == LOG_DEBUG || process_settings.reserve ||
                         amount_is_set(process_settings.warn);
}

/* Returns the index of the scope's ledger. Two scopes, or two spellings of a path, may be one. */
static unsigned join_scope(const struct scope *scope)
{
    struct ledger_file *files = process_ledgers.files, *file = &files[process_ledgers.count];
    bool group = scope->shared && scope->place.kind == PLACE_GROUP;
    struct error error;
    int result = !scope->shared ? ledger_open_private(file, &error)
                                : ledger_open(file, &scope->place,
                                              group ? LEDGER_EXISTING : LEDGER_CREATE, 0, &error);
    for (unsigned i = 0; !result && i < process_ledgers.count; i++) {
        if (files[i].inode == file->inode && files[i].device == file->device) {
            ledger_close(file);
            return i;
        }
    }
    process_ledgers.count += !result;
    if (result || ledger_join(file, process_scopes.items[0].place.name, SLOT_NVML_ONLY, &error))
        process_fail("%s=%s: %s", setting_table[group ? SETTING_GROUP : SETTING_JOB].variable,
                     scope->place.name, error.message);
    if (group) /* a job's is kept only once it has another member */
        ledger_keep_descriptor(file);
    return process_ledgers.count - 1;
}

static void join_ledgers(void)
{
    for (unsigned i = 0; i < process_scopes.count; i++)
        process_ledgers.file_of_scope[i] = join_scope(&process_scopes.items[i]);
    joined_pid = getpid();
}

static void mark_attached(void)
{
    process_count(processes, 1);
    for (unsigned i = 0; i < process_ledgers.count; i++) {
        const struct ledger_file *file = &process_ledgers.files[i];
        atomic_fetch_and(&file->ledger->slots[file->slot].flags, ~(uint32_t)SLOT_NVML_ONLY);
    }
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

void process_prepare(void)
{
    once(&prepared, read_settings);
}

void process_join(void)
{
    process_prepare();
    once(&joined, join_ledgers);
}

bool process_attach(void)
{
    process_join();
    once(&process_attached, mark_attached);
    return true;
}

void process_note_rule_fired(unsigned rule)
{
    for (unsigned i = 0; i < process_ledgers.count; i++)
        atomic_fetch_or(&process_ledgers.files[i].ledger->totals.rules_fired, UINT64_C(1) << rule);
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
    for (unsigned i = 0; i < process_ledgers.count; i++)
        sys_close(ledger_kept_descriptor(&process_ledgers.files[i]));
    process_ledgers.count = 0;
    standard_fds_forget();
    after_fork();
    context_forget();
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
    for (unsigned i = 0; i < process_ledgers.count; i++)
        ledger_leave(&process_ledgers.files[i]);
}
