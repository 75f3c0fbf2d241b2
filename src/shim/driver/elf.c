#include "shim/driver/elf.h"

#include "shim/base/fork_gate.h"

#include <stddef.h>
#include <string.h>

enum {
    VERSION_HIDDEN = 0x8000
};

struct walk {
    bool (*visit)(const struct library *, void *);
    void *context;
    bool after_shim, after_libc;
};

bool elf_object_holds(const struct dl_phdr_info *object, uintptr_t address)
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return true;
    }
    return false;
}

/* The loader relocates some entries in place and leaves others, and size does not tell which:
 * gVisor's vDSO is linked above where it is loaded. NULL if neither reading is in the object. */
static const void *table_at(const struct dl_phdr_info *object, ElfW(Addr) address)
{
    if (!elf_object_holds(object, address))
        address += object->dlpi_addr;
    return elf_object_holds(object, address) ? (const void *)address : NULL;
}

static void read_dynamic(struct library *library, const struct dl_phdr_info *object,
                         const ElfW(Dyn) * entry)
{
    const ElfW(Dyn) *soname = NULL;
    for (; entry->d_tag != DT_NULL; entry++) {
        ElfW(Addr) address = entry->d_un.d_ptr;
        if (entry->d_tag == DT_SYMTAB)
            library->symbols = table_at(object, address);
        else if (entry->d_tag == DT_STRTAB)
            library->strings = table_at(object, address);
        else if (entry->d_tag == DT_GNU_HASH)
            library->gnu_hash = table_at(object, address);
        else if (entry->d_tag == DT_HASH)
            library->old_hash = table_at(object, address);
        else if (entry->d_tag == DT_VERSYM)
            library->versions = table_at(object, address);
        else if (entry->d_tag == DT_VERDEF)
            library->version_names = table_at(object, address);
        else if (entry->d_tag == DT_SONAME)
            soname = entry;
    }
    if (soname && library->strings)
        library->name = library->strings + soname->d_un.d_val;
}

static int visit_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct walk *walk = context;
    const ElfW(Dyn) *dynamic = NULL;
    uintptr_t start = 0, end = 0;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t address = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = (void *)address;
        if (segment->p_type == PT_LOAD) { /* these come in order */
            start = start ?: address;
            end = address + segment->p_memsz;
        }
    }
    walk->after_shim |= dynamic == _DYNAMIC;
    if (!dynamic || dynamic == _DYNAMIC)
        return 0;

    const char *slash = strrchr(object->dlpi_name, '/');
    struct library library = {.name = slash ? slash + 1 : object->dlpi_name,
                              .base = object->dlpi_addr,
                              .start = start,
                              .end = end};
    read_dynamic(&library, object, dynamic);
    walk->after_libc |= strcmp(library.name, "libc.so.6") == 0;
    library.is_next_in_line = walk->after_shim && !walk->after_libc;
    return library.symbols && library.strings && walk->visit(&library, walk->context);
}

void elf_each_library(bool (*visit)(const struct library *, void *), void *context)
{
    fork_gate_enter();
    dl_iterate_phdr(visit_object, &(struct walk){.visit = visit, .context = context});
    fork_gate_leave();
}

static bool has_version(const struct library *library, uint32_t index, const char *version)
{
    if (!library->versions || library->versions[index] <= VER_NDX_GLOBAL)
        return true;
    if (!version)
        return !(library->versions[index] & VERSION_HIDDEN);
    for (const char *at = (const char *)library->version_names; at;) {
        const ElfW(Verdef) *node = (const void *)at;
        if (node->vd_ndx == (library->versions[index] & ~VERSION_HIDDEN)) {
            const ElfW(Verdaux) *name = (const void *)(at + node->vd_aux);
            return strcmp(library->strings + name->vda_name, version) == 0;
        }
        at = node->vd_next ? at + node->vd_next : NULL;
    }
    return false;
}

static void *if_match(const struct library *library, uint32_t index, const char *name,
                      const char *version, int type)
{
    const ElfW(Sym) *symbol = &library->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != type ||
        strcmp(library->strings + symbol->st_name, name) != 0 ||
        !has_version(library, index, version))
        return NULL;
    return (void *)(library->base + symbol->st_value);
}

static void *find(const struct library *library, const char *name, const char *version, int type)
{
    void *found = NULL;
    const uint32_t *header = library->gnu_hash;
    if (!header) {
        uint32_t count = library->old_hash ? library->old_hash[1] : 0;
        for (uint32_t index = 0; index < count && !found; index++)
            found = if_match(library, index, name, version, type);
        return found;
    }
    uint32_t hash = 5381, bucket_count = header[0], first_hashed = header[1];
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof *header);
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    for (bool last = !index; !last && !found; index++) {
        uint32_t chained = buckets[bucket_count + index - first_hashed];
        if ((chained | 1) == (hash | 1))
            found = if_match(library, index, name, version, type);
        last = chained & 1;
    }
    return found;
}

void *elf_find(const struct library *library, const char *name, const char *version)
{
    return find(library, name, version, STT_FUNC);
}

void *elf_find_variable(const struct library *library, const char *name)
{
    return find(library, name, NULL, STT_OBJECT);
}

static int read_generation(struct dl_phdr_info *object, size_t size, void *generation)
{
    (void)size;
    *(unsigned long long *)generation = object->dlpi_adds + object->dlpi_subs;
    return 1;
}

unsigned long long elf_generation(void)
{
    unsigned long long generation = 0;
    fork_gate_enter();
    dl_iterate_phdr(read_generation, &generation);
    fork_gate_leave();
    return generation;
}
