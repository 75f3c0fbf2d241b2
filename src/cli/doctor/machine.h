/* Checks the machine: our own files, the driver and its cards, and the guard at work. */
#pragma once

#include "cli/doctor/findings.h"
#include "cli/guard.h"

/* Adds "driver" and "devices" to `fields`. */
void machine_check(const struct guard_options *options, struct findings *findings, json_t *fields);
