/* stdio and temporary files, which libc opens without passing any hook. */
#include "writes/calls/names.h"
#include "writes/calls/open.h"
#include "writes/entry/hook.h"
#include "writes/view/deferred.h"
#include "writes/view/unfinished.h"

#include <stdio.h>
#include <stdio_ext.h>
#include <unistd.h>

#define PATTERN "XXXXXX"

static int flags_of(const char *mode)
{
    int flags = *mode == 'r' ? O_RDONLY : O_WRONLY | O_CREAT | (*mode == 'a' ? O_APPEND : O_TRUNC);
    for (; *mode && *mode != ','; mode++) {
        flags = *mode == '+' ? (flags & ~O_ACCMODE) | O_RDWR : flags;
        flags |= *mode == 'x' ? O_EXCL : *mode == 'e' ? O_CLOEXEC : 0;
    }
    return flags;
}

static ssize_t read_deferred(void *fd, char *out, size_t size)
{
    return read((int)(long)fd, out, size);
}

static ssize_t write_deferred(void *fd, const char *bytes, size_t size)
{
    size_t done = 0;
    for (ssize_t count;
         done < size && (count = write((int)(long)fd, bytes + done, size - done)) > 0;)
        done += (size_t)count;
    return (ssize_t)done;
}

static int seek_deferred(void *fd, off64_t *offset, int whence)
{
    return (*offset = raw_result(RAW(lseek, fd, *offset, whence))) < 0 ? -1 : 0;
}

static int close_deferred(void *fd)
{
    return (int)raw_result(RAW(close, fd));
}

/* A stream that writes through our hook, and still has a descriptor for fileno. */
static FILE *stream_of_deferred(long fd, const char *mode)
{
    static const cookie_io_functions_t functions = {read_deferred, write_deferred, seek_deferred,
                                                    close_deferred};
    FILE *stream = fopencookie((void *)fd, mode, functions);
    if (stream)
        stream->_fileno = (int)fd;
    if (stream && *mode == 'a') {
        RAW(fcntl, fd, F_SETFL, RAW(fcntl, fd, F_GETFL) | O_APPEND);
        RAW(lseek, fd, 0, strchr(mode, '+') ? SEEK_CUR : SEEK_END);
    }
    return stream;
}

HOOK(FILE *, fdopen, (int fd, const char *mode))
{
    return flags_of(mode) & O_ACCMODE && deferred_is(fd) ? stream_of_deferred(fd, mode)
                                                         : NEXT(fdopen)(fd, mode);
}

HOOK(FILE *, freopen, (const char *path, const char *mode, FILE *stream))
{
    struct entry entry;
    struct fd_path own = path_of_fd(fileno(stream));
    path = path ?: own.text;
    long way = open_prepare(&entry, AT_FDCWD, &path, flags_of(mode), false);
    /* An empty path fails too, and leaves the stream as a failure should. */
    stream = NEXT(freopen)(way < 0 ? "" : path, mode, stream);
    raw_result(way);
    return stream;
}
ALIAS(freopen64, freopen);

HOOK(FILE *, fopen, (const char *path, const char *mode))
{
    if (!layer_is_on() || !*mode || !strchr("rwa", *mode))
        return NEXT(fopen)(path, mode);
    int flags = flags_of(mode);
    FILE *stream = !(flags & O_ACCMODE) && layer_only_adds() ? NEXT(fopen)(path, mode) : NULL;
    if (stream)
        return stream;
    if (strchr(mode, ',')) { /* only fopen itself takes a character set */
        struct entry entry;
        return raw_result(open_prepare(&entry, AT_FDCWD, &path, flags, false)) < 0
                   ? NULL
                   : NEXT(fopen)(path, mode);
    }
    long fd = raw_result(open_at(AT_FDCWD, path, flags, DEFFILEMODE));
    if (fd >= 0 && flags & O_APPEND && (flags & O_ACCMODE) == O_WRONLY)
        RAW(lseek, fd, 0, SEEK_END);
    stream = fd < 0 ? NULL : hook_fdopen((int)fd, mode);
    if (!stream)
        raw_close(fd);
    return stream;
}
ALIAS(fopen64, fopen);

HOOK(int, fclose, (FILE * stream))
{
    int failed = unfinished_any() && __fpending(stream) && fflush(stream);
    if (!failed)
        unfinished_end(stream->_fileno);
    return NEXT(fclose)(stream) ?: failed ? EOF : 0;
}

/* Makes a file, or with negative flags a folder. */
static long make_temporary(char *pattern, int suffix_length, int flags)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    long start = (long)strlen(pattern) - suffix_length - (long)strlen(PATTERN), result = -EEXIST;
    if (suffix_length < 0 || start < 0 || !path_starts_with(pattern + start, PATTERN))
        return -EINVAL;
    for (int tries = 0; result == -EEXIST && tries < TMP_MAX; tries++) {
        uint64_t random = hash_mix((uint64_t)RAW(gettid, 0) << 32 | (uint64_t)tries);
        RAW(getrandom, &random, sizeof random, 1 /* GRND_NONBLOCK */);
        for (size_t i = 0; i < strlen(PATTERN); i++, random /= strlen(letters))
            pattern[(size_t)start + i] = letters[random % strlen(letters)];
        result = flags < 0
                     ? names_make_folder(AT_FDCWD, pattern, S_IRWXU)
                     : open_at(AT_FDCWD, pattern, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL,
                               S_IRUSR | S_IWUSR);
    }
    return result;
}

HOOK_AS(int, mkstemp, (char *pattern), make_temporary(pattern, 0, 0))
HOOK_AS(int, mkstemps, (char *pattern, int suffix), make_temporary(pattern, suffix, 0))
HOOK_AS(int, mkostemp, (char *pattern, int flags), make_temporary(pattern, 0, flags))
HOOK_AS(int, mkostemps, (char *pattern, int suffix, int flags),
        make_temporary(pattern, suffix, flags))
ALIAS(mkstemp64, mkstemp);
ALIAS(mkstemps64, mkstemps);
ALIAS(mkostemp64, mkostemp);
ALIAS(mkostemps64, mkostemps);

HOOK(char *, mkdtemp, (char *pattern))
{
    return raw_result(make_temporary(pattern, 0, -1)) ? NULL : pattern;
}

HOOK(FILE *, tmpfile, (void))
{
    char path[] = P_tmpdir "/tmpf" PATTERN;
    int fd = hook_mkstemp(path);
    if (fd < 0)
        return NULL;
    names_remove(AT_FDCWD, path, 0);
    return hook_fdopen(fd, "w+");
}
ALIAS(tmpfile64, tmpfile);
