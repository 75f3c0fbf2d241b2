#include "sim/model/physical.h"

#include "sim/model/device.h"
#include "sim/model/shareable.h"

#include <stdlib.h>
#include <unistd.h>

struct watch {
    struct watch *next;
    int file;
};

/* Memory that only exported descriptors keep. Nothing can refer to it again in this process. */
static struct physical *orphans;

static void finish_physical(struct object *object)
{
    struct physical *physical = (struct physical *)object;
    if (physical->import_file >= 0)
        close(physical->import_file);
    else
        device_give(physical->device, VRAM_HELD, physical->bytes);
}

static const struct object_type physical_type = {sizeof(struct physical), finish_physical, false};

struct physical *physical_find(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = object_find(&physical_type, (void *)handle);
    return physical && physical->handles ? physical : NULL;
}

static bool is_exported(struct physical *physical)
{
    for (struct watch *watch; (watch = physical->watches) && !shareable_is_open(watch->file);) {
        physical->watches = watch->next;
        free(watch);
    }
    return physical->watches;
}

static void free_if_unused(struct physical *physical)
{
    if (physical->handles || physical->uses)
        return;
    if (!is_exported(physical)) {
        object_destroy(physical);
        return;
    }
    physical->next_orphan = orphans;
    orphans = physical;
}

void physical_drop_use(struct physical *physical)
{
    physical->uses--;
    free_if_unused(physical);
}

void physical_collect(void)
{
    struct physical *next = orphans;
    orphans = NULL;
    for (struct physical *physical; (physical = next);) {
        next = physical->next_orphan;
        free_if_unused(physical);
    }
}

CUmemGenericAllocationHandle physical_new(const CUmemAllocationProp *properties, CUdevice device,
                                          uint64_t bytes, int import_file)
{
    struct physical *physical = object_new(&physical_type, NULL);
    physical->properties = *properties;
    physical->device = device;
    physical->bytes = bytes;
    physical->handles = 1;
    physical->import_file = import_file;
    return (uintptr_t)physical;
}

void physical_release(struct physical *physical)
{
    int import_file = physical->import_file;
    physical->handles--;
    free_if_unused(physical);
    if (import_file >= 0) /* which may have been the last hold on memory of our own */
        physical_collect();
}

int physical_export(struct physical *physical)
{
    struct shareable shareable = {
        physical->bytes, physical->device == DEVICE_HOST ? -1 : device_card(physical->device),
        physical->properties.location.type, physical->properties.allocFlags.usage};
    is_exported(physical); /* so that the watches of closed descriptors do not pile up */
    int watch_file, file = shareable_make(shareable, &watch_file);
    if (file < 0)
        return -1;
    struct watch *watch = object_calloc(1, sizeof *watch);
    *watch = (struct watch){physical->watches, watch_file};
    physical->watches = watch;
    return file;
}
