#include "cli/base/overwrite.h"

#include "cli/base/paths.h"
#include "common/sys.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LARGEST_ANSWER_BYTES (256 << 20)

static char *const *inputs;

static const struct kind {
    const char *flag, *name;
    const char *endings; /* with a space after each */
    const char *sign;    /* in the first bytes of what we write */
} kinds[] = {
    {"json", "JSON", ".json ", "\"schema\""},
    {"perfetto", "JSON", ".json ", "\"traceEvents\""},
    {"csv", "CSV", ".csv ", "peak_bytes"},
    {"html", "HTML", ".html .htm ", "<!DOCTYPE html>"},
    {"junit", "XML", ".xml ", "<testsuite"},
    {"folded", "folded stacks", ".folded .txt ", NULL},
    {"prometheus", "metrics", ".prom ", "bsguard_"},
};

void overwrite_protect(char *const *words)
{
    inputs = words;
}

static const struct kind *kind_of(const char *flag)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(kinds[i].flag, flag) == 0)
            return &kinds[i];
    return NULL;
}

bool overwrite_is_output(const char *flag)
{
    return kind_of(flag);
}

bool overwrite_is_same(const char *path, const char *other)
{
    struct stat file;
    if (strcmp(path, "-") == 0 || (!stat(path, &file) && !S_ISREG(file.st_mode)))
        return false;
    char *first = paths_resolve(path, NULL), *second = paths_resolve(other, NULL);
    bool is_same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return is_same;
}

static bool is_input(const struct stat *file)
{
    for (char *const *word = inputs; word && *word; word++) {
        const char *equals = strchr(*word, '=');
        struct stat named;
        if ((!stat(*word, &named) || (equals && !stat(equals + 1, &named))) &&
            named.st_dev == file->st_dev && named.st_ino == file->st_ino)
            return true;
    }
    return false;
}

static bool has_ending(const char *path, const struct kind *kind)
{
    const char *dot = strrchr(path, '.'), *found = dot ? strcasestr(kind->endings, dot) : NULL;
    return found && found[strlen(dot)] == ' ';
}

/* A line of folded stacks ends with a number, and has no sign. */
static bool has_start(const char *text, const struct kind *kind)
{
    const char *end = strchrnul(text, '\n'), *number = memrchr(text, ' ', (size_t)(end - text));
    return kind->sign
               ? strcasestr(text, kind->sign) && *text != '\177' && strncmp(text, "#!", 2) != 0
               : number && number + 1 + strspn(number + 1, "0123456789") == end;
}

/* Whether there is a file with something in it to lose. */
static bool holds_anything(const char *path, struct stat *file)
{
    return strcmp(path, "-") != 0 && strncmp(path, "/dev/std", 8) != 0 && !stat(path, file) &&
           S_ISREG(file->st_mode) && file->st_size;
}

int overwrite_check(const char *flag, const char *path, struct error *error)
{
    struct stat file;
    if (!holds_anything(path, &file))
        return 0;
    const struct kind *kind = kind_of(flag);
    char start[16384];
    sys_read_text(path, start, kind->sign ? 512 : sizeof start);
    if (is_input(&file))
        return error_set(
            error,
            "'%s' is named in the command too, and is left alone; name another file to write",
            path);
    if (!has_ending(path, kind) && !has_start(start, kind))
        return error_set(
            error, "'%s' holds something other than %s, and is left alone; name the file to write",
            path, kind->name);
    return 0;
}

bool overwrite_takes_failure(const char *path)
{
    struct stat file;
    if (!holds_anything(path, &file))
        return true;
    /* One of ours, or only its answer. Any other may be a config file. */
    json_t *old = file.st_size <= LARGEST_ANSWER_BYTES ? json_load_file(path, 0, NULL) : NULL;
    bool is_answer =
        (json_is_integer(json_object_get(old, "schema")) && json_object_get(old, "warnings")) ||
        (json_object_size(old) == 1 && json_object_get(old, "batch"));
    json_decref(old);
    return is_answer && !is_input(&file);
}
