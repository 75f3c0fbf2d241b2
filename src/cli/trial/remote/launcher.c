#include "cli/trial/remote/launcher.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/process/child.h"
#include "cli/process/interrupt.h"
#include "cli/trial/remote/node.h"
#include "cli/trial/transcript.h"
#include "common/sys.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define LOOK_NS (50 * MS_NS)
/* For the nodes to end their trees and wait for their memory. */
#define STOP_NS (30 * SECOND_NS)
/* For the launcher to end after its tasks have. */
#define EXIT_NS (5 * SECOND_NS)

struct launch {
    struct child child;
    struct transcript transcript;
    const char *folder;
};

static int start(struct launch *launch, const struct launcher *launcher,
                 const struct request *request, struct error *error)
{
    char *self = paths_own(OWN_COMMAND, error);
    if (!self || request_save(request, launch->folder, error)) {
        free(self);
        return EXIT_OWN_ERROR;
    }
    size_t count = 0;
    while (launcher->words[count])
        count++;
    char **argv = xcalloc(count + 4, sizeof *argv);
    memcpy(argv, launcher->words, count * sizeof *argv);
    argv[count] = self;
    argv[count + 1] = NODE_COMMAND;
    argv[count + 2] = (char *)launch->folder;
    struct child_spec spec = {argv, environ, .on_output = transcript_take,
                              .context = &launch->transcript};
    int result = child_start(&launch->child, &spec, error);
    free(argv);
    free(self);
    return result;
}

static struct launch *launch_new(const char *folder, FILE *log)
{
    struct launch *launch = xcalloc(1, sizeof *launch);
    launch->folder = folder;
    launch->transcript.log = log;
    return launch;
}

static void relay_for(struct launch *launch, uint64_t duration_ns)
{
    struct child *child = &launch->child;
    uint64_t end_ns = sys_now_ns() + duration_ns;
    for (uint64_t now_ns; !child->exited && (now_ns = sys_now_ns()) < end_ns;)
        child_wait(&child, 1, end_ns - now_ns);
}

static int is_report(const struct dirent *entry)
{
    return fnmatch(NODE_REPORT_PATTERN, entry->d_name, 0) == 0;
}

static json_t *read_reports(const char *folder)
{
    json_t *reports = json_array();
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_report, alphasort);
    for (int i = 0; i < count; i++) {
        struct error ignored;
        char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        json_array_append_new(reports, fields_load(path, NODE_REPORT_KIND, &ignored));
        free(path);
        free(entries[i]);
    }
    free(entries);
    return reports;
}

static int read_cards(const json_t *reports, struct cards *cards, struct error *error)
{
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        const char *message = json_string_value(json_object_get(report, "error"));
        if (message && *message) {
            error_set(error, "%s", message);
            return json_is_true(json_object_get(report, "no_driver")) ? CARDS_NO_DRIVER : -1;
        }
        if (cards_unpack(cards, json_object_get(report, "cards"), error))
            return -1;
    }
    return 0;
}

int launcher_probe(struct launcher *launcher, const struct request *request, const char *folder,
                   FILE *log, struct cards *cards, struct error *error)
{
    struct launch *launch = launch_new(folder, log);
    int result = start(launch, launcher, request, error);
    if (result) {
        free(launch);
        return result;
    }
    uint64_t end_ns = sys_now_ns() + request->timeout_ns + STOP_NS;
    while (!launch->child.exited && !interrupt_signal() && sys_now_ns() < end_ns)
        relay_for(launch, LOOK_NS);
    bool exited = launch->child.exited;
    child_finish(&launch->child);
    transcript_end(&launch->transcript);

    json_t *reports = read_reports(folder);
    launcher->tasks = json_array_size(reports);
    if (!exited)
        result = error_set(error, "the launcher did not start its tasks within --timeout; if it "
                                  "waits in a queue, run the search inside an allocation");
    else if (launch->child.status)
        result = error_set(error, "the launcher %s", child_status_text(launch->child.status).text);
    else if (!launcher->tasks)
        result = error_set(error, "the launcher ended, and no node has reported; it must run the "
                                  "command added to it, and wait for it");
    else
        result = read_cards(reports, cards, error);
    json_decref(reports);
    free(launch);
    return result;
}

