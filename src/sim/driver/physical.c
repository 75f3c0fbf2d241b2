#include "sim/driver/physical.h"

#include "sim/driver/device.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define SHARED_FORMAT 0x314d4d565342 /* "BSVMM1" */

/* An exported descriptor is one end of a socket pair, with this waiting to be peeked at. Our end
 * hangs up when the last copy of it is closed, in whichever process. */
struct shared {
    uint64_t format, bytes;
    int card; /* -1 for host memory */
    CUmemAllocationProp properties;
};

static struct export
{
    struct export *next;
    struct physical *physical;
    int our_end;
}
*exports;

static void finish_physical(struct object *object)
{
    struct physical *physical = (struct physical *)object;
    if (physical->import_file >= 0)
        close(physical->import_file);
    else
        device_give(physical->device, BOARD_HELD, physical->bytes);
}

static const struct object_type physical_type = {sizeof(struct physical), finish_physical, false};

struct physical *physical_find(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = object_find(&physical_type, (void *)handle);
    return physical && physical->handles ? physical : NULL;
}

static void free_if_unused(struct physical *physical)
{
    if (!physical->handles && !physical->uses)
        object_destroy(physical);
}

void physical_drop_use(struct physical *physical)
{
    physical->uses--;
    free_if_unused(physical);
}

void physical_collect(void)
{
    for (struct export **link = &exports, *export; (export = *link);) {
        struct pollfd end = {.fd = export->our_end};
        if (poll(&end, 1, 0) <= 0) {
            link = &export->next;
            continue;
        }
        if (!(end.revents & POLLNVAL))
            close(export->our_end);
        *link = export->next;
        physical_drop_use(export->physical);
        free(export);
    }
}

static CUresult check_properties(const CUmemAllocationProp *properties, CUdevice *device)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    TRY(device_at(&properties->location, device));
    /* A card without them answers the same, and frameworks try fabric handles to find out. */
    return properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
               ? CUDA_ERROR_NOT_SUPPORTED
               : CUDA_SUCCESS;
}

static CUmemGenericAllocationHandle new_handle(const CUmemAllocationProp *properties,
                                               CUdevice device, uint64_t bytes, int import_file)
{
    struct physical *physical = object_new(&physical_type, NULL);
    physical->properties = *properties;
    physical->device = device;
    physical->bytes = bytes;
    physical->handles = 1;
    physical->import_file = import_file;
    return (uintptr_t)physical;
}

CUresult sim_cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                           CUmemAllocationGranularity_flags option)
{
    CUdevice device;
    REQUIRE(prop && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    TRY(device_at(&prop->location, &device));
    return PUT(granularity, PAGE_BYTES);
}

CUresult sim_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                         const CUmemAllocationProp *prop, unsigned long long flags)
{
    CUdevice device;
    REQUIRE(handle && size && size % PAGE_BYTES == 0 && !flags);
    TRY(check_properties(prop, &device));
    TRY(device_take(device, BOARD_HELD, size));
    return PUT(handle, new_handle(prop, device, size, -1));
}

CUresult sim_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = physical_find(handle);
    REQUIRE(physical);
    physical->handles--;
    free_if_unused(physical);
    physical_collect();
    return CUDA_SUCCESS;
}

CUresult sim_cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *prop,
                                                    CUmemGenericAllocationHandle handle)
{
    struct physical *physical = physical_find(handle);
    REQUIRE(physical);
    return PUT(prop, physical->properties);
}

CUresult sim_cuMemExportToShareableHandle(void *shareableHandle,
                                          CUmemGenericAllocationHandle handle,
                                          CUmemAllocationHandleType handleType,
                                          unsigned long long flags)
{
    struct physical *physical = physical_find(handle);
    REQUIRE(shareableHandle && physical && !flags &&
            handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
            physical->properties.requestedHandleTypes & handleType);
    struct shared shared = {SHARED_FORMAT, physical->bytes,
                            physical->device == DEVICE_HOST ? -1 : device_card(physical->device),
                            physical->properties};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return CUDA_ERROR_OPERATING_SYSTEM;
    send(ends[0], &shared, sizeof shared, MSG_NOSIGNAL);
    struct export *export = object_calloc(1, sizeof *export);
    *export = (struct export){exports, physical, ends[0]};
    exports = export;
    physical->uses++;
    return PUT((int *)shareableHandle, ends[1]);
}

CUresult sim_cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                            CUmemAllocationHandleType shHandleType)
{
    struct shared shared;
    int file = (int)(intptr_t)osHandle;
    REQUIRE(handle && shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    REQUIRE(recv(file, &shared, sizeof shared, MSG_PEEK | MSG_DONTWAIT) == sizeof shared &&
            shared.format == SHARED_FORMAT);
    CUdevice device = DEVICE_HOST;
    if (shared.card >= 0) {
        device = shared.properties.location.id = device_of_card(shared.card);
        TRY(device_check(device));
    }
    int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    return PUT(handle, new_handle(&shared.properties, device, shared.bytes, copy));
}
