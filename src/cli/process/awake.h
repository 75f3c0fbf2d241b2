/* A clock that leaves out the time in which this process was suspended. */
#pragma once

#include "common/sys.h"

/* Whoever waits on this clock must read it at least this often. */
#define AWAKE_LONGEST_SLEEP_NS SECOND_NS

/* Never zero, and not to be compared with sys_now_ns. The first call starts to catch SIGCONT. */
uint64_t awake_now_ns(void);

/* How many suspensions there have been since the first call of either. */
uint64_t awake_pauses(void);
