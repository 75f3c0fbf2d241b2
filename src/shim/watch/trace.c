#include "shim/watch/trace.h"

#include "common/limit.h"
#include "common/lock.h"
#include "common/ranks.h"
#include "common/sys.h"
#include "shim/base/log.h"
#include "shim/state/device.h"
#include "shim/watch/stack.h"
#include "shim/watch/trace_file.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LABEL_MAX_BYTES = 255,
    /* Looking for dead processes takes at most this part of the time. */
    DEATH_CHECK_SHARE = 200,
};

_Static_assert((int)SPACE_GRAPH == (int)TRACE_SPACE_GRAPH, "the trace stores this number");

_Atomic bool trace_enabled;

static PER_PROCESS struct lock lock;
static struct trace_file file;
static uint32_t file_number = 1; /* raised by fork: what the parent wrote must be written again */
static struct written {
    uint32_t modules, lines, stacks;
    _Atomic bool has_tensors, has_events;
    uint64_t next_death_check_ns;
    uint64_t limits[TRACE_MAX_DEVICES]; /* 0 until the device has a record */
} written;

static bool is_full(int failure)
{
    return failure == ENOSPC || failure == EDQUOT || failure == EFBIG;
}

static void stop(const char *folder, int failure)
{
    trace_enabled = false;
    log_warn("tracing stopped, and the program goes on: cannot write in '%s': %s", folder,
             strerror(failure));
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    struct trace_header *header = atomic_load(&file.header);
    if (header)
        header->exit_status = 1 + (uint8_t)status;
}

int trace_configure(struct span folder, struct error *error)
{
    if (!folder.length)
        return 0;
    char *path = strndup(folder.start, folder.length);
    if (!path)
        return error_set(error, "out of host memory");
    /* Absolute, because the program may change its working folder. */
    int failure = sys_make_folders(path);
    if (!failure && !(file.folder = realpath(path, NULL)))
        failure = errno;
    if (!failure) {
        trace_file_create(&file);
        failure = file.failure;
    }
    trace_enabled = !failure;
    if (trace_enabled)
        on_exit(note_exit, NULL);
    if (is_full(failure))
        stop(path, failure);
    free(path);
    if (failure && !is_full(failure))
        return error_set(error, "cannot write a trace there: %s; name a folder that you can write",
                         strerror(failure));
    return 0;
}

static uint32_t write_module(struct module *module)
{
    if (module->trace_file != file_number) {
        size_t length = strnlen(module->path, PATH_MAX);
        struct trace_module *record =
            trace_file_begin(&file, TRACE_MODULE, sizeof *record + length + 1);
        if (!record)
            return 0;
        record->bias = module->bias;
        record->build_id_bytes = module->build_id_bytes;
        memcpy(record->build_id, module->build_id, sizeof record->build_id);
        memcpy(record->path, module->path, length);
        trace_file_commit(&file, &record->head);
        module->trace_file = file_number;
        module->trace_number = ++written.modules;
    }
    return module->trace_number;
}

static void write_line(struct script_line *line)
{
    if (line->trace_file == file_number)
        return;
    size_t length = (size_t)(strchr(line->file, '\0') + 1 - line->function);
    struct trace_line *record = trace_file_begin(&file, TRACE_LINE, sizeof *record + length);
    if (!record)
        return;
    record->line = (uint64_t)line->number;
    memcpy(record->names, line->function, length);
    trace_file_commit(&file, &record->head);
    line->trace_file = file_number;
    line->trace_number = ++written.lines;
}

static void write_script(const struct script *script, int inner_depth)
{
    for (int i = 0; i < script->depth; i++)
        write_line(script->lines[i]);
    struct trace_script *record = trace_file_begin(
        &file, TRACE_SCRIPT, sizeof *record + (size_t)script->depth * sizeof *record->lines);
    if (!record)
        return;
    record->inner_depth = (uint32_t)inner_depth;
    record->depth = (uint32_t)script->depth;
    for (int i = 0; i < script->depth; i++)
        record->lines[i] = script->lines[i]->trace_number;
    trace_file_commit(&file, &record->head);
}

static uint32_t write_stack(struct stack *stack)
{
    if (stack->trace_file != file_number) {
        for (int i = 0; i < stack->depth; i++)
            if (stack->frames[i].module)
                write_module(stack->frames[i].module);
        if (stack->script)
            write_script(stack->script, stack->inner_depth);
        struct trace_stack *record = trace_file_begin(
            &file, TRACE_STACK, sizeof *record + (size_t)stack->depth * sizeof *record->frames);
        if (!record)
            return 0;
        record->site_id = stack->site_id;
        snprintf(record->api, sizeof record->api, "%s", stack->api);
        for (int i = 0; i < stack->depth; i++) {
            struct frame frame = stack->frames[i];
            record->frames[i] =
                (struct trace_frame){frame.address, frame.module ? frame.module->trace_number : 0};
        }
        trace_file_commit(&file, &record->head);
        stack->trace_file = file_number;
        stack->trace_number = ++written.stacks;
    }
    return stack->trace_number;
}

