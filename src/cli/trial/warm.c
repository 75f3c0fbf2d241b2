#include "cli/trial/warm.h"

#include "cli/base/alias.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/base/scratch.h"
#include "cli/job/private.h"
#include "cli/process/descendants.h"
#include "cli/trial/python_command.h"
#include "cli/writes/layer.h"
#include "common/sys.h"
#include "common/writes_layout.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define GRACE_NS (200 * MS_NS)

/* These are read before Python runs any code of ours. */
static bool is_read_at_start(const char *entry)
{
    static const char *const prefixes[] = {"PYTHON", "LD_", "PATH=", "LC_", "LANG=", "MALLOC_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(entry, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* Takes the varying variables out of `env`, and lists their names. False if one cannot wait. */
static bool hide_variables(struct warm *warm, struct env *env, char *const *given,
                           struct point varying)
{
    struct xtext names;
    FILE *out = xtext_open(&names);
    bool suits = true;
    for (; *given; given++) {
        char *name = xstrdup(*given), *value = name;
        strsep(&value, "=");
        if (point_shows_in(varying, value)) {
            suits &= !is_read_at_start(*given);
            fprintf(out, "%s=", name);
            env_unset(env, name);
        }
        free(name);
    }
    warm->varying = xtext_close(&names);
    return suits;
}

/* The varying words are left empty. False if one of them says which program is run. */
static bool hide_arguments(struct warm *warm, char *const *argv, struct point varying)
{
    size_t count = 0, length = python_command_length(argv, env_get(&warm->job.env, "PATH"));
    while (argv[count])
        count++;
    warm->delegate.word_count = count;
    warm->argv = xcalloc(count + 1, sizeof *warm->argv);
    for (size_t i = 0; i < count; i++) {
        if (i < length && point_shows_in(varying, argv[i]))
            return false;
        warm->argv[i] = point_shows_in(varying, argv[i]) ? "" : argv[i];
    }
    return length;
}

/* It has the trials' libraries, but writes through to nothing of the user's. */
static bool keep_private(struct warm *warm, const struct request *request, struct point varying)
{
    struct error ignored;
    struct writes_options options = request->guard.writes;
    if (!writes_are_off(&options))
        options.through = NULL;
    return hide_variables(warm, &warm->job.env, request->env, varying) &&
           (layer_is_inherited() || (warm->layer = layer_make(NULL, false, &ignored))) &&
           !private_apply(&warm->job, *request->argv, &options, warm->layer,
                          (struct private_places){0}, &ignored);
}

static void remove_leftovers(const void *context)
{
    const struct warm *warm = context;
    job_remove_leftovers(&warm->job);
    scratch_remove(warm->layer);
}

static char *find_site(void)
{
    struct error ignored;
    char *package = paths_own(OWN_WARM, &ignored);
    char *site = package ? xasprintf("%s/site", package) : NULL;
    char *alias = site ? alias_for_loader(site, &ignored) : NULL;
    free(site);
    free(package);
    return alias;
}

void warm_open(struct warm *warm, const struct request *request, struct point varying,
               const char *folder)
{
    struct error ignored; /* the first trial meets the same, and reports it */
    *warm = (struct warm){.phase = WARM_WAITING, .parent.gone = true, .delegate.socket_fd = -1};
    /* It gets the trials' libraries, but no trace: that would be a folder with no trial. */
    struct guard_options guard = request->guard;
    guard.settings.text[SETTING_TRACE].length = 0;
    if (!descendants_can_be_found() || job_open_with(&warm->job, &guard, request->env, &ignored) ||
        !job_make_trial(&warm->job, &ignored) || !keep_private(warm, request, varying) ||
        !hide_arguments(warm, request->argv, varying) || !(warm->site = find_site())) {
        warm_close(warm);
        return;
    }
    warm->journal = xasprintf("%s/imports", warm->job.rings);
    warm->log_path = xasprintf("%s/" WARM_LOG_FILE, folder);
}

static void load_hook(const struct warm *warm, struct env *env)
{
    env_prepend(env, "PYTHONPATH", warm->site);
    env_set(env, "BSGUARD_WARM_JOURNAL", "%s", warm->journal);
}

static bool start_parent(struct warm *warm)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return false;
    warm->delegate.socket_fd = sockets[0];
    fcntl(sockets[1], F_SETFD, 0);
    struct env env;
    env_init(&env, warm->job.env.entries);
    load_hook(warm, &env);
    env_set(&env, "BSGUARD_WARM_SOCKET", "%d", sockets[1]);
    env_set(&env, "BSGUARD_WARM_VARYING", "%s", warm->varying);
    env_set(&env, "BSGUARD_WARM_FILES", "%s%s", warm->layer ?: "",
            warm->layer ? "/" WRITES_FILES : "");
    warm->transcript.log = transcript_open_log(warm->log_path);
    struct child_spec spec = {
        .argv = warm->argv,
        .env = env.entries,
        .grace_ns = GRACE_NS,
        .on_output = transcript_keep,
        .context = &warm->transcript,
        .on_orphaned = remove_leftovers,
        .orphan_context = warm,
    };
    struct error ignored;
    int code = child_start(&warm->parent, &spec, &ignored);
    close(sockets[1]);
    env_free(&env);
    return !code;
}

void warm_poll(struct warm *warm)
{
    /* A Python that did not load our module would run the program, with empty arguments. */
    if (warm->phase == WARM_WAITING && access(warm->journal, F_OK) == 0) {
        warm->phase = WARM_RUNNING;
        warm->parent.exited = !start_parent(warm);
    }
    if (warm->phase != WARM_RUNNING)
        return;
    struct child *parent = &warm->parent;
    child_wait(&parent, 1, 0);
    /* Its imports are stopped short of CUDA, but a sitecustomize or a process of theirs is not. */
    if (parent->exited || warm->job.file.ledger->totals.processes)
        warm_close(warm);
}

static bool holds(const struct env *env, const char *entry)
{
    for (size_t i = 0; i < env->count; i++)
        if (strcmp(env->entries[i], entry) == 0)
            return true;
    return false;
}

const struct delegate *warm_join(struct warm *warm, struct env *env)
{
    if (warm->phase == WARM_WAITING)
        load_hook(warm, env);
    if (warm->phase != WARM_RUNNING)
        return NULL;
    /* Only these, since Python and its libraries have changed others since the parent started. */
    char **entries = xcalloc(env->count + 1, sizeof *entries);
    for (size_t i = 0, count = 0; i < env->count; i++)
        if (!holds(&warm->job.env, env->entries[i]))
            entries[count++] = env->entries[i];
    env_free(&warm->differences);
    env_init(&warm->differences, entries);
    free(entries);
    warm->delegate.variables = warm->differences.entries;
    return &warm->delegate;
}

void warm_close(struct warm *warm)
{
    if (warm->phase == WARM_CLOSED)
        return;
    child_finish(&warm->parent);
    sys_close(warm->delegate.socket_fd);
    if (warm->transcript.log) {
        transcript_end(&warm->transcript);
        fclose(warm->transcript.log);
    }
    if (warm->job.file.ledger)
        job_close(&warm->job);
    env_free(&warm->differences);
    layer_drop(warm->layer);
    free(warm->layer);
    free(warm->argv);
    free(warm->site);
    free(warm->journal);
    free(warm->log_path);
    free(warm->varying);
    *warm = (struct warm){0};
}
