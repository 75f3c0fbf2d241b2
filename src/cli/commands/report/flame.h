/* A flame graph of who held memory at one moment, as plain HTML boxes with callers on top. */
#pragma once

#include "cli/trace/holdings.h"

void flame_write(FILE *out, const struct holdings *holdings, enum moment moment);
