#include "cli/trial/remote/node.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/scratch.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"
#include "cli/trial/pool.h"
#include "cli/trial/watch.h"
#include "common/hash.h"
#include "common/sys.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define REPORT_NS (100 * MS_NS)
/* Past twice the trial's timeout and this, the search is taken to be dead. */
#define ORPHAN_NS (60 * SECOND_NS)

struct node {
    const char *folder;
    char name[48], *report_path, job[PLACE_NAME_MAX + 1];
    struct trial_run run;
};

static void report(const struct node *node, json_t *document)
{
    struct error error;
    if (fields_save(node->report_path, NODE_REPORT_KIND, document, false, &error))
        output_note("%s", error.message);
}

static void report_cards(const struct node *node)
{
    struct cards cards = {0};
    struct error error;
    int result = cards_probe(&cards, &node->run.request.guard, node->run.request.env, &error);
    if (result)
        error_prefix(&error, "node %s", node->name);
    report(node, json_pack("{so so sb}", "cards", cards_pack(&cards), "error",
                           text_json(result ? error.message : ""), "no_driver",
                           result == CARDS_NO_DRIVER));
    free(cards.items);
}

/* Opening the folder makes NFS look again; it would otherwise remember that there was no file. */
static bool is_told_to_stop(const struct node *node)
{
    int fd = sys_openat(AT_FDCWD, node->folder, O_RDONLY | O_DIRECTORY, 0);
    bool stop = fd < 0 || faccessat(fd, NODE_STOP_FILE, F_OK, 0) == 0;
    sys_close(fd);
    return stop || interrupt_signal();
}

/* Tasks on one node may share a card, and must then share its limit. */
static bool share_limit(struct node *node)
{
    struct guard_options *guard = &node->run.request.guard;
    if (guard->settings.text[SETTING_JOB].length)
        return false;
    uint32_t hash = (uint32_t)hash_text(0, node->folder);
    snprintf(node->job, sizeof node->job, "find-%08x-%s", hash, node->name);
    guard_set(guard, SETTING_JOB, node->job);
    return true;
}

static void run_trial(struct node *node)
{
    struct trial_run *run = &node->run;
    const struct observation *seen = &run->seen;
    run->executor = &watch_executor;
    run->transcript.log = stdout;
    run->is_held = run->request.is_launched = true;
    run->request.has_job_peak = share_limit(node);
    uint64_t end_ns = awake_now_ns() + 2 * run->request.timeout_ns + ORPHAN_NS, due_ns = 0;
    struct pool pool = {0};
    for (pool_start(&pool, run); pool.count;) {
        bool had_exited = seen->exited, was_refused = seen->refusals;
        pool_turn(&pool);
        uint64_t now_ns = awake_now_ns();
        /* A launcher may kill us as soon as a rank dies, so bad news cannot wait. */
        bool news = seen->exited != had_exited || (seen->refusals && !was_refused);
        if (run->phase == RUN_OVER || (now_ns < due_ns && !news && !interrupt_signal()))
            continue;
        due_ns = now_ns + REPORT_NS;
        run->must_stop = run->must_stop || is_told_to_stop(node) || now_ns > end_ns;
        if (run->phase == RUN_GOING)
            watch_complete(run);
        if (run->phase == RUN_GOING || news)
            report(node, fields_pack(observation_fields, seen));
    }
    /* The caches may be this node's own. Other tasks may be filling them unless all are to stop. */
    if (run->request.layer && is_told_to_stop(node))
        scratch_remove_adopted(run->request.layer);
    report(node, fields_pack(observation_fields, seen));
}

/* Slurm's nodes may share a host, and then its name and /dev/shm. */
static void name_node(struct node *node)
{
    const char *slurm_name = getenv("SLURMD_NODENAME");
    if (slurm_name && *slurm_name)
        snprintf(node->name, sizeof node->name, "%s", slurm_name);
    else
        gethostname(node->name, sizeof node->name - 1);
    for (char *slash; (slash = strchr(node->name, '/'));)
        *slash = '_';
    /* Tasks in containers can have the same name and PID. */
    node->report_path = xasprintf("%s/node-%s-%d-%05x.json", node->folder, node->name, getpid(),
                                  (unsigned)(sys_now_ns() & 0xfffff));
}

/* It exits with 0 whatever the program did, so that the launcher leaves the other tasks to us. */
int node_main(int argc, char **argv)
{
    static struct node node;
    struct error error;
    if (argc != 2)
        output_die(NODE_COMMAND " is started by 'bsguard find --launcher'");
    node.folder = argv[1];
    name_node(&node);
    if (request_load(&node.run.request, node.folder, &error))
        output_die("node %s: %s; --output-dir must be a folder that every node sees", node.name,
                   error.message);
    interrupt_catch();
    signal(SIGPIPE, SIG_IGN);
    if (*node.run.request.argv)
        run_trial(&node);
    else
        report_cards(&node);
    return 0;
}
