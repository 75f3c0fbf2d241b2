#include "shim/watch/inject.h"

#include "common/fault_rules.h"
#include "common/limit.h"
#include "common/lock.h"
#include "common/ranks.h"
#include "shim/base/log.h"
#include "shim/state/device.h"
#include "shim/state/process.h"
#include "shim/watch/squeeze.h"
#include "shim/watch/symbol.h"

#include <inttypes.h>
#include <stdlib.h>

enum source {
    FROM_SETTING,
    FROM_PROGRAM, /* the only one with several sets */
    SOURCES
};

struct rule_set {
    struct fault_rules parsed;
    struct fault_state states[FAULT_RULES_MAX];
    struct squeeze squeezes[FAULT_RULES_MAX];
    uint64_t generation; /* never 0, and never used again */
    uint64_t faults;
    struct rule_set *next;
    bool has_site, has_glob, is_reported;
    char text[];
};

_Atomic bool inject_enabled;

static _Atomic bool needs_stack, needs_names;

static PER_PROCESS struct lock lock;
static struct rule_set *sets[SOURCES];
static uint64_t generations;

#define EACH_SET(set)                                \
    for (int source = 0; source < SOURCES; source++) \
        for (struct rule_set *set = sets[source]; set; set = set->next)

static bool is_for_this_rank(const struct fault_rule *rule)
{
    return rule->rank == FAULT_ANY || rule->rank == ranks_own();
}

static void report_unfired(const struct fault_rule *rule, struct fault_state state)
{
    /* A launcher has no rank either, but asks for nothing. */
    bool is_anothers = !is_for_this_rank(rule) && (ranks_own() >= 0 || !process_tally.allocations);
    if (state.fired || is_anothers)
        return;
    const char *hint = "";
    if (!is_for_this_rank(rule))
        hint = " (no launcher has given this process a rank)";
    else if (!state.matched && rule->file_glob.length)
        hint = " (a tensor that fits in PyTorch's cache makes no request)";
    else if (!state.matched && rule->site_glob.length)
        hint = " (an inlined or stripped function has no name to match)";
    else if (!state.matched && rule->api && strcmp(rule->api, "cudaMalloc") == 0)
        hint = " (a statically linked runtime is seen as api=cuMemAlloc)";
    log_warn("fault rule '%.*s' never fired: %" PRIu64 " request%s passed its filters%s",
             SPAN_ARGS(rule->text), state.matched, state.matched == 1 ? "" : "s", hint);
}

/* Under the lock, or once no other thread can reach the set. */
static void report(struct rule_set *set)
{
    for (unsigned i = 0; !set->is_reported && i < set->parsed.count; i++)
        report_unfired(&set->parsed.items[i], set->states[i]);
    set->is_reported = true;
}

/* Under the lock, whenever the sets have changed. */
static void review_needs(void)
{
    bool has_any = false, has_site = false, has_glob = false;
    EACH_SET (set) {
        has_any = true;
        has_site |= set->has_site;
        has_glob |= set->has_glob;
    }
    needs_stack = has_site;
    needs_names = has_glob;
    inject_enabled = has_any;
}

/* Empty text gives no set. */
static int parse(struct span text, struct rule_set **parsed, struct error *error)
{
    *parsed = NULL;
    struct rule_set *set = calloc(1, sizeof *set + text.length);
    if (!set)
        return error_set(error, "out of host memory");
    if (text.length)
        memcpy(set->text, text.start, text.length);
    int failed = fault_rules_parse((struct span){set->text, text.length}, &set->parsed, error);
    for (unsigned i = 0; i < set->parsed.count; i++) {
        set->has_glob |= fault_rule_has_pattern(&set->parsed.items[i]);
        set->has_site |= fault_rule_needs_stack(&set->parsed.items[i]);
    }
    if (failed || !set->parsed.count) {
        free(set);
        set = NULL;
    }
    *parsed = set;
    return failed;
}

static int add(enum source source, struct span rules, uint64_t *id, struct error *error)
{
    struct rule_set *set;
    *id = 0;
    int failed = parse(rules, &set, error);
    if (!set)
        return failed;
    lock_take(&lock);
    *id = set->generation = ++generations;
    set->next = sets[source];
    sets[source] = set;
    review_needs();
    lock_give(&lock);
    return 0;
}

int inject_configure(struct span rules, struct error *error)
{
    return add(FROM_SETTING, rules, &(uint64_t){0}, error);
}

bool inject_needs_stacks(void)
{
    return needs_stack;
}

int inject_add(struct span rules, uint64_t *id, struct error *error)
{
    return add(FROM_PROGRAM, rules, id, error);
}

/* Under the lock. The link holds NULL if no set has that ID. */
static struct rule_set **link_to_added(uint64_t id)
{
    struct rule_set **link = &sets[FROM_PROGRAM];
    while (*link && (*link)->generation != id)
        link = &(*link)->next;
    return link;
}

