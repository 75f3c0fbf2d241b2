#include "writes/view/mappings.h"

#include "writes/base/raw.h"
#include "writes/view/deferred.h"

#include <sys/mman.h>

enum {
    WANTED_WORDS = 1024
};

/* A Bloom filter of the inodes that this process has asked to write to. */
static _Atomic uint64_t wanted[WANTED_WORDS];
static _Atomic bool wants_any;

static bool is_wanted(const struct stat *status)
{
    uint64_t key = layer_inode_key(status);
    return wanted[key / 64 % WANTED_WORDS] >> key % 64 & 1;
}

struct mapping {
    uint64_t start, end, offset;
    int protection;
    const char *path;
};

/* "START-END rw-s OFFSET DEVICE INODE PATH". False unless it is a shared one of a file. */
static bool parse(const char *line, struct mapping *mapping)
{
    mapping->start = path_take_number(&line, 16);
    line += *line == '-';
    mapping->end = path_take_number(&line, 16);
    if (strnlen(line, 6) < 6 || line[4] != 's')
        return false;
    mapping->protection = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
                          (line[3] == 'x' ? PROT_EXEC : 0);
    line += 6;
    mapping->offset = path_take_number(&line, 16);
    return (mapping->path = strchr(line, '/'));
}

/* Until `visit` returns true, which is then the result. */
static bool each_mapping(bool (*visit)(const struct mapping *, const void *), const void *context)
{
    char text[PATH_MAX + 128] = "";
    long fd = raw_open("/proc/self/maps", O_RDONLY, 0), count;
    bool is_done = false;
    for (size_t length = 0;
         !is_done && (count = RAW(read, fd, text + length, sizeof text - 1 - length)) > 0;) {
        text[length += (size_t)count] = '\0';
        char *line = text;
        for (char *end; !is_done && (end = strchr(line, '\n')); line = end + 1) {
            struct mapping mapping;
            *end = '\0';
            is_done = parse(line, &mapping) && visit(&mapping, context);
        }
        memmove(text, line, length -= (size_t)(line - text));
    }
    raw_close(fd);
    return is_done;
}

static bool move_to_copy(const struct mapping *mapping, const void *unused)
{
    (void)unused;
    struct stat status;
    if (mapping->protection & PROT_WRITE || raw_lstat(mapping->path, &status) ||
        !layer_may_have(MARK_COPY, layer_inode_key(&status)))
        return false;
    long fd = raw_open(layer_mark_path(MARK_COPY, layer_inode_key(&status)).text,
                       is_wanted(&status) ? O_RDWR : O_RDONLY, 0);
    if (fd >= 0)
        RAW(mmap, mapping->start, mapping->end - mapping->start,
            mapping->protection | (is_wanted(&status) ? PROT_WRITE : 0), MAP_SHARED | MAP_FIXED, fd,
            mapping->offset);
    raw_close(fd);
    return false;
}

static void move_all(void)
{
    each_mapping(move_to_copy, NULL);
}

long mappings_map(void *address, size_t bytes, int protection, int flags, int fd, off_t offset,
                  bool *needs_handler)
{
    if (flags & MAP_ANONYMOUS || !layer_is_on())
        return RAW(mmap, address, bytes, protection, flags, fd, offset);
    deferred_catch_up();
    long result = RAW(mmap, address, bytes, protection, flags, fd, offset);
    struct stat status;
    if (result == -EACCES && deferred_is(fd) && !raw_fstat(fd, &status)) {
        uint64_t key = layer_inode_key(&status);
        wanted[key / 64 % WANTED_WORDS] |= UINT64_C(1) << key % 64;
        wants_any = true;
        *needs_handler = true;
        protection = (protection & ~PROT_WRITE) | PROT_READ;
        result = RAW(mmap, address, bytes, protection, flags, fd, offset);
    }
    if (flags & MAP_SHARED && !(protection & PROT_WRITE))
        deferred_move_mappings = move_all;
    return result;
}

static bool holds(const struct mapping *mapping, const void *address)
{
    return mapping->start <= (uintptr_t)address && (uintptr_t)address < mapping->end;
}

static bool copy_if_wanted(const struct mapping *mapping, const void *address)
{
    struct stat status;
    if (holds(mapping, address) && !(mapping->protection & PROT_WRITE) &&
        !raw_lstat(mapping->path, &status) && is_wanted(&status))
        deferred_copy_source(mapping->path);
    return holds(mapping, address);
}

static bool is_writable_copy(const struct mapping *mapping, const void *address)
{
    return holds(mapping, address) && mapping->protection & PROT_WRITE &&
           text_path_is_within(mapping->path, layer.root);
}

bool mappings_allow_write(const void *address)
{
    return wants_any && each_mapping(copy_if_wanted, address) &&
           each_mapping(is_writable_copy, address);
}
