/* `bsguard sweep`: one search for each combination of options and cards, in one table. */
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/sweep/closing.h"
#include "cli/commands/sweep/lending.h"
#include "cli/commands/sweep/prepare.h"
#include "cli/commands/sweep/prices.h"
#include "cli/commands/sweep/row.h"
#include "cli/finder/flags.h"
#include "cli/finder/searches.h"
#include "cli/job/sim.h"
#include "cli/process/interrupt.h"

#include <locale.h>
#include <stdlib.h>

static const struct flag flags[] = {{.more = grid_flags},
                                    {.more = prices_flags},
                                    {.more = finder_flags},
                                    {.more = GUARD_SETTING_FLAGS},
                                    {0}};

static void announce(const struct sweep *sweep)
{
    const struct grid *grid = &sweep->grid;
    if (grid->cards.count) {
        struct xtext names;
        FILE *out = xtext_open(&names);
        fputs(grid->has_all_cards ? SIM_ALL : "", out);
        for (size_t i = 0; i < grid->cards.count; i++)
            if (!grid->has_all_cards || sim_spec_of(grid->cards.values[i]).is_bare_size)
                fprintf(out, "%s%s", ftell(out) ? ", " : "", grid->cards.values[i]);
        job_announce_simulator(&(struct guard_options){.sim = xtext_close(&names)});
        free(names.text);
    }
    if (!sweep->options.searched)
        output_note("there is no {batch} to search, so each row runs once, for its peak");
}

/* One card after another, so that a row finds the answer of its values on the card before.
 * Those that can lend their trials go first. */
static void run_rows(struct sweep *sweep)
{
    struct searches queue = {
        xcalloc(sweep->row_count, sizeof(void *)), 0, sweep->folder, row_open, row_closed, sweep};
    size_t cards = sweep->grid.cards.count ?: 1;
    for (size_t turn = 0; turn < 2 * cards; turn++) {
        if (lending_leads(sweep, turn % cards) != (turn < cards))
            continue;
        for (EACH_ROW(row, sweep))
            if (grid_card_of(&sweep->grid, row->index) == turn % cards)
                queue.items[queue.count++] = &row->search;
    }
    searches_run(&queue);
    free(queue.items);
}

static int sweep_main(char **words)
{
    static struct sweep sweep;
    prepare_sweep(&sweep, words);
    announce(&sweep);
    run_rows(&sweep);
    setlocale(LC_CTYPE, "");
    int code = sweep_close(&sweep);
    if (interrupt_signal() && code > EXIT_NOT_FOUND)
        interrupt_exit();
    return code;
}

const struct command sweep_command = {
    .name = "sweep",
    .summary = "Compare options and cards: one search for each combination",
    .forms = "--vary NAME=A,B -- COMMAND [ARG...]",
    .doc = "Search as find does for each combination of values and cards, and print one table. "
           "{NAME} stands for a value, and {gpus} for the number of cards. With no {batch}, each "
           "combination runs once. Exits with 1 if nothing fits anywhere."
           "\vExamples:\n"
           "  bsguard sweep --vary amp=0,1 -- python train.py amp={amp} bs={batch}\n"
           "  bsguard sweep --sim all --price l4=0.8,h100=3 -- python train.py {batch}\n"
           "  bsguard sweep --sim h100:2,h100:8 -- torchrun --nproc-per-node {gpus} t.py",
    .flags = flags,
    .common_flags =
        "vary sim price limit headroom multiple-of max-batch search template csv html json",
    .main = sweep_main,
    .takes_program = true,
};
