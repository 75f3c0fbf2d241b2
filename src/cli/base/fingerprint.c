#include "cli/base/fingerprint.h"

#include "cli/base/env.h"
#include "cli/base/fields.h"
#include "cli/base/flags.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "common/hash.h"
#include "common/sys.h"

#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define KIND "bsguard program files"
#define PATH_FORMAT "%s/program.json"
#define FOLDER_KEY "the working folder"
#define PACKAGES "/../lib/python*/site-packages/*.dist-info"
#define MOST_FILES 2000
#define MOST_FOLDERS 500
/* A folder with more entries holds data, unless the walk begins there. */
#define MOST_ENTRIES 200
/* A larger file is told by its time of change. */
#define MOST_READ_BYTES (256 << 10)
#define LEFT_OUT                                                                          \
    "@(.*|*.log|*.out|*.err|*.lock|events.out.*|__pycache__|site-packages|dist-packages|" \
    "node_modules|*bsguard-*|search.json|sweep.json|program.json)"

static uint64_t hash_of_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return 0;
    uint64_t hash = hash_add(0, (uint64_t)status.st_size);
    FILE *file = status.st_size <= MOST_READ_BYTES ? fopen(path, "re") : NULL;
    if (!file)
        return hash_add(hash_add(hash, (uint64_t)status.st_mtim.tv_sec),
                        (uint64_t)status.st_mtim.tv_nsec);
    for (int byte; (byte = getc_unlocked(file)) != EOF;)
        hash = hash_add(hash, (uint64_t)byte);
    fclose(file);
    return hash;
}

static uint64_t hash_of_names(const char *pattern)
{
    uint64_t hash = 0;
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        hash = hash_text(hash, found.gl_pathv[i]);
    globfree(&found);
    return hash;
}

static uint64_t hash_of_working_folder(void)
{
    char path[PATH_MAX];
    return hash_text(0, realpath(".", path) ?: "");
}

static json_t *stamp_of(const char *key)
{
    uint64_t hash = strcmp(key, FOLDER_KEY) == 0 ? hash_of_working_folder()
                    : strstr(key, PACKAGES)      ? hash_of_names(key)
                                                 : hash_of_file(key);
    return json_sprintf("%016" PRIx64, hash);
}

static void add(json_t *stamps, const char *key)
{
    if (!json_object_get(stamps, key) && !flags_is_output(key))
        json_object_set_new(stamps, key, stamp_of(key));
}

/* Adds the files of the folder at `index`, and its folders to the end of the list. */
static void add_folder(json_t *stamps, json_t *folders, size_t index, bool is_root)
{
    const char *folder = json_string_value(json_array_get(folders, index));
    json_t *names = json_array();
    size_t most = is_root ? MOST_FILES : MOST_ENTRIES;
    DIR *list = opendir(folder);
    for (struct dirent *entry; list && json_array_size(names) <= most && (entry = readdir(list));)
        if (fnmatch(LEFT_OUT, entry->d_name, FNM_EXTMATCH))
            json_array_append_new(names, json_sprintf("%s/%s", folder, entry->d_name));
    if (list)
        closedir(list);
    for (size_t i = 0; i < json_array_size(names) && (is_root || json_array_size(names) <= most);
         i++) {
        const char *path = json_string_value(json_array_get(names, i));
        struct stat status;
        if (stat(path, &status))
            continue;
        /* An empty file may be where a shell sends our output. */
        if (S_ISREG(status.st_mode) && status.st_size)
            add(stamps, path);
        else if (S_ISDIR(status.st_mode))
            json_array_append(folders, json_array_get(names, i));
    }
    json_decref(names);
}

/* A word may be a line for a shell, or NAME=FILE. */
static void add_named(json_t *stamps, json_t *folders, char *const *words)
{
    for (; words && *words; words++) {
        char *parts = xstrdup(*words), *state;
        for (char *part = *words; part;
             part = strtok_r(part == *words ? parts : NULL, " \t\n;&|=,'\"", &state)) {
            struct stat status;
            if (stat(part, &status) || !S_ISREG(status.st_mode))
                continue;
            add(stamps, part);
            if (strchr(part, '/') && fnmatch("*.@(py|sh)", part, FNM_EXTMATCH) == 0)
                json_array_append_new(folders,
                                      json_stringn(part, (size_t)(strrchr(part, '/') - part)));
        }
        free(parts);
    }
}

