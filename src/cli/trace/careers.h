/* The record of each of a rank's tensors: when it came and went, and what its site tends to do.
 * It only gathers evidence, which nature.h weighs. */
#pragma once

#include "cli/trace/likeness.h"
#include "cli/trace/tensors.h"

/* A turn begins with each backward pass and each marked step, and whenever the program goes from
 * its own code into a model. So it is a step, or part of one, with or without training. */
struct clock {
    uint64_t passes, turns, forward_tensors;
    uint64_t site_tensors; /* those of the tensor's own site */
    uint64_t site_turns;   /* in which that site made any */
};

struct habit {
    uint64_t tensors, turns, last_turn, in_last_turn;
    bool hoards; /* it has kept a tensor while making more in two further turns */
};

struct career {
    struct career *earlier, *later; /* among the live */
    struct allocation block;
    uint32_t doing; /* enum trace_doing */
    struct origin origin;
    struct habit *habit;
    struct clock birth;
    uint32_t kinds;  /* a bit for each enum likeness_kind that it is counted as */
    uint32_t elders; /* for a loose one: the others of its size that were alive at its birth */
    bool is_loose, is_gradient;

    /* These are set as it goes. */
    struct clock age;
    uint64_t died;
    enum role role;
    bool died_in_pass, met_error;

    struct stage *stage;     /* these two are for layers.h */
    bool is_output;          /* one repeated layer handed it to the next */
    struct peaks_span *span; /* for replay.h */
};

/* All zero is empty. */
struct careers {
    struct map habits;
    struct career *last;
    struct likeness sizes;
    struct clock now;                  /* but for the site's part */
    uint64_t last_error, last_forward; /* items */
    uint64_t gradient_bytes, most_gradient_bytes, largest_gradient_bytes;
    bool is_in_pass, is_in_model, has_stepped;
};

/* `origin` must have its operator. */
struct career *careers_add(struct careers *careers, const struct tensor *tensor,
                           struct origin origin);

/* Ends it. The caller frees it, and may read its habit until careers_free. */
void careers_take(struct careers *careers, struct career *career, uint64_t item);

void careers_note_phase(struct careers *careers, enum trace_phase_kind phase, uint64_t item);
void careers_note_mark(struct careers *careers);

/* Once every tensor has been taken. The totals can still be read. */
void careers_free(struct careers *careers);
