/* `bsguard estimate`: a batch size by arithmetic, with nothing run. */
#include "cli/base/fields.h"
#include "cli/base/output.h"
#include "cli/commands/estimate/options.h"
#include "cli/render/advice.h"
#include "search/batches.h"

#include <inttypes.h>

/* Fewer parameters than this is more likely a forgotten B or M than a model. */
#define FEW_PARAMS 1000

struct answer {
    struct model_cost model;
    uint64_t headroom_bytes, usable_bytes;
    uint64_t gpus, batch;
    struct advice advice;
};

static struct answer work_out(const struct estimate_options *options)
{
    struct answer answer = {.model = estimate_model(options->model),
                            .headroom_bytes = amount_of(options->headroom, options->limit_bytes),
                            .gpus = options->nodes * options->gpus_per_node};
    answer.usable_bytes = options->limit_bytes - answer.headroom_bytes;
    if (answer.usable_bytes > answer.model.total_bytes)
        answer.batch = (answer.usable_bytes - answer.model.total_bytes) / options->sample_bytes;
    if (answer.batch > BATCH_MAX) {
        output_warn("more samples fit than the largest batch handled, %" PRIu64, BATCH_MAX);
        answer.batch = BATCH_MAX;
    }
    answer.advice = advice_for(&options->advice, NULL, answer.batch, answer.gpus);
    return answer;
}

static void print_bytes(const char *label, uint64_t bytes)
{
    printf("%-22s %10s\n", label, size_text(bytes).text);
}

static void print_part(const char *label, uint64_t bytes, uint64_t params)
{
    if (bytes)
        printf("%-22s %10s  %" PRIu64 " bytes x %" PRIu64 " parameters\n", label,
               size_text(bytes).text, bytes / params, params);
}

static void print_answer(const struct estimate_options *options, const struct answer *answer)
{
    const struct model *model = &options->model;
    printf("%-22s %10s  %s, %s\n", "Model", size_text(answer->model.total_bytes).text,
           estimate_precision_names[model->precision], estimate_optimizer_names[model->optimizer]);
    print_part("  weights", answer->model.weights_bytes, model->params);
    print_part("  gradients", answer->model.gradients_bytes, model->trainable_params);
    print_part("  fp32 master copy", answer->model.master_bytes, model->trainable_params);
    print_part("  optimizer state", answer->model.optimizer_bytes, model->trainable_params);
    print_bytes("Headroom", answer->headroom_bytes);
    if (answer->batch)
        printf("%-22s %10s  %s x %" PRIu64 "\n", "Samples",
               size_text(answer->batch * options->sample_bytes).text,
               size_text(options->sample_bytes).text, answer->batch);
    print_bytes("Limit", options->limit_bytes);
    if (!answer->batch)
        return;

    printf("\nbatch per GPU: %" PRIu64 "\n", answer->batch);
    struct advice_lines lines = advice_describe(&options->advice, answer->advice, answer->gpus);
    for (size_t i = 0; i < lines.count; i++)
        puts(lines.text[i]);
    if (!lines.count || options->advice.global_batch)
        printf("effective batch: %" PRIu64 "\n", answer->advice.effective_batch);
}

static json_t *document(const struct estimate_options *options, const struct answer *answer)
{
    const struct {
        const char *key;
        uint64_t value;
    } sizes[] = {
        {"limit_bytes", options->limit_bytes},
        {"headroom_bytes", answer->headroom_bytes},
        {"model_bytes", answer->model.total_bytes},
        {"weights_bytes", answer->model.weights_bytes},
        {"gradients_bytes", answer->model.gradients_bytes},
        {"master_bytes", answer->model.master_bytes},
        {"optimizer_bytes", answer->model.optimizer_bytes},
        {"sample_bytes", options->sample_bytes},
    };
    json_t *fields = json_object();
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        json_object_set_new(fields, sizes[i].key, json_integer((json_int_t)sizes[i].value));

    struct advice advice = answer->batch ? answer->advice : (struct advice){0};
    json_object_set_new(fields, "batch", fields_count(answer->batch));
    json_object_set_new(fields, "micro_batch", fields_count(advice.micro_batch));
    json_object_set_new(fields, "accumulation_steps", fields_count(advice.accumulation_steps));
    json_object_set_new(fields, "effective_batch", fields_count(advice.effective_batch));
    json_object_set_new(fields, "learning_rate", fields_real(advice.learning_rate));
    return fields;
}

static int estimate_main(char **words)
{
    if (*words)
        output_die("estimate runs no program, but got '%.80s': use `bsguard find` for that",
                   *words);
    struct estimate_options options = estimate_from_flags();
    if (options.model.params < FEW_PARAMS)
        output_warn("--params is only %" PRIu64 ": is a suffix such as B or M missing?",
                    options.model.params);

    struct answer answer = work_out(&options);
    if (output_wants_text())
        print_answer(&options, &answer);
    fflush(stdout);
    if (!answer.batch)
        output_note("nothing fits: the model and one sample need %s, and %s is usable. Each GPU "
                    "holds the whole model, so more of them do not help",
                    size_text(answer.model.total_bytes + options.sample_bytes).text,
                    size_text(answer.usable_bytes).text);
    else if (output_wants_text())
        output_note("this leaves out the CUDA context, workspaces and fragmentation; "
                    "`bsguard find` measures them");
    output_json(document(&options, &answer));
    return output_finish(answer.batch ? 0 : 1);
}

const struct command estimate_command = {
    .name = "estimate",
    .summary = "Work out a batch size by arithmetic, without running anything",
    .doc =
        "Works out a batch size by arithmetic, for when there is no program to run yet. Weights, "
        "gradients and optimizer state are paid once on each GPU, and samples share what is "
        "left. Exits 1 when nothing fits."
        "\vExamples:\n"
        "  bsguard estimate --limit 24G --params 350M --memory-per-sample 400M\n"
        "  bsguard estimate --limit 80G --params 1e9 --precision fp16 \\\n"
        "      --memory-per-sample 0.1G --nodes 4 --gpus-per-node 8 \\\n"
        "      --base-batch 64 --base-lr 0.001",
    .flags = estimate_flags,
    .main = estimate_main,
};
