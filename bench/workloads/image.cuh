/* Converts between an element's index and its place in a batch of images. */
#pragma once

#include "launch.cuh"

struct pixel {
    int64_t sample, row, col, channel;
};

HELPER struct pixel pixel_at(struct image_shape shape, int64_t index)
{
    int64_t place = index / shape.channels, line = place / shape.size;
    struct pixel pixel = {line / shape.size, line % shape.size, place % shape.size,
                          index % shape.channels};
    return pixel;
}

/* -1 beyond the border. */
HELPER int64_t pixel_index(struct image_shape shape, int64_t sample, int64_t row, int64_t col,
                           int64_t channel)
{
    if (row < 0 || row >= shape.size || col < 0 || col >= shape.size)
        return -1;
    return ((sample * shape.size + row) * shape.size + col) * shape.channels + channel;
}

static inline int64_t image_elements(struct image_shape shape)
{
    return shape.batch * shape.size * shape.size * shape.channels;
}
