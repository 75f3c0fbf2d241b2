/* Turns one process's records into the reader's items, taking in the definitions on the way. */
#pragma once

#include "cli/trace/sites.h"
#include "cli/trace/stream.h"

enum {
    READER_MAX_FILES = 100000,
    READER_MAX_DEVICES = 65536,
    READER_PROCESS_END = 256, /* an item's type, beside those of enum trace_type */
};

struct reader_device {
    uint32_t index; /* in the reader */
    struct uuid uuid;
    int ordinal;          /* in the first process that used it */
    uint64_t limit_bytes; /* the highest seen; 0 for none */
};

/* One process's view of a device. */
struct reader_seat {
    struct reader_device *device;
    int ordinal;
    uint64_t limit_bytes;
};

struct reader_item {
    int type;
    uint64_t time_ns; /* since the first process started; it never goes back */
    struct reader_process *process;
    struct reader_seat seat; /* no device for a mark, an end and most bad frees */
    struct site *site;       /* for requests, tensors that are asked for, and bad frees */
    struct trace_event event;
    const char *label; /* of a mark */
    enum trace_phase_kind phase;
};

struct reader_process {
    uint32_t index; /* in the reader */
    struct stream stream;
    uint64_t clock_offset_ns;
    uint64_t event_count;
    bool ended;
    struct reader_item next;
    int rank;                                 /* as its launcher numbered it, or -1 */
    struct map seats, objects, lines, stacks; /* by the numbers that this file gives them */
    struct site_script script;                /* for the next stack */
};

struct reader {
    struct sites *sites;
    struct reader_process *processes; /* in order of start */
    size_t process_count, process_capacity;
    struct reader_device **devices;
    size_t device_count, device_capacity;
    struct map devices_by_uuid;
    struct reader_process **queue; /* a heap, by the time of each one's next item */
    size_t queue_count;
    bool started;
    uint64_t now_ns;
    char **problems; /* files skipped, damage and stopped recording; complete after the last item */
    size_t problem_count, problem_capacity;
};

/* Puts the next event or mark in process->next, timed by the process's own clock. False at the end
 * of the file or of its sound part. */
bool decode_next(struct reader *reader, struct reader_process *process);

/* Frees what only decoding needed. */
void decode_finish(struct reader_process *process);
