/* Follows a trace's tensors beside its holdings, and keeps censuses of what memory was for.
 *
 * Like the holdings, its memory follows the live blocks and the sites. */
#pragma once

#include "cli/trace/rank.h"

struct uses {
    struct holdings *holdings;
    struct sites *sites;
    struct origins origins;
    struct process_uses *processes;

    struct rank **ranks; /* in order of first use */
    size_t rank_count, rank_capacity;
    struct level level; /* of them all */
    bool has_tensors, has_trained;
    struct census at[MOMENT_COUNT];

    /* Optional: told of each tensor as it goes. */
    void (*on_tensor_end)(void *observer, const struct allocation *block, enum role role);
    void *observer;

    const struct reader_item *item; /* while it is being applied */
    struct rank *last_rank;         /* after an event, that event's */
};

/* It takes the place of holdings_init, holdings_apply, holdings_finish and holdings_free. Neither
 * structure may move afterwards. */
void uses_init(struct uses *uses, struct holdings *holdings, const struct reader *reader);
void uses_apply(struct uses *uses, const struct reader_item *item);
void uses_finish(struct uses *uses);
void uses_free(struct uses *uses);