/* Under --step-regex one rank often prints for all, so a node that shows no steps is not waited
 * for once it has allocated. */
static bool is_done(const struct observation *node, const struct request *request)
{
    return node->reached || node->exited ||
           (request->step_regex && !node->steps && node->allocations);
}

/* Returns how many tasks have reported. */
static size_t gather(const struct launch *launch, const struct launcher *launcher,
                     const struct request *request, struct observation *seen)
{
    *seen = (struct observation){0};
    json_t *reports = read_reports(launch->folder);
    size_t count = json_array_size(reports), exited = 0, done = 0, reached = 0, cleaned_up = 0;
    for (size_t i = 0; i < count; i++) {
        struct observation node = {0};
        struct error ignored;
        fields_unpack(observation_fields, json_array_get(reports, i), &node, &ignored);
        observation_merge(seen, &node);
        exited += node.exited;
        reached += node.reached;
        done += is_done(&node, request);
        cleaned_up += node.cleaned_up;
    }
    json_decref(reports);
    struct observation own = {.messages = launch->transcript.messages};
    observation_merge(seen, &own);

    bool complete = count >= launcher->tasks;
    seen->reached = complete && reached && done == count;
    seen->cleaned_up = complete && cleaned_up == count;
    seen->exited = seen->status || seen->start_code || (complete && exited == count);
    if (!seen->exited && launch->child.exited) {
        /* Its tasks never end untold, so it has failed, whatever it says. */
        seen->exited = true;
        seen->status = (uint64_t)(launch->child.status ? launch->child.status : W_EXITCODE(1, 0));
    }
    return count;
}

static void stop(struct launch *launch, const struct launcher *launcher,
                 const struct request *request, struct observation *last)
{
    char *path = xasprintf("%s/" NODE_STOP_FILE, launch->folder);
    sys_close(sys_openat(AT_FDCWD, path, O_WRONLY | O_CREAT, 0600));
    free(path);
    uint64_t end_ns = sys_now_ns() + STOP_NS;
    /* With no report yet, it is still waiting for its nodes. */
    while (gather(launch, launcher, request, last) && !last->cleaned_up && !launch->child.exited &&
           sys_now_ns() < end_ns)
        relay_for(launch, LOOK_NS);
    if (last->cleaned_up)
        relay_for(launch, EXIT_NS);
    child_finish(&launch->child);
    transcript_end(&launch->transcript);
    gather(launch, launcher, request, last);
    last->survivors += launch->child.survivors;
}

void launcher_run(const struct launcher *launcher, const struct request *request,
                  const char *folder, FILE *log, void (*show)(const struct observation *),
                  struct observation *seen)
{
    struct launch *launch = launch_new(folder, log);
    struct error error;
    *seen = (struct observation){.start_code = (uint64_t)start(launch, launcher, request, &error)};
    if (seen->start_code) {
        snprintf(seen->start_error, sizeof seen->start_error, "%s", error.message);
        free(launch);
        return;
    }
    struct deadline deadline = {request->timeout_ns, .start_ns = sys_now_ns()};
    bool begun = false;
    do {
        relay_for(launch, LOOK_NS);
        if (gather(launch, launcher, request, seen) && !begun) {
            begun = true; /* time in a queue is not the program's */
            deadline.start_ns = sys_now_ns();
        }
        show(seen);
    } while (!interrupt_signal() && !observation_is_final(seen, &deadline, sys_now_ns()));

    struct observation last;
    stop(launch, launcher, request, &last);
    if (seen->exited && seen->status) {
        /* The first node to fail may only have lost its peer: the refusal is in a later report. */
        last.exited = true;
        last.status = seen->status;
        *seen = last;
    }
    seen->survivors = last.survivors;
    seen->memory_missing = last.memory_missing;
    free(launch);
}
