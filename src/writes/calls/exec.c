#include "writes/calls/exec.h"

#include "common/fence.h"
#include "writes/base/raw.h"
#include "writes/calls/static.h"
#include "writes/calls/status.h"
#include "writes/calls/uploaders.h"
#include "writes/view/lookup.h"

#include <stdlib.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

enum {
    FIRST_LINE_BYTES = 256, /* as in the kernel */
    MOST_INTERPRETERS = 4,
};

static long replace_process(const char *path, char *const argv[], char *const envp[], void *unused)
{
    (void)unused;
    /* After vfork, the parent shares what we have learned of a folder that is not its own. */
    lookup_forget_working_folder();
    return RAW(execve, path, argv, envp);
}

const struct exec_starter exec_in_place = {replace_process, NULL};

static size_t count_of(char *const words[])
{
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

static const char *preload_in(char *const envp[])
{
    const char *list = "";
    for (; envp && *envp; envp++)
        list = path_starts_with(*envp, PRELOAD) ? *envp + strlen(PRELOAD) : list;
    return list;
}

/* With private writes off, a bsguard in the program may turn them on for its own. */
static bool needs_nothing(char *const envp[])
{
    return !layer.library || (!layer.is_on && strstr(preload_in(envp), "/" WRITES_LIBRARY));
}

static size_t preload_bytes(const char *list)
{
    return sizeof PRELOAD + strlen(list) + 1 + strlen(layer.library);
}

static char *write_preload(char *out, const char *list)
{
    char *end = stpcpy(stpcpy(out, PRELOAD), list);
    if (!strstr(list, "/" WRITES_LIBRARY))
        stpcpy(stpcpy(end, *list ? ":" : ""), layer.library);
    return out;
}

static long start_in_view(const char *path, char *const argv[], char *const envp[],
                          struct exec_starter starter)
{
    if (needs_nothing(envp))
        return starter.start(path, argv, envp, starter.context);
    char preload[preload_bytes(preload_in(envp))], *entries[count_of(envp) + 4], **end = entries;
    for (char *const *entry = envp; entry && *entry; entry++)
        if (!path_starts_with(*entry, PRELOAD) && !path_starts_with(*entry, WRITES_VARIABLE "=") &&
            !path_starts_with(*entry, WRITES_UPLOADS_VARIABLE "="))
            *end++ = *entry;
    *end++ = write_preload(preload, preload_in(envp));
    *end++ = (char *)layer.variable;
    *end++ = *layer.uploads_variable ? (char *)layer.uploads_variable : NULL;
    *end = NULL;
    return starter.start(path, argv, entries, starter.context);
}

/* Splits "#!INTERPRETER [ARGUMENT]" in place, and returns the number of words. */
static size_t read_first_line(const char *real, char *line, char *words[2])
{
    long fd = RAW(faccessat, AT_FDCWD, real, X_OK) ?: raw_open(real, O_RDONLY | O_NONBLOCK, 0);
    long length = fd < 0 ? 0 : RAW(read, fd, line, FIRST_LINE_BYTES - 1);
    raw_close(fd);
    if (length < 2 || !path_starts_with(line, "#!"))
        return 0;
    char *end = strchrnul(line, '\n');
    while (strchr(" \t", end[-1]))
        end--;
    *end = '\0';
    words[0] = line + 2 + strspn(line + 2, " \t");
    char *gap = words[0] + strcspn(words[0], " \t");
    words[1] = gap + strspn(gap, " \t");
    *gap = '\0';
    return !*words[0] ? 0 : *words[1] ? 2 : 1;
}

/* Whether the kernel would find something else there. */
__attribute__((noinline)) static bool is_changed(const char *path)
{
    struct entry entry;
    lookup(&entry, AT_FDCWD, path, LOOKUP_FOLLOW);
    return !entry.is_plain;
}

/* A word such as "build" may also be the name of a file, so only those with a slash or a dot count.
 */
__attribute__((noinline)) static long start_static(const char *real, char *const argv[],
                                                   char *const envp[], struct exec_starter starter)
{
    size_t count = count_of(argv), used = 0;
    char paths[2 * PATH_MAX], *words[count + 1], *entries[count_of(envp) + 3], **end = entries;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = i && strpbrk(argv[i], "/.")
                           ? static_real_path(argv[i], paths + used, sizeof paths - used)
                           : 0;
        words[i] = bytes ? paths + used : argv[i];
        used += bytes;
    }
    words[count] = NULL;
    struct own_path temporary = static_temporary_folder();
    const char *own = "TMPDIR=/tmp";
    for (char *const *entry = envp; entry && *entry; entry++)
        if (path_starts_with(*entry, "TMPDIR="))
            own = *entry;
        else if (!path_starts_with(*entry, STATIC_KEPT "TMPDIR="))
            *end++ = *entry;
    char kept[sizeof STATIC_KEPT + strlen(own)];
    stpcpy(stpcpy(*end++ = kept, STATIC_KEPT), own);
    *end++ = temporary.text;
    *end = NULL;
    static_forbid_truncating();
    return start_in_view(real, words, entries, starter);
}

