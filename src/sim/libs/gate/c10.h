/* What the gate needs of PyTorch's dispatcher and tensors, seen from C. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* c10::intrusive_ptr_target: a table of virtual functions, and two counts. */
struct c10_counted {
    const void *functions;
    uint64_t counts;
};

/* std::vector<c10::IValue>. A kernel's arguments are its last values, and then its results. */
struct c10_values {
    const struct c10_value *begin, *end;
};

/* The starts of c10::TensorImpl and c10::ListImpl. */
struct c10_tensor {
    struct c10_counted counted;
    const void *storage;
};

struct c10_list {
    struct c10_counted counted;
    struct c10_values values;
};

enum {
    C10_NONE,
    C10_TENSOR
};

struct c10_value {
    union {
        const struct c10_tensor *tensor;
        const struct c10_list *list;
    };
    uint32_t tag;
};

/* c10::OperatorHandle. Its padding makes C return it through memory, as C++ does. */
struct c10_operator {
    void *entry, *padding[3];
};

typedef void c10_boxed(void *functor, const struct c10_operator *handle, uint64_t keys,
                       struct c10_values *stack);

/* The start of c10::KernelFunction. */
struct c10_kernel {
    void *functor;
    c10_boxed *boxed;
};

/* False if PyTorch, given as a handle of dlopen's, lacks a function, or if `sample` does not have
 * `storage` where it is expected. Nothing below may then be called. */
bool c10_open(void *library, uint16_t cuda_key, const struct c10_tensor *sample,
              const void *storage);

void *c10_find_entry(const char *name, const char *overload);

/* The newest kernel for CUDA. A change to it takes effect with c10_refresh. */
struct c10_kernel *c10_kernel_of(void *entry);
void c10_refresh(void *entry);

/* These take a tensor that has a storage. */
bool c10_is_on_card(const struct c10_value *value);
bool c10_has_floats(const struct c10_value *value);
