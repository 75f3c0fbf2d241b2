/* Decides how each trial is run, and when an answer has been confirmed. */
#pragma once

#include "search/goal.h"

struct order {
    uint64_t batch;
    uint64_t steps;     /* after the skipped ones; zero lets it finish */
    uint64_t read_byte; /* what the simulator's unknown one-byte reads return */
    bool confirming;
    bool goes_on;           /* past its steps, to meet what comes later in the run */
    bool is_speculative;    /* as in struct sample */
    bool is_on_larger_card; /* to measure what would fit, when nothing does */
};

/* Whether the program meets the same in both, for however long it runs. */
static inline bool confirm_is_same_point(const struct order *one, const struct order *other)
{
    return one->batch == other->batch && one->read_byte == other->read_byte &&
           one->is_on_larger_card == other->is_on_larger_card;
}

static inline bool confirm_is_same_length(const struct order *one, const struct order *other)
{
    return one->steps == other->steps && one->goes_on == other->goes_on;
}

/* A trial of this size. One that would be the answer if it passed is confirmed in the same run. */
struct order confirm_order(const struct plan_options *options, struct samples samples,
                           uint64_t batch, bool is_last);

/* The runs that a size which has passed still needs as the answer. Returns how many. */
size_t confirm_lacking(const struct plan_options *options, struct samples samples, uint64_t batch,
                       struct order orders[2]);

/* Turns a plan into the next trial: a new size, or a confirming run. False if there is none. */
bool confirm_next(const struct plan_options *options, struct samples samples,
                  const struct plan *plan, struct order *order);

/* The trusted pass of this size with `read_byte`, if there is one. */
const struct sample *confirm_pass(struct samples samples, uint64_t batch, uint64_t read_byte);

/* A new sample as the planner must see it: a size that passed with bytes read both ways is as good
 * as the worse of the two. */
struct sample confirm_worse_way(struct samples earlier, struct sample sample);
