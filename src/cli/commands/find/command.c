/* `bsguard find`: runs a program at several batch sizes, and prints the one to use. */
#include "cli/base/output.h"
#include "cli/commands/find/closing.h"
#include "cli/finder/crew.h"
#include "cli/finder/flags.h"
#include "cli/finder/progress.h"
#include "cli/finder/setup.h"
#include "cli/process/interrupt.h"

static const struct flag flags[] = {{.more = finder_flags}, {.more = guard_flags}, {0}};

static struct find_options options_of(char **words)
{
    struct find_options options = finder_from_flags(words);
    options.searched = options.searched ?: POINT_BATCH;
    if (!*words)
        output_die("no command to run; write it after --, as in: bsguard find -- "
                   "python train.py --batch-size {batch}");
    options_check(&options);
    options_check_program(&options);
    return options;
}

static struct jobs prepare(struct search *search)
{
    const struct find_options *options = &search->options;
    struct error error;
    int code = EXIT_OWN_ERROR;
    if (store_open(&search->store, options, &error))
        error_prefix(&error, options->resume ? "--resume" : "--output-dir");
    else if (!(code = setup_cards(search, &error)) && options->resume &&
             setup_resume(search, &error))
        code = EXIT_OWN_ERROR;
    if (code)
        setup_give_up(options, search->store.folder, code, &error);
    struct jobs jobs = jobs_choose(search);
    if (!options->resume)
        search_save(search);
    job_announce_simulator(&options->guard);
    setup_announce(search, &jobs, search->store.folder);
    return jobs;
}

static int find_main(char **words)
{
    static struct search search;
    search.options = options_of(words);
    interrupt_catch();
    progress_begin();
    struct jobs jobs = prepare(&search);
    struct crew *crew = crew_open(&search, jobs, search.store.folder);
    crew_add(crew, &search);
    while (!crew_turn(crew, true))
        continue;
    crew_close(crew);
    int code = closing_report(&search);
    if (interrupt_signal() && search.plan.state == PLAN_RUN)
        interrupt_exit();
    return code;
}

const struct command find_command = {
    .name = "find",
    .summary = "Find the largest or fastest batch size that fits",
    .forms = "-- COMMAND [ARG...]",
    .doc = "Run COMMAND at several batch sizes and print the largest that fits. {batch} stands "
           "for the batch of one process. Trials change none of your files, and upload nothing. "
           "If nothing fits, it says what would, and exits with 1."
           "\vExamples:\n"
           "  bsguard find -- python train.py --batch-size {batch}\n"
           "  bsguard find --sim a100-40g -- python train.py bs={batch}\n"
           "  bsguard find --search seq -- python train.py bs=4 len={seq}\n"
           "  bsguard find --template run.yaml -- train --config {config}\n"
           "  bsguard find --launcher 'srun -N2' -- ./train -b {batch}",
    .flags = flags,
    .main = find_main,
    .takes_program = true,
};
