#include "cli/commands/estimate/options.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/estimate/count.h"
#include "cli/job/sim_cards.h"
#include "cli/render/advice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NODES 1000000
#define MAX_GPUS_PER_NODE 1024
#define DEFAULT_HEADROOM_MILLIONTHS 50000
/* Fewer parameters than this is more likely a forgotten B or M than a model. */
#define FEW_PARAMS 1000

static struct estimate_options given = {.setup.headroom.millionths = DEFAULT_HEADROOM_MILLIONTHS,
                                        .setup.model.optimizer = OPTIMIZER_ADAM};
static const char *card_text;
static unsigned precision_index, shard_index;
static uint64_t nodes = 1, gpus_per_node;

static int read_count(const struct flag *flag, char *text, struct error *error)
{
    struct model *model = &given.setup.model;
    uint64_t *count = &model->params;
    if (strcmp(flag->name, "trainable-params") == 0)
        count = &model->trainable_params;
    else if (strcmp(flag->name, "embedding-params") == 0)
        count = &model->embedding_params;
    return count_parse(text, ESTIMATE_MAX_PARAMS, count, error);
}

const struct flag estimate_flags[] = {
    {"card", "CARD", "A card such as a100-80g, or a100-80g:4 for four in each machine",
     .text = &card_text},
    {"limit", "SIZE", "One GPU's memory, such as 80G (required without --card)",
     .size_bytes = &given.setup.limit_bytes},
    {"params", "COUNT", "The model's parameters: 1e9, 7B, 350M (required)", .read = read_count},
    {"trainable-params", "COUNT", "How many of them are trained (default: all)",
     .read = read_count},
    {"embedding-params", "COUNT",
     "How many are in the embeddings and output head (default: an eighth, up to 2.5B)",
     .read = read_count},
    {"precision", "TYPE",
     "fp32 (the default), mixed with fp16 or bf16, pure-bf16, or frozen weights in int8 or int4",
     .choice = &precision_index, setup_precision_names},
    {"optimizer", "NAME", "sgd, momentum, adam (the default) or adamw",
     .choice = &given.setup.model.optimizer, setup_optimizer_names},
    {"memory-per-sample", "SIZE", "What one sample's activations take, to get a batch size",
     .size_bytes = &given.sample_bytes},
    {"headroom", "AMOUNT", "Part of the limit to keep back: 5% (the default), a size, or 0",
     .amount = &given.setup.headroom},
    {"nodes", "N", "Machines in the job (default 1)", .number = &nodes, 1, MAX_NODES},
    {"gpus-per-node", "N", "GPUs in each (default 1)", .number = &gpus_per_node, 1,
     MAX_GPUS_PER_NODE},
    {"shard", "HOW", "Divide the model among all the GPUs: zero1, zero2, zero3 or fsdp",
     .choice = &shard_index, setup_shard_names},
    {.more = advice_flags},
    {.more = output_flags},
    {0},
};

__attribute__((noreturn)) static void refuse_card(char *cause)
{
    /* What follows the suggestion is about --sim, which this command does not have. */
    char *question = strrchr(cause, '?');
    if (question)
        question[1] = '\0';
    struct xtext names;
    xtext_open(&names);
    for (size_t i = 0; i < sim_card_count; i++)
        fprintf(names.stream, "%s%s", i ? ", " : "", sim_cards[i].name);
    output_die("--card: %s%s The cards are %s", cause, question ? "" : ".", xtext_close(&names));
}

/* The count is read here, because it may be more than the simulator can run. */
static void take_card_count(struct span text)
{
    uint64_t count;
    if (!span_to_u64(span_trim(text), &count) || !count || count > MAX_GPUS_PER_NODE)
        output_die("--card: '%.*s' is not a number of cards from 1 to %d", SPAN_ARGS(text),
                   MAX_GPUS_PER_NODE);
    if (gpus_per_node && gpus_per_node != count)
        output_die("--card says %" PRIu64 " for the GPUs in each machine, but --gpus-per-node says "
                   "%" PRIu64,
                   count, gpus_per_node);
    gpus_per_node = count;
}

static void take_card(struct setup *setup)
{
    struct span count = span_of(card_text), name = span_split(&count, ':');
    char *alone = xasprintf("%.*s", (int)name.length, name.start);
    struct error error;
    if (sim_parse(alone, &setup->card, &error))
        refuse_card(error.message);
    free(alone);
    if (count.start)
        take_card_count(count);

    uint64_t card_bytes = setup->card.memory_bytes;
    if (setup->limit_bytes > card_bytes)
        output_warn("--limit is more than the %s that %s offers, so that is the limit",
                    size_text(card_bytes).text, setup->card.name);
    if (!setup->limit_bytes || setup->limit_bytes > card_bytes)
        setup->limit_bytes = card_bytes;
}

static void complete_model(struct model *model)
{
    model->precision = setup_precision_at(precision_index);
    if (!model->params)
        output_die("--params is needed: the model's size, such as 7B or 350M");
    if (model->trainable_params > model->params)
        output_die("--trainable-params is more than --params");
    if (model->embedding_params > model->params)
        output_die("--embedding-params is more than --params");
    model->trainable_params = model->trainable_params ?: model->params;
    if (estimate_is_quantised(model->precision) && model->trainable_params == model->params)
        output_die("%s weights cannot be trained, so --trainable-params is needed, and must be "
                   "less than --params: the adapters' size, such as 40M for LoRA of rank 16 on "
                   "an 8B model",
                   setup_precision_names[precision_index]);
    given.embedding_is_assumed = !model->embedding_params;
    model->embedding_params = model->embedding_params ?: estimate_embedding_params(model->params);
}

static void warn_of_doubts(const struct setup *setup)
{
    if (setup->model.params < FEW_PARAMS)
        output_warn("--params is only %" PRIu64 ": is a suffix such as B or M missing?",
                    setup->model.params);
    if (setup->shard != SHARD_NONE && setup->gpus == 1)
        output_warn("--shard saves nothing on one GPU: add --gpus-per-node or --nodes");
    else if (setup->shard >= SHARD_ZERO3 && setup->model.precision == PRECISION_INT8)
        output_warn("this divides the 8-bit weights among the GPUs, which your library may not "
                    "do: bitsandbytes offers that for 4-bit ones");
    if (!given.sample_bytes && (given.advice.global_batch || given.advice.base_batch))
        output_warn("there is no advice on accumulation or the learning rate without "
                    "--memory-per-sample");
}

struct estimate_options estimate_from_flags(void)
{
    struct setup *setup = &given.setup;
    given.advice = advice_from_flags();
    if (card_text)
        take_card(setup);
    if (!setup->limit_bytes)
        output_die("--card or --limit is needed: a card such as a100-80g, or one GPU's memory, "
                   "such as 80G");
    complete_model(&setup->model);
    if (amount_of(setup->headroom, setup->limit_bytes) >= setup->limit_bytes)
        output_die("--headroom leaves nothing of the limit");
    setup->shard = setup_shard_at(shard_index);
    setup->gpus = nodes * (gpus_per_node ?: 1);
    warn_of_doubts(setup);
    return given;
}
