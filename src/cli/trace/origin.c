#include "cli/trace/origin.h"

#include "cli/base/memory.h"

#include <fnmatch.h>
#include <stdlib.h>

/* The innermost frame that matches any of these decides. */
static const struct {
    const char *file, *function;
    enum origin_kind kind;
} hints[] = {
    {"*/torch/nn/modules/module.py", "_apply", ORIGIN_MODULE},
    {"*/torch/nn/modules/*", "__init__", ORIGIN_MODULE},
    {"*/torch/nn/parameter.py", "*", ORIGIN_MODULE},
    {"*/transformers/core_model_loading.py", "*", ORIGIN_MODULE},
    {"*", "from_pretrained", ORIGIN_MODULE},
    {"*/fsdp/*", "*alloc_storage", ORIGIN_MODULE},
    {"*/fsdp/*", "*all_gather*", ORIGIN_MODULE},
    {"*/deepspeed/runtime/zero/*", "*all*gather*", ORIGIN_MODULE},
    {"*/deepspeed/runtime/zero/*", "_create_fp32_partitions", ORIGIN_OPTIMIZER},
    {"*/torch/optim/*", "*", ORIGIN_OPTIMIZER},
    {"*/torch/nn/parallel/distributed.py", "_ddp_init_helper", ORIGIN_BUCKETS},
    {"*/torch/nn/parallel/distributed.py", "_pre_forward", ORIGIN_BUCKETS},
    {"*/torch/nn/parallel/distributed.py", "*broadcast*", ORIGIN_OTHER},
    {"*/torch/distributed/utils.py", "_to_kwargs", ORIGIN_INPUT},
    {"*/torch/utils/data/*", "*", ORIGIN_INPUT},
    {"*/transformers/tokenization_utils_base.py", "*", ORIGIN_INPUT},
    {"*", "send_to_device", ORIGIN_INPUT},
    {"*", "move_data_to_device", ORIGIN_INPUT},
    {"*", "_prepare_input*", ORIGIN_INPUT},
    {"*/torch/nn/modules/module.py", "_call_impl", ORIGIN_FORWARD},
    {"*/torch/nn/functional.py", "*", ORIGIN_FORWARD},
    {"*", "forward", ORIGIN_FORWARD},
    {"*", "training_step", ORIGIN_FORWARD},
    {"*", "*closure", ORIGIN_FORWARD},
    {"*/torch/autograd/*", "*backward", ORIGIN_OTHER},
    {"*", "backward", ORIGIN_OTHER},
};

/* The first of these that any native frame matches decides. */
static const struct {
    const char *function;
    enum origin_operator made_by;
} operators[] = {
    {"at::cuda::*Workspace*", OPERATOR_WORKSPACE},
    {"at::cuda::getCurrentCUDABlas*", OPERATOR_WORKSPACE},
    {"at::native::_to_copy*", OPERATOR_CAST},
    {"at::native::clone*", OPERATOR_OTHER},
    {"at::*conv[o_]*", OPERATOR_LAYER},
    {"at::*attention*", OPERATOR_LAYER},
    {"at::*layer_norm*", OPERATOR_LAYER},
    {"at::*batch_norm*", OPERATOR_LAYER},
    {"at::*group_norm*", OPERATOR_LAYER},
    {"at::*rms_norm*", OPERATOR_LAYER},
    {"at::*_pool[123]d*", OPERATOR_LAYER},
    {"at::*upsample*", OPERATOR_LAYER},
    {"at::*[ge]lu_*", OPERATOR_ACTIVATION},
    {"at::*silu*", OPERATOR_ACTIVATION},
    {"at::*clamp_min*", OPERATOR_ACTIVATION}, /* ReLU */
    {"at::*softmax*", OPERATOR_ACTIVATION},
    {"at::*dropout*", OPERATOR_ACTIVATION},
    {"at::*mm_out_cuda*", OPERATOR_PRODUCT},
    {"at::*_cudnn_rnn*", OPERATOR_PRODUCT},
};

static bool has_frame(const struct site *site, const char *file, const char *function)
{
    for (size_t i = 0; i < site->script.depth; i++)
        if (!fnmatch(function, site->script.frames[i]->place.function, 0) &&
            !fnmatch(file, site->script.frames[i]->place.file, FNM_EXTMATCH))
            return true;
    return false;
}

static bool has_file(const struct site *site, const char *glob)
{
    return has_frame(site, glob, "*");
}

