/* Reads one trace file a record at a time, up to the first that cannot be trusted. */
#pragma once

#include "common/error.h"
#include "common/trace_format.h"

/* No descriptor stays open, so that any number of files can be read side by side. */
struct stream {
    char *path;
    struct trace_header header; /* its texts are terminated */
    uint64_t offset;            /* of the next record */
    uint64_t record_offset;     /* of the last one returned */
    const char *damage;         /* why reading ended at `offset`, if that was early */
    uint64_t discarded_bytes;
    char *buffer;
    size_t buffer_start, buffer_end;
};

enum stream_opening {
    STREAM_OPEN,
    STREAM_UNREADABLE,    /* missing, cut inside its header, or not a trace */
    STREAM_OTHER_VERSION, /* a trace, which another release can read */
};

/* Unless it returns STREAM_OPEN, the error is set and there is nothing to close. */
enum stream_opening stream_open(struct stream *stream, const char *path, struct error *error);

/* A record that is whole, of the right size for its type, and with its text terminated; NULL at the
 * end. It lasts until the next call. */
const struct trace_record *stream_next(struct stream *stream);

/* Once the end has been reached, takes in what a running process has added since. */
void stream_refresh(struct stream *stream);

/* Gives the disk back the room of the records that have been read. They are lost. */
void stream_discard_read(struct stream *stream);

/* Ends the stream at the last record returned, which makes no sense after those before it. */
void stream_reject(struct stream *stream, const char *damage);

void stream_close(struct stream *stream);

/* Makes text from a file safe for a terminal: control characters become "?". Returns `text`. */
char *stream_clean_text(char *text);
