#include "cli/trace/reader.h"

#include "cli/base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

/* The time of a process's end when nothing tells it: after everything else. */
#define END_UNKNOWN UINT64_MAX

static void add_problem(struct reader *reader, char *text)
{
    reader->problems =
        xgrow(reader->problems, reader->problem_count, &reader->problem_capacity, sizeof text);
    reader->problems[reader->problem_count++] = stream_clean_text(text);
}

static enum stream_opening add_file(struct reader *reader, const char *path, struct error *error)
{
    struct reader_process process = {.rank = -1};
    enum stream_opening opening = stream_open(&process.stream, path, error);
    if (opening == STREAM_OPEN) {
        reader->processes = xgrow(reader->processes, reader->process_count,
                                  &reader->process_capacity, sizeof process);
        reader->processes[reader->process_count++] = process;
    }
    return opening;
}

static int add_folder(struct reader *reader, const char *path, DIR *folder, struct error *error)
{
    error_set(error, "'%s' holds no trace; record one with: bsguard run --trace FOLDER -- COMMAND",
              path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fnmatch("*" TRACE_SUFFIX, entry->d_name, FNM_PERIOD) != 0)
            continue;
        if (reader->process_count + reader->problem_count >= READER_MAX_FILES)
            return error_set(error, "'%s' holds more than %d trace files", path, READER_MAX_FILES);
        char *file = xasprintf("%s/%s", path, entry->d_name);
        enum stream_opening opening = add_file(reader, file, error);
        free(file);
        if (opening == STREAM_OTHER_VERSION)
            return -1;
        if (opening == STREAM_UNREADABLE)
            add_problem(reader, xasprintf("%s; that process is left out", error->message));
    }
    return reader->process_count ? 0 : -1;
}

static int by_start(const void *left, const void *right)
{
    const struct reader_process *a = left, *b = right;
    uint64_t a_ns = a->stream.header.start_ns + a->clock_offset_ns;
    uint64_t b_ns = b->stream.header.start_ns + b->clock_offset_ns;
    return a_ns != b_ns ? (a_ns < b_ns ? -1 : 1) : strcmp(a->stream.path, b->stream.path);
}

/* Processes of one machine are ordered by their shared monotonic clock, and machines by the date.
 */
static void align_clocks(struct reader *reader)
{
    struct map offsets = {0};
    for (size_t i = 0; i < reader->process_count; i++) {
        const struct trace_header *header = &reader->processes[i].stream.header;
        struct map_entry *entry = map_get(&offsets, header->boot, 0);
        entry->value = entry->value ?: header->start_unix_ns - header->start_ns;
        reader->processes[i].clock_offset_ns = entry->value;
    }
    map_free(&offsets);
    qsort(reader->processes, reader->process_count, sizeof *reader->processes, by_start);
    const struct reader_process *first = reader->processes;
    uint64_t origin_ns = first->stream.header.start_ns + first->clock_offset_ns;
    for (size_t i = 0; i < reader->process_count; i++) {
        reader->processes[i].index = (uint32_t)i;
        reader->processes[i].clock_offset_ns -= origin_ns;
    }
}

static void note_problems(struct reader *reader, const struct reader_process *process)
{
    const struct stream *stream = &process->stream;
    if (stream->damage)
        add_problem(reader,
                    xasprintf("'%s' is damaged at byte %" PRIu64 " (%s); the %" PRIu64
                              " events before that were read",
                              stream->path, stream->offset, stream->damage, process->event_count));
    else if (stream->header.stopped_errno)
        add_problem(reader, xasprintf("tracing of process %" PRIu32 " stopped after %" PRIu64
                                      " events (%s); what it did later is missing",
                                      stream->header.pid, process->event_count,
                                      strerror((int)stream->header.stopped_errno)));
}

static uint64_t shared_time(const struct reader_process *process, uint64_t own_ns)
{
    uint64_t time_ns = own_ns + process->clock_offset_ns;
    return time_ns > INT64_MAX ? 0 : time_ns;
}

static bool take_next(struct reader *reader, struct reader_process *process)
{
    if (!decode_next(reader, process))
        return false;
    process->next.time_ns = shared_time(process, process->next.time_ns);
    process->event_count++;
    return true;
}

