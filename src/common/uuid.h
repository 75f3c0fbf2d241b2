/* A GPU's identity, which is the same in every process whatever its ordinal there. */
#pragma once

#include "common/text.h"

struct uuid {
    unsigned char bytes[16];
};

struct uuid_text {
    char text[41]; /* "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx" */
};

struct uuid_text uuid_text(const struct uuid *uuid);
struct uuid_text uuid_text_of_mig(const struct uuid *uuid);

/* Reads "GPU-..." or "MIG-...", whole or cut short as CUDA_VISIBLE_DEVICES allows. Returns the
 * number of hex digits (32 for a whole one), or 0 if the text is not a UUID. */
unsigned uuid_parse(struct span text, struct uuid *uuid);

bool uuid_equals(const struct uuid *a, const struct uuid *b);
bool uuid_matches(const struct uuid *a, const struct uuid *b, unsigned digits);

/* Whether it is one that the simulator gives its cards. */
bool uuid_is_simulated(const struct uuid *uuid);
