#include "writes/base/reader.h"

#include "writes/base/path.h"
#include "writes/base/raw.h"

void reader_open(struct reader *reader, const char *path)
{
    *reader = (struct reader){.fd = raw_open(path, O_RDONLY | O_DIRECTORY, 0)};
}

const struct dirent64 *reader_next(struct reader *reader)
{
    while (reader->fd >= 0) {
        if (reader->at < reader->length) {
            const struct dirent64 *entry = (const void *)(reader->entries + reader->at);
            reader->at += entry->d_reclen;
            if (!path_is_dots(entry->d_name))
                return entry;
            continue;
        }
        reader->at = 0;
        reader->length = RAW(getdents64, reader->fd, reader->entries, sizeof reader->entries);
        if (reader->length <= 0)
            reader_close(reader);
    }
    return NULL;
}

void reader_close(struct reader *reader)
{
    raw_close(reader->fd);
    reader->fd = -EBADF;
}
