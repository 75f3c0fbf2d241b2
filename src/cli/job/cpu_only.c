#include "cli/job/cpu_only.h"

#include "cli/base/memory.h"

#include <stdlib.h>

/* python/bsguard/cpu_only writes the file. */
int cpu_only_check(const struct job *job, struct error *error)
{
    const char *folder = job->sim_state ?: job->rings;
    char release[64], python[256], *path = folder ? xasprintf("%s/cpu-only", folder) : NULL;
    FILE *file = path ? fopen(path, "re") : NULL;
    free(path);
    if (!file)
        return 0;
    int count = fscanf(file, "%63s %255[^\n]", release, python);
    fclose(file);
    if (count != 2)
        return 0;
    /* pip takes any build of a release as the one that is asked for, so the old one must go. */
    return error_set(error,
                     "PyTorch %s in %s has no CUDA, and it must be a CUDA build even with no GPU. "
                     "With that Python, run: pip uninstall torch && pip install torch (PyPI's "
                     "build for Linux has CUDA; pytorch.org has the others)",
                     release, python);
}
