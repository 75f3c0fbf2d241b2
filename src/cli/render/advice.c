#include "cli/render/advice.h"

#include "cli/base/flags.h"
#include "cli/base/output.h"
#include "search/batches.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LEARNING_RATE 1e6
/* Scaling rules are known to hold only over a modest range. */
#define DOUBTFUL_SCALE 32

enum {
    KEY_GLOBAL_BATCH = 0x100,
    KEY_BASE_BATCH,
    KEY_BASE_LR,
    KEY_LR_RULE,
};

static const char *const rule_names[] = {[LR_LINEAR] = "linear", [LR_SQRT] = "sqrt", NULL};

static const struct argp_option flags[] = {
    {"global-batch", KEY_GLOBAL_BATCH, "N", 0, "A batch, over all GPUs, to keep by accumulating",
     0},
    {"base-batch", KEY_BASE_BATCH, "N", 0, "The batch, over all GPUs, that --base-lr suits", 0},
    {"base-lr", KEY_BASE_LR, "RATE", 0, "A learning rate to scale to the effective batch", 0},
    {"lr-rule", KEY_LR_RULE, "RULE", 0, "How to scale it: linear (the default) or sqrt", 0},
    {0},
};

static double parse_rate(const char *text)
{
    char *end;
    double rate = strtod(text, &end);
    if (*end || !(rate > 0 && rate <= MAX_LEARNING_RATE))
        output_fail(EXIT_OWN_ERROR,
                    "--base-lr: '%.80s' is not a learning rate such as 0.001 or 3e-4", text);
    return rate;
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    struct advice_options *options = state->input;
    switch (key) {
    case KEY_GLOBAL_BATCH:
        options->global_batch = flags_number("--global-batch", value, 1, BATCH_MAX);
        return 0;
    case KEY_BASE_BATCH:
        options->base_batch = flags_number("--base-batch", value, 1, BATCH_MAX);
        return 0;
    case KEY_BASE_LR:
        options->base_lr = parse_rate(value);
        return 0;
    case KEY_LR_RULE:
        options->lr_rule = flags_choice("--lr-rule", value, rule_names);
        return 0;
    case ARGP_KEY_END:
        if (options->base_lr > 0 && !options->base_batch)
            output_fail(EXIT_OWN_ERROR, "--base-lr needs --base-batch, the batch that it suits");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp advice_argp = {.options = flags, .parser = parse_flag};

#define SAY(lines, ...) snprintf((lines).text[(lines).count++], sizeof *(lines).text, __VA_ARGS__)

struct advice_lines advice_describe(const struct advice_options *options, struct advice advice,
                                    uint64_t processes)
{
    struct advice_lines lines = {0};
    const char *plural = processes == 1 ? "" : "es";
    if (options->global_batch) {
        SAY(lines,
            "%s global batch of %" PRIu64 ": batch %" PRIu64 " x %" PRIu64
            " accumulation step%s x %" PRIu64 " process%s = %" PRIu64,
            advice.keeps_global_batch ? "to keep the" : "no allowed size gives exactly the",
            options->global_batch, advice.micro_batch, advice.accumulation_steps,
            advice.accumulation_steps == 1 ? "" : "s", processes, plural, advice.effective_batch);
    } else if (processes > 1 || options->base_batch) {
        SAY(lines, "effective batch: %" PRIu64 " (batch %" PRIu64 " x %" PRIu64 " process%s)",
            advice.effective_batch, advice.micro_batch, processes, plural);
    }
    if (!options->base_batch)
        return lines;

    double scale = (double)advice.effective_batch / (double)options->base_batch;
    if (advice.learning_rate == 0) {
        SAY(lines, "that is %.4g times the base batch; add --base-lr for a learning rate", scale);
        return lines;
    }
    SAY(lines, "learning rate: %.6g (%.6g at batch %" PRIu64 ", scaled by the %s rule)",
        advice.learning_rate, options->base_lr, options->base_batch, rule_names[options->lr_rule]);
    if (scale >= DOUBTFUL_SCALE)
        SAY(lines,
            "the batch is %.0f times the base, where scaling rules often fail: "
            "warm up, and check that it converges",
            scale);
    return lines;
}
