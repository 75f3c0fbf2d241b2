#include "shim/watch/stack.h"

#include "shim/base/log.h"
#include "shim/watch/unwinder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    BUCKETS = 1 << 14,
    /* Room for the shim's own frames. Their number differs between a fault rule's stack and the
     * trace's, and must not decide where a deep stack is cut. */
    MAX_ADDRESSES = TRACE_MAX_FRAMES + 32,
};

/* Entries are only ever added, so no lock is needed. A race adds a harmless twin. */
static struct stack *_Atomic buckets[BUCKETS];
static _Atomic unsigned stack_count;

static _Atomic unsigned threads_unwinding;
static bool unwinder_may_be_locked;

static struct stack *add(uint64_t key, const char *api, void *const *addresses, int count)
{
    if (stack_count >= TRACE_MAX_STACKS) {
        static atomic_flag warned = ATOMIC_FLAG_INIT;
        if (!atomic_flag_test_and_set(&warned))
            log_warn("more than %d different call stacks: new ones are not recorded, and match "
                     "no site rule",
                     TRACE_MAX_STACKS);
        return NULL;
    }
    struct stack *stack = calloc(1, sizeof *stack + (size_t)count * sizeof *stack->frames);
    if (!stack)
        return NULL;
    struct module *modules[MAX_ADDRESSES];
    module_find_all(addresses, count, modules);
    uint64_t hash = hash_text(0, api);
    for (int i = 0; i < count && stack->depth < TRACE_MAX_FRAMES; i++) {
        struct module *module = modules[i];
        /* glibc's backtrace() may be a sanitizer's, which adds a frame above the shim's. */
        if ((module && module->is_shim) || i == 0)
            continue;
        uintptr_t address = (uintptr_t)addresses[i] - (module ? module->bias : 0);
        stack->frames[stack->depth++] = (struct frame){module, address};
        hash = module ? hash_add(hash_add(hash, module->name_hash), address) : hash_add(hash, 0);
    }
    stack->key = key;
    stack->api = api;
    stack->site_id = hash_mix(hash);
    stack_count++;
    stack->next = buckets[key % BUCKETS];
    while (!atomic_compare_exchange_weak(&buckets[key % BUCKETS], &stack->next, stack))
        continue;
    return stack;
}

static struct stack *capture(const char *api)
{
    void *addresses[MAX_ADDRESSES];
    unsigned unloads = module_unload_count();
    int count = unwinder_backtrace(addresses, MAX_ADDRESSES, unloads > 0);
    uint64_t key = hash_add(unloads, (uintptr_t)api);
    for (int i = 0; i < count; i++)
        key = hash_add(key, (uintptr_t)addresses[i]);
    for (struct stack *stack = buckets[key % BUCKETS]; stack; stack = stack->next)
        if (stack->key == key)
            return stack;
    return add(key, api, addresses, count);
}

struct stack *stack_capture(const struct event *event)
{
    if (unwinder_may_be_locked)
        return NULL;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    threads_unwinding++;
    struct stack *stack = capture(event->runtime_api ?: event->api ?: "");
    threads_unwinding--;
    pthread_setcancelstate(cancel_state, NULL);
    return stack;
}

/* A thread that was unwinding at the fork may have held the loader's lock or libunwind's, and
 * nothing in the child will ever release those. */
void stack_forget(void)
{
    unwinder_may_be_locked = threads_unwinding > 0;
}
