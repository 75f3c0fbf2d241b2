#include "cli/render/savings.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    WORTHWHILE_PART = 20, /* a saving under this part of the footprint is not mentioned */
    DOUBTFUL_PART = 10,   /* a saving that may be this much larger is called a floor */
    FRAGMENTED_PART = 10,
    LEAK_PART = 1000, /* of the footprint, in each step */
    LEAKS_NAMED = 3,
};

struct figures {
    const struct rank *rank;
    const struct census *moment;
    struct savings *savings;
    uint64_t lead_bytes; /* the most that the batch, the optimizer's state or the weights offer */
};

/* Frees a message that is not worth giving. */
static void offer(const struct figures *figures, const char *kind, uint64_t bytes, char *message)
{
    struct savings *savings = figures->savings;
    if (bytes && bytes >= figures->moment->level.footprint_bytes / WORTHWHILE_PART)
        savings->items[savings->count++] = (struct saving){kind, message, bytes};
    else
        free(message);
}

static bool leads(const struct figures *figures, uint64_t bytes)
{
    return bytes >= figures->lead_bytes / 2;
}

static void offer_leaks(const struct figures *figures)
{
    const struct rank *rank = figures->rank;
    struct growing_line *lines = growth_lines(&rank->growth);
    struct savings *savings = figures->savings;
    for (const struct growing_line *line = lines; line->site && line < lines + LEAKS_NAMED;
         line++) {
        if (line->step_bytes < figures->moment->level.footprint_bytes / LEAK_PART &&
            line->bytes < figures->moment->level.footprint_bytes / WORTHWHILE_PART)
            continue;
        char *name = site_line_text(line->site);
        uint64_t freed_bytes = excess(line->bytes, line->step_bytes), bytes = freed_bytes;
        /* Only tensors are replayed. */
        if (rank->has_tensors && figures->moment->roles.bytes[ROLE_OUTSIDE] < freed_bytes)
            bytes = MIN(bytes, rank_saving(rank, VARIANT_NO_LEAKS));
        savings->items[savings->count++] = (struct saving){
            "growing",
            xasprintf("What %s makes is kept from step to step. Letting it go%s takes %s off the "
                      "peak so far, and frees %s in each further step.",
                      name, rank->has_tensors ? ", or keeping a copy on the CPU," : "",
                      size_text(bytes).text, size_text(line->step_bytes).text),
            bytes};
        free(name);
    }
    free(lines);
}

static void offer_checkpointing(const struct figures *figures)
{
    const struct rank *rank = figures->rank;
    uint64_t runs = layers_runs(&rank->replay.layers).count;
    uint64_t bytes = rank_saving(rank, VARIANT_EACH_LAYER);
    uint64_t runs_bytes = runs ? rank_saving(rank, VARIANT_LAYER_RUNS) : 0;
    char how[96] = "each repeated layer (torch.utils.checkpoint)";
    /* A layer's output is kept anyway, and a thin layer saves little else. */
    if (bytes < runs_bytes / 3 * 2) {
        bytes = runs_bytes;
        snprintf(how, sizeof how, "the layers in %" PRIu64 " segments (checkpoint_sequential)",
                 runs);
    }
    if (leads(figures, bytes))
        offer(
            figures, "checkpointing", bytes,
            xasprintf("Checkpointing %s saves at least %s, for one more forward pass in each step.",
                      how, size_text(bytes).text));
}

static void offer_batch(const struct figures *figures, uint64_t bytes)
{
    const struct rank *rank = figures->rank;
    uint64_t accumulated_bytes = rank_saving(rank, VARIANT_ACCUMULATION);
    bool has_doubts = rank_has_failed(rank) ||
                      rank_saving(rank, VARIANT_BATCH_AT_MOST) > bytes + bytes / DOUBTFUL_PART;
    char accumulation[128] = "";
    if (rank->replay.careers.most_gradient_bytes)
        snprintf(accumulation, sizeof accumulation,
                 " With two steps of gradient accumulation, which holds the gradients all along, "
                 "it saves %s.",
                 accumulated_bytes ? size_text(MIN(accumulated_bytes, bytes)).text : "nothing");
    if (leads(figures, bytes))
        offer(figures, "batch", bytes,
              xasprintf("Half the batch, if it is more than 1, saves %s %s.%s",
                        has_doubts ? "at least" : "about", size_text(bytes).text, accumulation));
}

static void offer_fused(const struct figures *figures)
{
    uint64_t bytes = rank_saving(figures->rank, VARIANT_FUSED);
    offer(figures, "fused", bytes,
          xasprintf("The peak is in the optimizer's step. Its %s saves about %s of temporaries.",
                    figures->rank->replay.has_unfusable_update ? "foreach=False" : "fused=True",
                    size_text(bytes).text));
}

