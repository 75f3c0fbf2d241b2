#include "shim/watch/module.h"

#include "shim/driver/elf.h"

#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static struct module *_Atomic known;
static _Atomic unsigned long long loader_unloads_seen;
static _Atomic unsigned unload_count;

static size_t read_build_id(const struct dl_phdr_info *info, unsigned char id[TRACE_MAX_BUILD_ID])
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_NOTE || !elf_object_holds(info, start))
            continue;
        size_t round = segment->p_align == 8 ? 7 : 3;
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(start + at);
            size_t value = (at + sizeof *note + note->n_namesz + round) & ~round;
            if (value + note->n_descsz > segment->p_memsz)
                break;
            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
                memcmp(note + 1, "GNU", sizeof "GNU") == 0 &&
                note->n_descsz <= TRACE_MAX_BUILD_ID) {
                memcpy(id, (const void *)(start + value), note->n_descsz);
                return note->n_descsz;
            }
            at = (value + note->n_descsz + round) & ~round;
        }
    }
    return 0;
}

static uint64_t identity_of(const struct dl_phdr_info *info)
{
    unsigned char id[TRACE_MAX_BUILD_ID];
    uint64_t hash = hash_text(info->dlpi_addr, info->dlpi_name);
    for (size_t i = read_build_id(info, id); i--;)
        hash = hash_add(hash, id[i]);
    return hash;
}

/* Two threads may each add the same module, which does no harm. */
static struct module *module_for(const struct dl_phdr_info *info)
{
    uint64_t identity = identity_of(info);
    for (struct module *module = known; module; module = module->next)
        if (module->identity == identity && !module->unloaded)
            return module;

    char *resolved = realpath(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", NULL);
    const char *path = resolved ?: info->dlpi_name, *slash = strrchr(info->dlpi_name, '/');
    struct module *module = calloc(1, sizeof *module + strlen(path) + 1);
    if (module) {
        memcpy(module->path, path, strlen(path) + 1);
        module->bias = info->dlpi_addr;
        module->name_hash = hash_text(0, slash ? slash + 1 : info->dlpi_name);
        module->identity = identity;
        module->is_shim = elf_object_holds(info, (uintptr_t)&known);
        module->build_id_bytes = read_build_id(info, module->build_id);
        module->next = known;
        while (!atomic_compare_exchange_weak(&known, &module->next, module))
            continue;
    }
    free(resolved);
    return module;
}

struct search {
    void *const *addresses;
    int count;
    struct module **modules;
};

static int claim_addresses(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct search *search = context;
    struct module *module = NULL;
    for (int i = 0; i < search->count; i++)
        if (!search->modules[i] && elf_object_holds(info, (uintptr_t)search->addresses[i] - 1))
            search->modules[i] = module = module ?: module_for(info);
    return 0;
}

void module_find_all(void *const *addresses, int count, struct module **modules)
{
    for (int i = 0; i < count; i++)
        modules[i] = NULL;
    dl_iterate_phdr(claim_addresses, &(struct search){addresses, count, modules});
}

static int read_unloads(struct dl_phdr_info *info, size_t size, void *unloads)
{
    (void)size;
    *(unsigned long long *)unloads = info->dlpi_subs;
    return 1;
}

static int is_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct module *module = context;
    return info->dlpi_addr == module->bias && identity_of(info) == module->identity;
}

unsigned module_unload_count(void)
{
    unsigned long long unloads = 0;
    dl_iterate_phdr(read_unloads, &unloads);
    if (unloads != loader_unloads_seen) {
        for (struct module *module = known; module; module = module->next) {
            if (!module->unloaded && !dl_iterate_phdr(is_module, module)) {
                unload_count++;
                module->unloaded = true;
            }
        }
        loader_unloads_seen = unloads;
    }
    return unload_count;
}
