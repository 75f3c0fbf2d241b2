/* The Python part of call stacks. Each line, and each series of lines, is kept once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Neither of these is ever freed. */
struct script_line {
    struct script_line *next;
    uint64_t name_hash;                /* the same wherever the file is installed */
    uint32_t trace_file, trace_number; /* the trace's, under its lock */
    int number;
    const char *file; /* it follows the function's terminator */
    char function[];
};

struct script {
    struct script *next;
    uint64_t key;
    int depth;
    struct script_line *lines[]; /* innermost first */
};

/* The calling thread's, or NULL if it has no Python frames. Hold no lock. */
const struct script *script_capture(void);

/* PyTorch runs a backward pass on threads of its own. They borrow the frames of the thread that
 * started it, as their outer ones, until the next loan. */
void script_lend(void);
void script_end_loan(void);

/* `script` may be NULL. A file matches by its whole path, or by any end of it after a slash. */
bool script_has_line(const struct script *script, const char *file_glob, int number);
bool script_has_function(const struct script *script, const char *glob);

/* In a forked child. */
void script_forget(void);