/* A trace does not show types, so the saving is the one that holds for either. */
static void offer_small_state(const struct figures *figures, uint64_t bytes)
{
    if (leads(figures, bytes))
        offer(figures, "optimizer", bytes,
              xasprintf("An 8-bit optimizer saves at least %s, or %s if the state is 32-bit now.",
                        size_text(bytes).text,
                        size_text(rank_saving(figures->rank, VARIANT_QUARTER_STATE)).text));
}

/* A peak is convex in the share that is left, so a line between two known shares promises no more
 * than is saved. */
static uint64_t sharded_saving(const struct rank *rank, size_t copies)
{
    bool is_few = copies < 4;
    uint64_t larger_share = rank_saving(rank, is_few ? VARIANT_HALF_STATE : VARIANT_QUARTER_STATE);
    uint64_t smaller_share = rank_saving(rank, is_few ? VARIANT_QUARTER_STATE : VARIANT_NO_STATE);
    return smaller_share - excess(smaller_share, larger_share) / copies * (is_few ? 4 - copies : 4);
}

/* Another card would bring buckets and NCCL's buffers, which a lone process's trace does not show.
 * Ranks with no buckets may each hold another part of the model. */
static void offer_sharding(const struct figures *figures, size_t copies)
{
    const struct rank *rank = figures->rank;
    if (copies < 2 || !rank->is_replicated || rank->is_sharded)
        return;
    uint64_t bytes = sharded_saving(rank, copies);
    if (leads(figures, bytes))
        offer(figures, "sharding", bytes,
              xasprintf("Sharding the optimizer's state over these %zu cards (ZeRO or FSDP) saves "
                        "about %s on each.",
                        copies, size_text(bytes).text));
}

static void offer_weights(const struct figures *figures, uint64_t bytes)
{
    if (bytes >= figures->lead_bytes)
        offer(figures, "weights", bytes,
              xasprintf("Loading the weights in half as many bits (16 for 32, or 8 for 16) saves "
                        "at least %s.",
                        size_text(bytes).text));
}

/* Before it fails, PyTorch gives back every segment that is wholly unused. */
static void offer_for_cache(const struct figures *figures)
{
    const struct rank *rank = figures->rank;
    bool has_failed = rank_has_failed(rank);
    uint64_t cached_bytes = census_breakdown(figures->moment).bytes[USE_CACHED];
    uint64_t bytes = has_failed ? excess(cached_bytes, rank->heap.stuck_bytes)
                                : excess(rank->peak_cache_bytes, heap_peak_bytes(&rank->heap));
    /* A failure makes a smaller waste matter, if the request would have fitted in it. */
    bool would_fit = has_failed && bytes >= rank->failure.bytes && !rank->failure.was_injected;
    if (rank->has_expandable_segments || rank->heap.has_pools ||
        (bytes < rank->peak_footprint_bytes / FRAGMENTED_PART && !would_fit))
        return;
    offer(figures, "fragmentation", bytes,
          xasprintf("PyTorch's cache held %s %s. PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True "
                    "saves about %s.",
                    size_text(has_failed ? cached_bytes
                                         : excess(rank->peak_cache_bytes, rank->peak_tensor_bytes))
                        .text,
                    has_failed ? "unused, in pieces that it could neither use nor give back"
                               : "more than its tensors ever needed",
                    size_text(bytes).text));
}

static void offer_for_tensors(struct figures *figures, size_t copies)
{
    const struct rank *rank = figures->rank;
    const struct replay *replay = &rank->replay;
    uint64_t batch_bytes = rank->has_run_model ? rank_saving(rank, VARIANT_BATCH) : 0;
    uint64_t weight_bytes = replay->has_small_weights ? 0 : rank_saving(rank, VARIANT_WEIGHTS);
    /* State that is smaller than the gradients has been made small already. */
    bool has_state =
        figures->moment->roles.bytes[ROLE_OPTIMIZER] >= replay->careers.most_gradient_bytes / 4 * 3;
    uint64_t state_bytes = has_state ? rank_saving(rank, VARIANT_HALF_STATE) : 0;
    figures->lead_bytes = MAX(batch_bytes, MAX(state_bytes, weight_bytes));
    offer_checkpointing(figures);
    offer_batch(figures, batch_bytes);
    offer_fused(figures);
    offer_small_state(figures, state_bytes);
    if (has_state)
        offer_sharding(figures, copies);
    offer_weights(figures, weight_bytes);
    offer_for_cache(figures);
}

static int largest_first(const void *left, const void *right)
{
    const struct saving *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : strcmp(a->kind, b->kind);
}

struct savings savings_find(const struct rank *rank, size_t copies)
{
    struct savings savings = {0};
    struct figures figures = {rank, rank_moment(rank), &savings, 0};
    offer_leaks(&figures);
    if (rank->has_tensors)
        offer_for_tensors(&figures, copies);
    qsort(savings.items, savings.count, sizeof *savings.items, largest_first);
    return savings;
}

void savings_free(struct savings *savings)
{
    for (size_t i = 0; i < savings->count; i++)
        free(savings->items[i].message);
}
