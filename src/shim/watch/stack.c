#include "shim/watch/stack.h"

#include "shim/base/guest.h"
#include "shim/base/log.h"
#include "shim/watch/python.h"
#include "shim/watch/unwinder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    BUCKETS = 1 << 14,
    /* Room for the shim's own frames. Their number differs between a fault rule's stack and the
     * trace's, and must not decide where a deep stack is cut. */
    MAX_ADDRESSES = TRACE_MAX_FRAMES + 32,
    SPARE_ADDRESSES = 12,
};

/* Entries are only ever added, so no lock is needed. A race adds a harmless twin. */
static struct stack *_Atomic buckets[BUCKETS];
static _Atomic unsigned stack_count;

static _Atomic unsigned threads_unwinding;
static bool unwinder_may_be_locked;

/* How far this thread last had to unwind to come to the interpreter. */
static THREAD_LOCAL int last_inner_count;

/* The interpreter's own frames change as it warms up, so a Python program's site is made of its
 * lines, and of the native frames inside them. */
static uint64_t identify(const struct stack *stack)
{
    uint64_t hash = hash_text(0, stack->api);
    for (int i = 0; i < stack->inner_depth; i++) {
        struct frame frame = stack->frames[i];
        hash = frame.module ? hash_add(hash_add(hash, frame.module->name_hash), frame.address)
                            : hash_add(hash, 0);
    }
    for (int i = 0; stack->script && i < stack->script->depth; i++)
        hash = hash_add(hash, stack->script->lines[i]->name_hash);
    return hash_mix(hash);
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
    int inner_count = script ? python_find_interpreter(addresses, count) : count;
    for (int i = 0; i < count && stack->depth < TRACE_MAX_FRAMES; i++) {
        struct module *module = modules[i];
        /* glibc's backtrace() may be a sanitizer's, which adds a frame above the shim's. */
        if ((module && module->is_shim) || i == 0)
            continue;
        uintptr_t address = (uintptr_t)addresses[i] - (module ? module->bias : 0);
        stack->frames[stack->depth++] = (struct frame){module, address};
        stack->inner_depth += i < inner_count;
    }
    stack->key = key;
    stack->api = api;
    stack->script = script;
    stack->site_id = identify(stack);
    stack_count++;
    stack->next = buckets[key % BUCKETS];
    while (!atomic_compare_exchange_weak(&buckets[key % BUCKETS], &stack->next, stack))
        continue;
    return stack;
}

/* Before 3.11, each Python call takes several native frames, which would be most of the cost. */
static int unwind_to_interpreter(void **addresses, bool code_was_unloaded)
{
    int most = MIN(last_inner_count + SPARE_ADDRESSES, MAX_ADDRESSES);
    int count = unwinder_backtrace(addresses, most, code_was_unloaded);
    int inner_count = python_find_interpreter(addresses, count);
    if (inner_count == most && most < MAX_ADDRESSES) {
        count = unwinder_backtrace(addresses, MAX_ADDRESSES, code_was_unloaded);
        inner_count = python_find_interpreter(addresses, count);
    }
    return last_inner_count = inner_count;
}

static struct stack *capture(const char *api, bool is_whole)
{
    void *addresses[MAX_ADDRESSES];
    unsigned unloads = module_unload_count();
    const struct script *script = script_capture();
    int count = script && !is_whole ? unwind_to_interpreter(addresses, unloads > 0)
                                    : unwinder_backtrace(addresses, MAX_ADDRESSES, unloads > 0);
    uint64_t key = hash_add(hash_add(unloads, (uintptr_t)api), (uintptr_t)script);
    for (int i = 0; i < count; i++)
        key = hash_add(key, (uintptr_t)addresses[i]);
    for (struct stack *stack = buckets[key % BUCKETS]; stack; stack = stack->next)
        if (stack->key == key)
            return stack;
    return add(key, api, script, addresses, count);
}

struct stack *stack_capture(const struct event *event, bool is_whole)
{
    if (unwinder_may_be_locked)
        return NULL;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    threads_unwinding++;
    struct stack *stack = capture(event->runtime_api ?: event->api ?: "", is_whole);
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
