/* Reads a trial's output as lines: keeps it in a log, and notes what it says about the ending. */
#pragma once

#include "cli/trial/observation.h"
#include "cli/trial/printed.h"
#include "common/ledger.h"

#include <stdio.h>

#define TRANSCRIPT_FILE "output.log"

enum {
    TRANSCRIPT_LINE_BYTES = 4096,
    TRANSCRIPT_TAIL_BYTES = 65536,
    TRANSCRIPT_SHOWN_LINES = 15,
};

/* Zero it, and then set the first five. */
struct transcript {
    FILE *log;                     /* or NULL */
    struct printed_steps *printed; /* or NULL */
    uint64_t processes;            /* for `printed` */
    /* Without these, words about GPU memory cannot be placed in time, and are passed over. */
    const struct ledger_totals *totals;
    struct work_source work;
    struct messages messages;
    uint64_t gpu_oom_launches; /* when that message was read */
    bool has_refusal_line, in_traceback;
    uint64_t lines_to_keep_error;
    char error[TRANSCRIPT_LINE_BYTES];

    uint64_t total_bytes;
    bool has_ended;
    char tail[TRANSCRIPT_TAIL_BYTES]; /* a ring */
    char line[TRANSCRIPT_LINE_BYTES];
    size_t length;
    enum {
        ESCAPE_NONE,
        ESCAPE_BEGUN,
        ESCAPE_SEQUENCE
    } escape;
};

/* Each is a child's `on_output`, whose context is the transcript. The first reads no lines. */
void transcript_keep(void *context, const char *bytes, size_t count);
void transcript_take(void *context, const char *bytes, size_t count);

/* Takes a last line that had no end, and completes the log. */
void transcript_end(struct transcript *transcript);

/* Up to TRANSCRIPT_TAIL_BYTES of them, as they came. The caller frees the string. */
char *transcript_last_bytes(const struct transcript *transcript, size_t most);

/* Prints the last lines of a log on stderr, as a terminal would have left them. With its heading
 * and any hint it takes `most_lines`, which is from 3 to TRANSCRIPT_SHOWN_LINES. */
void transcript_show_tail(const char *path, size_t most_lines);

/* To append to. Only the user can read it, since programs print their arguments. */
FILE *transcript_open_log(const char *path);
