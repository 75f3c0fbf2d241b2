#include "cli/trace/decode.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <stdlib.h>

/* Each of these returns what is wrong with the record, or NULL. */

static const char *define_device(struct reader *reader, struct reader_process *process,
                                 const struct trace_device *record)
{
    if (record->device >= TRACE_MAX_DEVICES || reader->device_count >= READER_MAX_DEVICES)
        return "there are too many devices";
    uint64_t halves[2];
    memcpy(halves, &record->uuid, sizeof halves);
    struct map_entry *known =
        map_get(&reader->devices_by_uuid, hash_add(hash_mix(halves[0]), halves[1]), 0);
    struct reader_device *device = known->pointer;
    if (!device) {
        known->pointer = device = xcalloc(1, sizeof *device);
        *device = (struct reader_device){(uint32_t)reader->device_count, record->uuid,
                                         record->ordinal, 0};
        reader->devices =
            xgrow(reader->devices, reader->device_count, &reader->device_capacity, sizeof(void *));
        reader->devices[reader->device_count++] = device;
    }
    if (record->limit_bytes > device->limit_bytes)
        device->limit_bytes = record->limit_bytes;
    struct map_entry *entry = map_get(&process->seats, record->device, 0);
    entry->pointer = entry->pointer ?: xcalloc(1, sizeof(struct reader_seat));
    *(struct reader_seat *)entry->pointer =
        (struct reader_seat){device, record->ordinal, record->limit_bytes};
    return NULL;
}

static void *numbered(const struct map *map, uint64_t number)
{
    const struct map_entry *entry = map_find(map, number, 0);
    return entry ? entry->pointer : NULL;
}

static void append(struct map *map, void *pointer)
{
    map_get(map, map->count + 1, 0)->pointer = pointer;
}

static const char *define_script(struct reader_process *process, const struct trace_script *record)
{
    struct site_script *script = &process->script;
    script->frames = xreallocarray(script->frames, record->depth + 1, sizeof(void *));
    script->inner_depth = record->inner_depth;
    script->depth = record->depth;
    for (size_t i = 0; i < script->depth; i++)
        if (!(script->frames[i] = numbered(&process->lines, record->lines[i])))
            return "a stack names an unknown line";
    return NULL;
}

static const char *define_stack(struct reader *reader, struct reader_process *process,
                                const struct trace_stack *record)
{
    struct site_frame frames[TRACE_MAX_FRAMES];
    size_t depth = (record->head.size_bytes - sizeof *record) / sizeof *record->frames;
    for (size_t i = 0; i < depth; i++) {
        struct trace_frame frame = record->frames[i];
        frames[i] = (struct site_frame){numbered(&process->objects, frame.module), frame.address};
        if (frame.module && !frames[i].object)
            return "a stack names an unknown module";
    }
    if (process->script.depth && process->script.inner_depth > depth)
        return "a stack has too few frames";
    append(&process->stacks,
           sites_get(reader->sites, record->site_id, record->api, frames, depth, &process->script));
    process->script.depth = 0;
    return NULL;
}

static const char *take_event(struct reader *reader, struct reader_process *process,
                              const struct trace_event *record)
{
    struct reader_item *item = &process->next;
    int type = record->head.type;
    *item = (struct reader_item){
        .type = type, .time_ns = record->time_ns, .process = process, .event = *record};
    if (type != TRACE_BAD_FREE) {
        const struct reader_seat *seat = numbered(&process->seats, record->device);
        if (!seat)
            return "an event names an unknown device";
        item->seat = *seat;
    }
    if (record->footprint_bytes > 2 * SIZE_MAX_BYTES ||
        ((type == TRACE_GRANTED || type == TRACE_TENSOR_MADE) &&
         record->bytes > 2 * SIZE_MAX_BYTES))
        return "an event has an impossible size";
    if (type != TRACE_FREED && type != TRACE_FOOTPRINT && type != TRACE_TENSOR_FREED) {
        item->site = record->stack ? numbered(&process->stacks, record->stack)
                                   : sites_get(reader->sites, 0, "request", NULL, 0, NULL);
        if (!item->site)
            return "an event names an unknown stack";
    }
    return NULL;
}

bool decode_next(struct reader *reader, struct reader_process *process)
{
    for (const struct trace_record *record; (record = stream_next(&process->stream));) {
        const char *damage = NULL;
        if (trace_is_event(record->type)) {
            if (!(damage = take_event(reader, process, (const void *)record)))
                return true;
        } else if (record->type == TRACE_MARK) {
            struct trace_mark *mark = (void *)record;
            process->next = (struct reader_item){.type = TRACE_MARK,
                                                 .time_ns = mark->time_ns,
                                                 .process = process,
                                                 .label = stream_clean_text(mark->label)};
            return true;
        } else if (record->type == TRACE_PHASE) {
            const struct trace_phase *phase = (const void *)record;
            if (phase->kind == TRACE_RANK_KNOWN)
                process->rank = (int)(phase->value & INT32_MAX);
            process->next = (struct reader_item){.type = TRACE_PHASE,
                                                 .time_ns = phase->time_ns,
                                                 .process = process,
                                                 .phase = phase->kind};
            return true;
        } else if (record->type == TRACE_LINE) {
            append(&process->lines,
                   (void *)script_frame_get(&reader->sites->script_frames, (const void *)record));
        } else if (record->type == TRACE_SCRIPT) {
            damage = define_script(process, (const void *)record);
        } else if (record->type == TRACE_DEVICE) {
            damage = define_device(reader, process, (const void *)record);
        } else if (record->type == TRACE_MODULE) {
            append(&process->objects, sites_object(reader->sites, (const void *)record));
        } else if (record->type == TRACE_STACK) {
            damage = define_stack(reader, process, (const void *)record);
        }
        if (damage)
            stream_reject(&process->stream, damage);
    }
    return false;
}

void decode_finish(struct reader_process *process)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&process->seats, entry));)
        free(entry->pointer);
    map_free(&process->seats);
    map_free(&process->objects);
    map_free(&process->lines);
    map_free(&process->stacks);
    free(process->script.frames);
    process->script = (struct site_script){0};
}
