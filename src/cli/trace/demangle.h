/* Turns a symbol into the name that a programmer would write. */
#pragma once

/* With no return type, parameters, long template arguments or suffix such as ".cold". The caller
 * frees the result. */
char *demangle(const char *symbol);
