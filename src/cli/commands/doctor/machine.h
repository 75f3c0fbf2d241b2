/* Checks the machine: our own files, the driver and its cards, and the guard at work. */
#pragma once

#include "cli/commands/doctor/findings.h"
#include "cli/job/guard.h"

/* Adds "driver" and "devices" to `fields`. */
void machine_check(const struct guard_options *options, struct findings *findings, json_t *fields);
