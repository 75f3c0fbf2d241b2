#include "cli/commands/sweep/prepare.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/finder/flags.h"
#include "cli/finder/setup.h"
#include "cli/job/sim.h"
#include "cli/process/interrupt.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define KIND "bsguard sweep"

static void check_name(const struct sweep *sweep, const char *name)
{
    const struct find_options *options = &sweep->options;
    if (options->searched && strcmp(name, options->searched) == 0)
        output_die("--vary %s: --search looks for {%s}, so it cannot be given values too", name,
                   name);
    if (sweep->grid.cards.count && strcmp(name, POINT_GPUS) == 0)
        output_die("--vary %s: {%s} comes from --sim, as in --sim a100-40g:2,a100-40g:4", name,
                   name);
    if (options->config.path && strcmp(name, POINT_CONFIG) == 0)
        output_die("--vary %s: {%s} is the path of --template; choose another name", name, name);
    if (!options_use(options, name))
        output_die(
            "--vary %s: the command has no {%s}; write it where the value goes, or use --env "
            "or --template",
            name, name);
}

static void name_values(struct sweep *sweep)
{
    struct find_options *options = &sweep->options;
    const struct grid *grid = &sweep->grid;
    struct point_value *names = xcalloc(grid->axis_count + 1, sizeof *names);
    for (size_t i = 0; i < grid->axis_count; i++) {
        check_name(sweep, grid->axes[i].name);
        names[i] = (struct point_value){grid->axes[i].name, ""};
    }
    options->values = (struct point){names, grid->axis_count};
    if (!options_use(options, POINT_GPUS) || point_text(options->values, POINT_GPUS) ||
        (options->searched && strcmp(options->searched, POINT_GPUS) == 0))
        return;
    names[options->values.count++] = (struct point_value){POINT_GPUS, ""};
    if (!grid->cards.count && options->launcher)
        output_die("{gpus} cannot be told for each node of --launcher; write a number, or give "
                   "--vary gpus=N");
    if (!grid->cards.count && options->jobs > 1)
        output_die("{gpus} asks for every card, and --jobs gives each trial one; drop --jobs");
}

/* One cold run stands for both the search and its confirmation. */
static void measure_only(struct find_options *options)
{
    const struct batch_rules *rules = &options->rules;
    if (rules->min || rules->max || rules->multiple_of || rules->divides || options->prefer ||
        options->within.millionths || options->goal != GOAL_MAX || options->advice.base_batch ||
        options->advice.global_batch)
        output_die(
            "there is no {batch} to search, so the flags that choose a size or advise on it "
            "have no effect; write {batch} where the batch size goes, or give --search NAME");
    options->rules.max = 1;
    options->steps = options->steps ? MAX(options->steps, options->confirm_steps) : 0;
    options->confirm_steps = 0;
}

static void read_options(struct sweep *sweep, char **command)
{
    struct find_options *options = &sweep->options;
    *options = finder_from_flags(command);
    sweep->grid = grid_from_flags();
    if (!*command)
        output_die("no command to run; write it after --, as in: bsguard sweep --vary amp=0,1 -- "
                   "python train.py --amp {amp} --batch-size {batch}");
    options->guard.sim = sweep->grid.cards.count ? "given" : NULL;
    name_values(sweep);
    if (!options->searched && options_use(options, POINT_BATCH) &&
        !point_text(options->values, POINT_BATCH))
        options->searched = POINT_BATCH;
    if (!options->searched)
        measure_only(options);
    options_check(options);
    options_check_program(options);
}

/* The lists may change, since each row has a folder of its own. */
static json_t *identity_of(const struct sweep *sweep)
{
    struct find_options options = sweep->options;
    options.values.count = 0;
    json_t *identity = store_identity(&options);
    struct span limit = options.guard.settings.text[SETTING_LIMIT];
    store_describe(identity, "--limit", xasprintf("%.*s", (int)limit.length, limit.start ?: ""));
    store_describe(identity, "--headroom", xstrdup(options_headroom_text(&options).text));
    return identity;
}

static int check_folder(const struct sweep *sweep, const char *path, json_t *identity,
                        struct error *error)
{
    if (!sweep->options.resume)
        return access(path, F_OK) ? 0
                                  : error_set(error,
                                              "%s already holds a sweep; continue it with "
                                              "--resume, or name another folder",
                                              sweep->folder);
    json_t *saved = fields_load(path, KIND, error);
    int result = !saved || store_check_identity(identity, saved, error);
    json_decref(saved);
    return result;
}

/* A card that cannot be used is its own rows' error, unless all are so. */
static void probe_cards(struct sweep *sweep)
{
    const struct axis *names = &sweep->grid.cards;
    size_t count = names->count ?: 1, failed = 0;
    sweep->cards = xcalloc(count, sizeof *sweep->cards);
    for (size_t i = 0; i < count; i++) {
        struct search *base = &sweep->cards[i].base;
        base->options = sweep->options;
        base->options.guard.sim = names->count ? names->values[i] : NULL;
        base->store = (struct store){.folder = sweep->folder, .lock_fd = -1};
        base->failure_code = setup_cards(base, &base->failure);
        if (base->cards.count)
            snprintf(sweep->cards[i].name, sizeof sweep->cards[i].name, "%s",
                     search_card(base)->name);
        failed += base->failure_code != 0;
        snprintf(sweep->cards[i].gpus, sizeof sweep->cards[i].gpus, "%zu",
                 names->count ? sim_spec_of(names->values[i]).count : base->cards.count);
    }
    const struct search *first = &sweep->cards->base;
    if (failed == count || interrupt_signal())
        setup_give_up(&sweep->options, sweep->folder, first->failure_code, &first->failure);
}

static void list_rows(struct sweep *sweep)
{
    const struct grid *grid = &sweep->grid;
    sweep->rows = xcalloc(grid->row_count, sizeof *sweep->rows);
    for (size_t index = 0; index < grid->row_count; index++) {
        const struct sweep_card *card = &sweep->cards[grid_card_of(grid, index)];
        struct point_value *values = xcalloc(grid->axis_count + 1, sizeof *values);
        for (size_t i = 0; i < grid->axis_count; i++)
            values[i] = (struct point_value){grid->axes[i].name,
                                             grid->axes[i].values[grid_value_of(grid, index, i)]};
        values[grid->axis_count] = (struct point_value){POINT_GPUS, card->gpus};
        sweep->rows[index] = (struct sweep_row){
            index, {values, grid->axis_count}, .card = card->base.options.guard.sim ?: card->name};
    }
}

void prepare_sweep(struct sweep *sweep, char **command)
{
    const struct find_options *options = &sweep->options;
    read_options(sweep, command);
    interrupt_catch();
    struct error error;
    int lock_fd; /* open for as long as we run */
    json_t *identity = identity_of(sweep);
    sweep->folder = store_take_folder(options, "sweep", &lock_fd, &error);
    char *path = xasprintf("%s/sweep.json", sweep->folder ?: "");
    if (!sweep->folder || check_folder(sweep, path, identity, &error)) {
        error_prefix(&error, options->resume ? "--resume" : "--output-dir");
        setup_give_up(options, sweep->folder, EXIT_OWN_ERROR, &error);
    }
    probe_cards(sweep);
    output_check(fields_save(path, KIND, json_pack("{so}", "identity", identity), true, &error),
                 &error);
    free(path);
    list_rows(sweep);
}
