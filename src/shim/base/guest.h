/* The way into and out of the shim: a recursion guard, and the host's errno kept. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

/* Telling the compiler that a variable is the shim's own saves an instruction at each use. */
#define HIDDEN_EXTERN extern __attribute__((visibility("hidden")))
#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define HOT static ALWAYS_INLINE
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* State that belongs to one process, and that a forked child must start without: it holds none of
 * its parent's device memory, and none of its threads. Such variables are zeroed in the child. */
#define PER_PROCESS __attribute__((section("bsguard_process")))

enum guest_state {
    GUEST_INSIDE = 1,
    GUEST_CAREFUL = 2,  /* the thread is new to us, or there is a signal to hold back */
    GUEST_STRANGER = 4, /* the thread has yet to see that its process is attached */
};

struct guest_thread {
    uint8_t state;           /* enum guest_state */
    bool driver_was_asked;   /* an allocating hook ran during this cudaMalloc */
    bool holds_signal;       /* guest_leave must let it through */
    const char *runtime_api; /* set while inside cudaMalloc */
    int *errno_address;      /* kept, to save a call into libc on each entry */
    /* What is reserved for the driver call under way, in case the thread never returns from it. */
    struct device *pending_device;
    uint64_t pending_bytes;
};

extern THREAD_LOCAL struct guest_thread guest_thread;

struct guest_call {
    int saved_errno;
};

static inline bool guest_is_inside(void)
{
    return guest_thread.state & GUEST_INSIDE;
}

static inline bool guest_is_stranger(void)
{
    return UNLIKELY(guest_thread.state & GUEST_STRANGER);
}

bool guest_enter_carefully(void);
void guest_leave_carefully(void);

/* False if this thread is already inside: the driver or another interposer has called back, and
 * the outer call does the accounting. Then guest_leave must not be called. */
HOT bool guest_enter(struct guest_call *call)
{
    if (!UNLIKELY(guest_thread.state))
        guest_thread.state = GUEST_INSIDE;
    else if (!guest_enter_carefully())
        return false;
    call->saved_errno = *guest_thread.errno_address;
    return true;
}

HOT void guest_leave(const struct guest_call *call)
{
    *guest_thread.errno_address = call->saved_errno;
    if (UNLIKELY(--guest_thread.state))
        guest_leave_carefully();
}

/* Once, from inside. A signal that is not 0 is then held back from each thread while it is inside,
 * since its handler's CUDA calls would pass for the driver's own. `on_abandon` runs on a thread
 * that ends inside, as one does when it is cancelled in a driver call. */
void guest_configure(int held_signal, void (*on_abandon)(void));

bool guest_has_handler(int number);

/* Holds that signal back over more than one entry. Give the result to guest_release_signal. */
bool guest_hold_signal(void);
void guest_release_signal(bool was_held);
