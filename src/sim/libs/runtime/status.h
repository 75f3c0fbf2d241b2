/* The runtime's last-error state, and the shapes that most of its functions take. */
#pragma once

#include "sim/libs/driver.h"

#include <driver_types.h>

/* Records a failure as this thread's last error, and returns it. Takes the driver's codes too:
 * the two APIs number their errors alike. */
cudaError_t status_record(int code);

/* Evaluates a driver call once the driver is up, or once this thread has a context. */
#define AFTER(prepare, call)                        \
    ({                                              \
        int code_ = (prepare);                      \
        status_record(code_ ? code_ : (int)(call)); \
    })
#define WITH_DRIVER(call) AFTER(driver_start(), call)
#define WITH_CONTEXT(call) AFTER(driver_enter(), call)

/* Files whose functions take a stream are compiled twice. The second copy serves programs built
 * with --default-stream per-thread, under the suffixes that the toolkit's header gives them. */
#ifdef PER_THREAD_STREAM
#define ORDERED(name) name##_ptsz
#define BLOCKING(name) name##_ptds
#define STREAM_DRIVER driver_per_thread
#else
#define ORDERED(name) name
#define BLOCKING(name) name
#define STREAM_DRIVER driver
#endif

/* Defines a function that only hands its arguments, of these types, to the driver's. */
#define FORWARD(name, with, target, parameters, arguments) \
    cudaError_t name parameters                            \
    {                                                      \
        return with(STREAM_DRIVER.target arguments);       \
    }
#define FORWARD_1(name, with, to, A) FORWARD(name, with, to, (A a), (a))
#define FORWARD_2(name, with, to, A, B) FORWARD(name, with, to, (A a, B b), (a, b))
#define FORWARD_3(name, with, to, A, B, C) FORWARD(name, with, to, (A a, B b, C c), (a, b, c))
