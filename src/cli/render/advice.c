#include "cli/render/advice.h"

#include "cli/base/output.h"
#include "search/sizes.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_LEARNING_RATE 1e6
/* Scaling rules are known to hold only over a modest range. */
#define DOUBTFUL_SCALE 32

static struct advice_options given;
static const char *const rule_names[] = {[LR_LINEAR] = "linear", [LR_SQRT] = "sqrt", NULL};

static int read_rate(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    char *end;
    given.base_lr = strtod(text, &end);
    if (*end || !(given.base_lr > 0 && given.base_lr <= MAX_LEARNING_RATE))
        return error_set(error, "'%.80s' is not a learning rate such as 0.001 or 3e-4", text);
    return 0;
}

const struct flag advice_flags[] = {
    {"global-batch", "N", "A batch, over all GPUs, to keep by accumulating",
     .number = &given.global_batch, 1, BATCH_MAX},
    {"base-batch", "N", "The batch, over all GPUs, that --base-lr suits",
     .number = &given.base_batch, 1, BATCH_MAX},
    {"base-lr", "RATE", "A learning rate to scale to the effective batch", .read = read_rate},
    {"lr-rule", "RULE", "How to scale it: linear (the default) or sqrt", .choice = &given.lr_rule,
     rule_names},
    {0},
};

struct advice_options advice_from_flags(void)
{
    if (given.base_lr > 0 && !given.base_batch)
        output_die("--base-lr needs --base-batch, the batch that it suits");
    return given;
}

#define SAY(lines, ...) snprintf((lines).text[(lines).count++], sizeof *(lines).text, __VA_ARGS__)

struct advice_lines advice_describe(const struct advice_options *options, struct advice advice,
                                    uint64_t processes)
{
    struct advice_lines lines = {0};
    char times[64] = "";
    if (processes)
        snprintf(times, sizeof times, " x %" PRIu64 " process%s", processes,
                 processes == 1 ? "" : "es");
    if (options->global_batch) {
        SAY(lines,
            "%s global batch of %" PRIu64 ": batch %" PRIu64 " x %" PRIu64
            " accumulation step%s%s = %" PRIu64,
            advice.keeps_global_batch ? "to keep the" : "no allowed size gives exactly the",
            options->global_batch, advice.micro_batch, advice.accumulation_steps,
            advice.accumulation_steps == 1 ? "" : "s", times, advice.effective_batch);
    } else if (processes > 1 || options->base_batch) {
        SAY(lines, "effective batch: %" PRIu64 " (batch %" PRIu64 "%s)", advice.effective_batch,
            advice.micro_batch, times);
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