static void advance(struct reader *reader, struct reader_process *process)
{
    if (take_next(reader, process))
        return;
    uint64_t end_ns = process->stream.header.exit_ns ?: process->stream.header.gone_ns;
    process->next = (struct reader_item){
        .type = READER_PROCESS_END,
        .time_ns = end_ns ? shared_time(process, end_ns) : END_UNKNOWN,
        .process = process,
    };
    process->ended = true;
    note_problems(reader, process);
    decode_finish(process);
}

static bool comes_first(const struct reader_process *a, const struct reader_process *b)
{
    return a->next.time_ns != b->next.time_ns ? a->next.time_ns < b->next.time_ns
                                              : a->index < b->index;
}

static void sift_down(struct reader *reader, size_t at)
{
    struct reader_process **queue = reader->queue;
    for (size_t child; (child = 2 * at + 1) < reader->queue_count; at = child) {
        child += child + 1 < reader->queue_count && comes_first(queue[child + 1], queue[child]);
        if (!comes_first(queue[child], queue[at]))
            return;
        struct reader_process *parent = queue[at];
        queue[at] = queue[child];
        queue[child] = parent;
    }
}

int reader_open(struct reader *reader, const char *path, struct sites *sites, struct error *error)
{
    *reader = (struct reader){.sites = sites};
    DIR *folder = opendir(path);
    int failed;
    if (folder) {
        failed = add_folder(reader, path, folder, error);
        closedir(folder);
    } else {
        failed = errno == ENOTDIR ? add_file(reader, path, error) != STREAM_OPEN
                                  : error_set(error, "cannot read '%s': %s", path, strerror(errno));
    }
    if (failed || !reader->processes) {
        reader_close(reader);
        return -1;
    }
    align_clocks(reader);
    reader->queue = xcalloc(reader->process_count, sizeof(void *));
    for (size_t i = 0; i < reader->process_count; i++) {
        advance(reader, &reader->processes[i]);
        reader->queue[reader->queue_count++] = &reader->processes[i];
    }
    for (size_t i = reader->queue_count / 2; i--;)
        sift_down(reader, i);
    return 0;
}

static const struct reader_item *in_order(struct reader *reader, struct reader_item *item)
{
    if (item->time_ns == END_UNKNOWN || item->time_ns < reader->now_ns)
        item->time_ns = reader->now_ns;
    reader->now_ns = item->time_ns;
    return item;
}

const struct reader_item *reader_next(struct reader *reader)
{
    if (reader->started && reader->queue_count) {
        if (reader->queue[0]->ended)
            reader->queue[0] = reader->queue[--reader->queue_count];
        else
            advance(reader, reader->queue[0]);
        sift_down(reader, 0);
    }
    reader->started = true;
    return reader->queue_count ? in_order(reader, &reader->queue[0]->next) : NULL;
}

int reader_open_growing(struct reader *reader, const char *path, struct sites *sites,
                        struct error *error)
{
    *reader = (struct reader){.sites = sites};
    if (add_file(reader, path, error) != STREAM_OPEN)
        return -1;
    align_clocks(reader);
    return 0;
}

const struct reader_item *reader_next_so_far(struct reader *reader, bool is_whole)
{
    struct reader_process *process = reader->processes;
    if (process->ended)
        return NULL;
    stream_refresh(&process->stream);
    if (take_next(reader, process))
        return in_order(reader, &process->next);
    if (!is_whole)
        return NULL;
    stream_refresh(&process->stream);
    advance(reader, process);
    return in_order(reader, &process->next);
}

void reader_close(struct reader *reader)
{
    for (size_t i = 0; i < reader->process_count; i++) {
        decode_finish(&reader->processes[i]);
        stream_close(&reader->processes[i].stream);
    }
    for (size_t i = 0; i < reader->device_count; i++)
        free(reader->devices[i]);
    for (size_t i = 0; i < reader->problem_count; i++)
        free(reader->problems[i]);
    map_free(&reader->devices_by_uuid);
    free(reader->processes);
    free(reader->devices);
    free(reader->problems);
    free(reader->queue);
    *reader = (struct reader){0};
}
