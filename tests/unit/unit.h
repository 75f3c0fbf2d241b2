/* What each unit test file gives to the shared main(). */
#pragma once

#include <check.h>

/* Adds the file's tests to `tests`, and returns the suite's name. */
const char *unit_add_tests(TCase *tests);
