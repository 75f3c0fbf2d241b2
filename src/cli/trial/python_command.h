/* Tells whether a command is one Python program, whose trials could be forked from another's. */
#pragma once

#include <stddef.h>

/*
 * How many of its first words say which program it is: those of `python -u train.py` or of
 * `python -m train`, or the one of a script with a Python on its first line. Zero for any other
 * command, for a launcher, and for a Python whose options keep it from loading sitecustomize.
 */
size_t python_command_length(char *const *argv, const char *search_path);