static enum origin_kind kind_of(const struct site *site)
{
    bool is_built = site->called || (site->line && site->line->owner != SCRIPT_USER);
    bool is_users = false;
    for (size_t i = 0; i < site->script.depth; i++) {
        const struct place_in_code *place = &site->script.frames[i]->place;
        if (strstr(place->file, "/bsguard/sim/"))
            continue;
        /* What a stock optimizer calls in the user's code is a closure, whatever its name. */
        if (is_users && strstr(place->file, "/torch/optim/") && !strcmp(place->function, "step"))
            return ORIGIN_FORWARD;
        is_users |= script_is_users(place);
        for (size_t h = 0; h < sizeof hints / sizeof *hints; h++)
            if (!fnmatch(hints[h].function, place->function, 0) &&
                !fnmatch(hints[h].file, place->file, 0))
                return hints[h].kind;
        is_built |= script_is_users(place) && strcmp(place->function, "__init__") == 0;
    }
    return is_built ? ORIGIN_LIBRARY : ORIGIN_SCRIPT;
}

/* The simulator's frames lie inside every operator. */
static const struct place_in_code *innermost_place(const struct site *site)
{
    static const struct place_in_code nowhere = {.function = "", .file = ""};
    for (size_t i = 0; i < site->script.depth; i++)
        if (!strstr(site->script.frames[i]->place.file, "/bsguard/sim/"))
            return &site->script.frames[i]->place;
    return &nowhere;
}

static enum origin_operator operator_of(const struct site *site)
{
    enum origin_operator made_by = OPERATOR_OTHER;
    for (size_t i = sizeof operators / sizeof *operators; i--;)
        if (site_has_function(site, operators[i].function))
            made_by = operators[i].made_by;
    const char *file = innermost_place(site)->file;
    if (made_by == OPERATOR_WORKSPACE)
        return made_by;
    if (has_file(site, "*/torch/nn/utils/@(parametriz*|*_norm|prune).py"))
        return OPERATOR_ON_WEIGHTS;
    if (made_by == OPERATOR_PRODUCT && strstr(file, "/torch/nn/modules/linear.py"))
        return OPERATOR_LAYER;
    if (made_by == OPERATOR_OTHER && strstr(file, "/torch/nn/modules/activation.py"))
        return OPERATOR_ACTIVATION;
    /* Compiled code takes its buffers itself. */
    return strstr(file, "/torchinductor_") ? OPERATOR_PRODUCT : made_by;
}

static enum origin_update update_of(const struct site *site)
{
    const struct place_in_code *place = innermost_place(site);
    bool is_foreach = !fnmatch("_multi_tensor_*", place->function, 0);
    if (!strstr(place->file, "/torch/optim/") ||
        (!is_foreach && fnmatch("_single_tensor_*", place->function, 0)))
        return UPDATE_NONE;
    return !fnmatch("*/@(adam|adamw|sgd).py", place->file, FNM_EXTMATCH) ? UPDATE_FUSABLE
           : is_foreach                                                  ? UPDATE_FOREACH
                                                                         : UPDATE_NONE;
}

static struct origin *find(struct origins *origins, const struct site *site)
{
    origins->items = xreach(origins->items, &origins->count, site->index, sizeof *origins->items);
    struct origin *origin = &origins->items[site->index];
    if (!origin->is_known)
        *origin = (struct origin){
            .is_known = true,
            .kind = kind_of(site),
            .is_checkpointed = has_file(site, "*/checkpoint*([!/]).py"),
            .is_moved = has_frame(site, "*/torch/nn/modules/module.py", "_apply"),
            .is_sharded = has_file(site, "*/fsdp/*") ||
                          has_file(site, "*/deepspeed/runtime/zero/*") ||
                          has_file(site, "*/zero_redundancy_optimizer.py"),
            .is_quantized = has_file(site, "*/@(bitsandbytes|torchao|quantizers)/*"),
            .update = update_of(site),
            .is_allocator = site_has_object(site, "libc10_cuda*") && !strstr(site->api, "Async"),
        };
    return origin;
}

struct origin origins_of(struct origins *origins, const struct site *site)
{
    return *find(origins, site);
}

struct origin origins_of_tensor(struct origins *origins, const struct site *site)
{
    struct origin *origin = find(origins, site);
    origin->made_by = origin->made_by ?: operator_of(site);
    return *origin;
}

bool origins_is_workspace(struct origins *origins, const struct site *site)
{
    return origins_of_tensor(origins, site).made_by == OPERATOR_WORKSPACE;
}

void origins_free(struct origins *origins)
{
    free(origins->items);
}
