/* The CUDA ordinal that a card would have, worked out without starting CUDA. */
#pragma once

#include "common/uuid.h"

/* -1 if CUDA_VISIBLE_DEVICES hides it. Numbers there are taken to be in NVML's order, which holds
 * for identical cards and with CUDA_DEVICE_ORDER=PCI_BUS_ID. */
int visible_ordinal(const struct uuid *uuid, unsigned nvml_index);

/* Before the driver starts. If the program has set CUDA_VISIBLE_DEVICES to cards that are not among
 * `cards`, takes its numbers as positions in that list, as they would be in a container. The list
 * has NAME=UUID for each, with commas between. */
void visible_keep_within(struct span cards);
