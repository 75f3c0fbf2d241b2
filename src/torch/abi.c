#include "torch/abi.h"

#ifdef __aarch64__
ABI_FUNCTION("abi_call_in_place", "mov x8, x0\nmov x0, x1\nmov x1, x2\nmov x16, x3\nbr x16");
#endif
