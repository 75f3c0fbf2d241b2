/* Physical memory made by cuMemCreate. It is charged until its last handle, mapping and exported
 * descriptor is gone, and only to the process that made it. */
#pragma once

#include "shim/account/account.h"

/* Lets go of exported descriptors that the host has closed: all, or those among the next few. */
void handles_collect(bool all);

/* Lets go of the memory that was mapped into an array, which is now destroyed. */
void handles_release_array(cu_handle array);
