#include "writes/base/layer.h"

#include "common/place.h"
#include "common/settings.h"
#include "writes/base/raw.h"
#include "writes/base/reader.h"

#include <assert.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static_assert(sizeof(struct layer_state) <= WRITES_STATE_BYTES, "the command makes the file");

static struct layer_state own_state;
struct layer layer = {.state = &own_state, .variable = "", .uploads_variable = ""};

/* Not getenv: bash has one of its own, which knows nothing this early. */
static const char *entry_named(const char *start)
{
    for (char **entry = environ; *entry; entry++)
        if (path_starts_with(*entry, start))
            return *entry;
    return "";
}

/* A program may write over its environment to change its title. */
static const char *keep(char *room, size_t size, struct span text)
{
    size_t length = text.length < size ? text.length : 0;
    *(char *)mempcpy(room, text.start, length) = '\0';
    return room;
}

static void read_environment(void)
{
    static char variable[SETTING_MAX_BYTES], paths[SETTING_MAX_BYTES], uploads[PATH_MAX],
        library[PATH_MAX];
    layer.variable = keep(variable, sizeof variable, span_of(entry_named(WRITES_VARIABLE "=")));
    layer.uploads_variable =
        keep(uploads, sizeof uploads, span_of(entry_named(WRITES_UPLOADS_VARIABLE "=")));
    const char *preload = entry_named("LD_PRELOAD="), *name = strstr(preload, "/" WRITES_LIBRARY);
    const char *start = name;
    while (start && start > preload + strlen("LD_PRELOAD=") && !strchr(": ", start[-1]))
        start--;
    if (name)
        layer.library = keep(library, sizeof library,
                             (struct span){start, (size_t)(name - start) + sizeof WRITES_LIBRARY});

    struct span rest = span_of(layer.variable);
    span_split(&rest, '=');
    size_t count = 0;
    for (char *path = paths; rest.start && count < LAYER_MOST_ITEMS;) {
        struct span item = span_split(&rest, ':');
        if (item.length < 2 || !place_unescape((struct span){item.start + 1, item.length - 1}, path,
                                               (size_t)(paths + sizeof paths - path)))
            continue;
        layer.items[count++] = (struct layer_item){(enum writes_item)item.start[0], path};
        path += strlen(path) + 1;
    }
    layer.items[count].path = NULL;
}

static void map_state(void)
{
    if (layer.state != &own_state)
        RAW(munmap, layer.state, sizeof own_state);
    long fd = raw_open(layer_own_path(WRITES_STATE).text, O_RDWR, 0);
    long mapped = RAW(mmap, 0, sizeof own_state, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    raw_close(fd);
    layer.is_blind = mapped < 0;
    layer.state = layer.is_blind ? &own_state : (struct layer_state *)mapped;
}

/* What the command has put in the layer. */
static void note_tree(char *upper)
{
    struct stat status;
    if (!raw_lstat(layer_outer_path(upper), &status))
        layer_note(MARK_MERGED, layer_inode_key(&status));
    struct reader reader;
    reader_open(&reader, upper);
    char *end = strchr(upper, '\0');
    for (const struct dirent64 *entry; (entry = reader_next(&reader)); *end = '\0') {
        if (!path_append(upper, entry->d_name))
            continue;
        layer_note_path(layer_outer_path(upper));
        layer.state->has_changes = true;
        note_tree(upper);
    }
}

void layer_start(void)
{
    if (!environ)
        return;
    layer.has_started = true;
    layer.is_on = false;
    read_environment();
    layer.root = layer_item(WRITES_LAYER);
    if (!layer.root || strlen(layer.root) >= LAYER_ROOT_MAX)
        return;
    layer.files_length =
        (size_t)(stpcpy(layer.files, layer_own_path(WRITES_FILES).text) - layer.files);
    map_state();
    if (!layer.is_blind && !layer.state->is_ready) {
        char upper[PATH_MAX];
        stpcpy(upper, layer.files);
        note_tree(upper);
        struct stat above; /* its listing leaves the layer out */
        if (!raw_lstat(layer_own_path("..").text, &above))
            layer_note(MARK_MERGED, layer_inode_key(&above));
        /* A warm trial must not believe what its parent had learned of another layer. */
        layer.state->shape += layer_path_key(layer.root);
        layer.state->is_ready = true;
    }
    layer.is_on = true;
}

const char *layer_item(enum writes_item kind)
{
    const struct layer_item *item = layer.items;
    while (item->path && item->kind != kind)
        item++;
    return item->path;
}

uint64_t layer_path_key(const char *path)
{
    const char *slash = strrchr(path, '/');
    return layer_name_key(layer_folder_key(path, (size_t)(slash - path)), slash + 1);
}

void layer_note(enum mark mark, uint64_t key)
{
    uint64_t bit = layer_bit(mark, key);
    if (mark == MARK_GONE || mark == MARK_COPY || mark == MARK_ATTRIBUTES)
        layer.state->has_changes = true;
    if (!layer_may_have(mark, key))
        layer.state->filter[bit / 64] |= UINT64_C(1) << bit % 64;
}

void layer_note_path(const char *path)
{
    layer_note(MARK_NAME, layer_name_key(0, strrchr(path, '/') + 1));
    layer_note(MARK_WITHIN, layer_folder_key(path, (size_t)(strrchr(path, '/') - path)));
    layer_note(MARK_TOUCHED, layer_path_key(path));
}

struct own_path layer_own_path(const char *name)
{
    struct own_path path;
    stpcpy(stpcpy(stpcpy(path.text, layer.root), "/"), name);
    return path;
}

struct own_path layer_mark_path(enum mark mark, uint64_t key)
{
    struct own_path path = layer_own_path(WRITES_MARKS "/");
    char *end = strchr(path.text, '\0');
    *end = (char)mark;
    path_put_hex(end + 1, key);
    return path;
}

struct own_path layer_draft_path(void)
{
    struct timespec now = {0};
    RAW(clock_gettime, CLOCK_REALTIME, &now);
    return layer_mark_path('n', (uint64_t)RAW(gettid, 0) << 32 | (uint64_t)now.tv_nsec);
}

bool layer_has(enum mark mark, uint64_t key)
{
    return layer_may_have(mark, key) && raw_exists(layer_mark_path(mark, key).text);
}

long layer_add(enum mark mark, uint64_t key, const char *text)
{
    layer_note(mark, key);
    return layer_checked(RAW(symlinkat, text, AT_FDCWD, layer_mark_path(mark, key).text));
}

const char *layer_outer_path(const char *path)
{
    if (!text_path_is_within(path, layer.files))
        return path;
    return path[layer.files_length] ? path + layer.files_length : "/";
}

long layer_checked(long result)
{
    if (result == -ENOSPC || result == -EDQUOT)
        RAW(renameat, AT_FDCWD, layer_own_path(WRITES_ROOM).text, AT_FDCWD,
            layer_own_path(WRITES_FULL).text);
    return result;
}
