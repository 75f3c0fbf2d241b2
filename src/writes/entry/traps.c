#include "writes/entry/traps.h"

#include "writes/entry/hook.h"
#include "writes/entry/signals.h"
#include "writes/entry/syscall.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

enum {
    MOST_SITES = 256,
    MOST_NAME_BYTES = 1 << 20,
    LOOK_BACK_BYTES = 128,
    OWN_TRAP = 0x6273,
    KEEPS_SPECULATION = 4, /* or a kernel before 5.16 slows the whole process */
};

struct sites {
    ElfW(Addr) base;
    bool is_program;
    size_t count;
    uintptr_t ends[MOST_SITES]; /* of instructions, as seccomp gives them */
};

static bool is_in_view(uint32_t call)
{
    for (size_t i = 0; i < syscall_view_count; i++)
        if (syscall_view_calls[i] == call)
            return true;
    return false;
}

#if defined(__x86_64__)
#define OWN_MACHINE AUDIT_ARCH_X86_64
#define INSTRUCTION "\x0f\x05"
#define RESULT(context) (context).gregs[REG_RAX]
#define ARGUMENTS(context)                                                        \
    (context).gregs[REG_RDI], (context).gregs[REG_RSI], (context).gregs[REG_RDX], \
        (context).gregs[REG_R10], (context).gregs[REG_R8], (context).gregs[REG_R9]

/* mov $CALL, %eax; or push $CALL, pop %rax. */
static bool sets_call(const unsigned char *code)
{
    uint32_t number;
    memcpy(&number, code + 1, sizeof number);
    return (code[0] == 0xb8 && is_in_view(number)) ||
           (code[0] == 0x6a && code[2] == 0x58 && is_in_view(code[1]));
}
#else
#define OWN_MACHINE AUDIT_ARCH_AARCH64
#define INSTRUCTION "\x01\x00\x00\xd4"
#define RESULT(context) (context).regs[0]
#define ARGUMENTS(context)                                                     \
    (long)(context).regs[0], (long)(context).regs[1], (long)(context).regs[2], \
        (long)(context).regs[3], (long)(context).regs[4], (long)(context).regs[5]

/* mov w8, #CALL, or the same to x8. */
static bool sets_call(const unsigned char *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return (word & 0x7fe0001f) == 0x52800008 && is_in_view(word >> 5 & 0xffff);
}
#endif

/* Rust's standard library asks libc for both, which C and C++ hardly ever do. */
static bool names_rusts_needs(const char *file, size_t size)
{
    const ElfW(Ehdr) *header = (const void *)file;
    if (size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_shoff > size || header->e_shnum * sizeof(ElfW(Shdr)) > size - header->e_shoff)
        return false;
    for (size_t i = 0; i < header->e_shnum; i++) {
        ElfW(Shdr) part;
        memcpy(&part, file + header->e_shoff + i * sizeof part, sizeof part);
        if (part.sh_type != SHT_STRTAB || !(part.sh_flags & SHF_ALLOC) ||
            part.sh_size > MOST_NAME_BYTES || part.sh_offset > size ||
            part.sh_size > size - part.sh_offset)
            continue;
#define NAMES(text) memmem(file + part.sh_offset, part.sh_size, text, sizeof text)
        return NAMES("__xpg_strerror_r") && NAMES("__cxa_thread_atexit_impl");
#undef NAMES
    }
    return false;
}

bool traps_are_needed_by(const char *path)
{
    struct stat status;
    long fd = raw_open(path, O_RDONLY | O_NONBLOCK, 0);
    long file =
        raw_fstat(fd, &status) ?: RAW(mmap, 0, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    raw_close(fd);
    if (file < 0)
        return false;
    bool is_rust = names_rusts_needs((const char *)file, (size_t)status.st_size);
    RAW(munmap, file, status.st_size);
    return is_rust;
}

/* Bytes that only look like the instruction do no harm: no call ever comes from there. */
static void find_sites(struct sites *sites, const unsigned char *start, const unsigned char *end)
{
    const size_t length = sizeof INSTRUCTION - 1;
    for (const unsigned char *at = start;
         sites->count < MOST_SITES && (at = memmem(at, (size_t)(end - at), INSTRUCTION, length));
         at += length) {
        bool is_site = false;
        for (ptrdiff_t back = 3; !is_site && back < LOOK_BACK_BYTES && back <= at - start; back++)
            is_site = sets_call(at - back);
        if (is_site)
            sites->ends[sites->count++] = (uintptr_t)at + length;
    }
}

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct sites *sites = context;
    if (!sites->is_program && object->dlpi_addr != sites->base)
        return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        const unsigned char *start = (const void *)(object->dlpi_addr + part->p_vaddr);
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_X)) == (PF_R | PF_X))
            find_sites(sites, start, start + part->p_filesz);
    }
    return 1;
}

static bool on_trap(siginfo_t *info, void *context)
{
    mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
    if (info->si_errno != OWN_TRAP)
        return false;
    RESULT(*registers) = syscall_in_view(info->si_syscall, ARGUMENTS(*registers));
    return true;
}

#define LOAD(offset) ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset))
#define IF_IS(value, then, otherwise) \
    ((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value), then, otherwise))
#define RETURN(action) ((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action))

/* Other calls are passed before any address is read, so the kernel remembers that answer. */
static void install(const struct sites *sites)
{
    struct sock_filter code[syscall_view_count + 5 * sites->count + 5], *end = code;
    const uint32_t address = offsetof(struct seccomp_data, instruction_pointer);
    *end++ = LOAD(offsetof(struct seccomp_data, arch));
    *end++ = IF_IS(OWN_MACHINE, 0, (uint8_t)(syscall_view_count + 1));
    *end++ = LOAD(offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < syscall_view_count; i++)
        *end++ = IF_IS(syscall_view_calls[i], (uint8_t)(syscall_view_count - i), 0);
    *end++ = RETURN(SECCOMP_RET_ALLOW);
    for (size_t i = 0; i < sites->count; i++) {
        *end++ = LOAD(address);
        *end++ = IF_IS(sites->ends[i], 0, 3);
        *end++ = LOAD(address + 4);
        *end++ = IF_IS(sites->ends[i] >> 32, 0, 1);
        *end++ = RETURN(SECCOMP_RET_TRAP | OWN_TRAP);
    }
    *end++ = RETURN(SECCOMP_RET_ALLOW);
    struct sock_fprog filter = {(unsigned short)(end - code), code};
    for (int flags = SECCOMP_FILTER_FLAG_TSYNC | KEEPS_SPECULATION, tries = 0; tries < 3; tries++) {
        long failure = RAW(seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
        if (failure == -EACCES)
            RAW(prctl, PR_SET_NO_NEW_PRIVS, 1);
        else if (failure == -EINVAL)
            flags &= ~KEEPS_SPECULATION;
        else
            return;
    }
}

void traps_set(ElfW(Addr) base, bool is_program)
{
    struct sites sites = {.base = base, .is_program = is_program};
    dl_iterate_phdr(search_object, &sites);
    if (!sites.count)
        return;
    signals_catch(SIGSYS, on_trap);
    install(&sites);
}
