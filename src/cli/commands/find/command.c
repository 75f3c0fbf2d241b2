/* `bsguard find`: runs a program at several batch sizes, and prints the one to use. */
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/finder/closing.h"
#include "cli/finder/loop.h"
#include "cli/finder/runner.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"

#include <stdlib.h>
#include <unistd.h>

/* Before the first trial there is nothing worth keeping, unless a launcher has left a log. */
__attribute__((noreturn)) static void give_up(const struct search *search, int code,
                                              const struct error *error)
{
    if (search->store.made && search->store.folder)
        rmdir(search->store.folder);
    if (interrupt_signal())
        interrupt_exit();
    output_fail(code, "%s", error->message);
}

/* Only the launcher need be on this machine. */
static void check_program(const struct find_options *options)
{
    const char *name = (options->launcher ? options->launcher : options->command)[0];
    const char *search_path = options->launcher ? NULL : env_get(&options->env, "PATH");
    struct error error;
    char *path = NULL;
    int code =
        find_has_placeholder(name)
            ? 0
            : paths_find_program(name, search_path ? search_path : getenv("PATH"), &path, &error);
    if (code)
        output_fail(code, "%s", error.message);
    free(path);
}

static void find_cards(struct search *search)
{
    const struct guard_options *guard = &search->options.guard;
    const struct limit *limit = &guard->settings.limit;
    struct error error;
    int result = runner_probe(search, &error);
    if (result == CARDS_NO_DRIVER && limit->others.bytes && !limit->entry_count && !guard->sim &&
        !interrupt_signal()) {
        /* The program may still find a driver that we cannot, as through its own RPATH. */
        output_warn("cannot see a GPU: %s; with no GPU here, add --sim", error.message);
        search->cards.count = 0;
        cards_add(&search->cards, &(struct card){.total_bytes = limit->others.bytes});
    } else if (result == CARDS_NO_DRIVER) {
        struct error cause = error;
        error_set(&error, "cannot see a GPU: %.600s%s", cause.message,
                  guard->sim ? "" : "; to search without one, add --sim, as in --sim a100-40g");
        give_up(search, EXIT_OWN_ERROR, &error);
    } else if (result) {
        give_up(search, result > 0 ? result : EXIT_OWN_ERROR, &error);
    }
    /* An inherited limit has already shaped what the probe saw. */
    static const struct limit none;
    bool probed = !result;
    cards_choose_limits(&search->cards, guard->flagged[SETTING_LIMIT] || !probed ? limit : &none);
}

static void announce(const struct search *search, const struct jobs *jobs)
{
    const struct guard_options *guard = &search->options.guard;
    const struct card *card = jobs->cards ? jobs->cards->card : search_card(search);
    uint64_t asked_bytes = guard->flagged[SETTING_LIMIT] ? guard->settings.limit.others.bytes : 0;
    job_announce_simulator(guard);
    if (asked_bytes > card->total_bytes)
        output_warn("--limit is %s, but the device offers only %s, so the answer is for that; "
                    "--sim can stand in for a larger card",
                    size_text(asked_bytes).text, size_text(card->total_bytes).text);
    if (*card->uuid && card->free_bytes < card->trial_bytes)
        output_warn("only %s is free on the device, which is less than the limit",
                    size_text(card->free_bytes).text);
    output_note("%s%slimit %s, less %s of headroom; logs are in %s", card->name,
                *card->name ? ": " : "", size_text(card->limit_bytes).text,
                size_text(amount_of(search->options.headroom, card->limit_bytes)).text,
                search->store.folder);
    if (jobs->cards)
        output_note(
            "each trial sees one card, as --jobs asks; a program that needs several must be "
            "searched without it");
}

static void resume(struct search *search)
{
    struct error error;
    if (store_resume(&search->store, &search->options, &search->cards, &search->history, &error)) {
        error_prefix(&error, "--resume");
        give_up(search, EXIT_OWN_ERROR, &error);
    }
    /* Whoever resumes a search that ended in an error has mended its cause. */
    struct plan_options options = search_plan_options(search);
    search->history.count = plan_trials_to_keep(&options, history_trials(&search->history));
    if (search->options.start == START_COLD)
        history_forget_warm(&search->history);
    output_note("resuming after %zu saved trials", search->history.count);
}

static struct jobs prepare(struct search *search)
{
    const struct find_options *options = &search->options;
    struct error error;
    check_program(options);
    search->launcher = launcher_of(options->launcher);
    if (store_open(&search->store, options, &error)) {
        error_prefix(&error, options->resume ? "--resume" : "--output-dir");
        give_up(search, EXIT_OWN_ERROR, &error);
    }
    find_cards(search);
    if (cards_keep_back(&search->cards, options->headroom, &error))
        give_up(search, EXIT_OWN_ERROR, &error);
    if (options->resume)
        resume(search);
    struct jobs jobs = jobs_choose(search);
    if (!options->resume)
        loop_save(search);
    announce(search, &jobs);
    return jobs;
}

static int find_main(char **words)
{
    static struct search search;
    search.options = find_from_flags(words);
    interrupt_catch();
    search.start_ns = awake_now_ns();
    loop_search(&search, prepare(&search));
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
           "for the batch of one process, and {tmp} for a fresh folder that is removed after each "
           "trial. Exits with 1 if nothing fits."
           "\vExamples:\n"
           "  bsguard find -- python train.py --batch-size {batch} --out {tmp}\n"
           "  bsguard find --sim a100-40g -- python train.py bs={batch} out={tmp}\n"
           "  bsguard find --template run.yaml -- train --config {config} --out {tmp}\n"
           "  bsguard find --launcher 'srun -N2' -- ./train -b {batch} -o {tmp}",
    .flags = find_flags,
    .main = find_main,
    .takes_program = true,
};
