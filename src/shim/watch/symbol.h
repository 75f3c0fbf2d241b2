/* Matches the functions on a call stack against a pattern, from the files' ELF symbol tables. */
#pragma once

#include "shim/watch/stack.h"

/* Finds the C++ demangler, if the code on this stack has brought one. Hold no lock. */
void symbol_prepare(struct stack *stack);

/* Whether any frame's function matches: as it is stored, demangled, or demangled with no parameter
 * list. Calls must not overlap. */
bool symbol_stack_matches(const struct stack *stack, const char *glob);
