/* Physical memory made by cuMemCreate, charged until its last handle, mapping and exported
 * descriptor is gone, and only to the process that made it. */
#pragma once

#include "shim/account/account.h"

/* Returns the new block's number, or 0 if the host is out of memory. */
uint32_t handles_add_block(cu_address handle, struct entry block);

/* Each passes the host's call on, and keeps the record in step with it. */
cu_result handles_retain(cu_address *handle, void *address);
cu_result handles_release(cu_address handle);
cu_result handles_unmap(cu_address address, size_t bytes);

/* Each follows a call that has succeeded. */
void handles_map(cu_address address, size_t bytes, cu_address handle);
void handles_pin(cu_address handle, cu_handle array);
void handles_export(cu_address handle, int fd);

/* Returns whether the memory is another process's, and new to this one. */
bool handles_import(cu_address handle, int fd);

/* Lets go of exported descriptors that the host has closed: all, or those among the next few. */
void handles_collect(bool all);

/* Lets go of the memory that was mapped into an array, which is now destroyed. */
void handles_release_array(cu_handle array);
