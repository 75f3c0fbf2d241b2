#include "cli/writes/options.h"

#include "cli/base/memory.h"
#include "cli/base/paths.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static char *through[WRITES_MOST_THROUGH + 1];
static struct writes_options given = {through, false};

static int read_through(const struct flag *flag, char *path, struct error *error)
{
    (void)flag;
    static size_t count;
    if (!*path || strcmp(path, "--") == 0)
        return error_set(error, "it needs a path, such as ./data");
    if (count == WRITES_MOST_THROUGH)
        return error_set(error, "it was given more than %d times; name a folder above them",
                         WRITES_MOST_THROUGH);
    if (strlen(path) >= PATH_MAX)
        return error_set(error, "'%.80s' is longer than a path can be", path);
    through[count++] = paths_resolve(path, getenv("HOME"));
    return 0;
}

const struct flag writes_flags[] = {
    {"write-through", "PATH",
     "Writes under PATH are real, and not private; may be repeated, and / turns private writes off",
     .read = read_through},
    {"uploads", NULL, "Leave hubs, trackers and cloud storage as the program has them",
     .on = &given.uploads},
    {0},
};

struct writes_options writes_from_flags(void)
{
    return given;
}

bool writes_are_off(const struct writes_options *options)
{
    for (char **path = options->through; path && *path; path++)
        if (strcmp(*path, "/") == 0)
            return true;
    return false;
}
