#include "shim/watch/stack.h"

#include "shim/base/log.h"
#include "shim/watch/python.h"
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

/* The interpreter's own frames change as it warms up, so a Python program's site is made of its
 * lines, and of the native frames inside them. */
static void identify(struct stack *stack)
{
    struct module *interpreter = NULL;
    if (stack->script)
        module_find_all(&(void *){python_address()}, 1, &interpreter);
    uint64_t hash = hash_text(0, stack->api);
    for (; stack->inner_depth < stack->depth; stack->inner_depth++) {
        struct frame frame = stack->frames[stack->inner_depth];
        if (interpreter && frame.module && frame.module->identity == interpreter->identity)
            break;
        hash = frame.module ? hash_add(hash_add(hash, frame.module->name_hash), frame.address)
                            : hash_add(hash, 0);
    }
    for (int i = 0; stack->script && i < stack->script->depth; i++)
        hash = hash_add(hash, stack->script->lines[i]->name_hash);
    stack->site_id = hash_mix(hash);
}

static struct stack *add(uint64_t key, const char *api, const struct script *script,
                         void *const *addresses, int count)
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
    for (int i = 0; i < count && stack->depth < TRACE_MAX_FRAMES; i++) {
        struct module *module = modules[i];
        /* glibc's backtrace() may be a sanitizer's, which adds a frame above the shim's. */
        if ((module && module->is_shim) || i == 0)
            continue;
        uintptr_t address = (uintptr_t)addresses[i] - (module ? module->bias : 0);
        stack->frames[stack->depth++] = (struct frame){module, address};
    }
    stack->key = key;
    stack->api = api;
    stack->script = script;
    identify(stack);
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
    const struct script *script = script_capture();
    uint64_t key = hash_add(hash_add(unloads, (uintptr_t)api), (uintptr_t)script);
    for (int i = 0; i < count; i++)
        key = hash_add(key, (uintptr_t)addresses[i]);
    for (struct stack *stack = buckets[key % BUCKETS]; stack; stack = stack->next)
        if (stack->key == key)
            return stack;
    return add(key, api, script, addresses, count);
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

void stack_lend_script(void)
{
    if (!unwinder_may_be_locked)
        script_lend();
}

/* A thread that was unwinding at the fork may have held the loader's lock or libunwind's, and
 * nothing in the child will ever release those. */
void stack_forget(void)
{
    unwinder_may_be_locked = threads_unwinding > 0;
    script_forget();
}
