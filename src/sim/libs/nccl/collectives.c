/* NCCL's collectives. The ranks meet in each one. Small ones really carry their data, since
 * frameworks compare shapes with them; large ones hold tensors that no kernel computed. */
#include "sim/base/notes.h"
#include "sim/libs/driver.h"
#include "sim/libs/nccl/buffers.h"

#include <string.h>

enum data_type {
    INT8,
    UINT8,
    INT32,
    UINT32,
    INT64,
    UINT64,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    BFLOAT16,
    FLOAT8_E4M3,
    FLOAT8_E5M2,
    DATA_TYPES
};
enum operation {
    SUM,
    PRODUCT,
    MAXIMUM,
    MINIMUM,
    AVERAGE,
    OPERATIONS
};

static const size_t element_bytes[DATA_TYPES] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

struct call {
    const char *name;
    struct communicator *communicator;
    CUstream stream;
    enum data_type type;
    size_t count;
    enum nccl_status status;
};

#define CALL                                                      \
    {                                                             \
        __func__, communicator, stream, type, count, NCCL_SUCCESS \
    }

static size_t bytes_of(const struct call *call)
{
    return call->count * element_bytes[call->type];
}

static bool launch(struct call *call, int peer)
{
    if (!call->communicator || call->type >= DATA_TYPES || peer < 0 ||
        peer >= call->communicator->ranks)
        call->status = NCCL_INVALID_ARGUMENT;
    else if (driver_launch_named(call->name, call->stream))
        call->status = NCCL_CUDA_ERROR;
    communicator_last_used = call->status ? NULL : call->communicator;
    return !call->status;
}

static bool copy(struct call *call, const void *to, const void *from, size_t bytes)
{
    if (!call->status &&
        driver.MemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, call->stream))
        call->status = NCCL_CUDA_ERROR;
    return !call->status;
}

/* Launches, meets the other ranks, and returns true if their `input` (NULL for none) can be read.
 */
static bool share(struct call *call, int root, const void *input, size_t blocks)
{
    CUstreamCaptureStatus capture;
    if (!launch(call, root) || driver.StreamIsCapturing(call->stream, &capture) || capture)
        return false;
    struct exchange *exchange = call->communicator->exchange;
    struct message *mine = exchange_outbox(exchange);
    mine->bytes = bytes_of(call) * blocks;
    bool small = mine->bytes && mine->bytes <= sizeof mine->data;
    if (small && input && !copy(call, mine->data, input, mine->bytes))
        return false;
    if (!exchange_round(exchange)) {
        call->status = NCCL_REMOTE_ERROR;
        return false;
    }
    for (int rank = 0; rank < call->communicator->ranks; rank++) {
        if (exchange_message(exchange, rank)->bytes != mine->bytes) {
            /* The usual cause: a receiver had a kernel add up the size to expect. */
            note_once(
                NOTE_DATA_DEPENDENT,
                "broadcast_object_list, or another collective whose ranks disagree on its size");
            note_once(NOTE_OUT_OF_STEP, NULL);
            call->status = NCCL_INVALID_USAGE;
        }
    }
    return small && !call->status;
}

static const char *block_from(const struct call *call, int rank, int block)
{
    return exchange_message(call->communicator->exchange, rank)->data + block * bytes_of(call);
}

#define REDUCE_AS(tag, T)                                                            \
    case tag:                                                                        \
        for (size_t i = 0; i < call->count; i++) {                                   \
            T total = ((const T *)block_from(call, 0, block))[i];                    \
            for (int rank = 1; rank < ranks; rank++) {                               \
                T next = ((const T *)block_from(call, rank, block))[i];              \
                if (operation == MAXIMUM || operation == MINIMUM)                    \
                    total = (next > total) == (operation == MAXIMUM) ? next : total; \
                else                                                                 \
                    total = operation == PRODUCT ? total * next : total + next;      \
            }                                                                        \
            total = operation == AVERAGE ? total / (T)ranks : total;                 \
            memcpy(result + i * sizeof total, &total, sizeof total);                 \
        }                                                                            \
        break;

static void reduce_into(struct call *call, void *output, enum operation operation, int block)
{
    char result[EXCHANGE_MAX_BYTES];
    int ranks = call->communicator->ranks;
    switch (operation < OPERATIONS ? call->type : DATA_TYPES) {
        // NOLINTBEGIN(bugprone-narrowing-conversions)
        REDUCE_AS(INT8, int8_t)
        REDUCE_AS(UINT8, uint8_t)
        REDUCE_AS(INT32, int32_t)
        REDUCE_AS(UINT32, uint32_t)
        REDUCE_AS(INT64, int64_t)
        REDUCE_AS(UINT64, uint64_t)
        REDUCE_AS(FLOAT32, float)
        REDUCE_AS(FLOAT64, double)
        // NOLINTEND(bugprone-narrowing-conversions)
    default:
        memset(result, 0, bytes_of(call));
    }
    copy(call, output, result, bytes_of(call));
}

