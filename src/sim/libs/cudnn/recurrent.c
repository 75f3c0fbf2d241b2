/* cuDNN's recurrent layers. The weights' layout is exact. NVIDIA documents neither the reserve
 * space nor the workspace, so those are upper estimates; docs/evidence.md states them. */
#include "sim/base/notes.h"
#include "sim/libs/cudnn/descriptor.h"

enum {
    CELL_LSTM = 2,
    CELL_GRU = 3,
    BIASES_NONE = 0,
    BIASES_INPUT = 1,
    BIASES_BOTH = 2,
    BIASES_RECURRENT = 3,
    MODE_TRAINING = 1,
    /* Assumed: a generator's state for each thread that a large card can hold. */
    DROPOUT_STATES_BYTES = 16 << 20,
};

static int64_t gates_of(const struct recurrent *net)
{
    return net->cell == CELL_LSTM ? 4 : net->cell == CELL_GRU ? 3 : 1;
}

/* A pseudo-layer is one direction of one layer. Its matrices are one on the input for each gate,
 * one on the state for each gate, and the projection. Gives 0 columns for one that is absent. */
static void matrix_shape(const struct recurrent *net, int64_t pseudo_layer, int64_t matrix,
                         int64_t *rows, int64_t *columns)
{
    int64_t first_inputs = net->skips_input ? 0 : net->inputs;
    *rows = matrix < 2 * gates_of(net) ? net->hidden : net->projected;
    if (matrix < gates_of(net))
        *columns = pseudo_layer < net->directions ? first_inputs : net->projected * net->directions;
    else if (matrix < 2 * gates_of(net))
        *columns = net->projected;
    else
        *columns = net->projected < net->hidden ? net->hidden : 0;
}

static int64_t bias_elements(const struct recurrent *net, int64_t matrix)
{
    bool has_one =
        matrix < gates_of(net) ? net->biases == BIASES_INPUT : net->biases == BIASES_RECURRENT;
    return matrix < 2 * gates_of(net) && (has_one || net->biases == BIASES_BOTH) ? net->hidden : 0;
}

/* The elements of all matrices before this one, or of all biases before its bias. */
static int64_t elements_before(const struct recurrent *net, int64_t pseudo_layer, int64_t matrix,
                               bool of_biases)
{
    int64_t count = 0, in_a_layer = 2 * gates_of(net) + 1, rows, columns;
    for (int64_t i = 0; i < pseudo_layer * in_a_layer + matrix; i++) {
        matrix_shape(net, i / in_a_layer, i % in_a_layer, &rows, &columns);
        count += of_biases ? bias_elements(net, i % in_a_layer) : rows * columns;
    }
    return count;
}

