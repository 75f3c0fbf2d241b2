#include "cli/render/savings.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    WORTHWHILE_PART = 20, /* a saving under this part of the footprint is not mentioned */
    FRAGMENTED_PART = 10,
    LEAK_PART = 1000, /* of the footprint, in each step */
    LEAKS_NAMED = 3,
};

struct figures {
    const struct rank *rank;
    const struct census *moment;
    const uint64_t *uses, *roles;
    uint64_t lead_bytes; /* the largest use of tensors, less what leaks */
    struct savings *savings;
    bool has_leaks;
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

/* A use leads if it is the largest, or not far behind. */
static bool leads(const struct figures *figures, uint64_t bytes)
{
    return bytes >= figures->lead_bytes / 3 * 2;
}

/* Returns what the lines that it names hold. */
static uint64_t offer_leaks(const struct figures *figures)
{
    struct growing_line *lines = growth_lines(&figures->rank->growth);
    struct savings *savings = figures->savings;
    uint64_t total_bytes = 0;
    for (const struct growing_line *line = lines; line->site && line < lines + LEAKS_NAMED;
         line++) {
        if (line->step_bytes < figures->moment->level.footprint_bytes / LEAK_PART &&
            line->bytes < figures->moment->level.footprint_bytes / WORTHWHILE_PART)
            continue;
        char *name = site_line_text(line->site);
        uint64_t bytes = excess(line->bytes, line->step_bytes);
        savings->items[savings->count++] = (struct saving){
            "growing",
            xasprintf(
                "What %s makes is kept from step to step. Letting it go%s saves %s so far, and "
                "%s in each further step.",
                name, figures->rank->has_tensors ? ", or keeping a copy on the CPU," : "",
                size_text(bytes).text, size_text(line->step_bytes).text),
            bytes};
        total_bytes += line->bytes;
        free(name);
    }
    free(lines);
    return total_bytes;
}

/* Layers repeat, and checkpointing leaves one tensor of each of their sites while it recomputes. */
static uint64_t repeated_bytes(const struct census *moment)
{
    struct share *sites = census_sites(moment);
    uint64_t bytes = 0;
    for (const struct share *site = sites; site->site; site++)
        bytes += site->roles.bytes[ROLE_SAVED] - site->roles.bytes[ROLE_SAVED] / site->count;
    free(sites);
    return bytes;
}

static void offer_for_activations(const struct figures *figures, uint64_t bytes)
{
    const struct rank *rank = figures->rank;
    if (!rank->has_run_model || !leads(figures, bytes))
        return;
    /* The peak then moves to another moment, and falls no lower than that. */
    uint64_t room_bytes = excess(rank->peak_tensor_bytes, rank->peak_unsaved_bytes);
    uint64_t saving = MIN(repeated_bytes(figures->moment), room_bytes);
    offer(
        figures, "checkpointing", saving,
        xasprintf("Activations%s take %s. Checkpointing the layers (torch.utils.checkpoint) saves "
                  "about %s, for one more forward pass in each step.",
                  figures->has_leaks ? " that do not grow" : "", size_text(bytes).text,
                  size_text(saving).text));
    offer(figures, "batch", bytes / 2,
          xasprintf("Half the batch%s saves about half of the activations: %s.",
                    rank->has_trained ? ", with two steps of gradient accumulation," : "",
                    size_text(bytes / 2).text));
}

static void offer_for_optimizer(const struct figures *figures, size_t copies)
{
    const struct rank *rank = figures->rank;
    uint64_t bytes = figures->uses[USE_OPTIMIZER];
    uint64_t saving = MIN(figures->roles[ROLE_IN_STEP],
                          excess(rank->peak_tensor_bytes, rank->peak_outside_step_bytes));
    offer(figures, "fused", saving,
          xasprintf("The optimizer's step makes %s of temporaries. Its fused=True or foreach=False "
                    "saves up to %s.",
                    size_text(figures->roles[ROLE_IN_STEP]).text, size_text(saving).text));
    if (!leads(figures, bytes))
        return;
    /* State that is smaller than the gradients has been made small already. */
    if (bytes >= figures->uses[USE_GRADIENTS] / 4 * 3)
        offer(figures, "optimizer", bytes / 4 * 3,
              xasprintf("The optimizer's state takes %s. In place of 32-bit state, an 8-bit "
                        "optimizer saves about %s, and Adafactor nearly all of it.",
                        size_text(bytes).text, size_text(bytes / 4 * 3).text));
    uint64_t cards = MAX(copies, (size_t)2);
    if (!rank->is_sharded)
        offer(figures, "sharding", bytes - bytes / cards,
              xasprintf("Sharding the optimizer's state over %s%" PRIu64
                        " cards (ZeRO or FSDP) saves %s on each.",
                        copies > 1 ? "these " : "", cards, size_text(bytes - bytes / cards).text));
}

static void offer_for_weights(const struct figures *figures)
{
    uint64_t bytes = figures->uses[USE_WEIGHTS];
    if (bytes >= figures->lead_bytes)
        offer(figures, "weights", bytes / 2,
              xasprintf("Weights take %s. Half as many bits for each (16 for 32, or 8 for 16) "
                        "saves %s.",
                        size_text(bytes).text, size_text(bytes / 2).text));
}

/* Before it fails, PyTorch gives back every segment that is wholly unused. */
static void offer_for_cache(const struct figures *figures)
{
    const struct rank *rank = figures->rank;
    bool has_failed = rank_has_failed(rank);
    uint64_t bytes = has_failed ? figures->uses[USE_CACHED]
                                : excess(rank->peak_cache_bytes, rank->peak_tensor_bytes);
    /* A failure makes a smaller waste matter, if the request would have fitted in it. */
    bool would_fit = has_failed && bytes >= rank->failure.bytes && !rank->failure.was_injected;
    if (rank->has_expandable_segments ||
        (bytes < rank->peak_footprint_bytes / FRAGMENTED_PART && !would_fit))
        return;
    offer(figures, "fragmentation", bytes,
          xasprintf("PyTorch's cache held %s %s. PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True "
                    "saves up to that.",
                    size_text(bytes).text,
                    has_failed ? "unused, in pieces that it could neither use nor give back"
                               : "more than its tensors ever needed"));
}

static int largest_first(const void *left, const void *right)
{
    const struct saving *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : strcmp(a->kind, b->kind);
}

struct savings savings_find(const struct rank *rank, size_t copies)
{
    struct savings savings = {0};
    const struct census *moment = rank_moment(rank);
    struct breakdown uses = census_breakdown(moment);
    struct figures figures = {rank, moment, uses.bytes, moment->roles.bytes, 0, &savings, false};
    uses.bytes[USE_ACTIVATIONS] = excess(uses.bytes[USE_ACTIVATIONS], offer_leaks(&figures));
    figures.has_leaks = savings.count;
    if (rank->has_tensors) {
        for (enum use use = 0; use < USE_TEMPORARIES; use++)
            figures.lead_bytes = MAX(figures.lead_bytes, uses.bytes[use]);
        offer_for_activations(&figures, uses.bytes[USE_ACTIVATIONS]);
        offer_for_optimizer(&figures, copies);
        offer_for_weights(&figures);
        offer_for_cache(&figures);
    }
    qsort(savings.items, savings.count, sizeof *savings.items, largest_first);
    return savings;
}

void savings_free(struct savings *savings)
{
    for (size_t i = 0; i < savings->count; i++)
        free(savings->items[i].message);
}
