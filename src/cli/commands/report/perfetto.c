#include "cli/commands/report/perfetto.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"

#include <inttypes.h>
#include <stdlib.h>

static void write_string(FILE *out, const char *text)
{
    json_t *string = text_json(text);
    json_dumpf(string, out, JSON_ENCODE_ANY);
    json_decref(string);
}

/* Processes are numbered from 1: real PIDs repeat between machines and containers. */
static void open_event(FILE *out, char phase, const struct reader_item *item)
{
    fprintf(out,
            ",\n{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":%" PRIu64
            ".%03u,\"name\":",
            phase, item->process->index + 1, item->process->index + 1, item->time_ns / 1000,
            (unsigned)(item->time_ns % 1000));
}

void perfetto_begin(FILE *out, const struct reader *reader)
{
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    for (size_t i = 0; i < reader->process_count; i++) {
        const struct trace_header *header = &reader->processes[i].stream.header;
        char *name =
            xasprintf("%s (%s, PID %" PRIu32 ")", header->command, header->host, header->pid);
        fprintf(out, "%s\n{\"ph\":\"M\",\"pid\":%zu,\"name\":\"process_name\",\"args\":{\"name\":",
                i ? "," : "", i + 1);
        write_string(out, name);
        fputs("}}", out);
        free(name);
    }
}

static void write_counters(FILE *out, const struct reader_item *item,
                           const struct reader_device *device, uint64_t requested_bytes,
                           uint64_t footprint_bytes)
{
    open_event(out, 'C', item);
    fprintf(out,
            "\"%.12s\",\"args\":{\"requested_bytes\":%" PRIu64 ",\"footprint_bytes\":%" PRIu64 "}}",
            uuid_text(&device->uuid).text, requested_bytes, footprint_bytes);
}

static void write_tensors(FILE *out, const struct reader_item *item,
                          const struct reader_device *device, uint64_t bytes)
{
    open_event(out, 'C', item);
    fprintf(out, "\"%.12s\",\"args\":{\"tensor_bytes\":%" PRIu64 "}}",
            uuid_text(&device->uuid).text, bytes);
}

static void write_request(FILE *out, const struct reader_item *item)
{
    const char *outcome = item->type == TRACE_GRANTED    ? "granted"
                          : item->type == TRACE_BAD_FREE ? "bad free"
                                                         : "refused";
    open_event(out, 'i', item);
    write_string(out, outcome);
    fprintf(out, ",\"s\":\"%c\",\"args\":{\"bytes\":%" PRIu64 ",\"site\":\"%s\",",
            item->type == TRACE_GRANTED ? 't' : 'p', item->event.bytes, item->site->id_text);
    if (holdings_is_refusal(item->type))
        fprintf(out, "\"cause\":\"%s\",", holdings_refusal_cause(item->type));
    fputs("\"function\":", out);
    write_string(out, place_name(site_place(item->site)));
    fputs("}}", out);
}

void perfetto_add(FILE *out, const struct uses *uses, const struct reader_item *item)
{
    if (trace_is_tensor(item->type)) {
        write_tensors(out, item, item->seat.device, uses->last_rank->level.tensor_bytes);
        return;
    }
    if (item->site)
        write_request(out, item);
    if (item->label) {
        open_event(out, 'i', item);
        write_string(out, item->label);
        fputs(",\"s\":\"p\"}", out);
    }
    if (item->seat.device) {
        uint32_t device = item->seat.device->index;
        const struct map_entry *requested =
            map_find(&uses->holdings->processes[item->process->index].requested, device, 0);
        write_counters(out, item, item->seat.device, requested ? requested->value : 0,
                       item->event.footprint_bytes);
    }
}

void perfetto_end_process(FILE *out, const struct uses *uses, const struct reader_item *item)
{
    const struct map *devices = &uses->holdings->processes[item->process->index].footprints;
    for (struct map_entry *entry = NULL; (entry = map_next(devices, entry));) {
        write_counters(out, item, entry->pointer, 0, 0);
        if (uses->has_tensors)
            write_tensors(out, item, entry->pointer, 0);
    }
}

void perfetto_end(FILE *out)
{
    fputs("\n]}\n", out);
}
