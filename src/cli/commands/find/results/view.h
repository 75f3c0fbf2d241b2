/* The rows, cost and predictions that all three forms of the results show. */
#pragma once

#include "cli/commands/find/results/results.h"
#include "search/cost.h"

struct row {
    const struct trial *trial;
    bool is_answer;
    bool stands;               /* no later trial has overridden it or set it aside */
    double samples_per_second; /* zero if there is no speed to show */
    const char *remark;        /* ours, or "" */
    const char *detail;        /* the program's or the user's text, or "" */
};

struct prediction {
    const char *card;
    uint64_t memory_bytes;
    uint64_t batch; /* zero if nothing would fit */
};

struct view {
    struct row *rows; /* by size, and then in the order run */
    size_t row_count;
    uint64_t usable_bytes; /* the limit less the headroom */
    bool timed;            /* some row has a speed */
    bool speed_estimated;  /* from detected steps */
    struct cost cost;
    struct prediction *predictions;
    size_t prediction_count;
};

void view_init(struct view *view, const struct results *results);
void view_free(struct view *view);

struct short_text view_speed_text(const struct row *row);  /* "1234.5", or "-" */
struct short_text view_spread_text(const struct row *row); /* "2.1%", or "-" */

struct sentence {
    char text[256];
};

/* Both need a known cost. */
struct sentence view_cost_text(const struct view *view);
struct sentence view_prediction_text(const struct view *view, const struct results *results);

extern const char view_estimated_text[];
extern const char view_simulated_text[];
