/* Fault rules: which requests for device memory to fail, as in "min-size=1G,nth=3". */
#pragma once

#include "common/error.h"
#include "common/text.h"

enum {
    FAULT_RULES_MAX = 64,
    FAULT_RULES_MAX_BYTES = 65536,
    FAULT_GLOB_MAX_BYTES = 1023,
    FAULT_ANY = -1,
};

#define FAULT_CERTAIN (UINT64_C(1) << 53)

/* What follows a rule's first fault, whatever its filters and triggers say. */
enum fault_sequel {
    THEN_NOTHING,
    THEN_ALL,     /* every request fails */
    THEN_SQUEEZE, /* memory stays short, and a request fails if it does not fit */
};

/* Spans point into the text that was parsed. */
struct fault_rule {
    struct span text;

    uint64_t min_bytes;
    int device, rank; /* or FAULT_ANY */
    const char *api;  /* a driver function or "cudaMalloc"; NULL for any */
    bool by_site_id;
    uint64_t site_id;
    struct span site_glob;
    struct span file_glob; /* with `line`, a Python frame */
    int line;

    uint64_t nth, from, every, times; /* 0 if not given */
    uint64_t chance;                  /* out of FAULT_CERTAIN */
    uint64_t seed;
    enum fault_sequel then;
};

struct fault_rules {
    unsigned count;
    struct fault_rule items[FAULT_RULES_MAX];
};

static inline bool fault_rule_has_pattern(const struct fault_rule *rule)
{
    return rule->site_glob.length || rule->file_glob.length;
}

static inline bool fault_rule_needs_stack(const struct fault_rule *rule)
{
    return rule->by_site_id || fault_rule_has_pattern(rule) || rule->then == THEN_SQUEEZE;
}

/* Empty text gives no rules. An error names the rule and quotes the term. */
int fault_rules_parse(struct span text, struct fault_rules *rules, struct error *error);

/* What one process remembers of one rule. */
struct fault_state {
    uint64_t matched, fired;
};

static inline bool fault_rule_is_squeezing(const struct fault_rule *rule,
                                           const struct fault_state *state)
{
    return rule->then == THEN_SQUEEZE && state->fired && state->fired != rule->times;
}

/* Counts one request, and says whether the rule fails it. While it is squeezing, a request passes
 * its filters by not fitting. */
bool fault_rule_fires(const struct fault_rule *rule, struct fault_state *state,
                      bool passes_filters);