bool inject_added_faults(uint64_t id, uint64_t *faults)
{
    lock_take(&lock);
    const struct rule_set *set = *link_to_added(id);
    if (set)
        *faults = set->faults;
    lock_give(&lock);
    return set;
}

bool inject_remove(uint64_t id, uint64_t *faults)
{
    lock_take(&lock);
    struct rule_set **link = link_to_added(id), *set = *link;
    if (set)
        *link = set->next;
    review_needs();
    lock_give(&lock);
    if (!set)
        return false;
    *faults = set->faults;
    report(set);
    free(set);
    return true;
}

static const char *terminated(struct span pattern, char glob[FAULT_GLOB_MAX_BYTES + 1])
{
    *(char *)mempcpy(glob, pattern.start, pattern.length) = '\0';
    return glob;
}

static bool patterns_match(const struct fault_rule *rule, const struct stack *stack)
{
    char glob[FAULT_GLOB_MAX_BYTES + 1];
    if (rule->file_glob.length &&
        !script_has_line(stack->script, terminated(rule->file_glob, glob), rule->line))
        return false;
    return !rule->site_glob.length ||
           script_has_function(stack->script, terminated(rule->site_glob, glob)) ||
           symbol_stack_matches(stack, glob);
}

/* Bit N: the stack matches rule N's patterns, if it has any. */
static uint64_t glob_matches(enum source source, const struct rule_set *set, struct stack *stack)
{
    if (stack->globs[source].generation != set->generation) {
        uint64_t matches = 0;
        for (unsigned i = 0; i < set->parsed.count; i++)
            matches |= (uint64_t)patterns_match(&set->parsed.items[i], stack) << i;
        stack->globs[source].matches = matches;
        stack->globs[source].generation = set->generation;
    }
    return stack->globs[source].matches;
}

static bool names_api(const struct fault_rule *rule, const char *api)
{
    return api && strcmp(rule->api, api) == 0;
}

static bool passes_filters(const struct fault_rule *rule, const struct event *event,
                           const struct stack *stack, bool glob_matched)
{
    return event->bytes >= rule->min_bytes && is_for_this_rank(rule) &&
           (rule->device == FAULT_ANY || rule->device == event->device->ordinal) &&
           (!rule->api || names_api(rule, event->api) || names_api(rule, event->runtime_api)) &&
           (!rule->by_site_id || (stack && stack->site_id == rule->site_id)) &&
           (!fault_rule_has_pattern(rule) || glob_matched);
}

/* Bit N: rule N fails the request. Every rule counts it, whatever the others decide. */
static uint64_t apply(enum source source, struct rule_set *set, const struct event *event,
                      struct stack *stack)
{
    if (!set)
        return 0;
    uint64_t globs = stack && set->has_glob ? glob_matches(source, set, stack) : 0, fired = 0;
    for (unsigned i = 0; i < set->parsed.count; i++) {
        const struct fault_rule *rule = &set->parsed.items[i];
        bool was_squeezing = fault_rule_is_squeezing(rule, &set->states[i]);
        bool passes = was_squeezing ? squeeze_refuses(&set->squeezes[i], event, stack)
                                    : passes_filters(rule, event, stack, globs >> i & 1);
        fired |= (uint64_t)fault_rule_fires(rule, &set->states[i], passes) << i;
        if (!fault_rule_is_squeezing(rule, &set->states[i]))
            set->squeezes[i] = (struct squeeze){0};
        else if (!was_squeezing)
            squeeze_begin(&set->squeezes[i], event, stack);
    }
    return fired;
}

bool inject_should_fail(const struct event *event)
{
    struct stack *stack = needs_stack ? stack_capture(event, needs_names) : NULL;
    if (needs_names && stack)
        symbol_prepare(stack);
    lock_take(&lock);
    uint64_t fired = apply(FROM_SETTING, sets[FROM_SETTING], event, stack);
    bool added_fired = false;
    for (struct rule_set *set = sets[FROM_PROGRAM]; set; set = set->next) {
        if (apply(FROM_PROGRAM, set, event, stack)) {
            set->faults++;
            added_fired = true;
        }
    }
    lock_give(&lock);
    if (fired)
        for (EACH_LEDGER(file))
            atomic_fetch_or(&file->ledger->totals.rules_fired, fired);
    return fired || added_fired;
}

uint64_t inject_room(const struct device *device)
{
    uint64_t bytes = LIMIT_NONE;
    if (!needs_stack)
        return bytes;
    lock_take(&lock);
    EACH_SET (set)
        for (unsigned i = 0; i < set->parsed.count; i++)
            bytes = lesser(bytes, squeeze_room(&set->squeezes[i], device));
    lock_give(&lock);
    return bytes;
}

void inject_forget(void)
{
    EACH_SET (set) {
        memset(set->states, 0, sizeof set->states);
        memset(set->squeezes, 0, sizeof set->squeezes);
        set->faults = 0;
        set->is_reported = false;
    }
}

/* The rules still apply to later exit handlers. */
void inject_report(void)
{
    lock_take(&lock);
    EACH_SET (set)
        report(set);
    lock_give(&lock);
}
