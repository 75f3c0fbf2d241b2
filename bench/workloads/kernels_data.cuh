/* Kernels that make initial weights and training data, each value from a hash of its index. */
#include "image.cuh"

/* The seed of what every batch has in common: the classes themselves. */
#define CLASS_SEED UINT64_MAX

HELPER uint64_t hash(uint64_t seed, int64_t index)
{
    uint64_t bits = seed * 0xd1342543de82ef95u + (uint64_t)index;
    for (int pass = 0; pass < 3; pass++) {
        bits = (bits + 1) * 0x9e3779b97f4a7c15u;
        bits ^= bits >> 32;
    }
    return bits;
}

/* In [-1, 1). */
HELPER real noise(uint64_t seed, int64_t index)
{
    return (real)(hash(seed, index) >> 40) / (1 << 23) - 1;
}

HELPER int64_t choose(uint64_t seed, int64_t index, int64_t choices)
{
    return (int64_t)(hash(seed, index) % (uint64_t)choices);
}

KERNEL void uniform_kernel(int64_t count, real *x, real centre, real radius, uint64_t seed)
{
    FOR_EACH (i, count) {
        x[i] = centre + radius * noise(seed, i);
    }
}

void fill_uniform(real *x, int64_t count, real centre, real radius, uint64_t seed)
{
    LAUNCH(uniform_kernel, count, x, centre, radius, seed);
}

KERNEL void labels_kernel(int64_t count, int32_t *labels, int64_t classes, uint64_t seed)
{
    FOR_EACH (i, count) {
        labels[i] = (int32_t)choose(seed, -1 - i, classes);
    }
}

void draw_labels(int32_t *labels, int64_t count, int64_t classes, uint64_t seed)
{
    LAUNCH(labels_kernel, count, labels, classes, seed);
}

KERNEL void points_kernel(int64_t count, real *x, const int32_t *labels, int64_t cols,
                          uint64_t seed)
{
    FOR_EACH (i, count) {
        x[i] = noise(CLASS_SEED, labels[i / cols] * cols + i % cols) + noise(seed, i);
    }
}

void draw_points(real *x, const int32_t *labels, int64_t rows, int64_t cols, uint64_t seed)
{
    LAUNCH(points_kernel, rows * cols, x, labels, cols, seed);
}

KERNEL void images_kernel(int64_t count, real *x, const int32_t *labels, struct image_shape shape,
                          uint64_t seed)
{
    FOR_EACH (i, count) {
        struct pixel p = pixel_at(shape, i);
        int64_t traits = labels[p.sample] * (shape.channels + 2);
        real phase =
            (real)p.row * noise(CLASS_SEED, traits) + (real)p.col * noise(CLASS_SEED, traits + 1);
        x[i] = sin(2 * phase) + noise(CLASS_SEED, traits + 2 + p.channel) + noise(seed, i);
    }
}

void draw_images(real *x, const int32_t *labels, struct image_shape shape, uint64_t seed)
{
    LAUNCH(images_kernel, image_elements(shape), x, labels, shape, seed);
}

KERNEL void sequences_kernel(int64_t rows, int32_t *tokens, int32_t *next_tokens,
                             int32_t *positions, int64_t length, int64_t vocabulary, uint64_t seed)
{
    FOR_EACH (i, rows) {
        int64_t sample = i / length, position = i % length;
        int64_t start = choose(seed, 2 * sample, vocabulary);
        int64_t stride = 1 + choose(seed, 2 * sample + 1, 2);
        tokens[i] = (int32_t)((start + position * stride) % vocabulary);
        next_tokens[i] = (int32_t)((start + (position + 1) * stride) % vocabulary);
        positions[i] = (int32_t)position;
    }
}

void draw_sequences(int32_t *tokens, int32_t *next_tokens, int32_t *positions, int64_t rows,
                    int64_t length, int64_t vocabulary, uint64_t seed)
{
    LAUNCH(sequences_kernel, rows, tokens, next_tokens, positions, length, vocabulary, seed);
}
