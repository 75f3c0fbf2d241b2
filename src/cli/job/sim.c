#include "cli/job/sim.h"

#include "cli/base/alias.h"
#include "cli/base/memory.h"
#include "cli/job/sim_box.h"
#include "cli/job/sim_cards.h"
#include "cli/job/sim_names.h"
#include "common/size.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* "24G" is a size and "24X" an attempt at one, but "4090", "5070 Ti" and "80GB A100" are names. */
static bool looks_like_size(struct span text)
{
    uint64_t bytes;
    if (!size_parse(text, SIZE_NONZERO, &bytes, &(struct error){0}))
        return true;
    if (!text.length || isalpha((unsigned char)*text.start))
        return false;
    struct span rest = text;
    struct decimal number;
    if (!span_take_decimal(&rest, &number))
        return true;
    for (size_t i = 1; i < rest.length; i++)
        if (isdigit((unsigned char)rest.start[i]) && *rest.start != ',')
            return false;
    return text.length - rest.length != 4 || number.whole < 1000 || number.whole % 10;
}

int sim_parse(const char *text, struct sim_spec *spec, struct error *error)
{
    struct span rest = span_trim(span_of(text)), name = span_trim(span_split(&rest, ':'));
    uint64_t count = 1, size_bytes = 0;
    if (rest.start && (!span_to_u64(span_trim(rest), &count) || !count || count > SIM_MOST_CARDS))
        return error_set(error, "'%.*s' is not a number of cards from 1 to %d", SPAN_ARGS(rest),
                         SIM_MOST_CARDS);
    if (span_equals(name, SIM_ALL))
        return error_set(error, "this takes one card; 'bsguard sweep --sim all' compares them all");
    struct span size = name;
    name = span_trim(span_split(&size, '@'));
    bool is_bare_size = !size.start && looks_like_size(name);
    if (is_bare_size)
        size = name;
    if (size.start && size_parse(size, SIZE_NONZERO, &size_bytes, error))
        return -1;
    uint64_t box_gigabytes = is_bare_size ? sim_box_gigabytes(size) : 0;
    if (box_gigabytes)
        size_bytes = sim_box_usable_bytes(box_gigabytes);
    const struct sim_card *card =
        sim_names_find(is_bare_size ? span_of(SIM_CARD_FOR_SIZES) : name, error);
    if (!card)
        return -1;

    *spec = (struct sim_spec){
        .card = card->name,
        .row = card,
        .is_bare_size = is_bare_size,
        .box_gigabytes = box_gigabytes,
        .memory_bytes = size_bytes ? size_bytes : card->memory_mib * MIB,
        .context_bytes = card->context_mib * MIB,
        .nccl_bytes = card->nccl_mib * MIB,
        .count = (unsigned)count,
        .capability = card->capability,
        .sm_count = card->sm_count,
    };
    if (box_gigabytes)
        snprintf(spec->name, sizeof spec->name, "%" PRIu64 " GB card", box_gigabytes);
    else if (size_bytes)
        snprintf(spec->name, sizeof spec->name, "%s %s", size_text(size_bytes).text,
                 is_bare_size ? "A100" : card->name);
    else
        snprintf(spec->name, sizeof spec->name, "%s", card->name);
    snprintf(spec->product, sizeof spec->product, "%s (simulated)",
             is_bare_size ? "NVIDIA A100" : card->product);
    return 0;
}

struct sim_spec sim_spec_of(const char *text)
{
    struct sim_spec spec = {0};
    sim_parse(text, &spec, &(struct error){0});
    return spec;
}

char *sim_size_note(const struct sim_spec *spec)
{
    if (!spec->box_gigabytes)
        return NULL;
    return xasprintf("cards sold as %" PRIu64 " GB have less than that to use, so this one has %s; "
                     "name the card, or write %" PRIu64 "GiB for exactly that size",
                     spec->box_gigabytes, size_text(spec->memory_bytes).text, spec->box_gigabytes);
}

void sim_list(FILE *out)
{
    fprintf(out, "%-15s  %-49s  %13s  %7s  %3s  %7s  %8s\n", "NAME", "CARD", "USABLE MEMORY",
            "COMPUTE", "SMS", "CONTEXT", "NCCL");
    for (const struct sim_card *card = sim_cards; card < sim_cards + sim_card_count; card++)
        fprintf(out, "%-15s  %-49s  %9u MiB  %5u.%u  %3u  %3u MiB  %4u MiB\n", card->name,
                card->product, card->memory_mib, card->capability / 10, card->capability % 10,
                card->sm_count, card->context_mib, card->nccl_mib);
    fprintf(out,
            "\nNames may be spelt as nvidia-smi or a cloud has them: \"RTX 4090\", a100-80gb.\n"
            "24G gives an A100 with no more memory than cards sold as 24 GB; 24GiB is exact.\n"
            "NAME@200G gives that card with another memory; NAME:4 gives four cards.\n"
            "CONTEXT is an assumed cost for each process; BSSIM_CONTEXT=SIZE replaces it.\n"
            "NCCL is an estimated cost for each communicator; BSSIM_NCCL=SIZE replaces it.\n");
}

