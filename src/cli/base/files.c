#include "cli/base/files.h"

#include "cli/base/memory.h"
#include "common/size.h"
#include "common/sys.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static int cannot_write(const char *path, struct error *error)
{
    return strcmp(path, "-") == 0 ? error_set(error, "cannot write to standard output: %m")
                                  : error_set(error, "cannot write '%s': %m", path);
}

int files_create(struct out_file *file, const char *path, unsigned how, struct error *error)
{
    *file = (struct out_file){stdout, path, how, NULL};
    if (strcmp(path, "-") == 0)
        return 0;
    if (how & FILES_REPLACE) {
        /* A suffix, because readers choose files by their endings. */
        file->draft = xasprintf("%s.%d.new", path, getpid());
        unlink(file->draft);
    }
    int fd = sys_openat(AT_FDCWD, file->draft ?: path,
                        O_WRONLY | O_CREAT | (file->draft ? O_EXCL : O_TRUNC),
                        how & FILES_PRIVATE ? 0600 : 0666);
    if ((file->stream = fd < 0 ? NULL : fdopen(fd, "w")))
        return 0;
    cannot_write(path, error);
    sys_close(fd);
    free(file->draft);
    return -1;
}

int files_finish(struct out_file *file, struct error *error)
{
    FILE *stream = file->stream;
    bool failed =
        fflush(stream) || ferror(stream) || (file->how & FILES_DURABLE && fsync(fileno(stream)));
    failed |= stream != stdout && fclose(stream);
    failed = failed || (file->draft && rename(file->draft, file->path));
    if (failed)
        cannot_write(file->path, error);
    if (failed && file->draft)
        unlink(file->draft);
    free(file->draft);
    return failed ? -1 : 0;
}

int files_check_writable(const char *path, struct error *error)
{
    struct stat status;
    bool is_named = lstat(path, &status) == 0;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)) /* opening would disturb a FIFO */
        return access(path, W_OK) ? cannot_write(path, error) : 0;
    int fd = sys_openat(AT_FDCWD, path, O_WRONLY | O_CREAT, 0666);
    if (fd < 0)
        return cannot_write(path, error);
    close(fd);
    if (!is_named)
        unlink(path);
    return 0;
}

int files_write_json(const char *path, unsigned how, const json_t *document, size_t layout,
                     struct error *error)
{
    struct out_file file;
    if (files_create(&file, path, how, error))
        return -1;
    json_dumpf(document, file.stream, layout);
    fputc('\n', file.stream);
    return files_finish(&file, error);
}

void files_touch(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    sys_close(sys_openat(AT_FDCWD, path, O_WRONLY | O_CREAT, 0600));
    free(path);
}

char *files_read_text(const char *path, size_t most_bytes, struct error *error)
{
    FILE *file = fopen(path, "re");
    char *text = xcalloc(most_bytes + 2, 1);
    size_t length = file ? fread(text, 1, most_bytes + 1, file) : 0;
    int failed = 0;
    if (!file || ferror(file))
        failed = error_set(error, "cannot read '%s': %s", path, strerror(errno));
    else if (length > most_bytes)
        failed = error_set(error, "'%s' is larger than %s", path, size_text(most_bytes).text);
    else if (strlen(text) < length)
        failed = error_set(error, "'%s' is UTF-16 or binary; save it as UTF-8", path);
    if (file)
        fclose(file);
    if (failed)
        free(text);
    return failed ? NULL : text;
}
