/* The program and the libraries whose code has been seen on a call stack. */
#pragma once

#include "common/trace_format.h"

/* Never freed, and so safe to use with no lock. */
struct module {
    struct module *next;
    uintptr_t bias;
    uint64_t name_hash; /* the same wherever the file is installed or loaded */
    uint64_t identity;  /* tells it from a file that is later loaded in its place */
    _Atomic bool unloaded;
    bool is_shim;
    size_t build_id_bytes;
    unsigned char build_id[TRACE_MAX_BUILD_ID];
    uint32_t trace_file, trace_number; /* the trace's, under its lock */
    const void *image;                 /* these two are the symbol lookup's */
    size_t image_bytes;
    char path[];
};

/* Finds each return address's module, or NULL. Hold no lock: this takes the loader's. */
void module_find_all(void *const *addresses, int count, struct module **modules);

/* How many modules that we had seen have been unloaded. What was learnt about an address holds only
 * while this stays the same. Hold no lock. */
unsigned module_unload_count(void);
