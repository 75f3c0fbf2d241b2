#include "writes/calls/static.h"

#include "common/fence.h"
#include "writes/base/raw.h"
#include "writes/view/lookup.h"

#include <unistd.h>

void static_forbid_truncating(void)
{
    struct fence fence = fence_open(FENCE_TRUNCATING);
    if (!fence.fd)
        return;
    for (const struct layer_item *item = layer.items; item->path; item++)
        if (item->kind != WRITES_PYTHON)
            fence_allow(fence, item->path);
    fence_allow_inherited(fence);
    fence_enter(fence.fd);
    raw_close(fence.fd);
}

size_t static_real_path(const char *word, char *out, size_t size)
{
    struct entry entry;
    if (*word == '-' || lookup(&entry, AT_FDCWD, word, LOOKUP_FOLLOW) || entry.is_plain ||
        !(entry.exists || (entry.is_cut_off && strchr(word, '/'))))
        return 0;
    const char *real = entry.exists ? entry.real : entry.upper;
    size_t bytes = strlen(real) + 1;
    return bytes <= size ? (memcpy(out, real, bytes), bytes) : 0;
}

struct own_path static_temporary_folder(void)
{
    struct own_path entry, folder = layer_own_path(WRITES_TEMPORARY);
    RAW(mkdirat, AT_FDCWD, folder.text, S_IRWXU);
    stpcpy(stpcpy(entry.text, "TMPDIR="), folder.text);
    return entry;
}

/* In place, since bash has a setenv of its own that is not ready yet. */
void static_restore_temporary_folder(void)
{
    char **given = NULL, *kept = NULL;
    for (char **entry = environ; *entry; entry++) {
        if (path_starts_with(*entry, "TMPDIR=") &&
            text_path_is_within(*entry + strlen("TMPDIR="), layer.root))
            given = entry;
        if (path_starts_with(*entry, STATIC_KEPT "TMPDIR="))
            kept = *entry + strlen(STATIC_KEPT);
    }
    if (given && kept)
        *given = kept;
}
