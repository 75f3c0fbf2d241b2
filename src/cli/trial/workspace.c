#include "cli/trial/workspace.h"

#include "cli/base/files.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/trial/transcript.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define TEMPLATE_MAX_BYTES (16 * MIB)

int workspace_read_template(struct config_template *config, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "cannot read '%s': %s", path, strerror(errno));
    *config = (struct config_template){path, xcalloc(TEMPLATE_MAX_BYTES + 2, 1)};
    size_t length = fread(config->text, 1, TEMPLATE_MAX_BYTES + 1, file);
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return error_set(error, "cannot read '%s': %s", path, strerror(cause));
    if (length > TEMPLATE_MAX_BYTES)
        return error_set(error, "'%s' is larger than %s", path, size_text(TEMPLATE_MAX_BYTES).text);
    if (strlen(config->text) < length)
        return error_set(error, "'%s' is UTF-16 or binary; save it as UTF-8", path);
    return 0;
}

static char *make_numbered_folder(const char *parent, const char *label, struct error *error)
{
    unsigned long last = 0;
    DIR *list = opendir(parent);
    for (struct dirent *entry; list && (entry = readdir(list));) {
        char *end;
        unsigned long number = strtoul(entry->d_name, &end, 10);
        if (end == entry->d_name + 3 && *end == '-' && number > last)
            last = number;
    }
    if (list)
        closedir(list);
    for (;;) {
        char *path = xasprintf("%s/%03lu-%s", parent, ++last, label);
        if (mkdir(path, 0777) == 0)
            return path;
        int cause = errno;
        error_set(error, "cannot make %s: %s", path, strerror(cause));
        free(path);
        if (cause != EEXIST)
            return NULL;
    }
}

int workspace_open(struct workspace *space, const char *parent, const char *label,
                   struct error *error)
{
    *space = (struct workspace){.folder = make_numbered_folder(parent, label, error)};
    if (!space->folder)
        return -1;
    space->log_path = xasprintf("%s/" TRANSCRIPT_FILE, space->folder);
    space->tmp = xasprintf("%s/tmp", space->folder);
    if (mkdir(space->tmp, 0777) || !(space->log = fopen(space->log_path, "we")))
        return error_set(error, "cannot write %s: %m", space->folder);
    return 0;
}

static int write_config(const struct workspace *space, struct point point, const char *template,
                        struct error *error)
{
    char *folder = xasprintf("%s/config", space->folder), *text = point_fill(point, template);
    mkdir(folder, 0700);
    struct out_file file;
    int result = files_create(&file, space->config, 0, error);
    if (!result) {
        fputs(text, file.stream);
        result = files_finish(&file, error);
    }
    free(text);
    free(folder);
    return result;
}

/* Traces of several trials in one folder would read as one program. */
static void separate_trace(struct workspace *space, struct guard_options *guard)
{
    struct span chosen = guard->settings.text[SETTING_TRACE];
    if (!chosen.length)
        return;
    char *parent = xasprintf("%.*s", (int)chosen.length, chosen.start);
    mkdir(parent, 0777);
    space->trace = xasprintf("%s/%s", parent, basename(space->folder));
    guard_set(guard, SETTING_TRACE, space->trace);
    free(parent);
}

int workspace_fill(struct workspace *space, struct point point,
                   const struct config_template *config, struct request *request,
                   struct error *error)
{
    struct point_value *values = xcalloc(point.count + 2, sizeof *values);
    point.values = memcpy(values, point.values, point.count * sizeof *values);
    values[point.count++] = (struct point_value){POINT_TMP, space->tmp};
    if (config->path) {
        /* The copy keeps its name, by which programs tell the format. */
        space->config = xasprintf("%s/config/%s", space->folder, basename(config->path));
        values[point.count++] = (struct point_value){POINT_CONFIG, space->config};
    }
    request->argv = space->argv = point_fill_words(point, request->argv);
    request->env = space->env = point_fill_words(point, request->env);
    separate_trace(space, &request->guard);
    int result = config->path ? write_config(space, point, config->text, error) : 0;
    free(values);
    return result;
}

void workspace_close(struct workspace *space)
{
    if (space->log && (ferror(space->log) | fclose(space->log)))
        output_warn("the trials' output could not all be kept; is the disk full?");
    if (space->tmp)
        paths_remove_tree(space->tmp);
    free(space->folder);
    free(space->log_path);
    free(space->tmp);
    free(space->config);
    free(space->trace);
    point_free_words(space->argv);
    point_free_words(space->env);
}
