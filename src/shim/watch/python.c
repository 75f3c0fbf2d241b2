#include "shim/watch/python.h"

#include "common/hash.h"
#include "common/lock.h"
#include "common/text.h"
#include "shim/base/guest.h"
#include "shim/base/log.h"
#include "shim/driver/elf.h"
#include "shim/watch/python_layout.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define AT(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

enum {
    HASHED_TABLE_BYTES = 32,
    LONGEST_LETTER_BYTES = 4,
};

/* Never freed, since another thread may be using it. None of the functions needs the GIL. */
struct python {
    const char *(*version)(void);
    int (*is_initialized)(void);
    const char *(*thread_state)(void);
    int (*line_of)(const void *code, int offset);
    const void *code_type, *type_type;
    uintptr_t start, end;               /* of its library or program */
    const struct python_layout *layout; /* NULL if we cannot read this interpreter */
};

static const struct python *_Atomic known;
static _Atomic unsigned long long known_generation;

/* The first definition of each counts, as the program may hold its own copy of a variable. */
static bool look_in(const struct library *library, void *context)
{
    struct python *found = context;
    found->code_type = found->code_type ?: elf_find_variable(library, "PyCode_Type");
    found->type_type = found->type_type ?: elf_find_variable(library, "PyType_Type");
    found->version = elf_find(library, "Py_GetVersion", NULL);
    if (!found->version)
        return false;
    found->start = library->start;
    found->end = library->end;
    found->is_initialized = elf_find(library, "Py_IsInitialized", NULL);
    found->thread_state = elf_find(library, "PyGILState_GetThisThreadState", NULL);
    found->line_of = elf_find(library, "PyCode_Addr2Line", NULL);
    return true;
}

/* A free-threaded build, and one that traces references, keep an object's type elsewhere. */
static const struct python_layout *layout_of(const struct python *python, const char *version)
{
    struct span rest = span_of(version);
    uint64_t minor;
    if (!span_equals(span_split(&rest, '.'), "3") || !rest.start ||
        !span_to_u64(span_split(&rest, '.'), &minor) || minor < PYTHON_FIRST_MINOR ||
        minor > PYTHON_LAST_MINOR || !python->thread_state || !python->line_of ||
        !python->code_type)
        return NULL;
    const struct python_layout *layout = &python_layouts[minor - PYTHON_FIRST_MINOR];
    bool is_as_listed = AT(void *, python->code_type, PYTHON_OBJECT_TYPE) == python->type_type &&
                        AT(long, python->code_type, PYTHON_TYPE_SIZE) == layout->code_size;
    return is_as_listed ? layout : NULL;
}

/* False if it is too early to tell: the interpreter is loaded, and has yet to start. */
static bool seek(void)
{
    struct python found = {0}, *kept;
    elf_each_library(look_in, &found);
    const struct python *old = known;
    if (!found.version || !found.is_initialized) {
        known = NULL;
    } else if (!old || old->version != found.version) {
        known = NULL;
        if (!found.is_initialized() || !(kept = malloc(sizeof *kept)))
            return false;
        const char *version = found.version();
        if (!(found.layout = layout_of(&found, version)))
            log_warn("call stacks will have no Python lines: those need CPython 3.%d to 3.%d with "
                     "the GIL, and this is %.*s",
                     PYTHON_FIRST_MINOR, PYTHON_LAST_MINOR, (int)strcspn(version, "(|"), version);
        *kept = found;
        known = kept;
    }
    return true;
}

/* One thread at a time, because Py_GetVersion rewrites a buffer. */
static const struct python *find(void)
{
    static PER_PROCESS struct lock lock;
    unsigned long long generation = elf_generation();
    if (generation != known_generation) {
        lock_take(&lock);
        if (seek())
            known_generation = generation;
        lock_give(&lock);
    }
    return known;
}

struct python_cursor python_begin(void)
{
    const struct python *python = find();
    const char *state =
        python && python->layout && python->is_initialized() ? python->thread_state() : NULL;
    const char *top = state ? AT(char *, state, python->layout->top) : NULL;
    /* Shutting down frees a daemon thread's state, though not its frames, after clearing this. */
    atomic_thread_fence(memory_order_acquire);
    if (!top || !python->is_initialized())
        return (struct python_cursor){0};
    if (python->layout->inner_top != PYTHON_ABSENT)
        top = AT(char *, top, python->layout->inner_top);
    return (struct python_cursor){.python = python, .next = top};
}

bool python_step(struct python_cursor *cursor)
{
    for (const char *frame; (frame = cursor->next);) {
        const struct python_layout *layout = cursor->python->layout;
        cursor->next = AT(char *, frame, layout->previous);
        if (layout->owner != PYTHON_ABSENT && AT(char, frame, layout->owner) >= PYTHON_OWNER_NATIVE)
            continue;
        /* From 3.14 the low bits are a tag. */
        const char *code = (const char *)(AT(uintptr_t, frame, layout->code) & ~(uintptr_t)3);
        if (!code || AT(void *, code, PYTHON_OBJECT_TYPE) != cursor->python->code_type)
            continue;
        cursor->code = code;
        cursor->offset =
            layout->unit ? AT(int, frame, layout->instruction) * layout->unit
                         : (int)(AT(char *, frame, layout->instruction) - code - layout->code_size);
        return true;
    }
    return false;
}

