/* Tells the printed steps in which the GPU worked from those of a bar that only loads or prepares.
 *
 * A line is read a moment after it was printed, when the next step may have begun, or in a burst
 * with many others. So launches cannot be matched to lines exactly. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a trial's processes have done so far. */
struct gpu_work {
    uint64_t launches;
    bool trains; /* PyTorch has shown a backward pass */
};

struct work_source {
    struct gpu_work (*read)(void *context); /* or NULL */
    void *context;
};

/* All zero at first. */
struct backing {
    struct gpu_work work; /* at the last line */
    uint64_t burst_ns;    /* lines read just after this were printed before it */
    /* The first steps of a counter, whose launches may have been a model's initialisation. They
     * count once a later step works too, or the program ends. */
    uint64_t held_steps;
    uint64_t spare_launches; /* each step that counts uses one up */
    bool is_proven;          /* this counter has had a step that worked */
    bool may_idle;           /* the last line may have been credited with this one's work */
    bool is_idle;
};

/* How many steps count now, after a line that added `steps`. */
uint64_t backing_take(struct backing *backing, struct gpu_work work, uint64_t steps,
                      bool begins_anew, uint64_t time_ns);
