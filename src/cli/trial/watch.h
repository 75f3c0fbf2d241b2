/* Runs one trial's process tree on this machine, and watches its ledger, launches and output. */
#pragma once

#include "cli/process/child.h"
#include "cli/trial/rings.h"
#include "cli/trial/transcript.h"
#include "steps/trend.h"

struct watch {
    const struct request *request;
    struct job job;
    struct ledger_file shared; /* see watch_start */
    struct usage usage;
    struct child child;
    struct transcript transcript;
    struct printed_steps printed;
    struct rings rings;

    uint64_t most_living;
    uint64_t refusals, first_refusal_step, last_refusal_step, refusal_rounds;
    struct memory_sample *samples;
    size_t sample_count, sample_capacity;
};

/* Output goes to `log`. With `job_peak`, the peak is that of the request's named job, which a
 * node's other tasks share. On failure it returns NULL, with `start_code` set in `seen`. */
struct watch *watch_start(const struct request *request, FILE *log, bool job_peak,
                          struct observation *seen);

/* Waits a moment, and then says how things stand. */
void watch_look(struct watch *watch, struct observation *seen);

/* Adds what costs too much to work out at every look: the memory trend and the simulator's notes.
 */
void watch_complete(const struct watch *watch, struct observation *seen);

/* Ends the tree, waits for its memory to come back and frees the watch. */
void watch_finish(struct watch *watch, struct observation *seen);