static void gather_into(struct call *call, char *output, int block)
{
    for (int rank = 0; rank < call->communicator->ranks; rank++) {
        char *place = output + rank * bytes_of(call);
        copy(call, place, block_from(call, rank, block), bytes_of(call));
        /* Programs read the blocks one by one or all at once. The driver serves both only for
         * blocks that were copied on the device. */
        copy(call, place, place, bytes_of(call));
    }
}

/* NCCL makes these collectives of sends and receives, between `root` or every rank and the rest. */
static bool connect_ranks(struct call *call, int root)
{
    struct communicator *communicator = call->communicator;
    for (int peer = 0; communicator && !call->status && peer < communicator->ranks; peer++)
        if (root < 0 || root == communicator->rank || root == peer)
            call->status = buffers_connect(communicator, peer);
    return !call->status;
}

static size_t ranks_of(const struct communicator *communicator)
{
    return communicator ? communicator->ranks : 0;
}

enum nccl_status ncclAllReduce(const void *input, void *output, size_t count, enum data_type type,
                               enum operation operation, struct communicator *communicator,
                               CUstream stream)
{
    struct call call = CALL;
    if (share(&call, 0, input, 1))
        reduce_into(&call, output, operation, 0);
    return call.status;
}

enum nccl_status ncclReduce(const void *input, void *output, size_t count, enum data_type type,
                            enum operation operation, int root, struct communicator *communicator,
                            CUstream stream)
{
    struct call call = CALL;
    if (share(&call, root, input, 1) && communicator->rank == root)
        reduce_into(&call, output, operation, 0);
    return call.status;
}

enum nccl_status ncclReduceScatter(const void *input, void *output, size_t count,
                                   enum data_type type, enum operation operation,
                                   struct communicator *communicator, CUstream stream)
{
    struct call call = CALL;
    if (share(&call, 0, input, ranks_of(communicator)))
        reduce_into(&call, output, operation, communicator->rank);
    return call.status;
}

enum nccl_status ncclBroadcast(const void *input, void *output, size_t count, enum data_type type,
                               int root, struct communicator *communicator, CUstream stream)
{
    struct call call = CALL;
    bool sending = communicator && communicator->rank == root;
    if (share(&call, root, sending ? input : NULL, 1) && !(sending && input == output))
        copy(&call, output, block_from(&call, root, 0), bytes_of(&call));
    return call.status;
}

enum nccl_status ncclBcast(void *buffer, size_t count, enum data_type type, int root,
                           struct communicator *communicator, CUstream stream)
{
    return ncclBroadcast(buffer, buffer, count, type, root, communicator, stream);
}

enum nccl_status ncclAllGather(const void *input, void *output, size_t count, enum data_type type,
                               struct communicator *communicator, CUstream stream)
{
    struct call call = CALL;
    if (share(&call, 0, input, 1))
        gather_into(&call, output, 0);
    return call.status;
}

enum nccl_status ncclGather(const void *input, void *output, size_t count, enum data_type type,
                            int root, struct communicator *communicator, CUstream stream)
{
    struct call call = CALL;
    if (connect_ranks(&call, root) && share(&call, root, input, 1) && communicator->rank == root)
        gather_into(&call, output, 0);
    return call.status;
}

enum nccl_status ncclAlltoAll(const void *input, void *output, size_t count, enum data_type type,
                              struct communicator *communicator, CUstream stream)
{
    struct call call = CALL;
    if (connect_ranks(&call, -1) && share(&call, 0, input, ranks_of(communicator)))
        gather_into(&call, output, communicator->rank);
    return call.status;
}

/* Point-to-point transfers only launch: what is received reads as any kernel's output does. */
#define POINT_TO_POINT(name)                                                               \
    enum nccl_status name(const void *buffer, size_t count, enum data_type type, int peer, \
                          struct communicator *communicator, CUstream stream)              \
    {                                                                                      \
        struct call call = CALL;                                                           \
        if (count && !buffer)                                                              \
            return NCCL_INVALID_ARGUMENT;                                                  \
        if (launch(&call, peer))                                                           \
            call.status = buffers_connect(communicator, peer);                             \
        return call.status;                                                                \
    }

POINT_TO_POINT(ncclSend)
POINT_TO_POINT(ncclRecv)

/* These take one more argument, at the end, which only tunes a real transfer. */
#define CONFIGURABLE(name) __typeof__(name) name##Config __attribute__((alias(#name)));

CONFIGURABLE(ncclAllReduce)
CONFIGURABLE(ncclReduce)
CONFIGURABLE(ncclReduceScatter)
CONFIGURABLE(ncclBroadcast)
CONFIGURABLE(ncclAllGather)
CONFIGURABLE(ncclGather)
CONFIGURABLE(ncclAlltoAll)
