#include "shim/driver/visible.h"

#include <stdlib.h>

int visible_ordinal(const struct uuid *uuid, unsigned nvml_index)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list)
        return (int)nvml_index;
    struct span rest = span_of(list);
    for (int ordinal = 0; rest.start; ordinal++) {
        struct span item = span_trim(span_split(&rest, ','));
        struct uuid named;
        uint64_t index;
        unsigned digits = uuid_parse(item, &named);
        if (!digits && !span_to_u64(item, &index))
            break; /* CUDA ignores everything from the first bad entry on */
        if (digits ? uuid_matches(&named, uuid, digits) : index == nvml_index)
            return ordinal;
    }
    return -1;
}
