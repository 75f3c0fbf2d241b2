#include "shim/watch/symbol.h"

#include "common/standard_fds.h"
#include "common/sys.h"
#include "shim/base/dl.h"

#include <fnmatch.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    CACHED_NAMES = 4096
};

typedef char *demangle_function(const char *name, char *buffer, size_t *length, int *status);
static demangle_function *_Atomic demangle;

/* A lookup reads a whole table, which in a framework has half a million symbols. */
static struct cached_name {
    struct frame frame;
    const char *name;
} cache[CACHED_NAMES];

void symbol_prepare(struct stack *stack)
{
    if (demangle || stack->demangler_sought)
        return;
    standard_fds_cover(); /* the loader opens the file, to see whether it has it by another name */
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    standard_fds_uncover();
    demangle = dl_next_dlsym()(library ?: RTLD_DEFAULT, "__cxa_demangle");
    dlerror();
    stack->demangler_sought = true;
}

/* The mapping stays, so that names can point into it. */
static void map_image(struct module *module)
{
    module->image = MAP_FAILED;
    struct stat status;
    int fd = sys_openat(AT_FDCWD, module->path, O_RDONLY, 0);
    if (fd >= 0 && sys_fstat(fd, &status) == 0) {
        module->image = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        module->image_bytes = module->image == MAP_FAILED ? 0 : (size_t)status.st_size;
    }
    sys_close(fd);
}

/* NULL unless all of it lies inside the file. */
static const void *image_part(const struct module *module, uint64_t offset, uint64_t bytes)
{
    bool inside = bytes && offset <= module->image_bytes && bytes <= module->image_bytes - offset;
    return inside ? (const char *)module->image + offset : NULL;
}

static const char *search_table(const struct module *module, const ElfW(Shdr) * table,
                                const ElfW(Shdr) * strings, uintptr_t address)
{
    const ElfW(Sym) *symbols = image_part(module, table->sh_offset, table->sh_size);
    const char *names = image_part(module, strings->sh_offset, strings->sh_size);
    if (!symbols || !names || names[strings->sh_size - 1])
        return NULL;
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
        if (address - symbols[i].st_value < symbols[i].st_size &&
            ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_name < strings->sh_size)
            return names + symbols[i].st_name;
    return NULL;
}

static const char *look_up(struct module *module, uintptr_t address)
{
    if (!module->image)
        map_image(module);
    const ElfW(Ehdr) *header = image_part(module, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    const ElfW(Shdr) *sections =
        image_part(module, header->e_shoff, header->e_shnum * sizeof *sections);
    const char *name = NULL;
    for (int i = 0; sections && i < header->e_shnum && !name; i++)
        if ((sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM) &&
            sections[i].sh_link < header->e_shnum)
            name = search_table(module, &sections[i], &sections[sections[i].sh_link], address);
    return name;
}

static const char *function_of(struct frame frame)
{
    if (!frame.module)
        return NULL;
    struct cached_name *entry = &cache[hash_add(frame.module->bias, frame.address) % CACHED_NAMES];
    if (entry->frame.module != frame.module || entry->frame.address != frame.address)
        *entry = (struct cached_name){frame, look_up(frame.module, frame.address - 1)};
    return entry->name;
}

/* Also tries the name up to each "(", and from each space before it: a template function's name
 * starts with its return type. */
static bool demangled_matches(char *name, const char *glob)
{
    if (fnmatch(glob, name, 0) == 0)
        return true;
    for (char *open = strchr(name, '('); open; open = strchr(open + 1, '(')) {
        *open = '\0';
        for (const char *start = name; start; start = strchr(start, ' '))
            if (fnmatch(glob, start += *start == ' ', 0) == 0)
                return true;
        *open = '(';
    }
    return false;
}

static bool name_matches(const char *stored, const char *glob)
{
    /* The compiler names a function's clones "load.constprop.0" and "load.cold". */
    char *name = strndup(stored, strcspn(stored, ".@"));
    if (!name)
        return false;
    bool matches = fnmatch(glob, name, 0) == 0;
    if (!matches && demangle && strncmp(name, "_Z", 2) == 0) {
        char *demangled = demangle(name, NULL, NULL, &(int){0});
        matches = demangled && demangled_matches(demangled, glob);
        free(demangled);
    }
    free(name);
    return matches;
}

bool symbol_stack_matches(const struct stack *stack, const char *glob)
{
    for (int i = 0; i < stack->depth; i++) {
        const char *name = function_of(stack->frames[i]);
        if (name && name_matches(name, glob))
            return true;
    }
    return false;
}
