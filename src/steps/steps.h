/* Finds the training steps in one process's stream of kernel and graph launches. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A launch is named by its function or graph handle, with this bit set for a graph. */
#define STEP_GRAPH_BIT ((uint64_t)1)

struct step_finder;

/* NULL if memory is short. A finder never grows past a few tens of MiB. */
struct step_finder *step_finder_new(void);
void step_finder_free(struct step_finder *finder);

/* Adds launches, oldest first. `peak_bytes` is the most that the process has held so far. */
void step_finder_feed(struct step_finder *finder, const uint64_t *launches, size_t count,
                      uint64_t peak_bytes);

/* Says that `count` launches were lost before the next ones, as when a ring overflows. */
void step_finder_lose(struct step_finder *finder, uint64_t count);

struct step_finding {
    /* Zero if no steps were found. It can change, as when training follows validation. */
    uint64_t marker;          /* launched once in each forward and backward pass */
    uint64_t passes;          /* whole passes so far */
    double launches_per_pass; /* for struct trial */
    /*
     * The run has settled: its last three quarters hold no new phase and no growth in memory.
     * Stop a trial only while this holds. It can turn false again.
     */
    bool steady;
};

/* Cheap enough to call after every feed: it looks again only when the stream has grown enough. */
struct step_finding step_finder_look(struct step_finder *finder);

/* The same but always up to date, for when the process has ended. */
struct step_finding step_finder_finish(struct step_finder *finder);
