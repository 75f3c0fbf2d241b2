/* This process's trace file, which grows through a mapping and keeps no descriptor open. */
#pragma once

#include "common/trace_format.h"

#include <stdatomic.h>
#include <sys/types.h>

/* The caller keeps calls from overlapping. Failures are errno values. */
struct trace_file {
    const char *folder;
    char name[48];
    ino_t inode;
    struct trace_header *_Atomic header; /* NULL until the file is made */
    char *window;                        /* maps the file from `window_start` to `window_end` */
    uint64_t window_start, window_end;
    uint64_t length_bytes;
    int failure; /* once set, nothing more is written */
};

/* Makes the file in file->folder. */
void trace_file_create(struct trace_file *file);

/* Zeroed room for a record of at least `bytes`, with its head filled in; NULL after a failure. */
void *trace_file_begin(struct trace_file *file, enum trace_type type, size_t bytes);
void trace_file_commit(struct trace_file *file, struct trace_record *record);

/* A process that is killed, or calls _exit, cannot say when its memory went. This notes the time in
 * the header of each such file in the folder. */
void trace_file_note_deaths(const struct trace_file *file, uint64_t now_ns);

/* In a forked child, which has inherited none of the mappings. */
void trace_file_forget(struct trace_file *file);

/* The monotonic clock, read with no system call. */
uint64_t trace_file_now_ns(void);
