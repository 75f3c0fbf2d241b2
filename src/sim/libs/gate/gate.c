#include "sim/libs/gate/gate.h"

#include "sim/libs/gate/hash.h"
#include "sim/libs/gate/held.h"

#define MOST_OPERATIONS 4096
#define SLOT_BITS 13

struct operation {
    void *entry;
    struct c10_kernel own;
    c10_boxed *in_python;
    const uint8_t *roles;
    uint32_t traits, arguments, results;
};

struct gate_settings bssim_gate_settings;

static struct operation operations[MOST_OPERATIONS];
static uint16_t numbers[1 << SLOT_BITS]; /* by entry */
static _Thread_local uint32_t outer;

static uint16_t *number_of(const void *entry)
{
    size_t slot = hash_address(entry, SLOT_BITS);
    while (numbers[slot] && operations[numbers[slot]].entry != entry)
        slot = (slot + 1) % (1 << SLOT_BITS);
    return &numbers[slot];
}

static const void *storage_of(const struct c10_value *value)
{
    return value->tag == C10_TENSOR ? value->tensor->storage : NULL;
}

static struct c10_values items_of(const struct c10_value *value, uint8_t role)
{
    if (!role || value->tag == C10_NONE)
        return (struct c10_values){value, value};
    return role & GATE_LIST ? value->list->values : (struct c10_values){value, value + 1};
}

static bool teaches_nothing(const struct operation *operation, const struct c10_values *stack)
{
    const struct c10_value *arguments = stack->end - operation->arguments;
    bool reads_unknown = false;
    for (uint32_t i = 0; i < operation->arguments; i++) {
        uint8_t role = operation->roles[i];
        struct c10_values items = items_of(&arguments[i], role);
        for (const struct c10_value *item = items.begin; item < items.end; item++) {
            const void *storage = storage_of(item);
            if (!storage)
                continue;
            bool is_unknown = !held_may_have(storage) && c10_is_on_card(item);
            if (role & GATE_WRITTEN && !is_unknown)
                return false;
            reads_unknown =
                reads_unknown || (role & GATE_READ && is_unknown && c10_has_floats(item));
        }
    }
    return reads_unknown;
}

/* A new storage can have the address of a dead one whose values are still held. */
static void forget_results(const struct operation *operation, const struct c10_values *stack)
{
    const struct c10_value *results = stack->end - operation->results;
    for (uint32_t i = 0; i < operation->results; i++) {
        struct c10_values items = items_of(&results[i], operation->roles[operation->arguments + i]);
        for (const struct c10_value *item = items.begin; item < items.end; item++)
            if (storage_of(item) && held_may_have(storage_of(item)))
                bssim_gate_settings.drop(storage_of(item));
    }
}

static bool python_wants_all(void)
{
    const struct gate_settings *settings = &bssim_gate_settings;
    return *settings->has_captured || settings->recording == GATE_RECORDS_ALL ||
           (settings->recording == GATE_RECORDS_TRAINING && settings->progress &&
            settings->progress());
}

static void leave(const uint32_t *previous)
{
    outer = *previous;
}

static void pass(void *functor, const struct c10_operator *handle, uint64_t keys,
                 struct c10_values *stack)
{
    uint32_t number = *number_of(handle->entry);
    const struct operation *operation = &operations[number];
    if (outer && outer < MOST_OPERATIONS && !(operations[outer].traits & GATE_SHOWS_INSIDE) &&
        !(operation->traits & GATE_INSISTS)) {
        operation->own.boxed(operation->own.functor, handle, keys, stack);
    } else if (operation->traits & GATE_MAY_SKIP && !python_wants_all() &&
               teaches_nothing(operation, stack)) {
        __attribute__((cleanup(leave), unused)) uint32_t previous = outer;
        outer = number;
        operation->own.boxed(operation->own.functor, handle, keys, stack);
        forget_results(operation, stack);
    } else {
        operation->in_python(functor, handle, keys, stack);
    }
}

uint32_t *bssim_gate_outer(void)
{
    return &outer;
}

void bssim_gate_hold(const void *storage, bool is_held)
{
    (is_held ? held_add : held_remove)(storage);
}

bool bssim_gate_open(void *library, uint16_t cuda_key, const struct c10_tensor *sample,
                     const void *storage)
{
    return c10_open(library, cuda_key, sample, storage);
}

void bssim_gate_prepare(uint32_t number, const char *name, const char *overload)
{
    if (number >= MOST_OPERATIONS)
        return;
    void *entry = c10_find_entry(name, overload);
    operations[number] = (struct operation){.entry = entry, .own = *c10_kernel_of(entry)};
}

void bssim_gate_insert(uint32_t number, uint32_t traits, const uint8_t *roles, uint32_t arguments,
                       uint32_t results)
{
    if (number >= MOST_OPERATIONS)
        return;
    struct operation *operation = &operations[number];
    struct c10_kernel *kernel = c10_kernel_of(operation->entry);
    *operation = (struct operation){operation->entry, operation->own, kernel->boxed, roles,
                                    traits,           arguments,      results};
    *number_of(operation->entry) = (uint16_t)number;
    kernel->boxed = pass;
    c10_refresh(operation->entry);
}
