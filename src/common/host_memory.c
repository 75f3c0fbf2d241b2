#include "common/host_memory.h"

#include "common/size.h"
#include "common/sys.h"

#include <string.h>

static uint64_t field_bytes(const char *text, const char *name)
{
    const char *at = strstr(text, name);
    if (!at)
        return 0;
    struct span rest = span_trim(span_of(at + strlen(name)));
    struct decimal kib;
    return span_take_decimal(&rest, &kib) ? kib.whole * KIB : 0;
}

bool host_memory_read(struct host_memory *memory)
{
    char text[512];
    sys_read_text("/proc/meminfo", text, sizeof text);
    memory->total_bytes = field_bytes(text, "MemTotal:");
    memory->used_bytes = memory->total_bytes - field_bytes(text, "MemAvailable:");
    return memory->total_bytes != 0;
}

uint64_t host_memory_free_for_gpu(uint64_t cuda_free_bytes, uint64_t cuda_total_bytes)
{
    struct host_memory memory;
    uint64_t bytes = host_memory_read(&memory) ? memory.total_bytes - memory.used_bytes : 0;
    bytes = bytes < cuda_total_bytes ? bytes : cuda_total_bytes;
    return bytes > cuda_free_bytes ? bytes : cuda_free_bytes;
}
