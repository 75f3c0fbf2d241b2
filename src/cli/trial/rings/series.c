#include "cli/trial/rings/series.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOST_ITEMS ((size_t)1 << 17)

void series_add(struct series *series, struct stretch stretch)
{
    if (series->count == MOST_ITEMS) {
        series->count /= 2;
        memcpy(series->items, series->items + series->count, series->count * sizeof stretch);
    }
    series->items = xgrow(series->items, series->count, &series->capacity, sizeof stretch);
    series->items[series->count++] = stretch;
}

void series_free(struct series *series)
{
    free(series->items);
    *series = (struct series){0};
}

struct stretches series_after(const struct series *series, size_t skipped)
{
    if (series->count <= skipped)
        return (struct stretches){0};
    return (struct stretches){series->items + skipped, series->count - skipped};
}

void series_join(struct stretch *total, struct stretch part)
{
    total->floor_bytes =
        total->peak_bytes ? MIN(total->floor_bytes, part.floor_bytes) : part.floor_bytes;
    total->peak_bytes = MAX(total->peak_bytes, part.peak_bytes);
    total->step = part.step;
}
