/* cuBLASLt's matrix product, with one algorithm that needs no workspace beyond the caller's. */
#include "sim/base/notes.h"
#include "sim/libs/driver.h"
#include "sim/libs/generation.h"

#include <cublasLt.h>
#include <stdlib.h>
#include <string.h>

/* The toolkit's header checks these signatures. Most arguments only matter to a real kernel. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

int library_refuse(const char *function)
{
    note_once(NOTE_UNSUPPORTED, function);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

size_t cublasLtGetVersion(void)
{
    return (size_t)library_cuda_major * 10000;
}

size_t cublasLtGetCudartVersion(void)
{
    return (size_t)library_cuda_major * 1000;
}

static cublasStatus_t check(bool valid)
{
    return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

/* Handles and descriptors hold nothing, since nothing that they describe changes memory use. */
static cublasStatus_t create(void *out)
{
    if (!out)
        return CUBLAS_STATUS_INVALID_VALUE;
    *(void **)out = malloc(1);
    return *(void **)out ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle)
{
    return driver_enter() ? CUBLAS_STATUS_NOT_INITIALIZED : create(lightHandle);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle)
{
    free(lightHandle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType)
{
    return create(matmulDesc);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld)
{
    return create(matLayout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref)
{
    return create(pref);
}

#define DESCRIPTOR(Name, Attribute, descriptor)                                                \
    cublasStatus_t cublasLt##Name##Destroy(cublasLt##Name##_t descriptor)                      \
    {                                                                                          \
        free(descriptor);                                                                      \
        return CUBLAS_STATUS_SUCCESS;                                                          \
    }                                                                                          \
    cublasStatus_t cublasLt##Name##SetAttribute(cublasLt##Name##_t descriptor, Attribute attr, \
                                                const void *buf, size_t sizeInBytes)           \
    {                                                                                          \
        return check((descriptor) && buf && sizeInBytes);                                      \
    }

DESCRIPTOR(MatmulDesc, cublasLtMatmulDescAttributes_t, matmulDesc)
DESCRIPTOR(MatrixLayout, cublasLtMatrixLayoutAttribute_t, matLayout)
DESCRIPTOR(MatmulPreference, cublasLtMatmulPreferenceAttributes_t, pref)

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount)
{
    if (!operationDesc || !Adesc || !Bdesc || !Cdesc || !Ddesc || !preference ||
        requestedAlgoCount < 1 || !heuristicResultsArray || !returnAlgoCount)
        return CUBLAS_STATUS_INVALID_VALUE;
    memset(heuristicResultsArray, 0, sizeof *heuristicResultsArray);
    heuristicResultsArray->wavesCount = 1;
    *returnAlgoCount = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream)
{
    if (!lightHandle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!computeDesc || !alpha || !beta || !Adesc || !Bdesc || !Cdesc || !Ddesc ||
        (workspaceSizeInBytes && !workspace))
        return CUBLAS_STATUS_INVALID_VALUE;
    return driver_launch_named(__func__, stream) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                 : CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(misc-unused-parameters)
