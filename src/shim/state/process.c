#include "shim/state/process.h"

#include "common/ledger_slot.h"
#include "common/quota_default.h"
#include "shim/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_GUARD = 125
};

struct settings process_settings;
struct scopes process_scopes;
struct process_ledgers process_ledgers;
bool process_is_watched;
PER_PROCESS struct process_tally process_tally;
PER_PROCESS atomic_bool process_attached;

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
    process_leave_ledgers();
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

void process_read_settings(void)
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
}

/* Returns the index of the scope's ledger. Two scopes, or two spellings of a path, may be one. */
static unsigned join_scope(const struct scope *scope)
{
    struct ledger_file *files = process_ledgers.files, *file = &files[process_ledgers.count];
    bool group = scope->shared && scope->place.kind == PLACE_GROUP;
    struct error error;
    int result = !scope->shared ? ledger_open_private(file, &error)
                 : group        ? quota_default_open_group(file, &scope->place, &error)
                                : ledger_open(file, &scope->place, LEDGER_CREATE, NULL, &error);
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

void process_join_ledgers(void)
{
    for (unsigned i = 0; i < process_scopes.count; i++)
        process_ledgers.file_of_scope[i] = join_scope(&process_scopes.items[i]);
}

void process_leave_ledgers(void)
{
    for (EACH_LEDGER(file))
        ledger_leave(file);
}
