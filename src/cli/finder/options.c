#include "cli/finder/options.h"

#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/job/sim.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Room for a full fine-tune of 70B parameters, with address space left for expandable segments. */
#define LARGER_BYTES (2048 * GIB)
#define LARGER_FACTOR 4

const char *const find_expect_names[] = {
    [EXPECT_AUTO] = "auto", [EXPECT_TRAINING] = "training", [EXPECT_INFERENCE] = "inference", NULL};

static bool varies(const struct find_options *options, const char *text)
{
    return point_shows_in(options->values, text) || point_is_named_in(POINT_TMP, text) ||
           point_is_named_in(POINT_CONFIG, text) ||
           point_is_named_in(options->searched ?: POINT_BATCH, text);
}

struct phrase options_name(const struct find_options *options, uint64_t size)
{
    if (!options->searched && !options_fixed_batch(options))
        return text_phrase("this setting");
    return text_phrase("%s %" PRIu64, options->searched ?: POINT_BATCH, size);
}

uint64_t options_fixed_batch(const struct find_options *options)
{
    uint64_t batch;
    struct span text = span_of(point_text(options->values, POINT_BATCH) ?: "");
    return span_to_u64(text, &batch) && batch <= BATCH_MAX ? batch : 0;
}

uint64_t options_larger_card_bytes(const struct find_options *options)
{
    uint64_t bytes = LARGER_FACTOR * sim_spec_of(options->guard.sim).memory_bytes;
    return MIN(MAX(LARGER_BYTES, bytes), SIZE_MAX_BYTES);
}

struct short_text options_headroom_text(const struct find_options *options)
{
    struct short_text text;
    if (options->headroom.millionths)
        snprintf(text.text, sizeof text.text, "%g%%", options->headroom.millionths / 1e4);
    else
        snprintf(text.text, sizeof text.text, "%" PRIu64, options->headroom.bytes);
    return text;
}

static bool is_passed_on(const struct find_options *options, const char *name)
{
    bool named = false;
    for (char **word = options->command; *word; word++)
        named |= point_is_named_in(name, *word);
    for (char **entry = options->env.entries; *entry; entry++)
        named |= point_is_named_in(name, *entry);
    return named;
}

bool options_use(const struct find_options *options, const char *name)
{
    return is_passed_on(options, name) ||
           (options->config.path && point_is_named_in(name, options->config.text));
}

static void check_template(const struct find_options *options)
{
    bool names_config =
        is_passed_on(options, POINT_CONFIG) && !point_text(options->values, POINT_CONFIG);
    if (names_config && !options->config.path)
        output_die("the command has {config}, but no --template says which file that is");
    if (options->config.path && !names_config &&
        !workspace_keeps_path(&options->config, &options->guard))
        output_die("the program would not get the filled-in --template; put {config} "
                   "where the command names its config file");
}

static void check_batch(const struct find_options *options)
{
    if (options_use(options, POINT_BATCH))
        return;
    if (options->config.path)
        output_die("'%s' has no {batch}; write it in place of the batch size",
                   options->config.path);
    output_die("the command has no {batch}; write it where the batch size goes, as in --batch-size "
               "{batch}, or use --env or --template; --search NAME searches another {NAME}");
}

static void check_other_size(const struct find_options *options)
{
    const char *name = options->searched;
    if (!options_use(options, name))
        output_die("--search %s: the command has no {%s}; write it where that size goes, or use "
                   "--env or --template",
                   name, name);
    if (options_use(options, POINT_BATCH) && !point_text(options->values, POINT_BATCH))
        output_die("the command has {batch}, but only {%s} is searched; write a number there, or "
                   "use bsguard sweep --vary batch=1,2,4",
                   name);
    if (options->goal == GOAL_FASTEST)
        output_die("--goal fastest compares samples per second between batches, so it cannot go "
                   "with --search %s",
                   name);
    if (options->advice.base_batch || options->advice.global_batch)
        output_die("--base-batch and --global-batch give advice on a batch, so they cannot go with "
                   "--search %s",
                   name);
}

static void check_combinations(const struct find_options *options)
{
    if (options->prefer && !sizes_allow(&options->allowed, options->prefer))
        output_die("--prefer %" PRIu64 " is ruled out by --min-batch, --max-batch, --multiple-of "
                   "or --divides",
                   options->prefer);
    if (options->goal == GOAL_FASTEST && options->guard.sim)
        output_die("--goal fastest needs a real GPU: the simulator runs no "
                   "kernels, so it cannot tell how fast a batch is");
    if (options->goal == GOAL_FASTEST && options->prefer)
        output_die("--prefer keeps a size that fits, and --goal fastest chooses "
                   "by speed; give one, or use --max-batch");
    if (options->goal == GOAL_FASTEST && options->within.millionths)
        output_die("--within has no effect with --goal fastest, which does not look for the edge");
    if (options->patience && options->goal != GOAL_FASTEST)
        output_die("--patience has no effect without --goal fastest");
    if (options->jobs > 1 && options->goal == GOAL_FASTEST)
        output_die("--goal fastest compares speeds, which trials side by side would disturb; "
                   "drop --jobs");
    if (options->jobs > 1 && options->launcher)
        output_die("--jobs cannot give each trial a card of its own when --launcher places them; "
                   "give one of the two");
    if (options->headroom.millionths >= 1000000)
        output_die("--headroom: 100%% leaves nothing for the program");
}

/* Only a launcher need be on this machine. */
static void check_program(const struct find_options *options)
{
    const char *name = (options->launcher ? options->launcher : options->command)[0];
    const char *search_path = options->launcher ? NULL : env_get(&options->env, "PATH");
    if (varies(options, name) || (search_path && varies(options, search_path)))
        return;
    struct error error;
    char *path = NULL;
    int code = paths_find_program(name, search_path ?: getenv("PATH"), &path, &error);
    if (code)
        output_fail(code, "%s", error.message);
    free(path);
}

void options_check(struct find_options *options)
{
    struct error error;
    check_template(options);
    if (options_search_batch(options))
        check_batch(options);
    else if (options->searched)
        check_other_size(options);
    output_check(sizes_init(&options->allowed, options->rules, &error), &error);
    check_combinations(options);
    check_program(options);
    env_init(&options->fixed_env, (char *[]){NULL});
    for (char **entry = options->env.entries; *entry; entry++)
        if (!varies(options, *entry))
            env_put(&options->fixed_env, *entry);
}
