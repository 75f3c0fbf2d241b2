#include "cli/commands/estimate/options.h"

#include "cli/base/output.h"
#include "cli/commands/estimate/count.h"
#include "cli/render/advice.h"

#include <string.h>

#define MAX_NODES 1000000
#define MAX_GPUS_PER_NODE 1024
#define DEFAULT_HEADROOM_MILLIONTHS 50000

const char *const estimate_precision_names[] = {
    [PRECISION_FP32] = "fp32", [PRECISION_FP16] = "fp16", [PRECISION_BF16] = "bf16", NULL};
const char *const estimate_optimizer_names[] = {[OPTIMIZER_SGD] = "sgd",
                                                [OPTIMIZER_MOMENTUM] = "momentum",
                                                [OPTIMIZER_ADAM] = "adam",
                                                [OPTIMIZER_ADAMW] = "adamw",
                                                NULL};

static struct estimate_options given = {.headroom.millionths = DEFAULT_HEADROOM_MILLIONTHS,
                                        .model.optimizer = OPTIMIZER_ADAM,
                                        .nodes = 1,
                                        .gpus_per_node = 1};

static int read_count(const struct flag *flag, char *text, struct error *error)
{
    bool all = strcmp(flag->name, "params") == 0;
    return count_parse(text, ESTIMATE_MAX_PARAMS,
                       all ? &given.model.params : &given.model.trainable_params, error);
}

const struct flag estimate_flags[] = {
    {"limit", "SIZE", "One GPU's memory, such as 80G (required)", .size_bytes = &given.limit_bytes},
    {"params", "COUNT", "The model's parameters: 1e9, 7B, 350M (required)", .read = read_count},
    {"trainable-params", "COUNT", "How many of them are trained (default: all)",
     .read = read_count},
    {"precision", "TYPE", "fp32 (the default), or mixed with fp16 or bf16",
     .choice = &given.model.precision, estimate_precision_names},
    {"optimizer", "NAME", "sgd, momentum, adam (the default) or adamw",
     .choice = &given.model.optimizer, estimate_optimizer_names},
    {"memory-per-sample", "SIZE", "What one sample's activations take (required)",
     .size_bytes = &given.sample_bytes},
    {"headroom", "AMOUNT", "Part of the limit to keep back: 5% (the default), a size, or 0",
     .amount = &given.headroom},
    {"nodes", "N", "Machines in the job (default 1)", .number = &given.nodes, 1, MAX_NODES},
    {"gpus-per-node", "N", "GPUs in each (default 1)", .number = &given.gpus_per_node, 1,
     MAX_GPUS_PER_NODE},
    {.more = advice_flags},
    {.more = output_flags},
    {0},
};

struct estimate_options estimate_from_flags(void)
{
    given.advice = advice_from_flags();
    struct model *model = &given.model;
    if (!given.limit_bytes)
        output_die("--limit is needed: one GPU's memory, such as 80G");
    if (!model->params)
        output_die("--params is needed: the model's size, such as 7B or 350M");
    if (!given.sample_bytes)
        output_die("--memory-per-sample is needed: what one sample's activations "
                   "take, such as 100M. `bsguard find` measures it");
    if (model->trainable_params > model->params)
        output_die("--trainable-params is more than --params");
    if (amount_of(given.headroom, given.limit_bytes) >= given.limit_bytes)
        output_die("--headroom leaves nothing of the limit");
    model->trainable_params = model->trainable_params ?: model->params;
    return given;
}
