#include "cli/commands/estimate/options.h"

#include "cli/base/flags.h"
#include "cli/base/output.h"
#include "cli/commands/estimate/count.h"
#include "cli/render/advice.h"
#include "search/batches.h"

#define MAX_NODES 1000000
#define MAX_GPUS_PER_NODE 1024
#define DEFAULT_HEADROOM_MILLIONTHS 50000

enum {
    KEY_LIMIT = 0x100,
    KEY_PARAMS,
    KEY_TRAINABLE_PARAMS,
    KEY_PRECISION,
    KEY_OPTIMIZER,
    KEY_MEMORY_PER_SAMPLE,
    KEY_HEADROOM,
    KEY_NODES,
    KEY_GPUS_PER_NODE,
};

const char *const estimate_precision_names[] = {
    [PRECISION_FP32] = "fp32", [PRECISION_FP16] = "fp16", [PRECISION_BF16] = "bf16", NULL};
const char *const estimate_optimizer_names[] = {[OPTIMIZER_SGD] = "sgd",
                                                [OPTIMIZER_MOMENTUM] = "momentum",
                                                [OPTIMIZER_ADAM] = "adam",
                                                [OPTIMIZER_ADAMW] = "adamw",
                                                NULL};

static const struct argp_option flags[] = {
    {"limit", KEY_LIMIT, "SIZE", 0, "One GPU's memory, such as 80G (required)", 0},
    {"params", KEY_PARAMS, "COUNT", 0, "The model's parameters: 1e9, 7B, 350M (required)", 0},
    {"trainable-params", KEY_TRAINABLE_PARAMS, "COUNT", 0,
     "How many of them are trained (default: all)", 0},
    {"precision", KEY_PRECISION, "TYPE", 0, "fp32 (the default), or mixed with fp16 or bf16", 0},
    {"optimizer", KEY_OPTIMIZER, "NAME", 0, "sgd, momentum, adam (the default) or adamw", 0},
    {"memory-per-sample", KEY_MEMORY_PER_SAMPLE, "SIZE", 0,
     "What one sample's activations take (required)", 0},
    {"headroom", KEY_HEADROOM, "AMOUNT", 0,
     "Part of the limit to keep back: 5% (the default), a size, or 0", 0},
    {"nodes", KEY_NODES, "N", 0, "Machines in the job (default 1)", 0},
    {"gpus-per-node", KEY_GPUS_PER_NODE, "N", 0, "GPUs in each (default 1)", 0},
    {0},
};

static uint64_t size_flag(const char *flag, const char *text)
{
    uint64_t bytes;
    struct error error;
    if (size_parse(span_of(text), SIZE_NONZERO, &bytes, &error))
        output_fail(EXIT_OWN_ERROR, "%s: %s", flag, error.message);
    return bytes;
}

static uint64_t params_flag(const char *flag, const char *text)
{
    uint64_t count;
    struct error error;
    if (count_parse(text, ESTIMATE_MAX_PARAMS, &count, &error))
        output_fail(EXIT_OWN_ERROR, "%s: %s", flag, error.message);
    return count;
}

static void check(struct estimate_options *options)
{
    struct model *model = &options->model;
    if (!options->limit_bytes)
        output_fail(EXIT_OWN_ERROR, "--limit is needed: one GPU's memory, such as 80G");
    if (!model->params)
        output_fail(EXIT_OWN_ERROR, "--params is needed: the model's size, such as 7B or 350M");
    if (!options->sample_bytes)
        output_fail(EXIT_OWN_ERROR, "--memory-per-sample is needed: what one sample's activations "
                                    "take, such as 100M. `bsguard find` measures it");
    if (model->trainable_params > model->params)
        output_fail(EXIT_OWN_ERROR, "--trainable-params is more than --params");
    if (amount_of(options->headroom, options->limit_bytes) >= options->limit_bytes)
        output_fail(EXIT_OWN_ERROR, "--headroom leaves nothing of the limit");
    model->trainable_params = model->trainable_params ?: model->params;
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    struct estimate_options *options = state->input;
    struct error error;
    switch (key) {
    case ARGP_KEY_INIT:
        *options = (struct estimate_options){.headroom.millionths = DEFAULT_HEADROOM_MILLIONTHS,
                                             .model.optimizer = OPTIMIZER_ADAM,
                                             .nodes = 1,
                                             .gpus_per_node = 1};
        state->child_inputs[0] = &options->advice;
        break;
    case KEY_LIMIT:
        options->limit_bytes = size_flag("--limit", value);
        break;
    case KEY_PARAMS:
        options->model.params = params_flag("--params", value);
        break;
    case KEY_TRAINABLE_PARAMS:
        options->model.trainable_params = params_flag("--trainable-params", value);
        break;
    case KEY_PRECISION:
        options->model.precision = flags_choice("--precision", value, estimate_precision_names);
        break;
    case KEY_OPTIMIZER:
        options->model.optimizer = flags_choice("--optimizer", value, estimate_optimizer_names);
        break;
    case KEY_MEMORY_PER_SAMPLE:
        options->sample_bytes = size_flag("--memory-per-sample", value);
        break;
    case KEY_HEADROOM:
        if (amount_parse(span_of(value), SIZE_ZERO_OK, &options->headroom, &error))
            output_fail(EXIT_OWN_ERROR, "--headroom: %s", error.message);
        break;
    case KEY_NODES:
        options->nodes = flags_number("--nodes", value, 1, MAX_NODES);
        break;
    case KEY_GPUS_PER_NODE:
        options->gpus_per_node = flags_number("--gpus-per-node", value, 1, MAX_GPUS_PER_NODE);
        break;
    case ARGP_KEY_ARG:
        output_fail(EXIT_OWN_ERROR,
                    "estimate runs no program, but got '%.80s': use `bsguard find` for that",
                    value);
    case ARGP_KEY_END:
        check(options);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_child children[] = {{.argp = &advice_argp}, {.argp = &output_argp}, {0}};

const struct argp estimate_argp = {
    .options = flags,
    .parser = parse_flag,
    .children = children,
    .doc =
        "Works out a batch size by arithmetic, for when there is no program to run yet. Weights, "
        "gradients and optimizer state are paid once on each GPU, and samples share what is "
        "left. Exits 1 when nothing fits."
        "\vExamples:\n"
        "  bsguard estimate --limit 24G --params 350M --memory-per-sample 400M\n"
        "  bsguard estimate --limit 80G --params 1e9 --precision fp16 \\\n"
        "      --memory-per-sample 0.1G --nodes 4 --gpus-per-node 8 \\\n"
        "      --base-batch 64 --base-lr 0.001",
};
