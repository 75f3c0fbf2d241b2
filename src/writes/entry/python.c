#include "writes/entry/python.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PYTHONS __attribute__((weak, visibility("default")))

/* PyMemAllocatorEx, and PYMEM_DOMAIN_RAW. */
struct allocator {
    void *context, *makers[3];
    void (*release)(void *context, void *memory);
};
#define RAW_DOMAIN 0

PYTHONS int Py_IsInitialized(void);
PYTHONS void PyMem_GetAllocator(int domain, struct allocator *allocator);
PYTHONS void PyMem_SetAllocator(int domain, struct allocator *allocator);
PYTHONS int PySys_AddAuditHook(int (*hook)(const char *, void *, void *), void *context);
PYTHONS int PyRun_SimpleStringFlags(const char *code, void *flags);

/* In each Python, so that a script which sets PYTHONPATH does not turn uploads back on. */
static void keep_on_path(const char *site)
{
    const char *list = getenv("PYTHONPATH") ?: "";
    char *longer;
    if (strstr(list, site) || asprintf(&longer, "%s%s%s", site, *list ? ":" : "", list) < 0)
        return;
    setenv("PYTHONPATH", longer, true);
    free(longer);
}

/* Whether -I, -E or -S is among Python's own options. */
static bool ignores_site(char *const *argv)
{
    for (argv += *argv != NULL; *argv && **argv == '-' && (*argv)[1]; argv++) {
        if ((*argv)[1] == '-') {
            argv += argv[1] && strcmp(*argv, "--check-hash-based-pycs") == 0;
            continue;
        }
        const char *letter = *argv + strcspn(*argv, "IEScmWX");
        if (*letter && !strchr("WX", *letter))
            return strchr("IES", *letter);
        argv += *letter && !letter[1] && argv[1];
    }
    return false;
}

/* This leaves no name in __main__, and the path is in hex so that it needs no quoting. */
static void load_startup(const char *site)
{
    char hex[2 * strlen(site) + 1], *end = hex, *code;
    for (const unsigned char *byte = (const unsigned char *)site; *byte; byte++)
        end += snprintf(end, 3, "%02x", *byte);
    if (asprintf(&code,
                 "exec(\"import os\\n"
                 "__file__ = os.fsdecode(bytes.fromhex('%s')) + '/sitecustomize.py'\\n"
                 "with open(__file__, 'rb') as file: code = file.read()\\n"
                 "exec(code)\", {'__name__': '_bsguard_late'})",
                 hex) < 0)
        return;
    PyRun_SimpleStringFlags(code, NULL);
    free(code);
}

static void keep_memory(void *context, void *memory)
{
    (void)context, (void)memory;
}

/* As it ends, Python frees its record of our hook. That is older than the checking allocator of
 * -X dev, which would abort at it. Only such an allocator has a context. */
static void stop_checking_frees(void)
{
    struct allocator allocator;
    PyMem_GetAllocator(RAW_DOMAIN, &allocator);
    allocator.release = keep_memory;
    if (allocator.context)
        PyMem_SetAllocator(RAW_DOMAIN, &allocator);
}

/* Python audits the start of its program, by which time it can run code. */
static int hear_audit(const char *event, void *arguments, void *site)
{
    static const char start[] = "cpython.run_";
    static bool has_loaded;
    (void)arguments;
    if (!has_loaded && strncmp(event, start, strlen(start)) == 0) {
        has_loaded = true;
        load_startup(site);
    } else if (strcmp(event, "cpython._PySys_ClearAuditHooks") == 0) {
        stop_checking_frees();
    }
    return 0;
}

void python_lead_to(const char *site, char *const *argv)
{
    if (!Py_IsInitialized || !site || !*site)
        return;
    keep_on_path(site);
    /* Only there, since any audit hook slows every audited call. */
    if (PySys_AddAuditHook && PyRun_SimpleStringFlags && ignores_site(argv))
        PySys_AddAuditHook(hear_audit, strdup(site));
}