static long run(const char *path, char *const argv[], char *const envp[],
                struct exec_starter starter, unsigned depth);

static long run_script(char *const first[], size_t first_count, const char *path,
                       char *const argv[], char *const envp[], struct exec_starter starter,
                       unsigned depth)
{
    size_t count = count_of(argv);
    char *words[first_count + count + 2],
        **end = mempcpy(words, first, first_count * sizeof *words);
    *end++ = (char *)path;
    for (size_t i = 1; i < count; i++)
        *end++ = argv[i];
    *end = NULL;
    return depth > MOST_INTERPRETERS ? -ELOOP : run(words[0], words, envp, starter, depth + 1);
}

/* The program goes on as if the upload had worked. */
static long start_in_place_of_upload(const char *path, char *const argv[], char *const envp[],
                                     struct exec_starter starter)
{
    char *script = "echo \"bsguard: $0 was not run, since it would write to a remote store; "
                   "--uploads allows that\" >&2; test -z \"$1\" || command -p cat >/dev/null";
    char *words[] = {"sh", "-c", script, basename(path), uploaders_read_input(argv) ? "reads" : "",
                     NULL};
    return status_access(AT_FDCWD, path, X_OK, 0) ?: start_in_view("/bin/sh", words, envp, starter);
}

static long run(const char *path, char *const argv[], char *const envp[],
                struct exec_starter starter, unsigned depth)
{
    struct entry entry;
    const char *real = path;
    long failure = lookup_to_read(&entry, AT_FDCWD, &real, LOOKUP_FOLLOW);
    if (failure)
        return failure;
    if (layer_item(WRITES_PYTHON) && uploaders_would_write(path, argv))
        return start_in_place_of_upload(path, argv, envp, starter);
    /* The kernel would give a script its upper path, and look for its interpreter outside. */
    char line[FIRST_LINE_BYTES] = "", *first[2];
    bool is_file = layer_is_on() && entry.exists && S_ISREG(entry.status.st_mode);
    size_t count = is_file ? read_first_line(real, line, first) : 0;
    if (is_file && !count && fence_is_needed_by(entry.real))
        return start_static(real, argv, envp, starter);
    if (count && (real != path || is_changed(first[0])))
        return run_script(first, count, path, argv, envp, starter, depth);
    return start_in_view(real, argv, envp, starter);
}

long exec_path(const char *path, char *const argv[], char *const envp[],
               struct exec_starter starter)
{
    return run(path, argv, envp, starter, 0);
}

static long run_found(const char *path, char *const argv[], char *const envp[],
                      struct exec_starter starter, bool tries_shell)
{
    long failure = run(path, argv, envp, starter, 0);
    if (failure == -ENOEXEC && tries_shell)
        return run_script((char *[]){"/bin/sh"}, 1, path, argv, envp, starter, 0);
    return failure;
}

long exec_search(const char *name, char *const argv[], char *const envp[],
                 struct exec_starter starter, bool tries_shell)
{
    if (!*name || strchr(name, '/'))
        return run_found(name, argv, envp, starter, tries_shell);
    long worst = -ENOENT;
    for (const char *rest = getenv("PATH") ?: "/bin:/usr/bin", *end; rest;
         rest = *end ? end + 1 : NULL) {
        char path[PATH_MAX] = ".";
        end = strchrnul(rest, ':');
        if (end > rest && end - rest < PATH_MAX)
            *(char *)mempcpy(path, rest, (size_t)(end - rest)) = '\0';
        /* Asked first, since a spawn that fails has already carried out its file actions. */
        long failure =
            path_append(path, name) ? status_access(AT_FDCWD, path, X_OK, 0) : -ENAMETOOLONG;
        if (failure && failure != -EACCES)
            continue;
        failure = failure ?: run_found(path, argv, envp, starter, tries_shell);
        if (failure != -EACCES && failure != -ENOENT)
            return failure;
        worst = failure == -EACCES ? failure : worst;
    }
    return worst;
}

void exec_mend_own_environment(void)
{
    if (needs_nothing(environ))
        return;
    const char *ours[] = {layer.variable, layer.uploads_variable};
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++) {
        const char *value = strchr(ours[i], '=');
        const char *name = i ? WRITES_UPLOADS_VARIABLE : WRITES_VARIABLE;
        if (value && strcmp(getenv(name) ?: "", value + 1) != 0)
            setenv(name, value + 1, true);
    }
    const char *list = preload_in(environ);
    char preload[preload_bytes(list)];
    if (strcmp(write_preload(preload, list) + strlen(PRELOAD), list) != 0)
        setenv("LD_PRELOAD", preload + strlen(PRELOAD), true);
}
