/* Adds up the PyTorch rings in a job's folder, once its processes have ended. */
#pragma once

#include <jansson.h>
#include <stdint.h>

struct torch_totals {
    uint64_t processes; /* with a ring; if 0, PyTorch did not use CUDA */
    uint32_t sees;      /* enum torch_sight, in any of them */
    uint64_t backward_passes, optimizer_steps, ooms;
    uint64_t live_peak_bytes; /* the highest of any one process on one device */
};

/* `folder` may be NULL. Files that are not whole rings of this version are left out. */
struct torch_totals torch_totals_read(const char *folder);

/* One line on stderr, or none if there was no ring. */
void torch_totals_tell(const struct torch_totals *totals);

/* The "pytorch" object, with null for what could not be seen; or null. */
json_t *torch_totals_json(const struct torch_totals *totals);
