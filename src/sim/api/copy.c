/* Copies and fills: checked against what is allocated, and carried out where the host can see. */
#include "sim/api/entry.h"
#include "sim/model/capture.h"
#include "sim/model/region.h"
#include "sim/model/uploads.h"

#include <string.h>

enum direction {
    ANY_WAY = 0,
    TO_DEVICE = 1,
    FROM_DEVICE = 2,
    ON_DEVICE = TO_DEVICE | FROM_DEVICE
};

/* Whether a range has real storage. Managed memory has, but bulk transfers pass it by, so that it
 * costs the host only what the program itself touches. */
static CUresult classify(uint64_t address, uint64_t bytes, bool must_be_known, bool *is_stored)
{
    struct region *region = region_covering(address, bytes);
    REQUIRE(address && (region || !must_be_known));
    /* Mapped memory is out of reach until cuMemSetAccess. */
    REQUIRE(!region || region->kind != REGION_MAPPING || region->flags || region->host_access);
    if (!region) {
        region = region_holding(address);
        REQUIRE(!region || region->kind == REGION_REGISTERED);
    }
    *is_stored =
        !region || (region->host_access && (region->device == DEVICE_HOST || bytes <= SIM_MIB));
    return CUDA_SUCCESS;
}

static CUresult copy(uint64_t to, uint64_t from, uint64_t bytes, enum direction direction,
                     CUstream stream)
{
    TRY(capture_find_for_work(stream, &stream));
    if (!bytes)
        return CUDA_SUCCESS;
    if (stream->capture)
        return graph_add(capture_add_work(stream),
                         (struct graph_step){.type = CU_GRAPH_NODE_TYPE_MEMCPY}, NULL);
    bool to_stored, from_stored;
    TRY(classify(to, bytes, direction & TO_DEVICE, &to_stored));
    TRY(classify(from, bytes, direction & FROM_DEVICE, &from_stored));
    if (to_stored && from_stored)
        memmove((void *)to, (void *)from, bytes);
    else if (to_stored)
        uploads_read((void *)to, from, bytes);
    else if (from_stored)
        uploads_write(to, (void *)from, bytes);
    else
        uploads_copy(to, from, bytes);
    return CUDA_SUCCESS;
}

/* Only a transfer that involves the host makes it wait. */
static CUresult copy_and_wait(uint64_t to, uint64_t from, uint64_t bytes, enum direction direction)
{
    TRY(copy(to, from, bytes, direction, NULL));
    if (direction != ON_DEVICE)
        device_wait(context_current()->device);
    return CUDA_SUCCESS;
}

CUresult sim_cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    return copy_and_wait(dst, src, ByteCount, ANY_WAY);
}

CUresult sim_cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    return copy(dst, src, ByteCount, ANY_WAY, hStream);
}

CUresult sim_cuMemcpyHtoD_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    return copy_and_wait(dstDevice, (uintptr_t)srcHost, ByteCount, TO_DEVICE);
}

CUresult sim_cuMemcpyHtoDAsync_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                                  CUstream hStream)
{
    return copy(dstDevice, (uintptr_t)srcHost, ByteCount, TO_DEVICE, hStream);
}

CUresult sim_cuMemcpyDtoH_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    return copy_and_wait((uintptr_t)dstHost, srcDevice, ByteCount, FROM_DEVICE);
}

CUresult sim_cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                                  CUstream hStream)
{
    return copy((uintptr_t)dstHost, srcDevice, ByteCount, FROM_DEVICE, hStream);
}

CUresult sim_cuMemcpyDtoDAsync_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                                  CUstream hStream)
{
    return copy(dstDevice, srcDevice, ByteCount, ON_DEVICE, hStream);
}

CUresult sim_cuMemcpyDtoD_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
{
    return copy(dstDevice, srcDevice, ByteCount, ON_DEVICE, NULL);
}

CUresult sim_cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                               CUcontext srcContext, size_t ByteCount, CUstream hStream)
{
    TRY(context_check(context_find(dstContext)));
    TRY(context_check(context_find(srcContext)));
    return copy(dstDevice, srcDevice, ByteCount, ON_DEVICE, hStream);
}

CUresult sim_cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                          CUcontext srcContext, size_t ByteCount)
{
    return sim_cuMemcpyPeerAsync(dstDevice, dstContext, srcDevice, srcContext, ByteCount, NULL);
}

