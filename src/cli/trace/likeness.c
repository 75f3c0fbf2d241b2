#include "cli/trace/likeness.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <stdlib.h>
#include <sys/param.h>

/* PyTorch's blocks are whole grains. A large one can have up to 1 MiB to spare: by chance, or from
 * 10 MiB on as a rule, since it then has a segment of its own. */
#define SPARE_BYTES MIB
#define OWN_SEGMENT_BYTES (10 * MIB)

enum {
    GRAIN_BYTES = 512,
    SMALL_CLASSES = MIB / GRAIN_BYTES + 1,
    STEP_BYTES = 128 << 10,
    STEP_BITS = 6, /* from 8 MiB on, each doubling has 64 classes */
    CLASSES = SMALL_CLASSES + (44 << STEP_BITS),
};

struct likeness_class {
    uint32_t now[LIKE_KINDS], most[LIKE_KINDS];
};

static unsigned class_of(uint64_t bytes)
{
    if (bytes <= MIB)
        return (unsigned)((bytes + GRAIN_BYTES - 1) / GRAIN_BYTES);
    uint64_t steps = bytes / STEP_BYTES;
    unsigned shift = (unsigned)MAX(63 - __builtin_clzll(steps) - STEP_BITS, 0);
    return SMALL_CLASSES + (shift << STEP_BITS) + (unsigned)(steps >> shift);
}

void likeness_add(struct likeness *likeness, enum likeness_kind kind, uint64_t bytes)
{
    likeness->classes = likeness->classes ?: xcalloc(CLASSES, sizeof *likeness->classes);
    struct likeness_class *class = &likeness->classes[class_of(bytes)];
    class->now[kind]++;
    class->most[kind] = MAX(class->most[kind], class->now[kind]);
}

void likeness_remove(struct likeness *likeness, enum likeness_kind kind, uint64_t bytes)
{
    likeness->classes[class_of(bytes)].now[kind]--;
}

static uint32_t count_between(const struct likeness *likeness, enum likeness_kind kind,
                              uint64_t low_bytes, uint64_t high_bytes, bool is_now)
{
    uint32_t count = 0;
    for (unsigned at = class_of(low_bytes), last = class_of(high_bytes);
         likeness->classes && at <= last; at++)
        count += is_now ? likeness->classes[at].now[kind] : likeness->classes[at].most[kind];
    return count;
}

/* The least that a block's tensor can be. */
static uint64_t least_bytes(uint64_t bytes)
{
    return bytes > MIB ? MAX(bytes - SPARE_BYTES, MIB + 1) : bytes;
}

static uint64_t most_bytes(uint64_t bytes)
{
    return bytes > MIB ? bytes + SPARE_BYTES : bytes;
}

uint32_t likeness_now(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes)
{
    return count_between(likeness, kind, least_bytes(bytes), most_bytes(bytes), true);
}

uint32_t likeness_most(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes)
{
    return count_between(likeness, kind, least_bytes(bytes), most_bytes(bytes), false);
}

uint32_t likeness_sources(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes,
                          enum likeness_ratio ratio)
{
    uint64_t low_bytes = least_bytes(bytes) / 4 * ratio, high_bytes = bytes / 4 * ratio;
    return count_between(likeness, kind, low_bytes,
                         high_bytes >= OWN_SEGMENT_BYTES ? most_bytes(high_bytes) : high_bytes,
                         false);
}

void likeness_free(struct likeness *likeness)
{
    free(likeness->classes);
    likeness->classes = NULL;
}
