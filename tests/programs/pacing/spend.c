/* A program's side of the command's clock. */
#include "pacing.h"

#include "../expect.h"
#include "common/sys.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOOK_US 200

struct pacing_clock *pacing_clock;

__attribute__((constructor)) static void map_clock(void)
{
    const char *path = getenv("TEST_CLOCK");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *mapped = mmap(NULL, sizeof *pacing_clock, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    EXPECT(mapped != MAP_FAILED);
    close(fd);
    pacing_clock = mapped;
}

void pacing_spend(unsigned seconds)
{
    EXPECT(pacing_clock);
    uint64_t ns = seconds * SECOND_NS,
             until_ns = atomic_fetch_add(&pacing_clock->wanted_ns, ns) + ns;
    while (pacing_clock->skipped_ns < until_ns)
        usleep(LOOK_US);
}

/* A second at a time, so that next to none is left to fall on the next trial. */
void pacing_hang(void)
{
    for (;;)
        pacing_clock ? pacing_spend(1) : (void)pause();
}
