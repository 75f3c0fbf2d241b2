/* Counts the context calls that the runtime makes through functions it looked up, as the guard
 * would see them. */
#pragma once

struct spy_counts {
    int lookups, retains, resets, releases;
};

extern struct spy_counts spy;
