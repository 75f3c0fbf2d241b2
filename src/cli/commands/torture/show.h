/* Torture's results as text, JSON and JUnit XML. Cases that did not run are left out. */
#pragma once

#include "cli/commands/torture/torture.h"

void show_progress(const struct torture *torture, const struct torture_case *one);

/* The last lines of what a program printed, made harmless to a terminal. */
void show_output(FILE *out, const char *output, const char *prefix);

/* Everything about one case, ending with its replay line. */
void show_case(FILE *out, const struct torture *torture, const struct torture_case *one);

/* "was killed by SIGSEGV", "was still running after 10 s". The caller frees it. */
char *show_ending(const struct torture_case *one);

void show_summary(FILE *out, const struct torture *torture);
json_t *show_json(const struct torture *torture);
void show_junit(FILE *out, const struct torture *torture);
