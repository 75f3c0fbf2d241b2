/* Memory curves that stand in for a program, and searches played against them. */
#pragma once

#include "search/plan.h"

#define PEAKS_MAX_ROWS 4096
#define PLAY_MAX_SAMPLES 256

/* Recorded if it has rows, and otherwise a straight line. */
struct peaks {
    uint64_t limit_bytes;
    uint64_t fixed_bytes; /* added to every peak */
    uint64_t sample_bytes, page_bytes;
    uint64_t buffers; /* that share a sample, each in pages of its own; 0 hides the live bytes */
    size_t row_count; /* sizes from 1 up; larger ones do not fit */
    struct {
        enum verdict verdict;
        uint64_t peak_bytes;
        struct live live;
    } rows[PEAKS_MAX_ROWS];
};

/* Reads NAME-LIMITMIB.csv, whose columns curves/README.md describes. */
int peaks_load(struct peaks *curve, const char *path, struct error *error);

/* A made-up program whose memory is a + b * size + c * size^power, held as PyTorch would. */
struct power_curve {
    uint64_t limit_bytes;
    double fixed_bytes, sample_bytes, power_bytes, power;
    double update_bytes; /* the optimizer's step needs this much above the fixed part */
    /* The cache adds up to this share to what grows, differently at each size. A tenth of that
     * cannot be given back. */
    double cache_share;
    uint64_t longest; /* the data, to which a larger size is cut down; zero for no end */
    bool hides_tensors;
};

/* Sets the two coefficients so that the tensors reach the limit at `edge`, where the power has
 * this share of what grows. */
void power_curve_aim(struct power_curve *curve, double edge, double share);

/* Anything that can be run at a batch size. */
typedef struct sample program_fn(const void *program, uint64_t batch);
program_fn peaks_run, power_curve_run;

struct play {
    struct sample samples[PLAY_MAX_SAMPLES];
    size_t count;
    struct plan plan;
    uint64_t largest_batch; /* that was tried */
};

/* Goes on from the trials already in `play`, until the planner stops or they are too many. */
void play_search(struct play *play, const struct plan_options *options, program_fn *run,
                 const void *program);

/* `options`, with a finished search as its seed. They point into `like`. */
struct plan_options play_seeded(struct plan_options options, const struct play *like,
                                uint64_t like_limit_bytes, bool same_program);

/* How many runs doubling from the first allowed size and then bisecting takes. */
unsigned play_baseline(const struct sizes *allowed, program_fn *run, const void *program);
