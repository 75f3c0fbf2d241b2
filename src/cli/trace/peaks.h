/* The peaks of several sums of blocks, where what a block adds to each is told only as it goes.
 *
 * A block's size is added to every moment since it came. So the moments between two live blocks'
 * comings will be treated alike from now on, and only their highest is kept: memory follows the
 * live blocks, and each call takes constant time. */
#pragma once

#include <stdint.h>

enum {
    PEAKS_SUMS = 11
};

struct peaks_sums {
    uint64_t bytes[PEAKS_SUMS];
};

/* From one live block's coming to the next's. */
struct peaks_span {
    struct peaks_span *earlier, *later;
    struct peaks_sums highest; /* without the lifts of this span and of later ones */
    struct peaks_sums lift;    /* for this span and all earlier ones; it wraps around */
};

/* All zero is empty. It may not move once it is used. */
struct peaks {
    struct peaks_span start, *last;
};

/* A block comes. `extra` is added at this moment alone. */
struct peaks_span *peaks_open(struct peaks *peaks, const struct peaks_sums *extra);

/* It goes, and was of these sizes all along. */
void peaks_close(struct peaks *peaks, struct peaks_span *span, const struct peaks_sums *sizes);

/* Once every block has gone. */
uint64_t peaks_highest(const struct peaks *peaks, unsigned sum);
