/* The library's start and end, and its start anew in a warm trial. */
#include "writes/calls/static.h"
#include "writes/entry/hook.h"
#include "writes/entry/traps.h"
#include "writes/view/deferred.h"
#include "writes/view/unfinished.h"

#include <stdio.h>
#include <stdlib.h>

__attribute__((weak, visibility("default"))) int Py_IsInitialized(void);

/* In each Python, so that a script which sets PYTHONPATH does not turn uploads back on. */
static void keep_on_python_path(const char *folder)
{
    const char *list = getenv("PYTHONPATH") ?: "";
    char *longer;
    if (!folder || strstr(list, folder) ||
        asprintf(&longer, "%s%s%s", folder, *list ? ":" : "", list) < 0)
        return;
    setenv("PYTHONPATH", longer, true);
    free(longer);
}

__attribute__((constructor)) static void begin(void)
{
    hook_find_all();
    if (layer_is_on())
        static_restore_temporary_folder();
    if (layer_is_on() && traps_are_needed_by("/proc/self/exe"))
        traps_set(0, true);
    if (Py_IsInitialized)
        keep_on_python_path(layer_item(WRITES_PYTHON));
}

__attribute__((destructor)) static void end(void)
{
    unfinished_end_all();
}

/* For python/bsguard/warm, in a fork that has just been given its trial's variables. */
HOOK(void, bsguard_writes_start_anew, (void))
{
    layer_start();
    deferred_known_copies = 0;
}
