/* Optional calls into bsguard, for programs and test suites that want them.
 *
 * Nothing needs to be linked. When libbsguard.so is not preloaded each call does nothing, leaves
 * its outputs alone and returns BSGUARD_ABSENT. The calls are safe from any thread, but not from a
 * signal handler, and they leave errno as it was. */
#ifndef BSGUARD_H
#define BSGUARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What every call returns. */
enum bsguard_result {
    BSGUARD_OK = 0,
    BSGUARD_ABSENT = 1,    /* the shim is not loaded */
    BSGUARD_NO_DEVICE = 2, /* CUDA has not started, no such ordinal, or no current context */
    BSGUARD_INVALID = 3,   /* a null output, a zero limit or a bad rule; the cause is on stderr */
    BSGUARD_BUSY = 4       /* called from inside a CUDA call that the shim is handling */
};

/* In place of a CUDA ordinal: the device of the calling thread's context. */
#define BSGUARD_CURRENT_DEVICE (-1)

/* In place of a CUDA ordinal, for bsguard_set_temporary_limit alone. */
#define BSGUARD_EVERY_DEVICE (-2)

#define BSGUARD_NO_LIMIT UINT64_MAX

/* One process's use of one device. The layout will not change. */
struct bsguard_usage {
    uint64_t requested_bytes; /* the sum of its live requests */
    uint64_t peak_requested_bytes;
    uint64_t footprint_bytes; /* what is charged: whole pages, pools' reserves and overhead */
    uint64_t peak_footprint_bytes;
    uint64_t limit_bytes; /* the lowest that applies, or BSGUARD_NO_LIMIT */
};

/* What became of one process's requests, on all devices. The layout will not change. */
struct bsguard_counts {
    uint64_t allocations;     /* granted */
    uint64_t refusals;        /* by a limit or a quota */
    uint64_t driver_refusals; /* by the card itself */
    uint64_t injected;        /* by any fault rule */
};

#ifdef BSGUARD_IMPLEMENTATION
#define BSGUARD_FUNCTION __attribute__((visibility("default"))) int
#else
#define BSGUARD_FUNCTION __attribute__((weak, visibility("default"))) int
#endif

BSGUARD_FUNCTION bsguard_get_usage(int device, struct bsguard_usage *usage);

BSGUARD_FUNCTION bsguard_get_counts(struct bsguard_counts *counts);

/* Lowers this process's two peaks to the present values. A job's peak is not changed. */
BSGUARD_FUNCTION bsguard_reset_peaks(int device);

/* Prints the label, each device's usage and the host memory on stderr, and marks the trace. */
BSGUARD_FUNCTION bsguard_log(const char *label);

/* Call once for each training step: `bsguard find` then needs no guess about where steps are. */
BSGUARD_FUNCTION bsguard_mark_step(void);

/* A ceiling on this process's footprint, in place of any that it set before. Every other limit
 * still applies, so the call can never grant more than the program was given. */
BSGUARD_FUNCTION bsguard_tighten_limit(int device, uint64_t limit_bytes);
BSGUARD_FUNCTION bsguard_restore_limit(int device);

/* A second such ceiling, for one part of a program. It can be set before CUDA starts, so `device`
 * is an ordinal that need not exist yet, or BSGUARD_EVERY_DEVICE, which applies beside those.
 * BSGUARD_NO_LIMIT removes it. cuDeviceTotalMem leaves it out, since frameworks keep that answer
 * for good. */
BSGUARD_FUNCTION bsguard_set_temporary_limit(int device, uint64_t limit_bytes);

/* Sets fault rules, written as for BSGUARD_INJECT, in place of those that it set before. They count
 * from this call. NULL or "" clears them. The variable's rules apply beside them. */
BSGUARD_FUNCTION bsguard_inject(const char *rules);

/* How many requests the rules last given to bsguard_inject have failed, even once cleared. */
BSGUARD_FUNCTION bsguard_get_injected(uint64_t *count);

