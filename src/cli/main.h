/* The list of commands, from which the manual is written too. */
#pragma once

#include "cli/base/command.h"

extern const struct command run_command, find_command, sweep_command, estimate_command,
    quota_command, top_command, torture_command, report_command, doctor_command;

static const struct command *const commands[] = {
    &run_command, &find_command,    &sweep_command,  &estimate_command, &quota_command,
    &top_command, &torture_command, &report_command, &doctor_command,   NULL};
