#include "shim/watch/script.h"

#include "common/trace_format.h"
#include "shim/base/guest.h"
#include "shim/watch/python.h"

#include <fnmatch.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define AUTOGRAD_THREAD_PREFIX "pt_autograd"

enum {
    BUCKETS = 1 << 14,
    THREAD_NAME_BYTES = 16,
};

/* Entries are only ever added, so no lock is needed. A race adds a harmless twin. */
static struct script_line *_Atomic lines[BUCKETS];
static struct script *_Atomic scripts[BUCKETS];
static _Atomic unsigned script_count;

static const struct script *_Atomic lent;
static const void *_Atomic lender; /* the thread whose pass has yet to return */

static THREAD_LOCAL enum {
    THREAD_UNKNOWN,
    THREAD_AUTOGRAD,
    THREAD_OTHER
} thread_kind;

static struct script_line *line_at(const struct python_cursor *cursor)
{
    char function[PYTHON_NAME_BYTES], file[PYTHON_FILE_BYTES];
    int number = python_name(cursor, function, file);
    if (number <= 0)
        return NULL;
    uint64_t hash = hash_text(hash_text((uint64_t)number, function), basename(file));
    struct script_line *_Atomic *bucket = &lines[hash % BUCKETS], *line;
    for (line = *bucket; line; line = line->next)
        if (line->name_hash == hash && strcmp(line->file, file) == 0)
            return line;
    if (!(line = calloc(1, sizeof *line + strlen(function) + strlen(file) + 2)))
        return NULL;
    char *after = stpcpy(line->function, function) + 1;
    line->file = memcpy(after, file, strlen(file) + 1);
    line->name_hash = hash;
    line->number = number;
    while (!atomic_compare_exchange_weak(bucket, &line->next, line))
        continue;
    return line;
}

static struct script *add(uint64_t key, struct python_cursor cursor, int depth,
                          const struct script *outer)
{
    /* One more than there is room for stacks, so that the warning about those is given. */
    if (script_count > TRACE_MAX_STACKS)
        return NULL;
    size_t room = (size_t)depth + (outer ? (size_t)outer->depth : 0);
    struct script *script = calloc(1, sizeof *script + room * sizeof(void *));
    if (!script)
        return NULL;
    while (depth-- && python_step(&cursor))
        if ((script->lines[script->depth] = line_at(&cursor)))
            script->depth++;
    for (int i = 0; outer && i < outer->depth && script->depth < TRACE_MAX_LINES; i++)
        script->lines[script->depth++] = outer->lines[i];
    script->key = key;
    script_count++;
    while (!atomic_compare_exchange_weak(&scripts[key % BUCKETS], &script->next, script))
        continue;
    return script;
}

static const struct script *borrow(void)
{
    const struct script *script = lent;
    if (script && thread_kind == THREAD_UNKNOWN) {
        char name[THREAD_NAME_BYTES] = "";
        prctl(PR_GET_NAME, name);
        bool is_autograd = !strncmp(name, AUTOGRAD_THREAD_PREFIX, strlen(AUTOGRAD_THREAD_PREFIX));
        thread_kind = is_autograd ? THREAD_AUTOGRAD : THREAD_OTHER;
    }
    return thread_kind == THREAD_AUTOGRAD ? script : NULL;
}

const struct script *script_capture(void)
{
    const struct script *outer = borrow();
    struct python_cursor start = python_begin(), cursor = start;
    uint64_t key = (uintptr_t)outer;
    int depth = 0;
    for (; depth < TRACE_MAX_LINES && python_step(&cursor); depth++)
        key = python_hash(&cursor, key);
    if (!depth)
        return outer;
    struct script *script = scripts[key % BUCKETS];
    while (script && script->key != key)
        script = script->next;
    script = script ?: add(key, start, depth, outer);
    return script && script->depth ? script : NULL;
}

/* With two threads' passes under way, nothing tells whose work a borrower is doing. */
void script_lend(void)
{
    const struct script *script = script_capture();
    const void *other = atomic_exchange(&lender, &thread_kind);
    lent = other && other != &thread_kind && lent != script ? NULL : script;
}

void script_end_loan(void)
{
    atomic_compare_exchange_strong(&lender, &(const void *){&thread_kind}, NULL);
}

static bool file_matches(const char *file, const char *glob)
{
    if (fnmatch(glob, file, 0) == 0)
        return true;
    for (const char *slash = file; (slash = strchr(slash, '/'));)
        if (fnmatch(glob, ++slash, 0) == 0)
            return true;
    return false;
}

bool script_has_line(const struct script *script, const char *file_glob, int number)
{
    for (int i = 0; script && i < script->depth; i++)
        if (script->lines[i]->number == number && file_matches(script->lines[i]->file, file_glob))
            return true;
    return false;
}

bool script_has_function(const struct script *script, const char *glob)
{
    for (int i = 0; script && i < script->depth; i++)
        if (fnmatch(glob, script->lines[i]->function, 0) == 0)
            return true;
    return false;
}

void script_forget(void)
{
    lent = NULL;
    lender = NULL;
    thread_kind = THREAD_UNKNOWN;
}
