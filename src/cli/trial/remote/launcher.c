#include "cli/trial/remote/launcher.h"

#include "cli/base/command.h"
#include "cli/base/files.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/base/scratch.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"
#include "cli/trial/remote/node.h"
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
    uint64_t look_ns, stop_ns; /* when next to read the reports, and when to end the launcher */
    bool has_begun, nodes_are_done;
};

static const struct launcher *launcher_in(const struct trial_run *run)
{
    return (const struct launcher *)run->executor;
}

static void remove_scratch(const void *folder)
{
    scratch_remove(folder);
}

static int start(struct trial_run *run, struct error *error)
{
    char *self = paths_own(OWN_COMMAND, error);
    if (!self || request_save(&run->request, run->folder, error)) {
        free(self);
        return EXIT_OWN_ERROR;
    }
    struct env argv;
    env_init(&argv, launcher_in(run)->words);
    env_append(&argv, self);
    env_append(&argv, NODE_COMMAND);
    env_append(&argv, run->folder);
    struct child_spec spec = {argv.entries,
                              environ,
                              .on_output = transcript_take,
                              .context = &run->transcript,
                              .on_orphaned = remove_scratch,
                              .orphan_context = run->request.scratch};
    int result = child_start(&run->child, &spec, error);
    if (!result)
        run->state = xcalloc(1, sizeof(struct launch));
    env_free(&argv);
    free(self);
    return result;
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

int launcher_probe(struct launcher *launcher, struct trial_run *run, struct cards *cards,
                   struct error *error)
{
    struct child *child = &run->child;
    int result = start(run, error);
    if (result)
        return result;
    free(run->state);
    uint64_t end_ns = awake_now_ns() + run->request.timeout_ns + STOP_NS;
    while (!child->exited && !interrupt_signal() && awake_now_ns() < end_ns)
        child_wait(&child, 1, LOOK_NS);
    bool exited = child->exited;
    child_finish(child);
    transcript_end(&run->transcript);

    json_t *reports = read_reports(run->folder);
    launcher->tasks = json_array_size(reports);
    if (!exited)
        result = error_set(error, "the launcher did not start its tasks within --timeout; if it "
                                  "waits in a queue, run the search inside an allocation");
    else if (run->child.status)
        result = error_set(error, "the launcher %s", child_status_text(run->child.status).text);
    else if (!launcher->tasks)
        result = error_set(error, "the launcher ended, and no node has reported; it must run the "
                                  "command added to it, and wait for it");
    else
        result = read_cards(reports, cards, error);
    json_decref(reports);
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
static size_t gather(const struct trial_run *run, struct observation *seen)
{
    *seen = (struct observation){0};
    json_t *reports = read_reports(run->folder);
    size_t count = json_array_size(reports), exited = 0, done = 0, reached = 0, cleaned_up = 0;
    for (size_t i = 0; i < count; i++) {
        struct observation node = {0};
        struct error ignored;
        fields_unpack(observation_fields, json_array_get(reports, i), &node, &ignored);
        observation_merge(seen, &node);
        exited += node.exited;
        reached += node.reached;
        done += is_done(&node, &run->request);
        cleaned_up += node.cleaned_up;
    }
    json_decref(reports);
    struct observation own = {.messages = run->transcript.messages};
    observation_merge(seen, &own);

    bool complete = count >= launcher_in(run)->tasks;
    seen->reached = complete && reached && done == count;
    seen->cleaned_up = complete && cleaned_up == count;
    seen->exited = seen->status || seen->start_code || (complete && exited == count);
    if (!seen->exited && run->child.exited) {
        /* Its tasks never end untold, so it has failed, whatever it says. */
        seen->exited = true;
        seen->status = (uint64_t)(run->child.status ? run->child.status : W_EXITCODE(1, 0));
    }
    return count;
}

static bool is_time_to_look(struct launch *launch)
{
    bool is_time = awake_now_ns() >= launch->look_ns;
    if (is_time)
        launch->look_ns = awake_now_ns() + LOOK_NS;
    return is_time;
}

static void poll(struct trial_run *run)
{
    struct launch *launch = run->state;
    if ((is_time_to_look(launch) || run->child.exited) && gather(run, &run->seen) &&
        !launch->has_begun) {
        launch->has_begun = true; /* time in a queue is not the program's */
        run->deadline.start_ns = awake_now_ns();
    }
}

static void stop(struct trial_run *run)
{
    if (run->request.layer)
        layer_note_stop(run->request.layer);
    files_touch(run->folder, NODE_STOP_FILE);
    ((struct launch *)run->state)->stop_ns = awake_now_ns() + STOP_NS;
}

static bool finish(struct trial_run *run)
{
    struct launch *launch = run->state;
    struct observation last, *seen = &run->seen;
    if (!launch->nodes_are_done && is_time_to_look(launch)) {
        /* With no report yet, it is still waiting for its nodes. */
        launch->nodes_are_done = !gather(run, &last) || last.cleaned_up;
        if (launch->nodes_are_done)
            launch->stop_ns = awake_now_ns() + (last.cleaned_up ? EXIT_NS : 0);
    }
    if (awake_now_ns() >= launch->stop_ns)
        child_stop(&run->child);
    if (!run->child.gone)
        return false;
    transcript_end(&run->transcript);
    gather(run, &last);
    if (seen->exited && seen->status) {
        /* The first node to fail may only have lost its peer: the refusal is in a later report. */
        last.exited = true;
        last.status = seen->status;
        *seen = last;
    }
    if (last.start_code) /* as when a disk filled while another node's report was being judged */
        *seen = last;
    seen->survivors = last.survivors + run->child.survivors;
    seen->memory_missing = last.memory_missing;
    free(launch);
    return true;
}

struct launcher launcher_of(char *const *words)
{
    return (struct launcher){{start, poll, stop, finish}, .words = words};
}
