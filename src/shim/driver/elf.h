/* Finds symbols in the loaded libraries by reading their tables.
 *
 * dlsym would clear the host's pending dlerror, and would wait for the loader's lock, which a
 * thread that allocates from a constructor holds. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct library {
    const char *name; /* its SONAME, or else the last part of its path */
    ElfW(Addr) base;
    uintptr_t start, end; /* of all that is loaded of it */
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *old_hash;
    const ElfW(Half) * versions;
    const ElfW(Verdef) * version_names;
    /* Loaded after the shim and before libc, as other preloaded libraries are. */
    bool is_next_in_line;
};

/* Visits each library but the shim, in load order, until `visit` returns true. */
void elf_each_library(bool (*visit)(const struct library *, void *), void *context);

/* A function's address or NULL. With a `version`, a definition must have that one or none. */
void *elf_find(const struct library *library, const char *name, const char *version);

/* A variable's address or NULL. */
void *elf_find_variable(const struct library *library, const char *name);

/* Changes whenever a library is loaded or unloaded. */
unsigned long long elf_generation(void);

/* Whether an address lies in one of an object's loaded segments. */
bool elf_object_holds(const struct dl_phdr_info *object, uintptr_t address);
