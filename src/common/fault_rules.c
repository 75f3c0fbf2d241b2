#include "common/fault_rules.h"

#include "common/hash.h"
#include "common/size.h"

#include <limits.h>
#include <string.h>

#define TERMS(X)            \
    X(MIN_SIZE, "min-size") \
    X(DEVICE, "device")     \
    X(RANK, "rank")         \
    X(API, "api")           \
    X(SITE, "site")         \
    X(LINE, "line")         \
    X(NTH, "nth")           \
    X(FROM, "from")         \
    X(EVERY, "every")       \
    X(PROB, "prob")         \
    X(SEED, "seed")         \
    X(TIMES, "times")       \
    X(THEN, "then")

#define TERM_ID(id, name) TERM_##id,
#define TERM_NAME(id, name) name,
#define TERM_LISTED(id, name) " " name
enum term {
    TERMS(TERM_ID) TERM_COUNT
};
static const char *const term_names[] = {TERMS(TERM_NAME)};

enum {
    SITE_ID_DIGITS = 16,
    NEAR_MISS_EDITS = 2
};

/* The shim sees cudaMalloc itself. Any other runtime function stands for the call that it makes. */
static const struct {
    const char *name, *seen_as;
} apis[] = {
    {"cudaMalloc", NULL},
    {"cuMemAlloc", NULL},
    {"cuMemAllocPitch", NULL},
    {"cuMemAllocManaged", NULL},
    {"cuMemAllocAsync", NULL},
    {"cuMemAllocFromPoolAsync", NULL},
    {"cuMemCreate", NULL},
    {"cuArrayCreate", NULL},
    {"cuArray3DCreate", NULL},
    {"cuMipmappedArrayCreate", NULL},
    {"cuGraphLaunch", NULL},
    {"cuGraphUpload", NULL},
    {"cuGraphInstantiateWithParams", NULL},
    {"cudaMallocPitch", "cuMemAllocPitch"},
    {"cudaMallocManaged", "cuMemAllocManaged"},
    {"cudaMallocAsync", "cuMemAllocAsync"},
    {"cudaMallocFromPoolAsync", "cuMemAllocFromPoolAsync"},
    {"cudaGraphLaunch", "cuGraphLaunch"},
    {"cudaGraphUpload", "cuGraphUpload"},
};

static struct span without_suffix(struct span text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (text.length > length && memcmp(text.start + text.length - length, suffix, length) == 0)
        text.length -= length;
    return text;
}

static int parse_api(struct span value, struct fault_rule *rule, struct error *error)
{
    value = without_suffix(without_suffix(value, "_ptsz"), "_v2");
    const char *nearest = apis[0].name;
    for (size_t i = 0; i < sizeof apis / sizeof *apis; i++) {
        if (span_equals(value, apis[i].name)) {
            rule->api = apis[i].seen_as ?: apis[i].name;
            return 0;
        }
        if (text_distance(value, span_of(apis[i].name)) < text_distance(value, span_of(nearest)))
            nearest = apis[i].name;
    }
    return error_set(error, "not a call that allocates device memory; the nearest is %s", nearest);
}

static int check_pattern(struct span value, struct error *error)
{
    if (value.length > FAULT_GLOB_MAX_BYTES)
        return error_set(error, "a pattern may have at most %d bytes", FAULT_GLOB_MAX_BYTES);
    return 0;
}

static int parse_line(struct span value, struct fault_rule *rule, struct error *error)
{
    const char *colon = memrchr(value.start, ':', value.length);
    size_t length = colon ? (size_t)(colon - value.start) : 0;
    struct span file = span_trim((struct span){value.start, length});
    while (file.length > 2 && memcmp(file.start, "./", 2) == 0)
        file = (struct span){file.start + 2, file.length - 2};
    uint64_t line;
    if (!file.length ||
        !span_to_u64(span_trim((struct span){colon + 1, value.length - length - 1}), &line) ||
        !line || line > INT_MAX)
        return error_set(error, "give a Python file and a line number, such as train.py:42");
    rule->file_glob = file;
    rule->line = (int)line;
    return check_pattern(file, error);
}

static int parse_site(struct span value, struct fault_rule *rule, struct error *error)
{
    if (check_pattern(value, error))
        return -1;
    rule->by_site_id = value.length == SITE_ID_DIGITS;
    for (size_t i = 0; i < value.length && rule->by_site_id; i++) {
        int digit = text_hex_digit(value.start[i]);
        rule->by_site_id = digit >= 0;
        rule->site_id = rule->site_id << 4 | (unsigned)digit;
    }
    if (!rule->by_site_id)
        rule->site_glob = value;
    return 0;
}

static int parse_chance(struct span value, uint64_t *chance, struct error *error)
{
    struct decimal number;
    if (span_take_decimal(&value, &number) && decimal_times(number, FAULT_CERTAIN, chance)) {
        bool percent = span_equals(value, "%");
        *chance /= percent ? 100 : 1;
        if ((percent || !value.length) && *chance <= FAULT_CERTAIN)
            return 0;
    }
    return error_set(error, "give a probability from 0 to 1, such as 0.1 or 10%%");
}

static int parse_count(struct span value, uint64_t *count, struct error *error)
{
    if (!span_to_u64(value, count) || !*count)
        return error_set(error, "give a whole number; counts start at 1");
    return 0;
}

static int parse_index(struct span value, const char *what, int *index, struct error *error)
{
    uint64_t number;
    if (!span_to_u64(value, &number) || number > INT_MAX)
        return error_set(error, "give %s, such as 0", what);
    *index = (int)number;
    return 0;
}

