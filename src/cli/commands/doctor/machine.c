#include "cli/commands/doctor/machine.h"

#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/job/job.h"
#include "cli/job/probe.h"
#include "cli/job/usage.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CUDA_OUT_OF_MEMORY = 2,
    OLDEST_CUDA = 11080
};

static void check_own_file(struct findings *findings, const char *topic, enum own_file file)
{
    if (!paths_is_shipped(file))
        return;
    struct error error;
    char *path = paths_own(file, &error);
    findings_add(findings, path ? HEALTH_OK : HEALTH_WARNING, topic, "%s", path ?: error.message);
    free(path);
}

/* This is the caller's own LD_PRELOAD: `bsguard run` puts the guard first by itself. */
static void check_preload_order(struct findings *findings, const struct probe *found)
{
    const char *first = basename(found->first_dlsym), *list = getenv("LD_PRELOAD");
    static const char *const harmless[] = {"libc.so", "libdl.so", "libbsguard.so"};
    for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++)
        if (!*first || strncmp(first, harmless[i], strlen(harmless[i])) == 0)
            return;
    bool behind = list && strstr(list, "libbsguard.so");
    findings_add(findings, behind ? HEALTH_PROBLEM : HEALTH_WARNING, "preload",
                 "%s replaces dlsym%s, so lookups of CUDA functions can bypass the guard%s",
                 found->first_dlsym, behind ? " ahead of libbsguard.so" : "",
                 behind ? "" : " if it is preloaded first");
    findings_advise(findings,
                    "put libbsguard.so first in LD_PRELOAD, or use 'bsguard run', which does");
}

static void advise_on_driver(struct findings *findings, const struct probe *found,
                             const char *failure)
{
    /* By the CUresult that ends the message. */
    static const char *const causes[][2] = {
        {"(34)", "this is the toolkit's stub: take its stubs/ folder out of LD_LIBRARY_PATH"},
        {"(100)", "check CUDA_VISIBLE_DEVICES, and that this job or container was given a GPU"},
        {"(802)", "start nvidia-fabricmanager"},
        {"(803)", "libcuda and the kernel module differ in version: reboot after a driver update"},
        {"(804)", "this card cannot use the cuda-compat libcuda: take it out of the library path"},
    };
    const char *advice = *found->driver ? "see whether nvidia-smi works"
                                        : "install NVIDIA's driver, or give the container a GPU";
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (strstr(failure, causes[i][0]))
            advice = causes[i][1];
    findings_advise(findings, "%s. With no GPU, add --sim h100-80g to doctor, run or find", advice);
}

static void report_cards(struct findings *findings, const struct probe *probe, json_t *devices)
{
    for (unsigned i = 0; i < probe->device_count; i++) {
        const struct probe_device *card = &probe->devices[i];
        struct uuid_text uuid = uuid_text(&card->uuid);
        findings_add(findings, HEALTH_OK, "card", "%u: %s, %s free of %s, %s", i, card->name,
                     size_text(card->free_bytes).text, size_text(card->total_bytes).text,
                     uuid.text);
        json_array_append_new(devices, json_pack("{ss so sI sI}", "uuid", uuid.text, "name",
                                                 text_json(card->name), "total_bytes",
                                                 (json_int_t)card->total_bytes, "free_bytes",
                                                 (json_int_t)card->free_bytes));
    }
}

