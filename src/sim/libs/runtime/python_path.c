/* Has every Python of a simulated run load python/bsguard/startup, and so sim.
 *
 * Each process does this for itself as it starts, because launch scripts often set PYTHONPATH. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void lead_python_path(void)
{
    const char *folder = getenv("BSSIM_PYTHON"), *path = getenv("PYTHONPATH") ?: "";
    if (!folder || !*folder)
        return;
    size_t length = strlen(folder);
    if (strncmp(path, folder, length) == 0 && (!path[length] || path[length] == ':'))
        return;
    char *longer;
    if (asprintf(&longer, "%s%s%s", folder, *path ? ":" : "", path) < 0)
        return;
    setenv("PYTHONPATH", longer, 1);
    free(longer);
}
