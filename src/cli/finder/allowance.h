/* What a trial that passed leaves to be allowed for: rarer steps, retries and estimated memory. */
#pragma once

#include "cli/finder/evidence.h"

/* Each gives the size that has room for it, or zero if there is nothing to allow for. */
double allowance_for_rare_steps(const struct evidence *evidence, const struct trial *trial);
/* An evaluation that was seen only before the optimizer had its state. */
double allowance_for_evaluation(const struct evidence *evidence, const struct trial *trial);

bool allowance_has_steady_retries(const struct evidence *evidence, const struct trial *trial);

/* Beyond the headroom. */
uint64_t allowance_margin_bytes(const struct evidence *evidence, const struct trial *trial);

/* Fills in the sample's remedies, but for the risks that the user accepts. */
void allowance_fill(const struct evidence *evidence, const struct trial *trial,
                    struct sample *sample);
