/* Call stacks, each kept once, with a site ID that is the same in every run. */
#pragma once

#include "shim/base/event.h"
#include "shim/watch/module.h"
#include "shim/watch/script.h"

struct frame {
    struct module *module; /* NULL for code in no file */
    uintptr_t address;     /* a return address, less the module's bias */
};

/* Never freed. The shim's own frames are left out. */
struct stack {
    struct stack *next;
    uint64_t key;
    uint64_t site_id;
    const char *api;
    uint32_t trace_file, trace_number; /* the trace's, under its lock */
    struct {
        uint64_t generation, matches;
    } globs[2]; /* for each source of fault rules, under their lock */
    _Atomic bool demangler_sought;
    const struct script *script; /* its Python frames, or NULL */
    int inner_depth;             /* the frames inside the innermost of those */
    int depth;
    struct frame frames[];
};

/* The calling thread's stack, or NULL if there is none to be had. Unless `is_whole`, native frames
 * outside the innermost Python frame are left out; its ID is the same. Hold no lock. */
struct stack *stack_capture(const struct event *event, bool is_whole);

/* script_lend, where that is safe. */
void stack_lend_script(void);

/* In a forked child. */
void stack_forget(void);
