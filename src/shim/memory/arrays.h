/* CUDA arrays and mipmaps. They have no address, so their pages can only be estimated. */
#pragma once

#include <stdint.h>

/* Refunds the arrays of a context that has ended. */
void arrays_release_owner(uint32_t owner);