static void write_device(const struct device *device, uint64_t limit_bytes)
{
    struct trace_device *record = trace_file_begin(&file, TRACE_DEVICE, sizeof *record);
    if (!record)
        return;
    record->device = (uint8_t)device->index;
    record->ordinal = device->ordinal;
    record->limit_bytes = limit_bytes == LIMIT_NONE ? 0 : limit_bytes;
    record->uuid = device->uuid;
    trace_file_commit(&file, &record->head);
    written.limits[(uint8_t)device->index] = limit_bytes;
}

/* Returns the failure so far, for leave(). */
static int enter(int *cancel_state)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, cancel_state);
    lock_take(&lock);
    int failure = file.failure;
    if (!file.header && !failure)
        trace_file_create(&file);
    return failure;
}

static void leave(int earlier_failure, int cancel_state)
{
    int failure = file.failure;
    lock_give(&lock);
    if (failure && !earlier_failure)
        stop(file.folder, failure);
    pthread_setcancelstate(cancel_state, NULL);
}

/* Before memory is counted as taken, so that it is never added to that of a dead process. */
static void check_for_deaths(uint64_t now_ns)
{
    if (now_ns < written.next_death_check_ns || !file.header)
        return;
    trace_file_note_deaths(&file, now_ns - 1);
    written.next_death_check_ns = now_ns + (trace_file_now_ns() - now_ns) * DEATH_CHECK_SHARE;
}

static void write_event(enum trace_type type, const struct event *event, unsigned doing)
{
    bool is_release = type == TRACE_FREED || type == TRACE_FOOTPRINT || type == TRACE_TENSOR_FREED;
    struct stack *stack = is_release ? NULL : stack_capture(event, false);
    struct device *device = event->device;
    uint64_t limit_bytes = device ? device_limit(device) ?: 1 : 0;

    int cancel_state, failure = enter(&cancel_state);
    if (device && written.limits[(uint8_t)device->index] != limit_bytes)
        write_device(device, limit_bytes);
    uint32_t stack_number = stack ? write_stack(stack) : 0;
    struct trace_event *record = trace_file_begin(&file, type, sizeof *record);
    if (record) {
        record->time_ns = trace_file_now_ns();
        record->key = event->key;
        record->bytes = event->bytes;
        record->footprint_bytes = device ? device_footprint(device) : 0;
        record->stack = stack_number;
        record->device = device ? (uint8_t)device->index : 0;
        record->space = (uint8_t)event->space;
        record->doing = (uint16_t)doing;
        trace_file_commit(&file, &record->head);
        if (type != TRACE_FREED && !trace_is_tensor(type))
            check_for_deaths(record->time_ns);
    }
    leave(failure, cancel_state);
}

static void write_phase(enum trace_phase_kind kind, uint32_t value)
{
    int cancel_state, failure = enter(&cancel_state);
    struct trace_phase *record = trace_file_begin(&file, TRACE_PHASE, sizeof *record);
    if (record) {
        record->time_ns = trace_file_now_ns();
        record->kind = kind;
        record->value = value;
        trace_file_commit(&file, &record->head);
    }
    leave(failure, cancel_state);
}

/* Read at the first event and again at the first tensor, because a program that spawns its own
 * ranks sets it late. */
static void write_rank(void)
{
    int32_t rank = ranks_own();
    if (rank >= 0)
        write_phase(TRACE_RANK_KNOWN, (uint32_t)rank);
}

void trace_record(enum event_kind kind, const struct event *event)
{
    static const enum trace_type types[] = {
        [EVENT_GRANTED] = TRACE_GRANTED,   [EVENT_FREED] = TRACE_FREED,
        [EVENT_REFUSED] = TRACE_REFUSED,   [EVENT_DRIVER_REFUSED] = TRACE_DRIVER_REFUSED,
        [EVENT_INJECTED] = TRACE_INJECTED, [EVENT_FOOTPRINT] = TRACE_FOOTPRINT,
        [EVENT_BAD_FREE] = TRACE_BAD_FREE,
    };
    if (!written.has_events && !atomic_exchange(&written.has_events, true))
        write_rank();
    write_event(types[kind], event, 0);
}

void trace_tensor(enum trace_type type, const struct event *event, unsigned doing)
{
    if (!written.has_tensors && !atomic_exchange(&written.has_tensors, true))
        write_rank();
    write_event(type, event, doing);
}

void trace_phase(enum trace_phase_kind kind)
{
    if (trace_enabled && written.has_tensors)
        write_phase(kind, 0);
}

void trace_mark(const char *label)
{
    if (!trace_enabled)
        return;
    size_t length = strnlen(label, LABEL_MAX_BYTES);
    int cancel_state, failure = enter(&cancel_state);
    struct trace_mark *record = trace_file_begin(&file, TRACE_MARK, sizeof *record + length + 1);
    if (record) {
        record->time_ns = trace_file_now_ns();
        memcpy(record->label, label, length);
        trace_file_commit(&file, &record->head);
    }
    leave(failure, cancel_state);
}

void trace_forget(void)
{
    if (!file.folder)
        return;
    written = (struct written){0};
    file_number++;
    trace_file_forget(&file);
}

void trace_finish(void)
{
    struct trace_header *header = atomic_load(&file.header);
    if (header)
        header->exit_ns = trace_file_now_ns();
}
