/* Sends an operation straight to PyTorch's own kernel when python/bsguard/sim could learn nothing
 * from it: it reads numbers that are unknown, and writes over none that are known. That is nearly
 * all of a model's work, and a call into Python costs more than the rest of an operation.
 *
 * python/bsguard/sim/gate.py has the other side of these calls. */
#pragma once

#include "sim/libs/gate/c10.h"

enum gate_trait {
    GATE_SHOWS_INSIDE = 1, /* the operations that its kernel calls are judged like any other */
    GATE_INSISTS = 2,      /* it is judged inside any kernel */
    GATE_MAY_SKIP = 4,     /* unknown numbers make its results unknown, and nothing more */
};

/* The role of an argument or a result. A list of tensors has it for each. */
enum gate_role {
    GATE_READ = 1,
    GATE_WRITTEN = 2,
    GATE_LIST = 4,
};

enum gate_recording {
    GATE_RECORDS_NOTHING,
    GATE_RECORDS_ALL,
    GATE_RECORDS_TRAINING,
};

struct gate_settings {
    const uint64_t *has_captured;
    int (*progress)(void); /* not 0 once the program trains; or NULL */
    void (*drop)(const void *storage);
    uint32_t recording;
};

extern struct gate_settings bssim_gate_settings;

/* The number of the operation whose kernel this thread is inside, or 0. */
uint32_t *bssim_gate_outer(void);

/* Python has begun or ceased to hold a storage's values. */
void bssim_gate_hold(const void *storage, bool is_held);

/* As c10_open. Without the gate every operation goes to Python, which gives the same results. */
bool bssim_gate_open(void *library, uint16_t cuda_key, const struct c10_tensor *sample,
                     const void *storage);

/* Call the first before Python's kernel is registered, and the second after. `roles` has the
 * arguments' and then the results', and must last. */
void bssim_gate_prepare(uint32_t number, const char *name, const char *overload);
void bssim_gate_insert(uint32_t number, uint32_t traits, const uint8_t *roles, uint32_t arguments,
                       uint32_t results);
