#include "writes/calls/static.h"

#include "writes/base/raw.h"
#include "writes/view/lookup.h"

#include <elf.h>

#define GO_NOTE "\4\0\0\0Go\0"

bool static_is_program(const char *real)
{
    union {
        Elf64_Ehdr file;
        char bytes[4096];
    } start = {0};
    long fd = raw_open(real, O_RDONLY | O_NONBLOCK, 0);
    RAW(read, fd, &start, sizeof start);
    raw_close(fd);
    const Elf64_Ehdr *file = &start.file;
    if (memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 || file->e_ident[EI_CLASS] != ELFCLASS64 ||
        file->e_phoff > sizeof start || file->e_phoff + file->e_phnum * sizeof(Elf64_Phdr) > sizeof start)
        return false;
    if (memmem(&start, sizeof start, GO_NOTE, sizeof GO_NOTE))
        return true;
    for (size_t i = 0; i < file->e_phnum; i++) {
        Elf64_Phdr part;
        memcpy(&part, start.bytes + file->e_phoff + i * sizeof part, sizeof part);
        if (part.p_type == PT_INTERP)
            return false;
    }
    /* The loader itself has no interpreter either, and does preload. */
    return !path_starts_with(strrchr(real, '/') + 1, "ld-");
}

size_t static_real_path(const char *word, char *out, size_t size)
{
    struct entry entry;
    if (*word == '-' || lookup(&entry, AT_FDCWD, word, LOOKUP_FOLLOW) || entry.is_plain ||
        !(entry.exists || (entry.is_cut_off && strchr(word, '/'))))
        return 0;
    const char *real = entry.exists ? entry.real : entry.upper;
    size_t bytes = strlen(real) + 1;
    return bytes <= size ? (memcpy(out, real, bytes), bytes) : 0;
}

struct own_path static_temporary_folder(void)
{
    struct own_path entry, folder = layer_own_path(WRITES_TEMPORARY);
    RAW(mkdirat, AT_FDCWD, folder.text, S_IRWXU);
    stpcpy(stpcpy(entry.text, "TMPDIR="), folder.text);
    return entry;
}
