#include "cli/trace/stream.h"

#include "cli/base/memory.h"
#include "common/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 128 << 10,
    DISCARD_BYTES = 1 << 20, /* the first part stays, for the header */
};

static ssize_t read_at(const char *path, void *bytes, size_t count, uint64_t offset)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = pread(fd, bytes, count, (off_t)offset);
    int failure = errno;
    close(fd);
    errno = failure;
    return length;
}

char *stream_clean_text(char *text)
{
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    return text;
}

static void end_text(char *text, size_t size)
{
    text[size - 1] = '\0';
    stream_clean_text(text);
}

enum stream_opening stream_open(struct stream *stream, const char *path, struct error *error)
{
    *stream = (struct stream){.offset = sizeof stream->header};
    struct trace_header *header = &stream->header;
    ssize_t length = read_at(path, header, sizeof *header, 0);
    bool is_trace = memcmp(header->magic, TRACE_MAGIC, sizeof header->magic) == 0;
    if (length < 0) {
        error_set(error, "cannot read '%s': %s", path, strerror(errno));
    } else if (length > 0 && !is_trace) {
        error_set(error, "'%s' is not a bsguard trace", path);
    } else if (length >= (ssize_t)offsetof(struct trace_header, pid) &&
               header->version != TRACE_VERSION) {
        error_set(error,
                  "'%s' has trace format version %u, and this bsguard reads version %d; use the "
                  "release that wrote it",
                  path, header->version, TRACE_VERSION);
        return STREAM_OTHER_VERSION;
    } else if (length < (ssize_t)sizeof *header || header->length_bytes < sizeof *header) {
        error_set(error, "'%s' is %s", path, length ? "damaged in its header" : "empty");
    } else {
        end_text(header->host, sizeof header->host);
        end_text(header->job, sizeof header->job);
        end_text(header->command, sizeof header->command);
        secrets_hide(header->command, NULL); /* as it may not have been when it was written */
        stream->path = xstrdup(path);
        return STREAM_OPEN;
    }
    return STREAM_UNREADABLE;
}

/* Whether the next `bytes` of the file are in the buffer. */
static bool have(struct stream *stream, size_t bytes)
{
    if (stream->buffer_end - stream->buffer_start >= bytes)
        return true;
    uint64_t left = stream->header.length_bytes - stream->offset;
    size_t room = left < BUFFER_BYTES ? (size_t)left : BUFFER_BYTES;
    if (!stream->buffer)
        stream->buffer = xreallocarray(NULL, room, 1);
    ssize_t length = read_at(stream->path, stream->buffer, room, stream->offset);
    stream->buffer_start = 0;
    stream->buffer_end = length > 0 ? (size_t)length : 0;
    if (stream->buffer_end < bytes)
        stream->damage = length < 0 ? "it can no longer be read" : "it is cut short";
    return !stream->damage;
}

static bool ends_in_text(const struct trace_record *record, size_t fixed_bytes)
{
    return record->size_bytes > fixed_bytes && !((const char *)record)[record->size_bytes - 1];
}

static bool has_its_shape(const struct trace_record *record)
{
    size_t size = record->size_bytes;
    if (trace_is_event(record->type))
        return size == sizeof(struct trace_event);
    const struct trace_stack *stack = (const void *)record;
    const struct trace_line *line = (const void *)record;
    const struct trace_script *script = (const void *)record;
    switch (record->type) {
    case TRACE_DEVICE:
        return size == sizeof(struct trace_device);
    case TRACE_MODULE:
        return ends_in_text(record, sizeof(struct trace_module)) &&
               ((const struct trace_module *)record)->build_id_bytes <= TRACE_MAX_BUILD_ID;
    case TRACE_STACK:
        return size >= sizeof *stack && (size - sizeof *stack) % sizeof *stack->frames == 0 &&
               (size - sizeof *stack) / sizeof *stack->frames <= TRACE_MAX_FRAMES &&
               !stack->api[sizeof stack->api - 1];
    case TRACE_MARK:
        return ends_in_text(record, sizeof(struct trace_mark));
    case TRACE_LINE:
        return ends_in_text(record, sizeof *line) && sizeof *line + strlen(line->names) + 1 < size;
    case TRACE_SCRIPT:
        return size >= sizeof *script && script->depth <= TRACE_MAX_LINES &&
               size >= sizeof *script + script->depth * sizeof *script->lines;
    case TRACE_PHASE:
        return size == sizeof(struct trace_phase);
    default:
        return true;
    }
}

static const struct trace_record *read_record(struct stream *stream)
{
    if (stream->damage || stream->offset >= stream->header.length_bytes ||
        !have(stream, sizeof(struct trace_record)))
        return NULL;
    const struct trace_record *record = (const void *)(stream->buffer + stream->buffer_start);
    size_t size = record->size_bytes;
    if (size < sizeof *record || size % sizeof *record || size > TRACE_MAX_RECORD_BYTES) {
        stream->damage = "a record has an impossible size";
        return NULL;
    }
    if (!have(stream, size))
        return NULL;
    record = (const void *)(stream->buffer + stream->buffer_start);
    /* The size is compared again because the file was read again, and may have changed. */
    if (record->size_bytes != size || record->check != trace_check(record))
        stream->damage = "a record fails its checksum";
    else if (!has_its_shape(record))
        stream->damage = "a record does not fit its type";
    return stream->damage ? NULL : record;
}

const struct trace_record *stream_next(struct stream *stream)
{
    const struct trace_record *record = read_record(stream);
    if (record) {
        stream->record_offset = stream->offset;
        stream->offset += record->size_bytes;
        stream->buffer_start += record->size_bytes;
    } else {
        free(stream->buffer);
        stream->buffer = NULL;
    }
    return record;
}

void stream_refresh(struct stream *stream)
{
    struct trace_header now;
    if (stream->buffer || read_at(stream->path, &now, sizeof now, 0) != sizeof now)
        return;
    stream->header.length_bytes = MAX(stream->header.length_bytes, now.length_bytes);
    stream->header.exit_ns = now.exit_ns;
    stream->header.gone_ns = now.gone_ns;
    stream->header.stopped_errno = now.stopped_errno;
}

void stream_discard_read(struct stream *stream)
{
    uint64_t start = MAX(stream->discarded_bytes, (uint64_t)DISCARD_BYTES);
    uint64_t end = stream->offset / DISCARD_BYTES * DISCARD_BYTES;
    int fd = end > start ? open(stream->path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    /* Where this fails, the writer stops at TRACE_MAX_UNREAD_BYTES. */
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)(end - start));
    close(fd);
    stream->discarded_bytes = end;
}

void stream_reject(struct stream *stream, const char *damage)
{
    stream->damage = damage;
    stream->offset = stream->record_offset;
}

void stream_close(struct stream *stream)
{
    free(stream->buffer);
    free(stream->path);
}
