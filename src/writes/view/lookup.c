#include "writes/view/lookup.h"

#include "writes/base/raw.h"

enum {
    MOST_LINKS = 40, /* as in the kernel */
    MEMO_SLOTS = 1 << 16,
    NOT_PLAIN = 1,
};

/* What this process has learned of lower folders. A torn slot fails its check, so it has no lock.
 */
static struct {
    _Atomic uint64_t check, value;
} memo[MEMO_SLOTS];

static _Atomic uint64_t working_folders = 1;

static uint64_t recall(uint64_t key)
{
    uint64_t value = atomic_load_explicit(&memo[key % MEMO_SLOTS].value, memory_order_relaxed);
    uint64_t check = atomic_load_explicit(&memo[key % MEMO_SLOTS].check, memory_order_relaxed);
    return (check ^ value) == key ? value : 0;
}

static void remember(uint64_t key, uint64_t value)
{
    atomic_store_explicit(&memo[key % MEMO_SLOTS].value, value, memory_order_relaxed);
    atomic_store_explicit(&memo[key % MEMO_SLOTS].check, key ^ value, memory_order_relaxed);
}

bool lookup_attributes(struct stat *status)
{
    uint64_t key = layer_inode_key(status);
    struct stat changed;
    if (!S_ISREG(status->st_mode) || !layer_may_have(MARK_ATTRIBUTES, key) ||
        raw_lstat(layer_mark_path(MARK_ATTRIBUTES, key).text, &changed))
        return false;
    status->st_mode = changed.st_mode;
    status->st_uid = changed.st_uid;
    status->st_gid = changed.st_gid;
    status->st_atim = changed.st_atim;
    status->st_mtim = changed.st_mtim;
    status->st_ctim = changed.st_ctim;
    return true;
}

/* NFS remembers that a name was missing, until its folder is opened. */
static bool is_new_from_another_machine(struct entry *entry)
{
    long fd = 0;
    for (char *slash = entry->path; slash && fd >= 0; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        raw_close(fd = raw_open(entry->upper, O_RDONLY | O_DIRECTORY, 0));
        *slash = '/';
    }
    return fd >= 0 && !raw_lstat(entry->upper, &entry->status);
}

static void follow_stub(struct entry *entry)
{
    struct stat status;
    if (raw_read_link(entry->upper, entry->target, PATH_MAX) < 0 ||
        !path_starts_with(entry->target, STUB_PREFIX "/") || raw_lstat(entry->target, &status))
        return;
    entry->real = entry->target + strlen(STUB_PREFIX);
    entry->status = status;
    entry->is_stub = entry->is_borrowed = true;
}

/* The file may have been changed through another of its names, or through a descriptor. */
static void follow_copy(struct entry *entry)
{
    uint64_t key = layer_inode_key(&entry->status);
    if (!layer_has(MARK_COPY, key)) {
        entry->is_plain &= !lookup_attributes(&entry->status);
        return;
    }
    stpcpy(entry->target, layer_mark_path(MARK_COPY, key).text);
    raw_lstat(entry->real = entry->target, &entry->status);
    entry->is_borrowed = entry->is_plain = false;
}

/* Looks at the last name of the entry's path. */
static long look(struct entry *entry, bool is_last)
{
    uint64_t key = layer_path_key(entry->path), folder_key = hash_add(key, layer.state->shape);
    entry->is_cut_off = entry->cut_at < entry->length;
    entry->is_gone = !entry->is_cut_off && layer_has(MARK_GONE, key);
    bool sees_lower = !entry->is_cut_off && !entry->is_gone;
    entry->real = entry->path;
    entry->is_stub = false;
    if (sees_lower && !is_last && recall(folder_key)) {
        entry->status.st_mode = S_IFDIR;
        entry->exists = true;
        return 0;
    }

    struct stat lower = {0};
    bool may_be_upper = entry->is_cut_off || layer_may_have(MARK_TOUCHED, key);
    long in_upper = may_be_upper ? raw_lstat(entry->upper, &entry->status) : -ENOENT;
    long in_lower = sees_lower ? raw_lstat(entry->path, &lower) : -ENOENT;
    entry->in_lower = !in_lower;
    entry->in_upper =
        !in_upper || (layer.is_blind && in_lower && is_new_from_another_machine(entry));
    entry->exists = entry->in_upper || entry->in_lower;
    entry->is_merged = entry->in_upper && S_ISDIR(entry->status.st_mode) && S_ISDIR(lower.st_mode);
    entry->is_borrowed = entry->in_lower && (!entry->in_upper || entry->is_merged);
    entry->is_plain &= sees_lower && (!entry->in_upper || entry->is_merged);
    if (entry->is_borrowed)
        entry->status = lower;
    else if (entry->in_upper)
        entry->real = entry->upper;

    if (entry->is_borrowed && S_ISDIR(lower.st_mode))
        remember(folder_key, true);
    else if (!entry->is_cut_off)
        entry->cut_at = entry->length;
    if (entry->in_upper && S_ISLNK(entry->status.st_mode))
        follow_stub(entry);
    if (entry->is_borrowed && S_ISREG(entry->status.st_mode))
        follow_copy(entry);
    long failure = entry->is_cut_off ? in_upper : in_lower;
    return entry->exists || failure == -ENOENT ? 0 : failure;
}

