/* The answer as a table, with the notes that follow it. */
#include "cli/base/output.h"
#include "cli/commands/estimate/answer.h"
#include "cli/render/advice.h"

#include <inttypes.h>
#include <string.h>

/* Leaves the line open. */
static void start_row(const char *label, uint64_t bytes)
{
    printf("%-22s %10s", label, size_text(bytes).text);
}

static void print_row(const char *label, uint64_t bytes, const char *remark)
{
    start_row(label, bytes);
    printf("%s%s\n", *remark ? "  " : "", remark);
}

static void print_part(const char *label, struct model_part part)
{
    if (!part.bytes)
        return;
    start_row(label, part.bytes);
    printf("  %.4g bytes x %" PRIu64 " parameters", part.bytes_each, part.params);
    if (part.shards > 1)
        printf(" / %" PRIu64, part.shards);
    putchar('\n');
}

static void print_model(const struct setup *setup, const struct model_cost *cost)
{
    start_row("Model", cost->total_bytes);
    printf("  %s, %s", setup_precision_names[setup->model.precision],
           setup_optimizer_names[setup->model.optimizer]);
    if (setup->shard != SHARD_NONE && setup->gpus > 1)
        printf(", %s over %" PRIu64 " GPUs", setup_shard_names[setup->shard], setup->gpus);
    putchar('\n');
    bool is_quantised = estimate_is_quantised(setup->model.precision);
    print_part("  quantised weights", cost->quantised);
    print_part(is_quantised ? "  embeddings and head" : "  weights", cost->weights);
    print_part("  adapters", cost->adapters);
    print_part("  gradients", cost->gradients);
    print_part("  fp32 master copy", cost->master);
    print_part("  optimizer state", cost->optimizer);
    if (cost->gathered_bytes)
        print_row("Gathered layers", cost->gathered_bytes,
                  "the embeddings, the head and two layers, with buffers");
}

static void print_batch(const struct estimate_options *options, const struct answer *answer)
{
    printf("\nbatch per GPU: %" PRIu64 "\n", answer->batch);
    struct advice_lines lines =
        advice_describe(&options->advice, answer->advice, options->setup.gpus);
    for (size_t i = 0; i < lines.count; i++)
        puts(lines.text[i]);
    if (!lines.count || options->advice.global_batch)
        printf("effective batch: %" PRIu64 "\n", answer->advice.effective_batch);
}

void answer_print(const struct estimate_options *options, const struct answer *answer)
{
    const struct setup *setup = &options->setup;
    const struct room *room = &answer->room;
    print_model(setup, &room->model);
    if (room->context_bytes)
        print_row("CUDA context", room->context_bytes, "");
    if (room->nccl_bytes)
        print_row("NCCL", room->nccl_bytes, "");
    print_row("Headroom", room->headroom_bytes, "");
    if (answer->batch) {
        start_row("Samples", answer->batch * options->sample_bytes);
        printf("  %s x %" PRIu64 "\n", size_text(options->sample_bytes).text, answer->batch);
    }
    print_row("Limit", setup->limit_bytes, setup->card.name);
    if (answer->batch)
        print_batch(options, answer);
    else if (answer->fits)
        printf("\nleft for activations: %s on each GPU\n"
               "add --memory-per-sample for a batch size\n",
               size_text(room->activations_bytes).text);
}

void answer_note_omissions(const struct estimate_options *options)
{
    const struct setup *setup = &options->setup;
    enum shard shard = setup->gpus > 1 ? setup->shard : SHARD_NONE;
    if (options->embedding_is_assumed &&
        (shard >= SHARD_ZERO3 || estimate_is_quantised(setup->model.precision)))
        output_note("this takes the embeddings and output head to be %" PRIu64 " parameters; "
                    "--embedding-params sets that",
                    setup->model.embedding_params);
    if (shard != SHARD_NONE && shard != SHARD_FSDP)
        output_note("this leaves out DeepSpeed's buckets and its copies of weights and gradients: "
                    "on the simulator it took 1.4 to 1.7 times these costs");
    output_note("this leaves out %sworkspaces and fragmentation; `bsguard find` measures them",
                *setup->card.name ? "" : "the CUDA context, ");
}

/* The flags that turn one setup into the other. */
static void describe_change(FILE *out, const struct setup *asked, const struct setup *other)
{
    bool is_other_card =
        strcmp(other->card.name, asked->card.name) != 0 || other->limit_bytes != asked->limit_bytes;
    if (other->gpus != asked->gpus)
        fprintf(out, " %" PRIu64 " GPUs with", other->gpus);
    if (is_other_card)
        fprintf(out, " --card %s", other->card.name);
    if (other->shard != asked->shard || other->gpus != asked->gpus)
        fprintf(out, " --shard %s", setup_shard_names[other->shard]);
    if (other->model.precision != asked->model.precision)
        fprintf(out, " --precision %s", setup_precision_names[other->model.precision]);
    if (other->model.trainable_params != asked->model.trainable_params)
        fprintf(out, " --trainable-params %" PRIu64 " (%sLoRA)", other->model.trainable_params,
                estimate_is_quantised(other->model.precision) ? "Q" : "");
    if (is_other_card && asked->limit_bytes != asked->card.memory_bytes)
        fputs(" and no --limit", out);
}

void answer_note_alternatives(const struct estimate_options *options, const struct answer *answer)
{
    const struct room *room = &answer->room;
    output_note("nothing fits: %s %s on each GPU, and %s is usable",
                options->sample_bytes ? "the model and one sample need" : "the model needs",
                size_text(room->fixed_bytes + options->sample_bytes).text,
                size_text(room->usable_bytes).text);
    if (options->sample_bytes >= room->usable_bytes)
        output_note("one sample alone is too large: shorter sequences, smaller images or gradient "
                    "checkpointing make it smaller");
    if (!answer->alternatives.count) {
        output_note("no card has room either, even with --shard fsdp over %d of them. Tensor or "
                    "pipeline parallelism might, which this does not work out",
                    ALTERNATIVES_MOST_GPUS);
        return;
    }
    output_note("each of these would fit, and leave this much for activations:");
    for (size_t i = 0; i < answer->alternatives.count; i++) {
        const struct alternative *alternative = &answer->alternatives.items[i];
        fprintf(stderr, "  %10s ", size_text(alternative->activations_bytes).text);
        describe_change(stderr, &options->setup, &alternative->setup);
        fputc('\n', stderr);
    }
}