static int parse_value(enum term term, struct span value, struct fault_rule *rule,
                       struct error *error)
{
    switch (term) {
    case TERM_MIN_SIZE:
        return size_parse(value, SIZE_ZERO_OK | SIZE_SMALL_OK, &rule->min_bytes, error);
    case TERM_DEVICE:
        return parse_index(value, "the program's CUDA ordinal", &rule->device, error);
    case TERM_RANK:
        return parse_index(value, "a launcher's rank", &rule->rank, error);
    case TERM_API:
        return parse_api(value, rule, error);
    case TERM_SITE:
        return parse_site(value, rule, error);
    case TERM_LINE:
        return parse_line(value, rule, error);
    case TERM_NTH:
        return parse_count(value, &rule->nth, error);
    case TERM_FROM:
        return parse_count(value, &rule->from, error);
    case TERM_EVERY:
        return parse_count(value, &rule->every, error);
    case TERM_TIMES:
        return parse_count(value, &rule->times, error);
    case TERM_PROB:
        return parse_chance(value, &rule->chance, error);
    case TERM_SEED:
        return span_to_u64(value, &rule->seed) ? 0 : error_set(error, "give a whole number");
    default:
        rule->then = span_equals(value, "all")       ? THEN_ALL
                     : span_equals(value, "squeeze") ? THEN_SQUEEZE
                                                     : THEN_NOTHING;
        return rule->then ? 0 : error_set(error, "the choices are then=all and then=squeeze");
    }
}

static int unknown_term(struct span name, struct error *error)
{
    for (size_t edits = 0; edits <= NEAR_MISS_EDITS; edits++)
        for (int term = 0; term < TERM_COUNT; term++)
            if (name.length > edits && text_distance(name, span_of(term_names[term])) == edits)
                return error_set(error, "unknown term; did you mean %s?", term_names[term]);
    return error_set(error, "unknown term; write NAME=VALUE with one of" TERMS(TERM_LISTED));
}

static int parse_term(struct span text, unsigned *given, struct fault_rule *rule,
                      struct error *error)
{
    if (!text.length)
        return error_set(error, "an empty term; remove the stray comma");
    struct span name = span_trim(span_split(&text, '='));
    int term = 0;
    while (term < TERM_COUNT && !span_equals(name, term_names[term]))
        term++;
    if (term == TERM_COUNT)
        return unknown_term(name, error);
    if (!text.start || !(text = span_trim(text)).length)
        return error_set(error, "%s needs a value after =", term_names[term]);
    if (*given & 1U << term)
        return error_set(error, "%s comes twice in one rule; separate rules with ;",
                         term_names[term]);
    *given |= 1U << term;
    if (parse_value(term, text, rule, error))
        return -1;
    if (rule->nth && (rule->nth < rule->from || (rule->every && rule->nth % rule->every)))
        return error_set(error, "no request meets all of this rule's triggers; separate rules "
                                "with ;");
    return 0;
}

static int parse_rule(struct span text, unsigned number, struct fault_rule *rule,
                      struct error *error)
{
    *rule = (struct fault_rule){
        .text = text, .device = FAULT_ANY, .rank = FAULT_ANY, .chance = FAULT_CERTAIN};
    unsigned given = 0;
    struct span seed = {0};
    while (text.start) {
        struct span term = span_trim(span_split(&text, ','));
        if (parse_term(term, &given, rule, error))
            return error_prefix(error, "rule %u, at '%.*s'", number, SPAN_ARGS(term));
        if (!seed.start && given & 1U << TERM_SEED)
            seed = term;
    }
    if (seed.start && !(given & 1U << TERM_PROB))
        return error_set(error, "rule %u, at '%.*s': a seed needs prob= in the same rule", number,
                         SPAN_ARGS(seed));
    return 0;
}

int fault_rules_parse(struct span text, struct fault_rules *rules, struct error *error)
{
    rules->count = 0;
    if (text.length > FAULT_RULES_MAX_BYTES)
        return error_set(error, "rules may have at most %d bytes", FAULT_RULES_MAX_BYTES);
    text = span_trim(text);
    if (!text.length)
        return 0;
    if (memchr(text.start, '\0', text.length))
        return error_set(error, "rules cannot hold a zero byte");
    while (text.start) {
        struct span rule = span_trim(span_split(&text, ';'));
        if (!rule.length)
            continue;
        if (rules->count == FAULT_RULES_MAX)
            return error_set(error, "there may be at most %d rules", FAULT_RULES_MAX);
        if (parse_rule(rule, rules->count + 1, &rules->items[rules->count], error))
            return -1;
        rules->count++;
    }
    return rules->count ? 0 : error_set(error, "there is no rule between the semicolons");
}

static bool triggers_hold(const struct fault_rule *rule, uint64_t count)
{
    /* The draw depends on the seed and the count alone, so every run repeats it. */
    uint64_t draw = hash_mix(hash_add(hash_mix(rule->seed), count)) % FAULT_CERTAIN;
    return (!rule->nth || count == rule->nth) && count >= rule->from &&
           (!rule->every || count % rule->every == 0) && draw < rule->chance;
}

bool fault_rule_fires(const struct fault_rule *rule, struct fault_state *state, bool passes_filters)
{
    state->matched += passes_filters;
    if (rule->times && state->fired >= rule->times)
        return false;
    bool fires = rule->then && state->fired ? rule->then == THEN_ALL || passes_filters
                                            : passes_filters && triggers_hold(rule, state->matched);
    state->fired += fires;
    return fires;
}