static void cut_to(struct entry *entry, size_t length)
{
    entry->path[entry->length = length] = '\0';
    if (entry->cut_at > length)
        entry->cut_at = SIZE_MAX;
}

static void leave_last_name(struct entry *entry)
{
    cut_to(entry, entry->length ? (size_t)(strrchr(entry->path, '/') - entry->path) : 0);
}

/* A descriptor's link in /proc names its file only roughly, and the file may have no name. */
static bool is_magic(struct entry *entry, unsigned how)
{
    struct stat named;
    if (!path_starts_with(entry->path, "/proc/") || raw_stat(entry->path, &entry->status, 0))
        return false;
    const char *number = strrchr(entry->path, '/') + 1;
    long fd = (long)path_take_number(&number, 10);
    if (S_ISDIR(entry->status.st_mode))
        return false;
    if (!(how & LOOKUP_WRITE) || !S_ISREG(entry->status.st_mode) || !entry->status.st_nlink ||
        text_path_is_within(entry->target, layer.root))
        return true;
    return !*number && raw_is_writable(fd) && !raw_fstat(fd, &named) &&
           layer_inode_key(&named) == layer_inode_key(&entry->status);
}

/* What is left of a path lies at the end of a buffer, so that more can be put before it. */
struct rest {
    char text[2 * PATH_MAX];
    char *at;
};

static long put_first(struct rest *rest, const char *text, bool with_slash)
{
    size_t length = strlen(text);
    if (length >= PATH_MAX || length + 1 > (size_t)(rest->at - rest->text))
        return -ENAMETOOLONG;
    if (with_slash)
        *--rest->at = '/';
    memcpy(rest->at -= length, text, length);
    return 0;
}

static long put_folder_first(struct rest *rest, int folder_fd, char *name)
{
    *name = '\0';
    long length = folder_fd == AT_FDCWD ? RAW(getcwd, name, PATH_MAX)
                                        : raw_read_link(path_of_fd(folder_fd).text, name, PATH_MAX);
    if (length < 0)
        return folder_fd != AT_FDCWD && RAW(fcntl, folder_fd, F_GETFD) < 0 ? -EBADF : length;
    return *name == '/' ? put_first(rest, name, true) : -ENOTDIR;
}

static long walk(struct entry *entry, struct rest *rest, unsigned how)
{
    for (unsigned links = 0;;) {
        const char *name = rest->at + strspn(rest->at, "/");
        size_t length = strcspn(name, "/");
        rest->at = (char *)name + length;
        bool is_last = !rest->at[strspn(rest->at, "/")];
        entry->wants_folder = is_last && *rest->at;
        entry->dots = length <= 2 && strspn(name, ".") == length ? (unsigned char)length : 0;
        if (entry->dots == 2)
            leave_last_name(entry);
        if (length && !entry->dots) {
            if (layer.files_length + entry->length + length + 2 > PATH_MAX)
                return -ENAMETOOLONG;
            entry->path[entry->length] = '/';
            *(char *)mempcpy(entry->path + entry->length + 1, name, length) = '\0';
            entry->length += length + 1;
        }
        /* The kernel gives upper paths away, as the working folder or a script's name. */
        bool is_alias = strcmp(entry->path, layer.files) == 0;
        if (is_alias) {
            cut_to(entry, 0);
            entry->is_plain = false;
        }
        if ((entry->dots || is_alias) && !is_last)
            continue;
        if (!entry->length)
            stpcpy(entry->path, "/");
        long failure = look(entry, is_last);
        if (failure || !entry->exists)
            return failure ?: is_last ? 0 : -ENOENT;
        bool follows =
            !is_last || how & LOOKUP_FOLLOW || (entry->wants_folder && !(how & LOOKUP_NAME));
        if (!S_ISLNK(entry->status.st_mode) || !follows) {
            if (!is_last && !S_ISDIR(entry->status.st_mode))
                return -ENOTDIR;
            if (is_last)
                return 0;
            continue;
        }
        if ((failure = raw_read_link(entry->real, entry->target, PATH_MAX)) < 0)
            return failure;
        if (is_last && is_magic(entry, how)) {
            entry->is_magic = true;
            return 0;
        }
        if ((failure = ++links > MOST_LINKS ? -ELOOP : put_first(rest, entry->target, false)))
            return failure;
        leave_last_name(entry);
        if (*entry->target == '/')
            cut_to(entry, 0);
    }
}

