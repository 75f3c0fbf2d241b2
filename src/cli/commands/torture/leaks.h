/* What a case left unfreed, and freed wrongly, beyond what the clean run did. */
#pragma once

#include "cli/commands/torture/torture.h"

/* Where PyTorch's tensors were seen, they count in place of its cache. */
void leaks_find(struct torture *torture, const struct traced_run *run, struct site_amounts *leaks);

void leaks_find_bad_frees(const struct holdings *clean, const struct holdings *run,
                          struct site_amounts *bad_frees);
