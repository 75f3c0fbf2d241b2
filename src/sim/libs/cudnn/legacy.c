/* The part of cuDNN's older interface that frameworks still use: batch normalisation.
 *
 * Recurrent layers are refused. cuDNN keeps their activations in a reserve space whose size it does
 * not document, and that is most of their memory. */
#include "sim/libs/cudnn/handle.h"

#include <stddef.h>

/* Where a definition names fewer arguments than cuDNN declares, the rest only matter to a kernel.
 */

#define DESCRIPTOR(Kind)                                               \
    enum cudnn_status cudnnCreate##Kind##Descriptor(void **descriptor) \
    {                                                                  \
        return handle_create_descriptor(descriptor);                   \
    }                                                                  \
    enum cudnn_status cudnnDestroy##Kind##Descriptor(void *descriptor) \
    {                                                                  \
        return handle_destroy_descriptor(descriptor);                  \
    }

DESCRIPTOR(Tensor)
DESCRIPTOR(Activation)

/* Harmless no-ops: they fill in a descriptor, and have no output. */
#define SETTER(name)                                         \
    enum cudnn_status name(void *descriptor)                 \
    {                                                        \
        return descriptor ? CUDNN_SUCCESS : CUDNN_BAD_PARAM; \
    }

SETTER(cudnnSetTensorNdDescriptor)
SETTER(cudnnSetTensor4dDescriptor)
SETTER(cudnnSetActivationDescriptor)
SETTER(cudnnBackendSetAttribute)
SETTER(cudnnBackendFinalize)

#define ROUTINE(name)                                   \
    enum cudnn_status name(struct cudnn_handle *handle) \
    {                                                   \
        return handle_launch(handle, #name);            \
    }

ROUTINE(cudnnBatchNormalizationForwardTrainingEx)
ROUTINE(cudnnBatchNormalizationForwardInference)
ROUTINE(cudnnBatchNormalizationBackwardEx)

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

#define WORKSPACE_QUERY(name, ...)                                                             \
    enum cudnn_status name(struct cudnn_handle *handle, int mode, int operations, __VA_ARGS__, \
                           size_t *bytes)                                                      \
    {                                                                                          \
        if (!handle || !x || !bytes)                                                           \
            return CUDNN_BAD_PARAM;                                                            \
        *bytes = 0;                                                                            \
        return CUDNN_SUCCESS;                                                                  \
    }

WORKSPACE_QUERY(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, void *x, void *z, void *y,
                void *scale, void *activation)
WORKSPACE_QUERY(cudnnGetBatchNormalizationBackwardExWorkspaceSize, void *x, void *y, void *dy,
                void *dz, void *dx, void *scale, void *activation)
WORKSPACE_QUERY(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, void *activation, void *x)

// NOLINTEND(misc-unused-parameters)
