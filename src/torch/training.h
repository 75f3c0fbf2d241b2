/* Decides which backward passes and optimizer steps count.
 *
 * Nothing here is undone when an exception passes, so the library needs no C++ runtime. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Counts that only rise, as they stood when an outermost pass began. */
struct pass {
    uint64_t tensors, launches, allocator_uses, inner_steps;
};

struct pass training_begin_pass(void);
void training_end_pass(const struct pass *pass); /* it returned */

/* PyTorch asked for its CUDA allocator, as it does for each tensor, whichever that allocator is. */
void training_note_allocator_use(void);

/* The profiler's ranges, which PyTorch opens even when no profiler runs. `holder` is the object
 * that has the RecordFunction inside it, and `record` is the RecordFunction. */
bool training_is_step(const char *range_name);
void training_begin_step(const void *holder, bool is_in_backward);
void training_end_range(const void *record);
bool training_is_in_step(void);

/* In a forked child. */
void training_forget(void);
