/* The exports: each forwards to PyTorch's own function, and tells the counters what passed. */
#include "torch/abi.h"
#include "torch/ooms.h"
#include "torch/real.h"
#include "torch/ring.h"
#include "torch/symbols.h"
#include "torch/tensors.h"
#include "torch/trace.h"
#include "torch/training.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>

#define CALLER __builtin_return_address(0)

/* The function beneath a hook. Whoever calls one was linked against it, so it is there. */
#define REAL(symbol, caller)                                     \
    ({                                                           \
        static struct real real = {.name = SYMBOL_TEXT(symbol)}; \
        real_find(&real, caller);                                \
    })
#define FORWARD(symbol, caller) ((__typeof__(&(symbol)))REAL(symbol, caller))

EXPORT void SYMBOL_REPORT_TENSOR(void *address, int64_t bytes, size_t live_bytes,
                                 size_t reserved_bytes, struct c10_device device)
{
    if (device.type == C10_CUDA) {
        tensors_note((struct tensor_report){device.index, bytes, live_bytes, reserved_bytes});
        struct torch_tensor tensor = {bytes < 0 ? TRACE_TENSOR_FREED : TRACE_TENSOR_MADE,
                                      device.index, (uintptr_t)address, (uint64_t)llabs(bytes)};
        trace_note_tensor(&tensor, training_is_in_step(), CALLER);
    }
    FORWARD(SYMBOL_REPORT_TENSOR, CALLER)(address, bytes, live_bytes, reserved_bytes, device);
}

EXPORT void SYMBOL_REPORT_OOM(int64_t bytes, size_t live_bytes, size_t reserved_bytes,
                              struct c10_device device)
{
    if (device.type == C10_CUDA) {
        struct torch_tensor tensor = {TRACE_TENSOR_REFUSED, device.index, 0, (uint64_t)bytes};
        trace_note_tensor(&tensor, training_is_in_step(), CALLER);
        ooms_note_thrown((uint64_t)bytes, reserved_bytes);
    }
    FORWARD(SYMBOL_REPORT_OOM, CALLER)(bytes, live_bytes, reserved_bytes, device);
}

EXPORT void *SYMBOL_GET_ALLOCATOR(void)
{
    training_note_allocator_use();
    return FORWARD(SYMBOL_GET_ALLOCATOR, CALLER)();
}

/* It is virtual, so it belongs to the library that holds the error's table, whoever calls it. */
EXPORT const char *SYMBOL_ERROR_WHAT(const void *const *error)
{
    const char *message = FORWARD(SYMBOL_ERROR_WHAT, *error)(error);
    ooms_note_read(message);
    return message;
}

/* Newer releases call this as they throw one of the runtime's errors, whose message then takes a
 * way to Python that we do not see. */
#define ERROR_HELP_HOOK(symbol)                                         \
    IN_PLACE_HOOK(symbol)                                               \
    {                                                                   \
        if ((int)(intptr_t)first == CUDA_OUT_OF_MEMORY)                 \
            ooms_note_thrown(0, 0);                                     \
        abi_call_in_place(result, first, second, REAL(symbol, CALLER)); \
        return result;                                                  \
    }
ERROR_HELP_SYMBOLS(ERROR_HELP_HOOK)

#define PYTHON_MESSAGE_HOOK(symbol)                                     \
    IN_PLACE_HOOK(symbol)                                               \
    {                                                                   \
        ooms_note_raised(((const struct cxx_string *)first)->text);     \
        abi_call_in_place(result, first, second, REAL(symbol, CALLER)); \
        return result;                                                  \
    }
PYTHON_MESSAGE_SYMBOLS(PYTHON_MESSAGE_HOOK)

/* True also where PyTorch cannot tell us, so that nothing is counted. `beneath` picks the copy. */
static bool is_in_backward(const void *beneath)
{
    int (*task_id)(void) = (int (*)(void))REAL(SYMBOL_GRAPH_TASK_ID, beneath);
    return !task_id || task_id() != -1;
}

#define BACKWARD_PARAMETERS                                                                    \
    void *engine, const void *roots, const void *inputs, bool keeps_graph, bool creates_graph, \
        bool accumulates, const void *outputs
#define BACKWARD_ARGUMENTS engine, roots, inputs, keeps_graph, creates_graph, accumulates, outputs

#define RUN_BACKWARD(symbol, ...)                                   \
    ({                                                              \
        __typeof__(&(symbol)) execute = FORWARD(symbol, CALLER);    \
        bool is_outermost = !is_in_backward((const void *)execute); \
        struct pass pass = training_begin_pass();                   \
        if (is_outermost)                                           \
            trace_begin_pass();                                     \
        struct cxx_vector gradients = execute(__VA_ARGS__);         \
        if (is_outermost) {                                         \
            trace_note_phase(TRACE_PASS_ENDED);                     \
            training_end_pass(&pass);                               \
        }                                                           \
        gradients;                                                  \
    })

EXPORT struct cxx_vector SYMBOL_BACKWARD(BACKWARD_PARAMETERS) {
    return RUN_BACKWARD(SYMBOL_BACKWARD, BACKWARD_ARGUMENTS);
}

EXPORT struct cxx_vector
SYMBOL_BACKWARD_WITH_FLAG(BACKWARD_PARAMETERS, bool flag) {
    return RUN_BACKWARD(SYMBOL_BACKWARD_WITH_FLAG, BACKWARD_ARGUMENTS, flag);
}

static void
begin_range(void **holder, const struct cxx_string *name, const void *arguments, void *beneath)
{
    abi_call_in_place((void *)holder, name, arguments, beneath);
    if (training_is_step(name->text))
        training_begin_step(*holder, is_in_backward(beneath));
}

#define RANGE_BEGIN_HOOK(symbol)                                           \
    IN_PLACE_HOOK(symbol)                                                  \
    {                                                                      \
        begin_range((void **)result, first, second, REAL(symbol, CALLER)); \
        return result;                                                     \
    }
RANGE_BEGIN_SYMBOLS(RANGE_BEGIN_HOOK)

EXPORT void SYMBOL_RANGE_END(void *record)
{
    training_end_range(record);
    FORWARD(SYMBOL_RANGE_END, CALLER)(record);
}

static void after_fork_in_child(void)
{
    ring_forget();
    tensors_forget();
    ooms_forget();
    training_forget();
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
