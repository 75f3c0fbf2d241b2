/* The answer as JSON. */
#include "cli/base/fields.h"
#include "cli/base/text.h"
#include "cli/commands/estimate/answer.h"

static json_t *setup_json(const struct setup *setup, uint64_t activations_bytes)
{
    return json_pack("{ss? sI ss ss sI sI}", "card", *setup->card.name ? setup->card.name : NULL,
                     "gpus", text_json_number(setup->gpus), "shard",
                     setup_shard_names[setup->shard], "precision",
                     setup_precision_names[setup->model.precision], "trainable_params",
                     text_json_number(setup->model.trainable_params), "activations_bytes",
                     text_json_number(activations_bytes));
}

json_t *answer_json(const struct estimate_options *options, const struct answer *answer)
{
    const struct room *room = &answer->room;
    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {
        {"embedding_params", options->setup.model.embedding_params},
        {"limit_bytes", options->setup.limit_bytes},
        {"headroom_bytes", room->headroom_bytes},
        {"fixed_bytes", room->fixed_bytes},
        {"model_bytes", room->model.total_bytes},
        {"weights_bytes", room->model.weights_bytes},
        {"gradients_bytes", room->model.gradients.bytes},
        {"master_bytes", room->model.master.bytes},
        {"optimizer_bytes", room->model.optimizer.bytes},
        {"gathered_bytes", room->model.gathered_bytes},
        {"context_bytes", room->context_bytes},
        {"nccl_bytes", room->nccl_bytes},
    };
    json_t *fields = setup_json(&options->setup, room->activations_bytes);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        json_object_set_new(fields, numbers[i].key,
                            json_integer(text_json_number(numbers[i].value)));

    json_object_set_new(fields, "sample_bytes", fields_count(options->sample_bytes));
    json_object_set_new(fields, "batch", fields_count(answer->batch));
    json_object_set_new(fields, "micro_batch", fields_count(answer->advice.micro_batch));
    json_object_set_new(fields, "accumulation_steps",
                        fields_count(answer->advice.accumulation_steps));
    json_object_set_new(fields, "effective_batch", fields_count(answer->advice.effective_batch));
    json_object_set_new(fields, "learning_rate", fields_real(answer->advice.learning_rate));

    json_t *list = json_array();
    for (size_t i = 0; i < answer->alternatives.count; i++) {
        const struct alternative *other = &answer->alternatives.items[i];
        json_array_append_new(list, setup_json(&other->setup, other->activations_bytes));
    }
    json_object_set_new(fields, "alternatives", list);
    return fields;
}
