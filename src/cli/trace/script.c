#include "cli/trace/script.h"

#include "cli/base/memory.h"
#include "cli/trace/stream.h"
#include "common/sys.h"
#include "common/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    SOURCE_MAX_BYTES = 16 << 20,
    QUOTE_MAX_BYTES = 100,
};

/* The first match counts. */
static const struct {
    const char *file, *function;
    enum script_owner owner;
} owners[] = {
    {"*/bsguard/sim/*", "*", SCRIPT_PLUMBING},
    {"*/bsguard/miniature/*", "*", SCRIPT_PLUMBING},
    {"*/bsguard/startup/*", "*", SCRIPT_PLUMBING},
    {"<frozen *>", "*", SCRIPT_PLUMBING},
    {"*/torch/nn/modules/module.py", "*_call_impl", SCRIPT_PLUMBING},
    {"*/torch/nn/modules/module.py", "inner", SCRIPT_PLUMBING},
    {"*/torch/utils/_contextlib.py", "*", SCRIPT_PLUMBING},
    {"*/torch/_ops.py", "*", SCRIPT_PLUMBING},
    {"*/@(site|dist)-packages/torch/*", "*", SCRIPT_FRAMEWORK},
    {"*/@(site|dist)-packages/*", "*", SCRIPT_LIBRARY},
    {"*/torch/@(_*.py|_*/*|nn/*|optim/*|autograd/*)", "*", SCRIPT_FRAMEWORK}, /* built in place */
    {"*/lib*/python3.*/*", "*", SCRIPT_FRAMEWORK},
    {"*/torchinductor_*/*", "*", SCRIPT_FRAMEWORK},
    {"<string>", "__*__", SCRIPT_FRAMEWORK}, /* a dataclass's methods */
    {"<eval_with_key>*", "*", SCRIPT_FRAMEWORK},
};

static enum script_owner owner_of(const char *file, const char *function)
{
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++)
        if (!fnmatch(owners[i].file, file, FNM_EXTMATCH) &&
            !fnmatch(owners[i].function, function, 0))
            return owners[i].owner;
    return SCRIPT_USER;
}

static const char *short_name(const char *file)
{
    const char *package = strstr(file, "site-packages/") ?: strstr(file, "dist-packages/"),
               *name = basename(file);
    if (package)
        return strchr(package, '/') + 1;
    if (strncmp(name, "__", 2) != 0 || name == file)
        return name;
    const char *slash = memrchr(file, '/', (size_t)(name - 1 - file));
    return slash ? slash + 1 : file;
}

const struct script_frame *script_frame_get(struct map *frames, const struct trace_line *record)
{
    const char *function = record->names, *file = strchr(function, '\0') + 1;
    int line = record->line < INT_MAX ? (int)record->line : INT_MAX;
    struct map_entry *entry =
        map_get(frames, hash_text(hash_text(0, function), file), (uint32_t)line);
    if (entry->pointer)
        return entry->pointer;
    struct script_frame *frame = entry->pointer = xcalloc(1, sizeof *frame);
    frame->place = (struct place_in_code){.function = stream_clean_text(xstrdup(function)),
                                          .file = stream_clean_text(xstrdup(file)),
                                          .line = line,
                                          .object_name = ""};
    frame->owner = owner_of(file, function);
    frame->place.text =
        xasprintf("%s (%s:%d)", frame->place.function, short_name(frame->place.file), line);
    return frame;
}

void script_frames_free(struct map *frames)
{
    for (struct map_entry *entry = NULL; (entry = map_next(frames, entry));) {
        struct script_frame *frame = entry->pointer;
        free(frame->place.function);
        free(frame->place.file);
        free(frame->place.text);
        free(frame);
    }
    map_free(frames);
}

static char *quote(const char *line)
{
    struct span text = span_trim(span_of(line + (strncmp(line, "\xef\xbb\xbf", 3) ? 0 : 3)));
    size_t length = MIN(text.length, (size_t)QUOTE_MAX_BYTES);
    while (length && length < text.length && (text.start[length] & 0xc0) == 0x80)
        length--; /* to the start of a letter */
    return stream_clean_text(
        xasprintf("%.*s%s", (int)length, text.start, length < text.length ? "..." : ""));
}

char *script_source(const struct script_frame *frame, uint64_t unix_ns)
{
    struct stat status;
    const char *path = frame->place.file;
    if (*path != '/' || stat(path, &status) || !S_ISREG(status.st_mode) ||
        status.st_size > SOURCE_MAX_BYTES ||
        (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec > unix_ns)
        return NULL;
    FILE *file = fopen(path, "re");
    char *line = NULL, *source = NULL;
    size_t capacity = 0;
    for (int number = 1; file && !source && getline(&line, &capacity, file) > 0; number++)
        if (number == frame->place.line)
            source = quote(line);
    free(line);
    if (file)
        fclose(file);
    return source;
}