struct letters {
    const char *data;
    size_t count, size;
};

/* An instance of a subclass of str keeps them elsewhere, and reads as empty. */
HOT struct letters letters_of(const struct python_layout *layout, const char *string)
{
    unsigned state = AT(unsigned char, string, PYTHON_STRING_STATE);
    return (struct letters){
        .data = string + (state & PYTHON_STATE_ASCII ? layout->ascii_data : layout->wide_data),
        .count = state & PYTHON_STATE_COMPACT ? AT(size_t, string, PYTHON_OBJECT_LENGTH) : 0,
        .size = state >> PYTHON_STATE_KIND_SHIFT & 7,
    };
}

HOT uint64_t hash_pair(uint64_t first, uint64_t second)
{
    unsigned __int128 product = (unsigned __int128)(first ^ UINT64_C(0xbf58476d1ce4e5b9)) *
                                (second ^ UINT64_C(0x94d049bb133111eb));
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Paths are most of the cost of a stack, so this takes two words with each multiplication. */
HOT uint64_t hash_bytes(const char *data, size_t length)
{
    uint64_t hash = length, pair[2] = {0};
    for (size_t at = 0; at + sizeof pair < length; at += sizeof pair) {
        memcpy(pair, data + at, sizeof pair);
        hash = hash * 3 + hash_pair(pair[0], pair[1]);
    }
    /* With fewer bytes than that, this starts in the object's own head, whose part is shifted out.
     */
    memcpy(pair, data + length - sizeof pair, sizeof pair);
    if (length < sizeof pair) {
        unsigned __int128 both = (unsigned __int128)pair[1] << 64 | pair[0];
        both = length ? both >> 8 * (sizeof pair - length) : 0;
        return hash + hash_pair((uint64_t)both, (uint64_t)(both >> 64));
    }
    return hash * 3 + hash_pair(pair[0], pair[1]);
}

HOT uint64_t hash_string(const struct python_layout *layout, const char *string)
{
    int64_t own = __atomic_load_n(&AT(int64_t, string, PYTHON_STRING_HASH), __ATOMIC_RELAXED);
    struct letters letters = letters_of(layout, string);
    return own != -1 ? (uint64_t)own : hash_bytes(letters.data, letters.count * letters.size);
}

/* The code's address would not do: once it is freed, other code takes its place. */
uint64_t python_hash(const struct python_cursor *cursor, uint64_t hash)
{
    const struct python_layout *layout = cursor->python->layout;
    const char *code = cursor->code, *table = AT(char *, code, layout->line_table);
    size_t table_bytes = AT(size_t, table, PYTHON_OBJECT_LENGTH);
    uint64_t own = hash_add(hash_string(layout, AT(char *, code, layout->file)),
                            hash_string(layout, AT(char *, code, layout->name)) * 3 + table_bytes);
    own =
        hash_add(own, (uint64_t)AT(int, code, layout->first_line) << 32 | (uint32_t)cursor->offset);
    return hash_add(hash, own + hash_bytes(table + PYTHON_BYTES_DATA,
                                           MIN(table_bytes, (size_t)HASHED_TABLE_BYTES)));
}

/* Python keeps a path's byte that is not UTF-8 as a letter from U+DC80 to U+DCFF. */
static size_t encode(uint32_t letter, char bytes[LONGEST_LETTER_BYTES])
{
    if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) {
        bytes[0] = (char)(letter ?: '?');
        return 1;
    }
    size_t length = letter < 0x800 ? 2 : letter < 0x10000 ? 3 : 4;
    for (size_t i = length; --i; letter >>= 6)
        bytes[i] = (char)(0x80 | (letter & 0x3f));
    bytes[0] = (char)(0xf00 >> length | letter);
    return length;
}

/* From the end, which is what a path needs if it does not fit. */
static void copy_string(const struct python_layout *layout, const char *string, char *text,
                        size_t room)
{
    struct letters letters = letters_of(layout, string);
    char *start = text + room - 1, bytes[LONGEST_LETTER_BYTES];
    *start = '\0';
    for (size_t i = letters.count; i-- && start - text >= LONGEST_LETTER_BYTES;) {
        const char *at = letters.data + i * letters.size;
        size_t length = encode(letters.size == 1   ? AT(uint8_t, at, 0)
                               : letters.size == 2 ? AT(uint16_t, at, 0)
                                                   : AT(uint32_t, at, 0),
                               bytes);
        memcpy(start -= length, bytes, length);
    }
    memmove(text, start, (size_t)(text + room - start));
}

int python_name(const struct python_cursor *cursor, char function[PYTHON_NAME_BYTES],
                char file[PYTHON_FILE_BYTES])
{
    const struct python_layout *layout = cursor->python->layout;
    copy_string(layout, AT(char *, cursor->code, layout->name), function, PYTHON_NAME_BYTES);
    copy_string(layout, AT(char *, cursor->code, layout->file), file, PYTHON_FILE_BYTES);
    return cursor->python->line_of(cursor->code, cursor->offset);
}

int python_find_interpreter(void *const *addresses, int count)
{
    const struct python *python = known;
    for (int i = 0; python && i < count; i++)
        if ((uintptr_t)addresses[i] >= python->start && (uintptr_t)addresses[i] < python->end)
            return i;
    return count;
}
