#include "cli/job/torch_totals.h"

#include "cli/base/output.h"
#include "common/size.h"
#include "common/sys.h"
#include "common/torch_ring.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

struct reading {
    int folder;
    struct torch_totals totals;
};

static void add_ring(const char *name, void *context)
{
    static struct torch_ring ring;
    const ssize_t header_bytes = offsetof(struct torch_ring, spans);
    struct reading *reading = context;
    if (strncmp(name, TORCH_RING_PREFIX, strlen(TORCH_RING_PREFIX)) != 0)
        return;
    int fd = sys_openat(reading->folder, name, O_RDONLY | O_NONBLOCK, 0);
    bool is_whole = fd >= 0 && read(fd, &ring, header_bytes) == header_bytes;
    sys_close(fd);
    if (!is_whole || ring.version != TORCH_RING_VERSION)
        return;

    struct torch_totals *totals = &reading->totals;
    totals->processes++;
    totals->sees |= ring.sees;
    totals->backward_passes += ring.backward_passes;
    totals->optimizer_steps += ring.optimizer_steps;
    totals->ooms += ring.ooms;
    for (int device = 0; device < TORCH_DEVICES; device++)
        totals->live_peak_bytes = MAX(totals->live_peak_bytes, ring.live_peak_bytes[device]);
}

struct torch_totals torch_totals_read(const char *folder)
{
    struct reading reading = {
        .folder = folder ? sys_openat(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0) : -1};
    if (reading.folder >= 0)
        sys_each_name(reading.folder, add_ring, &reading);
    sys_close(reading.folder);
    return reading.totals;
}

static struct short_text count_text(uint64_t count)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64, count);
    return result;
}

void torch_totals_tell(const struct torch_totals *totals)
{
    static const char unseen[] = "not seen";
    uint32_t sees = totals->sees;
    char where[48] = "";
    if (totals->processes > 1)
        snprintf(where, sizeof where, " in %" PRIu64 " processes", totals->processes);
    if (totals->processes)
        output_note("PyTorch%s: backward passes %s, optimizer steps %s, peak of live tensors %s, "
                    "out-of-memory errors %s",
                    where,
                    sees & TORCH_SEES_PASSES ? count_text(totals->backward_passes).text : unseen,
                    sees & TORCH_SEES_STEPS ? count_text(totals->optimizer_steps).text : unseen,
                    sees & TORCH_SEES_TENSORS ? size_text(totals->live_peak_bytes).text : unseen,
                    sees & TORCH_SEES_OOMS ? count_text(totals->ooms).text : unseen);
}

static json_t *if_seen(const struct torch_totals *totals, enum torch_sight sight, uint64_t value)
{
    return totals->sees & sight ? json_integer((json_int_t)value) : json_null();
}

json_t *torch_totals_json(const struct torch_totals *totals)
{
    if (!totals->processes)
        return json_null();
    return json_pack("{sI so so so so}", "processes", (json_int_t)totals->processes,
                     "backward_passes", if_seen(totals, TORCH_SEES_PASSES, totals->backward_passes),
                     "optimizer_steps", if_seen(totals, TORCH_SEES_STEPS, totals->optimizer_steps),
                     "live_peak_bytes",
                     if_seen(totals, TORCH_SEES_TENSORS, totals->live_peak_bytes), "ooms",
                     if_seen(totals, TORCH_SEES_OOMS, totals->ooms));
}