static void add_program(json_t *stamps, const char *name, const char *search_path)
{
    char *path = NULL;
    if (!paths_find_program(name, search_path, &path, &(struct error){0}) && strchr(path, '/')) {
        add(stamps, path);
        char *packages = xasprintf("%.*s" PACKAGES, (int)(strrchr(path, '/') - path), path);
        add(stamps, packages);
        free(packages);
    }
    free(path);
}

static json_t *take_stamps(char *const *command, char *const *env, char *const *more_words)
{
    json_t *stamps = json_object(), *folders = json_pack("[s]", ".");
    const struct env given = {.entries = (char **)env};
    add(stamps, FOLDER_KEY);
    add_program(stamps, *command, env_get(&given, "PATH") ?: getenv("PATH"));
    add_named(stamps, folders, command);
    add_named(stamps, folders, env);
    add_named(stamps, folders, more_words);
    char *list = xstrdup(env_get(&given, "PYTHONPATH") ?: getenv("PYTHONPATH") ?: ""), *state;
    for (char *item = strtok_r(list, ":", &state); item; item = strtok_r(NULL, ":", &state))
        json_array_append_new(folders, json_string(item));
    free(list);
    size_t roots = json_array_size(folders);
    for (size_t i = 0; i < json_array_size(folders) && i < MOST_FOLDERS; i++)
        if (i < roots || json_object_size(stamps) < MOST_FILES)
            add_folder(stamps, folders, i, i < roots);
    json_decref(folders);
    return stamps;
}

static bool has_changed(const char *key, const json_t *then)
{
    json_t *now = stamp_of(key);
    bool is_same = json_equal(now, then) || flags_is_output(key);
    json_decref(now);
    return !is_same;
}

static const char *first_change(json_t *stamps)
{
    const char *key;
    json_t *then;
    json_object_foreach (stamps, key, then)
        if (has_changed(key, then))
            return strstr(key, PACKAGES) ? "the list of Python's packages" : key;
    return NULL;
}

static bool is_code(const char *key)
{
    return !access(key, X_OK) || !fnmatch("*.@(py|sh|y?(a)ml|toml|dist-info)", key, FNM_EXTMATCH);
}

static const char *first_newer(json_t *stamps, const char *than)
{
    struct stat saved, status;
    const char *key;
    json_t *unused;
    if (stat(than, &saved))
        return NULL;
    json_object_foreach (stamps, key, unused)
        if (!stat(key, &status) && status.st_mtime > saved.st_mtime && is_code(key))
            return key;
    return NULL;
}

uint64_t fingerprint_save(const char *folder, const char *kind, char *const *command,
                          char *const *env, char *const *more_words)
{
    char *path = xasprintf(PATH_FORMAT, folder), *own = xasprintf("%s/%s.json", folder, kind);
    struct error error;
    json_t *saved = access(own, F_OK) ? NULL : fields_load(path, KIND, &error);
    json_t *now = take_stamps(command, env, more_words), *then = json_object_get(saved, "files");
    json_int_t revision = json_integer_value(json_object_get(saved, "revision"));
    /* Where no list was saved, a file's age is all that there is to go by. */
    const char *changed = then ? first_change(then) : first_newer(now, own);
    if (changed)
        output_warn("%s has changed since the %s was saved, so its trials are run again", changed,
                    kind);
    else
        json_object_update(now, then);
    if (fields_save(path, KIND,
                    json_pack("{sI so}", "revision", revision += changed != NULL, "files", now),
                    true, &error))
        output_warn("%s; --resume will miss changes to the program", error.message);
    json_decref(saved);
    free(own);
    free(path);
    return (uint64_t)revision;
}

void fingerprint_forget_outputs(const char *folder)
{
    char *path = xasprintf(PATH_FORMAT, folder);
    struct error ignored; /* the whole list then stands */
    json_t *saved = fields_load(path, KIND, &ignored), *stamps = json_object_get(saved, "files");
    const char *key;
    json_t *then;
    void *next;
    json_object_foreach_safe (stamps, next, key, then)
        if (!is_code(key) && fnmatch("*.@(json|cfg|ini|gin)", key, FNM_EXTMATCH) &&
            has_changed(key, then))
            json_object_del(stamps, key);
    if (saved)
        fields_save(path, KIND, saved, true, &ignored);
    free(path);
}
