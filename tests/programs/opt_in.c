/* Uses every call of bsguard.h, linking nothing of ours, and prints each result on a line. */
#include <bsguard.h>
#include <cuda.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define SHOW(name, result) printf("%s %d\n", name, (int)(result))

static void show_usage(const char *name)
{
    struct bsguard_usage usage = {7, 7, 7, 7, 7};
    int result = bsguard_get_usage(BSGUARD_CURRENT_DEVICE, &usage);
    printf("%s %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", name, result,
           usage.requested_bytes, usage.peak_requested_bytes, usage.footprint_bytes,
           usage.peak_footprint_bytes, usage.limit_bytes);
}

int main(void)
{
    show_usage("before");
    CUcontext context;
    CUdeviceptr small, large, other;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&small, 3 * MIB) || cuMemAlloc(&large, 20 * MIB) || cuMemFree(large))
        return 2;
    show_usage("used");
    errno = EDOM;
    int logged = bsguard_log("after %s warm-up\nsecond line"), errno_kept = errno == EDOM;
    SHOW("log", logged);
    SHOW("errno_kept", errno_kept);
    SHOW("reset", bsguard_reset_peaks(0));
    SHOW("step", bsguard_mark_step());
    SHOW("tighten", bsguard_tighten_limit(0, 8 * MIB));
    show_usage("tightened");
    SHOW("over", cuMemAlloc(&other, 6 * MIB));
    SHOW("on_the_limit", cuMemAlloc(&other, 4 * MIB));
    SHOW("restore", bsguard_restore_limit(0));
    SHOW("restored", cuMemAlloc(&other, 6 * MIB));

    uint64_t injected = 7;
    SHOW("inject", bsguard_inject("nth=2"));
    SHOW("bad_rule", bsguard_inject("nht=1"));
    SHOW("first", cuMemAlloc(&other, 2 * MIB));
    SHOW("second", cuMemAlloc(&other, 2 * MIB));
    SHOW("clear", bsguard_inject(NULL));
    SHOW("get_injected", bsguard_get_injected(&injected));
    SHOW("injected", injected);
    SHOW("no_such_device", bsguard_reset_peaks(99));
    SHOW("null_output", bsguard_get_usage(0, NULL));

    SHOW("temporary", bsguard_set_temporary_limit(BSGUARD_EVERY_DEVICE, 1));
    SHOW("over_temporary", cuMemAlloc(&other, 2 * MIB));
    SHOW("lift", bsguard_set_temporary_limit(BSGUARD_EVERY_DEVICE, BSGUARD_NO_LIMIT));
    SHOW("zero_limit", bsguard_set_temporary_limit(0, 0));
    SHOW("impossible_device", bsguard_set_temporary_limit(1000, MIB));

    uint64_t id = 0, faults = 7, last_faults = 7;
    char cause[8] = "";
    SHOW("bad_added", bsguard_add_rules("evry=2", &id, cause, sizeof cause));
    SHOW("cause_length", strlen(cause));
    SHOW("empty_added", bsguard_add_rules(NULL, &id, NULL, 0));
    SHOW("add", bsguard_add_rules("from=1", &id, NULL, 0));
    SHOW("third", cuMemAlloc(&other, 2 * MIB));
    SHOW("get_faults", bsguard_get_faults(id, &faults));
    SHOW("fourth", cuMemAlloc(&other, 2 * MIB));
    SHOW("remove", bsguard_remove_rules(id, &last_faults));
    SHOW("remove_again", bsguard_remove_rules(id, &last_faults));
    printf("faults %" PRIu64 " %" PRIu64 "\n", faults, last_faults);

    struct bsguard_counts counts = {7, 7, 7, 7};
    int counted = bsguard_get_counts(&counts);
    printf("counts %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", counted,
           counts.allocations, counts.refusals, counts.driver_refusals, counts.injected);
    return 0;
}
