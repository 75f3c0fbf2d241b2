/* What the planner needs to know of one trial. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum verdict {
    VERDICT_FITS,
    VERDICT_RECOVERED,
    VERDICT_OOM,
    VERDICT_EMPTY,
    VERDICT_UNSUPPORTED,
    VERDICT_ERROR,
    VERDICT_TIMEOUT,
    VERDICT_COUNT,
};

const char *verdict_name(enum verdict verdict);
bool verdict_from_name(const char *name, enum verdict *verdict);

static inline bool verdict_passed(enum verdict verdict)
{
    return verdict == VERDICT_FITS || verdict == VERDICT_RECOVERED;
}

/* What the program was using of the memory that it held. Each is zero if it is not known. */
struct live {
    bool is_tensors;        /* of a caching allocator; otherwise they are requests to the driver */
    uint64_t largest_bytes; /* of one of them */
    uint64_t peak_bytes;    /* of all. To tensors, here and below, is added all that lay outside
                               their allocator, such as the context. */
    /* For tensors alone. */
    uint64_t pass_bytes;   /* the peak of the forward and backward passes */
    uint64_t floor_bytes;  /* what lasted from step to step */
    uint64_t wanted_bytes; /* what it would have held, had it not run out of memory */
};

struct sample {
    uint64_t batch;
    enum verdict verdict;
    uint64_t peak_bytes; /* on the fullest device, overhead included */
    uint64_t steps;
    double samples_per_second; /* zero if not timed */
    double step_spread;        /* both as in struct timing; zero if unknown */
    double speed_error;
    double launches_per_step; /* from the step finder; zero if steps were read from the output */
    /* An `error` that may be the program's own rule on sizes: it exited with a plain error code. */
    bool rejected;
    struct live live;
    uint64_t error_id; /* the same for two that failed alike, whatever their sizes; or zero */
    double spread;     /* of what its steps needed, as a share; zero if they were even */
    size_t index;      /* the caller's, of the trial that it stands for */

    /* For confirming. */
    uint64_t asked_steps, read_byte; /* as in struct order */
    bool is_speculative;  /* it ran beside the planner's own choice, and is outside the budget */
    bool finished;        /* the program ended by itself */
    bool byte_read;       /* it read a byte that no kernel had computed */
    bool went_on;         /* as in struct order, and it was not stopped to be made again */
    bool failed_in_phase; /* such as evaluation */

    /* For remedies. */
    bool has_steady_retries;
    /* If it has those and does not train, the live peak up to which they do no harm; or zero. A
     * generation's cache reaches the limit at any size near the edge, so this is where they end. */
    uint64_t harmless_bytes;
    double safe_size;      /* the size that allows for what it could not meet; or zero */
    uint64_t margin_bytes; /* to keep free beyond the headroom, for memory that is only estimated */
};

/* Whether two runs of one size could have given these two figures. */
bool sample_bytes_agree(double bytes, double other_bytes);

/* A search's trials, oldest first. A later trial of a size overrides the earlier ones. */
struct samples {
    const struct sample *items;
    size_t count;
};

/* The last trial of this size, or NULL. */
const struct sample *samples_latest(struct samples samples, uint64_t batch);

typedef bool sample_test(const struct sample *sample);
sample_test sample_is_clean; /* it passed, and was never refused */

/* Of the sizes that count: the largest up to `batch`; and the largest up to a share of `near`, or
 * failing that the smallest below it. Each may be NULL. */
const struct sample *samples_up_to(struct samples samples, double batch, sample_test *counts);
const struct sample *samples_below(struct samples samples, const struct sample *near, double share,
                                   sample_test *counts);

/* The pass among the trials `before` that this failure contradicts, or NULL. */
const struct sample *samples_contradicted(struct samples before, const struct sample *failed);

/*
 * Where the trials that can still be believed begin. When a size fails its confirming run after it
 * or a larger one had passed, the conditions have become harder, and no pass from before then
 * proves anything. This is the index of the last such failure, or zero.
 */
size_t samples_trusted_from(struct samples samples);
struct samples samples_trusted(struct samples samples); /* those from there on */

/* What goes in a `for` over them. */
#define EACH_SAMPLE(name, samples)               \
    const struct sample *name = (samples).items; \
    name < (samples).items + (samples).count;    \
    name++
