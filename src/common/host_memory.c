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
    char text[512] = "";
    int fd = sys_openat(AT_FDCWD, "/proc/meminfo", O_RDONLY, 0);
    if (fd >= 0)
        syscall(SYS_read, fd, text, sizeof text - 1);
    sys_close(fd);
    memory->total_bytes = field_bytes(text, "MemTotal:");
    memory->used_bytes = memory->total_bytes - field_bytes(text, "MemAvailable:");
    return memory->total_bytes != 0;
}
