/* Follows a run's tensors and PyTorch's errors, and learns how long each site's tensors last. */
#pragma once

#include "cli/trace/origin.h"
#include "cli/trace/reader.h"

struct life {
    struct site *site;
    uint64_t bytes;
    uint64_t errors, passes; /* its process's, when it was made */
    bool is_from_backward;
    bool is_abandoned, is_in_exception; /* see handlers.c */
};

struct refused_tensor {
    struct site *site;
    uint64_t bytes;
};

struct process_lives {
    struct map live; /* by address and device */
    bool has_tensors, is_in_pass, has_ended;
    uint64_t passes;
    bool was_faulted;
    uint64_t errors;             /* that have reached the program since then */
    uint64_t errors_before_work; /* how many of them a new tensor has followed */
    uint64_t errors_judged;
    struct refused_tensor thrown, raised, raised_before;
};

/* The first two are the most in any one process, and the rest are sums over all. */
struct site_lives {
    uint64_t past_pass_bytes; /* alive as a backward pass or the script ended */
    uint64_t lasting_bytes;   /* alive as a second pass or the script ended */
    uint64_t end_bytes, end_count;
    uint64_t suspect_bytes;  /* of those at the end, what an error may have left behind */
    bool has_made, is_saved; /* the second: a backward pass has freed one */
};

/* All zero is empty. */
struct lives {
    struct process_lives *processes;
    size_t process_count;
    struct site_lives *sites; /* by index */
    size_t site_count;
    uint64_t end_bytes;
    bool has_tensors;
};

#define EACH_LIFE(entry, process)   \
    struct map_entry *entry = NULL; \
    ((entry) = map_next(&(process)->live, entry));

/* Returns the item's process, which lasts until the next call. */
struct process_lives *lives_apply(struct lives *lives, const struct reader_item *item);

/* All zero for a site that made no tensor. */
struct site_lives lives_of(const struct lives *lives, const struct site *site);

void lives_free(struct lives *lives);
