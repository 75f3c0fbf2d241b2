#include "torch/real.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The oldest versions, so that a library built on a new system loads on an old one. */
#ifdef __x86_64__
#define OLDEST(name, version) __asm__(".symver " #name ", " #name "@GLIBC_" version)
#else
#define OLDEST(name, version) __asm__(".symver " #name ", " #name "@GLIBC_2.17")
#endif
OLDEST(dladdr, "2.2.5");
OLDEST(dladdr1, "2.3.3");
OLDEST(dlclose, "2.2.5");
OLDEST(dlerror, "2.2.5");
OLDEST(dlopen, "2.2.5");
OLDEST(dlsym, "2.2.5");

/* Two copies of this library must not forward to each other. */
static void *unless_ours(void *function)
{
    Dl_info found, own;
    if (!function || !dladdr(function, &found) || !dladdr((void *)unless_ours, &own))
        return function;
    return strcmp(basename(found.dli_fname), basename(own.dli_fname)) != 0 ? function : NULL;
}

/* In a library or those that it needs. One that has it stays open, so that no binding dangles. */
static void *find_from(const char *library, const char *name)
{
    void *handle = *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = handle ? unless_ours(dlsym(handle, name)) : NULL;
    if (handle && !function)
        dlclose(handle);
    return function;
}

struct walk {
    bool only_torch;
    unsigned skipped, seen;
    char path[PATH_MAX];
};

static int copy_next_path(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct walk *walk = context;
    const char *file = basename(library->dlpi_name);
    if (walk->seen++ < walk->skipped ||
        (walk->only_torch && !strstr(file, "torch") && !strstr(file, "c10")))
        return 0;
    snprintf(walk->path, sizeof walk->path, "%s", library->dlpi_name);
    return 1;
}

/* One library for each walk, because dlopen inside a walk takes the loader's locks out of order. */
static void *find_anywhere(const char *name, bool only_torch)
{
    struct walk walk = {.only_torch = only_torch};
    void *function = NULL;
    while (!function && dl_iterate_phdr(copy_next_path, &walk)) {
        function = find_from(walk.path, name);
        walk.skipped = walk.seen;
        walk.seen = 0;
    }
    return function;
}

static void remember(struct real *real, struct binding binding)
{
    struct binding *kept = malloc(sizeof *kept);
    if (!kept)
        return;
    *kept = binding;
    while (!atomic_compare_exchange_weak(&real->bindings, &kept->next, kept))
        continue;
}

void *real_bind(struct real *real, const void *caller)
{
    int saved_errno = errno;
    struct binding binding = {.start = (uintptr_t)caller, .end = (uintptr_t)caller + 1};
    binding.function = unless_ours(dlsym(RTLD_NEXT, real->name));

    Dl_info place;
    struct link_map *library;
    if (dladdr1(caller, &place, (void **)&library, RTLD_DL_LINKMAP)) {
        /* Linkers put the dynamic section after the code and the tables of virtual functions. */
        binding.start = (uintptr_t)place.dli_fbase;
        binding.end = MAX(binding.end, (uintptr_t)library->l_ld);
        binding.function = binding.function ?: find_from(library->l_name, real->name);
    }
    /* After a tail call, the caller that we see may know nothing of PyTorch. */
    binding.function =
        binding.function ?: find_anywhere(real->name, true) ?: find_anywhere(real->name, false);
    if (binding.function)
        remember(real, binding);
    dlerror(); /* our failed lookups are not the host's */
    errno = saved_errno;
    return binding.function;
}

bool real_exists(const char *name)
{
    int saved_errno = errno;
    bool exists = find_anywhere(name, true);
    dlerror();
    errno = saved_errno;
    return exists;
}
