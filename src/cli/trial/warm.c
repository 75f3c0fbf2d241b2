#include "cli/trial/warm.h"

#include "cli/base/alias.h"
#include "cli/base/memory.h"
#include "cli/base/scratch.h"
#include "cli/job/private.h"
#include "cli/process/adopted.h"
#include "cli/process/descendants.h"
#include "cli/writes/layer.h"
#include "common/sys.h"
#include "common/writes_layout.h"

#include <argz.h>
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define GRACE_NS (200 * MS_NS)
#define START_MAX_BYTES (4 * MIB)

const char *const start_names[] = {[START_AUTO] = "auto", [START_COLD] = "cold", NULL};

struct warm *warm_open(const struct request *request, const char *folder)
{
    struct error ignored; /* the first trial meets the same, and reports it */
    struct warm *warm = xcalloc(1, sizeof *warm);
    /* They get the trials' libraries, but no trace, and write through to nothing of the user's. */
    warm->guard = request->guard;
    warm->guard.settings.text[SETTING_TRACE].length = 0;
    if (!writes_are_off(&warm->guard.writes))
        warm->guard.writes.through = NULL;
    warm->site = alias_startup_site(&ignored);
    warm->given = request->env;
    warm->log_path = folder ? xasprintf("%s/" WARM_LOG_FILE, folder) : NULL;
    if (warm->site && descendants_can_be_found() &&
        (warm->folder = scratch_make(NULL, "warm", &ignored)))
        return warm;
    warm_close(warm);
    return NULL;
}

/* Not before a parent is wanted, since a ledger takes shared memory that the program may need. */
static bool open_job(struct warm *warm)
{
    struct error ignored;
    struct private_places own = {.journal = warm->folder};
    if (!warm->job.file.ledger)
        warm->is_ready =
            !job_open_with(&warm->job, &warm->guard, warm->given, &ignored) &&
            job_make_trial(&warm->job, &ignored) &&
            (layer_is_inherited() || (warm->layer = layer_make(NULL, false, &ignored))) &&
            !private_apply(&warm->job, "", &warm->guard.writes, warm->layer, own, &ignored);
    return warm->is_ready;
}

void warm_join(const struct warm *warm, struct env *env)
{
    env_prepend(env, "PYTHONPATH", warm->site);
    env_set(env, setting_table[SETTING_WARM].variable, "%s", warm->folder);
}

static bool holds(char *const *entries, const char *entry)
{
    while (*entries && strcmp(*entries, entry) != 0)
        entries++;
    return *entries;
}

/* The trial's, but with a ledger, a card and a layer of its own. */
static struct env variables_like(const struct warm *warm, char *const *trials)
{
    struct env env;
    env_init(&env, trials);
    env_unset(&env, setting_table[SETTING_TRACE].variable);
    for (char **entry = warm->job.env.entries; *entry; entry++)
        if (!holds(environ, *entry) && !holds(warm->given, *entry) && fnmatch("LD_*", *entry, 0))
            env_put(&env, *entry);
    return env;
}

static void remove_leftovers(const void *context)
{
    const struct warm *warm = context;
    job_remove_leftovers(&warm->job);
    scratch_remove(warm->layer);
    scratch_remove(warm->folder);
}

/* The file holds the working folder, the command, an empty word and the variables. */
static void start_parent(struct warm *warm, const char *path, int socket_fd)
{
    char *text = xcalloc(START_MAX_BYTES, 1);
    int fd = sys_openat(AT_FDCWD, path, O_RDONLY, 0);
    ssize_t count = read(fd, text, START_MAX_BYTES - 1);
    sys_close(fd);
    size_t length = count > 0 ? (size_t)count : 0, end = 1;
    char **words = xcalloc(argz_count(text, length) + 3, sizeof *words);
    argz_extract(text, length, words);
    while (words[end] && *words[end])
        end++;
    words[end] = NULL;
    struct env env = variables_like(warm, words + end + 1);
    env_set(&env, "BSGUARD_WARM_PARENT", "%d:%s%s", socket_fd, warm->layer ?: "",
            warm->layer ? "/" WRITES_FILES : "");
    if (warm->log_path && !warm->transcript.log)
        warm->transcript.log = transcript_open_log(warm->log_path);
    struct child_spec spec = {words + 1,
                              env.entries,
                              GRACE_NS,
                              .on_output = transcript_keep,
                              .context = &warm->transcript,
                              .on_orphaned = remove_leftovers,
                              .orphan_context = warm,
                              .folder = words[0]};
    warm->count += end > 1 && !child_start(&warm->parents[warm->count], &spec, &(struct error){0});
    env_free(&env);
    free(words);
    free(text);
}

void warm_poll(struct warm *warm)
{
    if (!warm)
        return;
    DIR *list = opendir(warm->folder);
    for (struct dirent *entry;
         list && warm->count < WARM_MOST_PARENTS && (entry = readdir(list));) {
        char path[PATH_MAX], name[sizeof entry->d_name + 8];
        snprintf(path, sizeof path, "%s/%s", warm->folder, entry->d_name);
        snprintf(name, sizeof name, "%s.socket", entry->d_name);
        /* That fails from the second time on. */
        int fd = fnmatch("*.start", entry->d_name, 0)
                     ? -1
                     : adopted_listen(warm->folder, name, SOCK_STREAM);
        if (fd >= 0 && open_job(warm))
            start_parent(warm, path, fd);
        sys_close(fd);
    }
    if (list)
        closedir(list);
    for (struct child *parent = warm->parents; parent < warm->parents + warm->count; parent++) {
        child_wait(&parent, 1, 0);
        /* Its imports are stopped short of CUDA, but a .pth file is not. */
        if (warm->job.file.ledger->totals.processes)
            child_stop(parent);
    }
}

void warm_drop_complaints(char *output)
{
    static const char pattern[] = "@(nanobind: | - leaked | - ... skipped |See https://nanobind.)*";
    char *kept = output;
    for (char *line = output, *end; *line; line = end) {
        end = strchrnul(line, '\n');
        end += *end != '\0';
        if (fnmatch(pattern, line, FNM_EXTMATCH))
            kept = (char *)memmove(kept, line, (size_t)(end - line)) + (end - line);
    }
    *kept = '\0';
}

void warm_close(struct warm *warm)
{
    if (!warm)
        return;
    for (size_t i = 0; i < warm->count; i++)
        child_finish(&warm->parents[i]);
    if (warm->transcript.log)
        fclose(warm->transcript.log);
    if (warm->job.file.ledger)
        job_close(&warm->job);
    layer_drop(warm->layer);
    scratch_remove(warm->folder);
    free(warm->folder);
    free(warm->layer);
    free(warm->site);
    free(warm->log_path);
    free(warm);
}
