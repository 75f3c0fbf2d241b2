#include "cli/job/preload.h"

#include "cli/base/alias.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "common/writes_layout.h"

#include <stdlib.h>
#include <string.h>

/* A sanitizer insists on the first place, and forwards properly. An inherited copy of the library
 * is dropped: two would count everything twice. */
static int preload(struct env *env, enum own_file file, const char *file_name, bool goes_first,
                   struct error *error)
{
    char *path = paths_own(file, error);
    char *library = path ? alias_for_loader(path, error) : NULL;
    free(path);
    if (!library)
        return -1;
    char *list = xstrdup(env_get(env, "LD_PRELOAD") ?: ""), *sanitizer = NULL, *state;
    char *others = xcalloc(strlen(list) + 2, 1), *end = others;
    for (char *item = strtok_r(list, " :", &state); item; item = strtok_r(NULL, " :", &state)) {
        const char *name = basename(item);
        if (!sanitizer && paths_is_asan(name))
            sanitizer = item;
        else if (strcmp(name, file_name) != 0)
            end = stpcpy(stpcpy(end, ":"), item);
    }
    if (goes_first || !*others)
        env_set(env, "LD_PRELOAD", "%s%s", library, others);
    else
        env_set(env, "LD_PRELOAD", "%s:%s", others + 1, library);
    if (sanitizer)
        env_prepend(env, "LD_PRELOAD", sanitizer);
    free(others);
    free(list);
    free(library);
    return 0;
}

/* We go first, so that no other dlsym interposer bypasses ours. */
int preload_shim(struct env *env, struct error *error)
{
    /* A program that links ASan would otherwise refuse to start behind any preloaded library. */
    const char *asan = env_get(env, "ASAN_OPTIONS");
    if (!asan || !strstr(asan, "verify_asan_link_order"))
        env_prepend(env, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return preload(env, OWN_SHIM, "libbsguard.so", true, error);
}

int preload_torch(struct env *env, struct error *error)
{
    return preload(env, OWN_TORCH, "libbsguard-torch.so", false, error);
}

int preload_writes(struct env *env, struct error *error)
{
    return preload(env, OWN_WRITES, WRITES_LIBRARY, false, error);
}
