/* Memory from cuMemCreate, which lives while any handle, mapping or exported descriptor does. */
#pragma once

#include "sim/base/object.h"

struct physical {
    struct object object;
    CUmemAllocationProp properties;
    CUdevice device;
    uint64_t bytes;
    unsigned handles, uses; /* `uses` counts mappings */
    struct watch *watches;  /* one for each export */
    struct physical *next_orphan;
    int import_file; /* -1 in the process that created it, which alone pays for it */
};

/* Memory that the caller has taken from the device, unless it is imported. */
CUmemGenericAllocationHandle physical_new(const CUmemAllocationProp *properties, CUdevice device,
                                          uint64_t bytes, int import_file);
void physical_release(struct physical *physical);

/* A new descriptor, or -1. */
int physical_export(struct physical *physical);

/* NULL for a bad handle, or one that has been released. */
struct physical *physical_find(CUmemGenericAllocationHandle handle);

/* Ends one use, and frees the memory if that was all that kept it. */
void physical_drop_use(struct physical *physical);

/* Notices exported descriptors that every process has closed. */
void physical_collect(void);
