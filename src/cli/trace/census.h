/* Memory at one moment, by what it is for and by the line that took it.
 *
 * Taking one copies nothing. Each block that was alive then is added as it goes, when its role is
 * known, so a census is whole once its processes have ended. */
#pragma once

#include "cli/trace/tensors.h"

#define USES(X)                                                              \
    X(WEIGHTS, "weights", "parameters and buffers")                          \
    X(GRADIENTS, "gradients", "")                                            \
    X(OPTIMIZER, "optimizer", "its state")                                   \
    X(ACTIVATIONS, "activations", "and batches, and what the program keeps") \
    X(TEMPORARIES, "temporaries", "and workspaces")                          \
    X(CACHED, "cached", "reserved by PyTorch, and unused")                   \
    X(OUTSIDE, "outside", "taken by others, such as NCCL")                   \
    X(OVERHEAD, "overhead", "the context, kernels and rounding")

#define USE_ID(id, name, meaning) USE_##id,
enum use {
    USES(USE_ID) USE_COUNT
};

extern const char *const use_names[USE_COUNT], *const use_meanings[USE_COUNT];

struct level {
    uint64_t tensor_bytes, cache_bytes, requested_bytes, footprint_bytes;
};

struct roles {
    uint64_t bytes[ROLE_COUNT];
};

/* It adds up to the footprint. */
struct breakdown {
    uint64_t bytes[USE_COUNT];
};

/* What one site holds, or all the sites of a line. */
struct share {
    struct site *site;
    struct roles roles;
    uint64_t bytes, count;
};

/* All zero has not happened. */
struct census {
    uint64_t item; /* the holdings' `items` then */
    uint64_t time_ns;
    struct level level;
    bool has_tensors; /* they were seen in a process that it covers */
    bool has_trained;
    struct roles roles;
    struct map shares; /* by site */
};

void census_take(struct census *census, uint64_t item, uint64_t time_ns, struct level level);

/* For a block that is going; it counts if it was alive at the census. */
void census_add(struct census *census, const struct allocation *block, struct site *site,
                enum role role);

void census_free(struct census *census);

/* With no training, a forward pass's tensors are the activations; with it, only those saved. */
enum use use_of(enum role role, bool has_trained);
struct breakdown breakdown_of(struct level level, const struct roles *roles, bool has_trained);

static inline struct breakdown census_breakdown(const struct census *census)
{
    return breakdown_of(census->level, &census->roles, census->has_trained);
}

/* Largest first, and ending with no site. Free the array. Those with one `key_of` are added up, and
 * a key of 0 is left out. PyTorch's cache is left out where its tensors were seen. */
struct share *census_shares(const struct census *census,
                            uint64_t (*key_of)(const struct site *, const void *context),
                            const void *context);
struct share *census_sites(const struct census *census);
struct share *census_lines(const struct census *census);
