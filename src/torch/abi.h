/* What C needs to pass for C++: PyTorch's small types, and results that are built in place. */
#pragma once

#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

enum {
    C10_CUDA = 1,
    CUDA_OUT_OF_MEMORY = 2,
};

struct c10_device {
    int8_t type, index;
};

/* The first word of std::string, in both of libstdc++'s layouts. */
struct cxx_string {
    const char *text;
};

/* C returns this as C++ does, through memory. It may be moved, since nothing points into it. */
struct cxx_vector {
    void *begin, *end, *capacity;
};

/* Other results must not be moved, and the callee is told where to build them. x86-64 passes that
 * address as a first argument. aarch64 has a register for it, x8, which C cannot name.
 *
 * IN_PLACE_HOOK(symbol) begins the definition of a hook with at most two arguments, and
 * abi_call_in_place calls such a function. */
#define IN_PLACE_PARAMETERS void *result, const void *first, const void *second

#if defined(__x86_64__)

#define IN_PLACE_HOOK(symbol) EXPORT void *symbol(IN_PLACE_PARAMETERS)

static inline void abi_call_in_place(IN_PLACE_PARAMETERS, void *function)
{
    ((void *(*)(IN_PLACE_PARAMETERS))function)(result, first, second);
}

#elif defined(__aarch64__)

/* "hint 34" is the landing pad for branch protection, spelled for assemblers that lack it. */
#define ABI_FUNCTION(name, code)                                                               \
    __asm__(".pushsection .text\n.balign 4\n.globl " name "\n.type " name ", %function\n" name \
            ":\nhint 34\n" code "\n.size " name ", . - " name "\n.popsection")

#define IN_PLACE_HOOK(symbol)                                                        \
    ABI_FUNCTION(#symbol, "mov x2, x1\nmov x1, x0\nmov x0, x8\nb in_place" #symbol); \
    __attribute__((used)) void *in_place##symbol(IN_PLACE_PARAMETERS)

void abi_call_in_place(IN_PLACE_PARAMETERS, void *function);

#else
#error "only x86-64 and aarch64 are supported"
#endif
