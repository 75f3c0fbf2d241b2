#include "cli/trace/likeness.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    GRAIN_BYTES = 512, /* of PyTorch's blocks */
    SMALL_CLASSES = MIB / GRAIN_BYTES + 1,
    STEP_BITS = 6, /* each doubling of a very large size has 64 classes */
    CLASSES = SMALL_CLASSES + (64 << STEP_BITS),
};

struct likeness_class {
    uint32_t now[LIKE_KINDS], most[LIKE_KINDS];
};

static unsigned class_of(uint64_t bytes)
{
    if (bytes <= MIB)
        return (unsigned)((bytes + GRAIN_BYTES - 1) / GRAIN_BYTES);
    uint64_t mibs = bytes / MIB;
    unsigned shift = (unsigned)MAX(63 - __builtin_clzll(mibs) - STEP_BITS, 0);
    return SMALL_CLASSES + (shift << STEP_BITS) + (unsigned)(mibs >> shift);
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

/* A large tensor's block can be up to 1 MiB larger, and so fall in the next class. */
static uint32_t count_near(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes,
                           bool is_now)
{
    unsigned middle = class_of(bytes), reach = bytes > MIB;
    uint32_t count = 0;
    for (unsigned at = middle - reach; likeness->classes && at <= middle + reach; at++)
        count += is_now ? likeness->classes[at].now[kind] : likeness->classes[at].most[kind];
    return count;
}

uint32_t likeness_now(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes)
{
    return count_near(likeness, kind, bytes, true);
}

uint32_t likeness_most(const struct likeness *likeness, enum likeness_kind kind, uint64_t bytes)
{
    return count_near(likeness, kind, bytes, false);
}

void likeness_free(struct likeness *likeness)
{
    free(likeness->classes);
    likeness->classes = NULL;
}