/* Adds fault rules beside all others, whose counts go on undisturbed. If they are bad or empty, the
 * cause is written to `cause`, or to stderr if that is NULL. */
BSGUARD_FUNCTION bsguard_add_rules(const char *rules, uint64_t *id, char *cause, size_t cause_size);

/* Each gives how many requests those rules have failed. After removal the ID is invalid. */
BSGUARD_FUNCTION bsguard_get_faults(uint64_t id, uint64_t *count);
BSGUARD_FUNCTION bsguard_remove_rules(uint64_t id, uint64_t *count);

#ifndef BSGUARD_IMPLEMENTATION

/* In code that is not position-independent the linker would settle a weak address as zero for good.
 * One read from the global offset table is left to the loader. */
#if defined(__x86_64__) && !defined(__PIC__)
#define BSGUARD_FIND(name, pointer)                                                 \
    __asm__(".weak " #name "\n\t{movq " #name "@GOTPCREL(%%rip), %0|mov %0, " #name \
            "@GOTPCREL[rip]}"                                                       \
            : "=r"(pointer))
#else
#define BSGUARD_FIND(name, pointer) ((pointer) = (name))
#endif

#define BSGUARD_WRAP(name, parameters, arguments)                             \
    static __inline__ __attribute__((unused)) int name##_if_loaded parameters \
    {                                                                         \
        __typeof__(name) *function;                                           \
        BSGUARD_FIND(name, function);                                         \
        return function ? function arguments : (int)BSGUARD_ABSENT;           \
    }

/* clang-format off */
BSGUARD_WRAP(bsguard_get_usage, (int device, struct bsguard_usage *usage), (device, usage))
BSGUARD_WRAP(bsguard_reset_peaks, (int device), (device))
BSGUARD_WRAP(bsguard_log, (const char *label), (label))
BSGUARD_WRAP(bsguard_mark_step, (void), ())
BSGUARD_WRAP(bsguard_tighten_limit, (int device, uint64_t limit_bytes), (device, limit_bytes))
BSGUARD_WRAP(bsguard_restore_limit, (int device), (device))
BSGUARD_WRAP(bsguard_inject, (const char *rules), (rules))
BSGUARD_WRAP(bsguard_get_injected, (uint64_t *count), (count))
BSGUARD_WRAP(bsguard_get_counts, (struct bsguard_counts *counts), (counts))
BSGUARD_WRAP(bsguard_set_temporary_limit, (int device, uint64_t limit_bytes), (device, limit_bytes))
BSGUARD_WRAP(bsguard_add_rules, (const char *rules, uint64_t *id, char *cause, size_t cause_size),
             (rules, id, cause, cause_size))
BSGUARD_WRAP(bsguard_get_faults, (uint64_t id, uint64_t *count), (id, count))
BSGUARD_WRAP(bsguard_remove_rules, (uint64_t id, uint64_t *count), (id, count))
/* clang-format on */

#define bsguard_get_usage bsguard_get_usage_if_loaded
#define bsguard_reset_peaks bsguard_reset_peaks_if_loaded
#define bsguard_log bsguard_log_if_loaded
#define bsguard_mark_step bsguard_mark_step_if_loaded
#define bsguard_tighten_limit bsguard_tighten_limit_if_loaded
#define bsguard_restore_limit bsguard_restore_limit_if_loaded
#define bsguard_inject bsguard_inject_if_loaded
#define bsguard_get_injected bsguard_get_injected_if_loaded
#define bsguard_get_counts bsguard_get_counts_if_loaded
#define bsguard_set_temporary_limit bsguard_set_temporary_limit_if_loaded
#define bsguard_add_rules bsguard_add_rules_if_loaded
#define bsguard_get_faults bsguard_get_faults_if_loaded
#define bsguard_remove_rules bsguard_remove_rules_if_loaded

#endif

#ifdef __cplusplus
}
#endif

#endif
