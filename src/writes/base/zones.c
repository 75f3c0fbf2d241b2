#include "writes/base/zones.h"

#include "common/trace_format.h"
#include "writes/base/layer.h"
#include "writes/base/raw.h"

#define EACH_ITEM(item)                          \
    const struct layer_item *item = layer.items; \
    item->path;                                  \
    item++

static bool is_zone(const struct layer_item *item)
{
    return item->kind != WRITES_PYTHON;
}

static bool is_ledger_or_trace(const char *name)
{
    return !strchr(name + 1, '/') &&
           (path_starts_with(name, "/job-") || path_starts_with(name, "/group-") ||
            path_starts_with(name, "/.new-") || path_ends_with(name, TRACE_SUFFIX) ||
            strcmp(name, "/" TRACE_PASSING_MARK) == 0);
}

/* What the simulator computes is junk, and so are the timings by which compilers pick a kernel. */
static bool may_hold_junk(const struct layer_item *cache, const char *path)
{
    const char *simulator = layer_item(WRITES_SIMULATOR);
    if (!simulator || cache->kind != WRITES_DATA)
        return simulator &&
               (path_ends_with(path, ".best_config") || path_ends_with(path, ".autotune.json"));
    char launched[PATH_MAX];
    stpcpy(launched, simulator);
    return !path_append(launched, WRITES_LAUNCHED) || raw_exists(launched);
}

enum zone zones_find(const char *path)
{
    enum zone zone = ZONE_PRIVATE;
    for (EACH_ITEM(item)) {
        if (!is_zone(item) || !text_path_is_within(path, item->path))
            continue;
        const char *rest = path + strlen(item->path);
        if (item->kind == WRITES_CACHE || item->kind == WRITES_DATA)
            zone = may_hold_junk(item, path) ? zone : ZONE_CACHE;
        else if (item->kind != WRITES_OWN || (*rest && is_ledger_or_trace(rest)))
            return ZONE_THROUGH;
    }
    return zone;
}

bool zones_take_drafts(const char *folder)
{
    return zones_find(folder) || zones_begin_at(folder);
}

bool zones_lie_within(const char *folder)
{
    for (EACH_ITEM(item))
        if (is_zone(item) && text_path_is_within(item->path, folder))
            return true;
    return false;
}

bool zones_begin_at(const char *path)
{
    for (EACH_ITEM(item))
        if (is_zone(item) && strcmp(item->path, path) == 0)
            return true;
    return false;
}