static int64_t weight_bytes(const struct recurrent *net)
{
    int64_t end = net->layers * net->directions;
    return (elements_before(net, end, 0, false) + elements_before(net, end, 0, true)) *
           tensor_element_bytes(net->data_type);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

enum cudnn_status cudnnSetRNNDescriptor_v8(struct descriptor *descriptor, int algorithm, int cell,
                                           int biases, int is_bidirectional, int skips_input,
                                           int data_type, int precision, int math, int inputs,
                                           int hidden, int projected, int layers)
{
    if (!descriptor || inputs < 1 || projected < 1 || projected > hidden || layers < 1)
        return CUDNN_BAD_PARAM;
    descriptor->recurrent = (struct recurrent){cell,        biases,    1 + !!is_bidirectional,
                                               skips_input, data_type, inputs,
                                               hidden,      projected, layers};
    return CUDNN_SUCCESS;
}

enum cudnn_status cudnnSetRNNDataDescriptor(struct descriptor *descriptor, int data_type,
                                            int layout, int longest, int batch)
{
    if (!descriptor || longest < 1 || batch < 1)
        return CUDNN_BAD_PARAM;
    descriptor->tokens = (int64_t)longest * batch;
    return CUDNN_SUCCESS;
}

enum cudnn_status cudnnGetRNNWeightSpaceSize(struct cudnn_handle *handle,
                                             const struct descriptor *descriptor, size_t *bytes)
{
    if (!handle || !descriptor || !bytes)
        return CUDNN_BAD_PARAM;
    *bytes = weight_bytes(&descriptor->recurrent);
    return CUDNN_SUCCESS;
}

static void describe(struct descriptor *descriptor, void **address, int data_type, int64_t rows,
                     int64_t columns, char *start)
{
    if (descriptor)
        descriptor->tensor = (struct tensor){
            data_type, rows && columns ? 3 : 0, {1, rows, columns}, {rows * columns, columns, 1}};
    if (address)
        *address = rows && columns ? start : NULL;
}

/* All the matrices come first, and then all the biases. */
enum cudnn_status cudnnGetRNNWeightParams(struct cudnn_handle *handle,
                                          const struct descriptor *descriptor, int pseudo_layer,
                                          size_t space_bytes, char *space, int matrix,
                                          struct descriptor *weights, void **weights_address,
                                          struct descriptor *bias, void **bias_address)
{
    if (!handle || !descriptor)
        return CUDNN_BAD_PARAM;
    const struct recurrent *net = &descriptor->recurrent;
    int64_t end = net->layers * net->directions, rows, columns;
    if (pseudo_layer < 0 || pseudo_layer >= end || matrix < 0 || matrix > 2 * gates_of(net))
        return CUDNN_BAD_PARAM;
    int64_t element_bytes = tensor_element_bytes(net->data_type);
    matrix_shape(net, pseudo_layer, matrix, &rows, &columns);
    describe(weights, weights_address, net->data_type, rows, columns,
             space + elements_before(net, pseudo_layer, matrix, false) * element_bytes);
    space += elements_before(net, end, 0, false) * element_bytes;
    describe(bias, bias_address, net->data_type, bias_elements(net, matrix), 1,
             space + elements_before(net, pseudo_layer, matrix, true) * element_bytes);
    return CUDNN_SUCCESS;
}

enum cudnn_status cudnnGetTensorNdDescriptor(const struct descriptor *descriptor, int capacity,
                                             int *data_type, int *rank, int *sizes, int *strides)
{
    if (!descriptor || !data_type || !rank || !sizes || !strides)
        return CUDNN_BAD_PARAM;
    *data_type = descriptor->tensor.data_type;
    *rank = descriptor->tensor.rank;
    for (int i = 0; i < *rank && i < capacity; i++) {
        sizes[i] = (int)descriptor->tensor.sizes[i];
        strides[i] = (int)descriptor->tensor.strides[i];
    }
    return CUDNN_SUCCESS;
}

enum cudnn_status cudnnGetRNNTempSpaceSizes(struct cudnn_handle *handle,
                                            const struct descriptor *descriptor, int mode,
                                            const struct descriptor *data, size_t *workspace_bytes,
                                            size_t *reserve_bytes)
{
    if (!handle || !descriptor || !data)
        return CUDNN_BAD_PARAM;
    const struct recurrent *net = &descriptor->recurrent;
    int64_t layer_bytes =
        data->tokens * net->hidden * net->directions * tensor_element_bytes(net->data_type);
    /* Backward needs each gate, the state and the output, and dropout's mask and result. A GRU also
     * keeps what its gates were before the reset. */
    int64_t kept = (net->cell == CELL_GRU ? 4 : gates_of(net)) + 4;
    /* Layers overlap in training; in inference, only one feeds the next. */
    int64_t working_layers = mode == MODE_TRAINING || net->layers < 2 ? net->layers : 2;
    if (workspace_bytes)
        *workspace_bytes = (gates_of(net) + 2) * layer_bytes * working_layers + weight_bytes(net);
    if (reserve_bytes)
        *reserve_bytes = mode == MODE_TRAINING ? kept * layer_bytes * net->layers : 0;
    note_once(NOTE_NOT_MODELLED, "cuDNN's recurrent layers");
    return CUDNN_SUCCESS;
}

// NOLINTEND(misc-unused-parameters)

enum cudnn_status cudnnDropoutGetStatesSize(struct cudnn_handle *handle, size_t *bytes)
{
    if (!handle || !bytes)
        return CUDNN_BAD_PARAM;
    *bytes = DROPOUT_STATES_BYTES;
    return CUDNN_SUCCESS;
}

HANDLE_ROUTINE(cudnnRNNForward)
HANDLE_ROUTINE(cudnnRNNBackwardData_v8)
HANDLE_ROUTINE(cudnnRNNBackwardWeights_v8)
