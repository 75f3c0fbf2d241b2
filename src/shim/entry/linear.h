/* Linear, pitched and managed memory, which is charged by the pages that it touches. */
#pragma once

#include "shim/account/addresses.h"

typedef cu_result linear_undo(cu_address address);

/* Records what the driver has allocated, and ends the request. If the pages that it turned out to
 * touch do not fit, it is freed with `undo` and refused. */
cu_result linear_record(struct request *request, struct entry record, linear_undo *undo);
