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

static bool has_file(const struct site *site, const char *glob)
{
    for (size_t i = 0; i < site->script.depth; i++)
        if (fnmatch(glob, site->script.frames[i]->place.file, FNM_EXTMATCH) == 0)
            return true;
    return false;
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

static struct origin *find(struct origins *origins, const struct site *site)
{
    origins->items = xreach(origins->items, &origins->count, site->index, sizeof *origins->items);
    struct origin *origin = &origins->items[site->index];
    if (!origin->is_known)
        *origin = (struct origin){
            .is_known = true,
            .kind = kind_of(site),
            .is_checkpointed = has_file(site, "*/checkpoint*([!/]).py"),
            .is_sharded = has_file(site, "*/fsdp/*") ||
                          has_file(site, "*/deepspeed/runtime/zero/*") ||
                          has_file(site, "*/zero_redundancy_optimizer.py"),
            .is_allocator = site_has_object(site, "libc10_cuda*") && !strstr(site->api, "Async"),
        };
    return origin;
}

struct origin origins_of(struct origins *origins, const struct site *site)
{
    return *find(origins, site);
}

bool origins_is_workspace(struct origins *origins, const struct site *site)
{
    struct origin *origin = find(origins, site);
    if (!origin->workspace)
        origin->workspace = site_has_function(site, "at::cuda::*Workspace*") ||
                                    site_has_function(site, "at::cuda::getCurrentCUDABlas*")
                                ? 1
                                : -1;
    return origin->workspace > 0;
}

void origins_free(struct origins *origins)
{
    free(origins->items);
}