static uint64_t row_start(CUmemorytype type, const void *host, CUdeviceptr device, uint64_t offset)
{
    return (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset;
}

CUresult sim_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    REQUIRE(pCopy);
    CUDA_MEMCPY2D c = *pCopy;
    if (c.srcMemoryType == CU_MEMORYTYPE_ARRAY || c.dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return entry_not_modelled("cuMemcpy2D(arrays)");
    REQUIRE(c.Height <= 1 || c.WidthInBytes <= smaller(c.srcPitch, c.dstPitch));
    enum direction direction = (c.dstMemoryType == CU_MEMORYTYPE_DEVICE ? TO_DEVICE : ANY_WAY) |
                               (c.srcMemoryType == CU_MEMORYTYPE_DEVICE ? FROM_DEVICE : ANY_WAY);
    for (uint64_t row = 0; row < c.Height; row++)
        TRY(copy(row_start(c.dstMemoryType, c.dstHost, c.dstDevice,
                           (c.dstY + row) * c.dstPitch + c.dstXInBytes),
                 row_start(c.srcMemoryType, c.srcHost, c.srcDevice,
                           (c.srcY + row) * c.srcPitch + c.srcXInBytes),
                 c.WidthInBytes, direction, hStream));
    return CUDA_SUCCESS;
}

CUresult sim_cuMemcpy2D_v2(const CUDA_MEMCPY2D *pCopy)
{
    TRY(context_check(context_current()));
    TRY(sim_cuMemcpy2DAsync_v2(pCopy, NULL));
    device_wait(context_current()->device);
    return CUDA_SUCCESS;
}
SAME_AS(cuMemcpy2DUnaligned_v2, cuMemcpy2D_v2);

/* Fills `rows` rows of `count` elements; a plain fill is one row. */
static CUresult fill(uint64_t to, uint64_t pitch_bytes, unsigned value, unsigned element_bytes,
                     uint64_t count, uint64_t rows, CUstream stream)
{
    TRY(capture_find_for_work(stream, &stream));
    uint64_t row_bytes = capped_product(count, element_bytes);
    if (!row_bytes || !rows)
        return CUDA_SUCCESS;
    REQUIRE(to % element_bytes == 0 && (rows == 1 || pitch_bytes >= row_bytes));
    if (stream->capture)
        return graph_add(capture_add_work(stream),
                         (struct graph_step){.type = CU_GRAPH_NODE_TYPE_MEMSET}, NULL);
    uint64_t bytes = capped_product(pitch_bytes, rows - 1) + row_bytes;
    bool is_stored;
    TRY(classify(to, bytes, true, &is_stored));
    uploads_forget(to, bytes);
    for (uint64_t row = 0; is_stored && row < rows; row++)
        for (uint64_t offset = 0; offset < row_bytes; offset += element_bytes)
            memcpy((void *)(to + row * pitch_bytes + offset), &value, element_bytes);
    return CUDA_SUCCESS;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ by width */
#define DEFINE_FILLS(bits, type)                                                                   \
    CUresult sim_cuMemsetD##bits##_v2(CUdeviceptr to, type value, size_t count)                    \
    {                                                                                              \
        return fill(to, 0, value, sizeof value, count, 1, NULL);                                   \
    }                                                                                              \
    CUresult sim_cuMemsetD##bits##Async(CUdeviceptr to, type value, size_t count, CUstream stream) \
    {                                                                                              \
        return fill(to, 0, value, sizeof value, count, 1, stream);                                 \
    }                                                                                              \
    CUresult sim_cuMemsetD2D##bits##_v2(CUdeviceptr to, size_t pitch, type value, size_t count,    \
                                        size_t rows)                                               \
    {                                                                                              \
        return fill(to, pitch, value, sizeof value, count, rows, NULL);                            \
    }                                                                                              \
    CUresult sim_cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, type value, size_t count,  \
                                          size_t rows, CUstream stream)                            \
    {                                                                                              \
        return fill(to, pitch, value, sizeof value, count, rows, stream);                          \
    }

DEFINE_FILLS(8, unsigned char)
DEFINE_FILLS(16, unsigned short)
DEFINE_FILLS(32, unsigned)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