static FILE *open_in(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

/* Frameworks find their own copies through RPATH, which only a preload of the same SONAME beats. */
static void preload_libraries(const char *folder, struct env *env)
{
    FILE *list = open_in(folder, "preload");
    if (!list)
        return;
    struct xtext paths;
    FILE *out = xtext_open(&paths);
    for (char line[NAME_MAX + 2]; fgets(line, sizeof line, list);) {
        struct span name = span_trim(span_of(line));
        if (name.length)
            fprintf(out, ":%s/%.*s", folder, (int)name.length, name.start);
    }
    fclose(list);
    if (*xtext_close(&paths))
        env_prepend(env, "LD_PRELOAD", paths.text + 1);
    free(paths.text);
}

static int point_at(const char *libraries, struct env *env, struct error *error)
{
    char *folder = alias_for_loader(libraries, error);
    if (!folder)
        return -1;
    env_prepend(env, "LD_LIBRARY_PATH", folder);
    preload_libraries(folder, env);
    env_set(env, "BSSIM_PYTHON", "%.*s/python/bsguard/startup/site",
            (int)(strrchr(folder, '/') - folder), folder);
    free(folder);
    return 0;
}

/* Programs open and link the driver as libcuda.so too. A wheel cannot hold that symlink, and a copy
 * would be a second driver. Triton links only against a folder that also has the full name. */
static int supply_short_name(const char *libraries, struct env *env, struct error *error)
{
    static const char *const names[] = {"libcuda.so", "libcuda.so.1", NULL};
    FILE *present = open_in(libraries, names[0]);
    if (present) {
        fclose(present);
        return 0;
    }
    char *driver = xasprintf("%s/%s", libraries, names[1]);
    char *folder = alias_folder(driver, names, error);
    free(driver);
    if (!folder)
        return -1;
    env_prepend(env, "LD_LIBRARY_PATH", folder);
    free(folder);
    return 0;
}

int sim_apply(const struct sim_spec *spec, const char *library_dir, const char *state_dir,
              struct env *env, struct error *error)
{
    char libraries[PATH_MAX], state[PATH_MAX];
    FILE *driver = realpath(library_dir, libraries) ? open_in(libraries, "libcuda.so.1") : NULL;
    if (!driver)
        return error_set(error, "the simulator is missing: %s/libcuda.so.1: %m; `make` builds it",
                         library_dir);
    fclose(driver);
    if (!realpath(state_dir, state))
        return error_set(error, "cannot keep the simulator's state in %s: %m", state_dir);

    const char *chosen = env_get(env, "BSSIM_CONTEXT");
    uint64_t context_bytes = spec->context_bytes;
    if (chosen && size_parse(span_of(chosen), SIZE_ZERO_OK, &context_bytes, error))
        return error_prefix(error, "BSSIM_CONTEXT");
    const char *chosen_nccl = env_get(env, "BSSIM_NCCL");
    uint64_t nccl_bytes = spec->nccl_bytes;
    if (chosen_nccl && size_parse(span_of(chosen_nccl), SIZE_ZERO_OK, &nccl_bytes, error))
        return error_prefix(error, "BSSIM_NCCL");
    if (context_bytes >= spec->memory_bytes)
        return error_set(error,
                         "a context takes %s, which fills a simulated card of %s; choose a larger "
                         "card, or set BSSIM_CONTEXT",
                         size_text(context_bytes).text, size_text(spec->memory_bytes).text);

    if (supply_short_name(libraries, env, error) || point_at(libraries, env, error))
        return -1;
    env_set(env, "BSSIM_DIR", "%s", state);
    env_set(env, "BSSIM_NAME", "%s", spec->product);
    env_set(env, "BSSIM_MEMORY", "%" PRIu64, spec->memory_bytes);
    /* A context that the user has measured includes its kernels and cuBLAS's buffers. */
    if (!env_get(env, "BSSIM_CODE"))
        env_set(env, "BSSIM_CODE", "%d", !chosen);
    env_set(env, "BSSIM_NCCL", "%" PRIu64, nccl_bytes);
    env_set(env, "BSSIM_CONTEXT", "%" PRIu64, context_bytes);
    env_set(env, "BSSIM_COUNT", "%u", spec->count);
    env_set(env, "BSSIM_CC", "%u", spec->capability);
    env_set(env, "BSSIM_SMS", "%u", spec->sm_count);
    /* Simulated runs share the processors, which OpenMP's idle threads would spin on. */
    if (!env_get(env, "OMP_WAIT_POLICY"))
        env_set(env, "OMP_WAIT_POLICY", "PASSIVE");
    return 0;
}
