/* The library's start and end, and its start anew in a warm trial. */
#include "writes/calls/static.h"
#include "writes/entry/hook.h"
#include "writes/entry/python.h"
#include "writes/entry/traps.h"
#include "writes/view/deferred.h"
#include "writes/view/unfinished.h"

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void begin(int count, char **argv)
{
    (void)count;
    hook_find_all();
    if (layer_is_on())
        static_restore_temporary_folder();
    if (layer_is_on() && traps_are_needed_by("/proc/self/exe"))
        traps_set(0, true);
    python_lead_to(layer_item(WRITES_PYTHON), argv);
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
