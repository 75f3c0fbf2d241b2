/* Which of our hooks match the PyTorch that is loaded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Bits of enum torch_sight. TORCH_SEES_TENSORS is left to the first report of one, because it also
 * depends on the allocator that the program chose. */
uint32_t sight_survey(void);

/* Whether the survey found that we see the messages of errors as they are handed to Python. */
bool sight_has_python_messages(void);
