/* What torture keeps of one run's trace. */
#pragma once

#include "cli/commands/torture/lives.h"
#include "cli/trace/holdings.h"

struct traced_run {
    struct holdings holdings;
    struct lives lives;
    struct map ended;     /* by process */
    bool has_script;      /* PyTorch ran in a Python that marked its script's end */
    size_t process_count; /* that asked for memory */
    size_t abrupt_ends;
    uint64_t start_unix_ns;
};

/* For a reader that has just been opened. */
void traced_begin(struct traced_run *run, const struct reader *reader);

/* As lives_apply. */
struct process_lives *traced_apply(struct traced_run *run, const struct reader_item *item);

/* After the last item. */
void traced_finish(struct traced_run *run, const struct reader *reader);

void traced_free(struct traced_run *run);
