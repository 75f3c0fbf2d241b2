/* The layout of a trace file: a header, then records that one process appends through a mapping.
 *
 * Any change here, except a new record type or a use for spare bytes, needs a new TRACE_VERSION.
 * Numbers are in the machine's byte order, and readers skip types that they do not know. */
#pragma once

#include "common/hash.h"
#include "common/uuid.h"

#include <stdbool.h>
#include <string.h>

#define TRACE_MAGIC "bsgtrace"
#define TRACE_SUFFIX ".bsgtrace"  /* a file is named PID-NONCE.bsgtrace */
#define TRACE_STEP_LABEL "step"   /* the mark that bsguard_mark_step leaves */
#define TRACE_TENSOR_API "tensor" /* on the stack of one of PyTorch's tensors */
/* The marks that python/bsguard/handlers leaves begin with these. */
#define TRACE_HANDLER_LABEL "handler "
#define TRACE_HANDLER_ERROR_LABEL "handler-error "
#define TRACE_HANDLER_MISS_LABEL "handler-miss "
#define TRACE_SCRIPT_END_LABEL "script-end"
#define TRACE_ALIVE_WORD "alive" /* in those, said of the last exception */
/* A file of this name marks a folder whose reader gives back the room of what it has read. */
#define TRACE_PASSING_MARK ".passing"

enum {
    TRACE_VERSION = 1,
    TRACE_MAX_FRAMES = 128,
    TRACE_MAX_LINES = 256, /* Python frames on one stack */
    TRACE_MAX_STACKS = 1 << 18,
    TRACE_MAX_DEVICES = 256,
    TRACE_MAX_BUILD_ID = 32,
    TRACE_MAX_RECORD_BYTES = 8192,
    TRACE_MAX_UNREAD_BYTES = 256 << 20, /* of each file in a passing folder */
};

/* Times are the monotonic clock's, unless named otherwise. */
struct trace_header {
    char magic[8];
    uint32_t version;
    uint32_t pid;
    uint64_t length_bytes; /* header and whole records; raised after each record is complete */
    uint64_t start_ns;
    uint64_t start_unix_ns;
    uint64_t exit_ns;       /* when its exit handlers ran, or 0 */
    uint64_t gone_ns;       /* when another traced process first found it dead, or 0 */
    uint64_t boot;          /* equal for processes that share a monotonic clock */
    uint64_t pid_namespace; /* with `boot`: equal for processes that can see each other */
    uint32_t stopped_errno; /* why recording stopped early, or 0 */
    uint32_t exit_status;   /* 1 more than its exit code, or 0 if it is not known to have exited */
    char host[80];
    char job[96];
    char command[256];
};

_Static_assert(sizeof(struct trace_header) == 512, "the stored layout must not change");

enum trace_type {
    TRACE_GRANTED = 1, /* these seven are struct trace_event */
    TRACE_FREED,
    TRACE_REFUSED,
    TRACE_DRIVER_REFUSED,
    TRACE_INJECTED,
    TRACE_FOOTPRINT,
    TRACE_BAD_FREE,
    TRACE_DEVICE = 16,
    TRACE_MODULE,
    TRACE_STACK,
    TRACE_MARK,
    TRACE_LINE,
    TRACE_SCRIPT,
    TRACE_PHASE,
    TRACE_TENSOR_MADE = 32, /* these three are struct trace_event too, with an address as key */
    TRACE_TENSOR_FREED,
    TRACE_TENSOR_REFUSED,
};

static inline bool trace_is_tensor(int type)
{
    return type >= TRACE_TENSOR_MADE && type <= TRACE_TENSOR_REFUSED;
}

static inline bool trace_is_event(int type)
{
    return (type >= TRACE_GRANTED && type <= TRACE_BAD_FREE) || trace_is_tensor(type);
}

/* What the thread was doing when it asked for a tensor. */
enum trace_doing {
    TRACE_IN_BACKWARD = 1,
    TRACE_IN_STEP = 2,   /* inside Optimizer.step */
    TRACE_WITH_GRAD = 4, /* autograd was recording */
};

struct trace_record {
    uint32_t check; /* trace_check */
    uint16_t type;
    uint16_t size_bytes; /* with this head; a multiple of 8 */
};

enum {
    TRACE_SPACE_GRAPH = 3 /* grants with one key add up, and one free ends them all */
};

struct trace_event {
    struct trace_record head;
    uint64_t time_ns;
    uint64_t key; /* with `space`, names an allocation until it is freed */
    uint64_t bytes;
    uint64_t footprint_bytes; /* the process's on this device, afterwards */
    uint32_t stack;           /* the Nth stack record, from 1; 0 for none */
    uint8_t device;
    uint8_t space;
    uint16_t doing; /* enum trace_doing, for a tensor */
};

/* Comes before the device's first event, and again when its limit has changed. */
struct trace_device {
    struct trace_record head;
    uint32_t device;
    int32_t ordinal;
    uint64_t limit_bytes; /* 0 for none */
    struct uuid uuid;
};

struct trace_module {
    struct trace_record head;
    uint64_t bias; /* where it was loaded */
    uint64_t build_id_bytes;
    unsigned char build_id[TRACE_MAX_BUILD_ID];
    char path[]; /* terminated */
};

struct trace_frame {
    uint64_t address; /* a return address, less the module's bias */
    uint64_t module;  /* the Nth module record, from 1; 0 for code in no file */
};

struct trace_stack {
    struct trace_record head;
    uint64_t site_id;
    char api[32];                /* terminated */
    struct trace_frame frames[]; /* innermost first */
};

/* A Python frame. */
struct trace_line {
    struct trace_record head;
    uint64_t line;
    char names[]; /* the function and then the file, each terminated */
};

/* The Python frames of the stack record that comes next. */
struct trace_script {
    struct trace_record head;
    uint32_t inner_depth; /* how many of that record's frames lie inside the innermost of these */
    uint32_t depth;
    uint32_t lines[]; /* the Nth line record, from 1; innermost first */
};

enum trace_phase_kind {
    TRACE_PASS_ENDED = 1, /* an outermost backward pass returned */
    TRACE_STEP_ENDED,     /* an outermost Optimizer.step was left, in any way */
    TRACE_OOM_RAISED,     /* the last refused tensor's error reached the program */
    TRACE_RANK_KNOWN,     /* `value` is the process's rank */
};

/* None comes before the file's first tensor but the rank. */
struct trace_phase {
    struct trace_record head;
    uint64_t time_ns;
    uint32_t kind; /* enum trace_phase_kind */
    uint32_t value;
};

struct trace_mark {
    struct trace_record head;
    uint64_t time_ns;
    char label[]; /* terminated */
};

/* Covers all of a record but `check` itself. */
static inline uint32_t trace_check(const struct trace_record *record)
{
    uint64_t hash = hash_add(record->type, record->size_bytes);
    for (size_t at = sizeof *record; at < record->size_bytes; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)record + at, sizeof word);
        hash = hash_add(hash, word);
    }
    return (uint32_t)hash;
}
