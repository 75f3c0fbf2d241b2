/* How much workspace cuDNN asks for a convolution. docs/evidence.md has the rule and its errors.
 */
#pragma once

#include <stdint.h>

enum {
    TENSOR_MOST_DIMENSIONS = 8
};

struct tensor {
    int data_type, rank;
    int64_t sizes[TENSOR_MOST_DIMENSIONS], strides[TENSOR_MOST_DIMENSIONS];
};

enum pass {
    PASS_NONE, /* the graph holds no convolution */
    PASS_FORWARD,
    PASS_DATA_GRADIENT,
    PASS_FILTER_GRADIENT,
};

/* A gradient stands in the place of the tensor that it belongs to. */
struct convolution {
    enum pass pass;
    struct tensor input, filter, output;
};

int64_t tensor_element_bytes(int data_type);

/* What the engine that cuDNN's heuristics put first needs. The fallback needs nothing. */
int64_t convolution_workspace_bytes(const struct convolution *convolution);
