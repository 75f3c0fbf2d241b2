/* The storages whose values Python holds. Any thread may ask, with no lock. */
#pragma once

#include <stdbool.h>

void held_add(const void *storage);
void held_remove(const void *storage);

/* It errs, towards true, only among hundreds of thousands. The way that an operation takes shows in
 * its stack, and so in a site's ID, which must not depend on addresses. */
bool held_may_have(const void *storage);
