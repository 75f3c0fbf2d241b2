/* Kernel launches, which are checked and take their time but compute nothing. */
#pragma once

#include "sim/base/basics.h"

/* Checks the dimensions and shared memory against the function's and the device's limits. */
CUresult launch_check(const CUlaunchConfig *config, CUfunction function);
