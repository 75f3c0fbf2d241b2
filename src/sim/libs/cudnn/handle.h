/* A cuDNN handle and cuDNN's status codes, so that the build needs none of its headers. */
#pragma once

#include <cuda.h>

enum cudnn_status {
    CUDNN_SUCCESS = 0,
    CUDNN_NOT_INITIALIZED = 1001,
    CUDNN_BAD_PARAM = 2000,
    CUDNN_NOT_SUPPORTED = 3000,
    CUDNN_HOST_ALLOCATION_FAILED = 4003,
    CUDNN_EXECUTION_FAILED = 5000,
};

struct cudnn_handle {
    CUstream stream;
};

int library_refuse(const char *function);
enum cudnn_status handle_launch(struct cudnn_handle *handle, const char *routine);

/* Descriptors hold nothing, since nothing that they describe changes the memory modelled. */
enum cudnn_status handle_create_descriptor(void **descriptor);
enum cudnn_status handle_destroy_descriptor(void *descriptor);