long lookup(struct entry *entry, int folder_fd, const char *path, unsigned how)
{
    memset(&entry->exists, 0, sizeof *entry - offsetof(struct entry, exists));
    entry->real = entry->path = stpcpy(entry->upper, layer.files);
    entry->is_plain = true;
    entry->cut_at = SIZE_MAX;
    if (!path || !*path)
        return path ? -ENOENT : -EFAULT;
    struct rest rest;
    *(rest.at = rest.text + sizeof rest.text - 1) = '\0';
    long failure = put_first(&rest, path, false);
    if (!failure && *path != '/')
        failure = put_folder_first(&rest, folder_fd, entry->target);
    return failure ?: walk(entry, &rest, how);
}

long lookup_existing(struct entry *entry, int folder_fd, const char *path, unsigned how)
{
    long failure = lookup(entry, folder_fd, path, how);
    if (failure || !entry->exists)
        return failure ?: -ENOENT;
    return entry->wants_folder && !S_ISDIR(entry->status.st_mode) ? -ENOTDIR : 0;
}

long lookup_to_read(struct entry *entry, int folder_fd, const char **path, unsigned how)
{
    if (!layer_is_on())
        return 0;
    long failure = lookup_existing(entry, folder_fd, *path, how);
    if (entry->is_plain)
        return 0;
    *path = entry->real;
    return failure;
}

/* Apart, so that the common case needs little stack. */
__attribute__((noinline)) static uint64_t learn_folder(const char *path, size_t length)
{
    char folder[PATH_MAX];
    struct entry entry;
    if (length + 2 > sizeof folder)
        return NOT_PLAIN;
    stpcpy(mempcpy(folder, path, length), ".");
    /* Where a link in /proc leads can change at any time. */
    if (path_starts_with(folder, "/proc/") || path_starts_with(folder, "/dev/fd/"))
        return NOT_PLAIN;
    long failure = lookup_existing(&entry, AT_FDCWD, folder, LOOKUP_FOLLOW);
    return !entry.is_plain ? NOT_PLAIN : failure ? 0 : layer_folder_key(entry.path, entry.length);
}

bool lookup_is_plain(int folder_fd, const char *path)
{
    if (!path || layer.is_blind || layer.state->has_aliases ||
        (*path != '/' && folder_fd != AT_FDCWD))
        return false;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!*name || path_is_dots(name))
        return false;
    uint64_t seed = hash_add(layer.state->shape, *path == '/' ? 0 : working_folders);
    uint64_t key = path_hash(seed, path, (size_t)(name - path)), folder_key = recall(key);
    if (!folder_key)
        remember(key, folder_key = learn_folder(path, (size_t)(name - path)));
    return folder_key > NOT_PLAIN &&
           (!layer_may_have(MARK_WITHIN, folder_key) ||
            !layer_may_have(MARK_TOUCHED, layer_name_key(folder_key, name)));
}

void lookup_forget_working_folder(void)
{
    working_folders++;
}

enum zone lookup_zone(const struct entry *entry)
{
    if (entry->is_magic)
        return ZONE_THROUGH;
    bool is_lower = entry->real == entry->path && !entry->in_upper;
    return is_lower && !entry->is_cut_off && !entry->is_gone ? zones_find(entry->path)
                                                             : ZONE_PRIVATE;
}
