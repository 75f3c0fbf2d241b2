/* `bsguard find`: runs a program at several batch sizes, and prints the one to use. */
#include "cli/base/fingerprint.h"
#include "cli/base/output.h"
#include "cli/commands/find/closing.h"
#include "cli/finder/flags.h"
#include "cli/finder/runner.h"
#include "cli/finder/searches.h"
#include "cli/finder/store.h"
#include "cli/process/interrupt.h"

static const struct flag flags[] = {{.more = finder_flags}, {.more = guard_flags}, {0}};

static int find_main(char **words)
{
    static struct search search;
    struct find_options *options = &search.terms.options;
    *options = finder_from_flags(words);
    options->searched = options->searched ?: POINT_BATCH;
    if (!*words)
        output_die("no command to run; write it after --, as in: bsguard find -- "
                   "python train.py --batch-size {batch}");
    options_check(options);
    interrupt_catch();
    if (store_open(options, "search", store_identity(options), &search.folder,
                   &search.result.failure) ||
        !runner_probe(&search))
        search_give_up(&search);
    search.terms.revision =
        fingerprint_save(search.folder, "search", words, options->env.entries, NULL);
    if (!search_open(&search))
        search_give_up(&search);
    job_announce_simulator(&options->guard);
    searches_run(&(struct searches){&(struct search *){&search}, 1, .folder = search.folder});
    int code = closing_report(&search.result);
    if (interrupt_signal() && search.evidence.plan.state == PLAN_RUN)
        interrupt_exit();
    return code;
}

const struct command find_command = {
    .name = "find",
    .summary = "Find the largest or fastest batch size that fits",
    .forms = "-- COMMAND [ARG...]",
    .doc = "Run COMMAND at several batch sizes and print the largest that lasts the whole run. "
           "{batch} stands "
           "for the batch of one process. Trials change none of your files, and upload nothing. "
           "If nothing fits, it says what would, and exits with 1."
           "\vExamples:\n"
           "  bsguard find -- python train.py --batch-size {batch}\n"
           "  bsguard find --sim a100-40g -- python train.py bs={batch}\n"
           "  bsguard find --template run.yaml -- train --config {config}",
    .flags = flags,
    .common_flags = "sim limit headroom multiple-of max-batch prefer search template timeout json",
    .main = find_main,
    .takes_program = true,
};
