/* Fault rules. */
#include "fuzz.h"

#include "common/fault_rules.h"

enum {
    REQUESTS = 20
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct fault_rules rules, alone;
    const char *text = (const char *)data;
    struct error error = {""};
    if (fault_rules_parse((struct span){text, size}, &rules, &error)) {
        MUST(error.message[0]);
        return 0;
    }
    MUST(rules.count <= FAULT_RULES_MAX);
    for (unsigned i = 0; i < rules.count; i++) {
        const struct fault_rule *rule = &rules.items[i];
        MUST(rule->text.start >= text && rule->text.start + rule->text.length <= text + size);
        MUST(rule->site_glob.length <= FAULT_GLOB_MAX_BYTES && rule->chance <= FAULT_CERTAIN);
        /* A rule quoted in a message means the same when it is given by itself. */
        MUST(fault_rules_parse(rule->text, &alone, &error) == 0 && alone.count == 1);
        struct fault_state state = {0}, alone_state = {0};
        for (int request = 0; request < REQUESTS; request++)
            MUST(fault_rule_fires(rule, &state, true) ==
                 fault_rule_fires(alone.items, &alone_state, true));
        MUST(!rule->times || state.fired <= rule->times);
        MUST(!rule->nth || rule->then || state.fired <= 1);
    }
    return 0;
}