/* Without the guard, so that a fault in it cannot pass for one in the driver. */
static bool check_driver(char *const *env, struct findings *findings, json_t *fields)
{
    struct error error;
    struct probe found, probe;
    if (probe_run(PROBE_LIBRARIES, env, &found, &error)) {
        findings_add(findings, HEALTH_PROBLEM, "driver", "%s", error.message);
        return false;
    }
    check_preload_order(findings, &found);
    findings_add(findings, *found.unwinder ? HEALTH_OK : HEALTH_WARNING, "stacks", "%s",
                 *found.unwinder ? found.unwinder : "libunwind.so.8 was not found");
    if (!*found.unwinder)
        findings_advise(findings, "install libunwind8 before using --trace or torture");
    if (*found.driver) {
        findings_add(findings, HEALTH_OK, "libcuda", "%s", found.driver);
        findings_add(findings, *found.nvml ? HEALTH_OK : HEALTH_WARNING, "nvml", "%s",
                     *found.nvml ? found.nvml
                                 : "libnvidia-ml.so.1 was not found, so context memory is "
                                   "measured less exactly");
    }
    if (probe_run(PROBE_DEVICES, env, &probe, &error)) {
        findings_add(findings, HEALTH_PROBLEM, "driver", "no usable GPU: %s", error.message);
        advise_on_driver(findings, &found, error.message);
        return false;
    }

    bool old = probe.driver_version < OLDEST_CUDA;
    findings_add(findings, old ? HEALTH_WARNING : HEALTH_OK, "driver", "%s, for CUDA %d.%d%s",
                 *found.driver_release ? found.driver_release : "unknown release",
                 probe.driver_version / 1000, probe.driver_version % 1000 / 10,
                 old ? "; bsguard is made for 11.8 and later" : "");
    json_object_set_new(fields, "driver",
                        json_pack("{so so si}", "path", text_json(found.driver), "release",
                                  text_json(found.driver_release), "cuda_version",
                                  probe.driver_version));
    report_cards(findings, &probe, json_object_get(fields, "devices"));
    return true;
}

static void prove_guard(const struct job *job, struct findings *findings)
{
    struct error error;
    struct probe seen;
    struct usage usage;
    if (probe_run(PROBE_GUARD, job->env.entries, &seen, &error)) {
        findings_add(findings, HEALTH_PROBLEM, "guard", "%s", error.message);
        return;
    }
    usage_read(&job->file, &usage);
    struct short_text fits = size_text(PROBE_FITS_BYTES), limit = size_text(PROBE_LIMIT_BYTES);
    struct short_text exceeds = size_text(PROBE_EXCEEDS_BYTES);

    if (seen.context_result || seen.fitting_result) {
        findings_add(findings, HEALTH_PROBLEM, "guard",
                     "not proven: %s on card 0 gave CUDA error %d",
                     seen.context_result ? "making a context" : "a small allocation",
                     seen.context_result ?: seen.fitting_result);
        findings_advise(findings, "the card may be full or exclusive, or a quota spent; "
                                  "CUDA_VISIBLE_DEVICES chooses another card");
    } else if (seen.exceeding_result != CUDA_OUT_OF_MEMORY || usage.refusals != 1) {
        findings_add(findings, HEALTH_PROBLEM, "guard",
                     "a limit of %s did NOT hold: %s after %s gave CUDA result %d, and dlsym came "
                     "from %s",
                     limit.text, exceeds.text, fits.text, seen.exceeding_result, seen.first_dlsym);
        findings_advise(findings, "look for other CUDA interposers in LD_PRELOAD and "
                                  "/etc/ld.so.preload, and for a noexec mount under libbsguard.so");
    } else if (!seen.total_bytes || seen.total_bytes > PROBE_LIMIT_BYTES) {
        findings_add(findings, HEALTH_PROBLEM, "guard", "a limit of %s held, but the card shows %s",
                     limit.text, size_text(seen.total_bytes).text);
    } else {
        findings_add(findings, HEALTH_OK, "guard",
                     "limit %s on card 0: %s granted, %s more refused", limit.text, fits.text,
                     exceeds.text);
    }
}

void machine_check(const struct guard_options *options, struct findings *findings, json_t *fields)
{
    json_object_set_new(fields, "driver", json_null());
    json_object_set_new(fields, "devices", json_array());
    check_own_file(findings, "shim", OWN_SHIM);
    check_own_file(findings, "pytorch", OWN_TORCH);
    check_own_file(findings, "simulator", OWN_SIMULATOR);
    check_own_file(findings, "workloads", OWN_WORKLOADS);

    struct error error;
    struct job job;
    bool opened = job_open(&job, options, &error) == 0;
    findings_add(findings, opened ? HEALTH_OK : HEALTH_PROBLEM, opened ? "ledgers" : "guard", "%s",
                 opened ? job.file.place.folder : error.message);
    if (!opened && options->sim)
        return;

    struct env bare;
    env_init(&bare, environ);
    if (options->sim) /* job_open has just done the same, so it succeeds */
        job_add_simulator(&job, options->sim, &bare, &error);
    if (check_driver(bare.entries, findings, fields) && opened)
        prove_guard(&job, findings);
    env_free(&bare);
    if (opened)
        job_close(&job);
}
