#include "cli/writes/zones.h"

#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "common/sys.h"
#include "common/text.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

/* Each place is $VARIABLE and the rest of a path. The first whose variable is set counts. */
static const struct {
    enum writes_item kind;
    const char *places[5];
} caches[] = {
#define HUGGING_FACE(name) \
    "HF_HOME/" name, "XDG_CACHE_HOME/huggingface/" name, "HOME/.cache/huggingface/" name
    {WRITES_CACHE, {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", HUGGING_FACE("hub")}},
    {WRITES_CACHE, {"HF_XET_CACHE", HUGGING_FACE("xet")}},
    {WRITES_CACHE, {"TRANSFORMERS_CACHE"}},
    {WRITES_DATA, {"HF_DATASETS_CACHE", HUGGING_FACE("datasets")}},
    {WRITES_CACHE, {"TORCH_HOME/hub", "XDG_CACHE_HOME/torch/hub", "HOME/.cache/torch/hub"}},
    {WRITES_CACHE,
     {"TORCH_EXTENSIONS_DIR", "XDG_CACHE_HOME/torch_extensions", "HOME/.cache/torch_extensions"}},
    {WRITES_CACHE, {"TRITON_CACHE_DIR", "TRITON_HOME/.triton/cache", "HOME/.triton/cache"}},
    {WRITES_CACHE, {"CUDA_CACHE_PATH", "HOME/.nv/ComputeCache"}},
    {WRITES_CACHE, {"CUPY_CACHE_DIR", "HOME/.cupy/kernel_cache"}},
    {WRITES_CACHE, {"JAX_COMPILATION_CACHE_DIR"}},
#undef HUGGING_FACE
};

/* The mode of a folder that we made for a cache, for as long as nothing is in it. */
#define UNUSED_MODE (S_ISVTX | S_IRWXU)

/* The lock on each keeps another command from removing it. */
static struct held {
    char *path;
    int fd;
} * held;
static size_t held_count, held_capacity, holders;

static void add_resolved(struct zones *zones, enum writes_item kind, char *path)
{
    zones->items = xgrow(zones->items, zones->count, &zones->capacity, sizeof *zones->items);
    zones->items[zones->count++] = (struct zone){kind, path};
}

void zones_add(struct zones *zones, enum writes_item kind, const char *path)
{
    if (path && *path)
        add_resolved(zones, kind,
                     kind == WRITES_PYTHON ? xstrdup(path) : paths_resolve(path, NULL));
}

void zones_add_system(struct zones *zones, const struct env *env)
{
    const char *paths[] = {"/dev", "/dev/shm", "/proc", "/sys",
                           env_get(env, "CUDA_MPS_PIPE_DIRECTORY") ?: "/tmp/nvidia-mps"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (access(paths[i], F_OK) == 0)
            zones_add(zones, WRITES_THROUGH, paths[i]);
}

/* Removes the folders that we made for a cache, or if it was used makes them ordinary. */
static void release(const char *cache)
{
    mode_t mask = umask(0);
    umask(mask);
    for (char *path = strdupa(cache); *path; *strrchr(path, '/') = '\0') {
        struct stat status;
        if (lstat(path, &status))
            continue;
        if ((status.st_mode & ~S_ISGID) != (S_IFDIR | UNUSED_MODE) || status.st_uid != geteuid())
            return;
        int fd = sys_openat(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
        bool is_held = flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
        bool is_gone = !is_held && !rmdir(path);
        /* Only a used cache settles the folders above it, which other caches may share. */
        if (!is_held && !is_gone && !access(cache, F_OK))
            fchmod(fd, (ACCESSPERMS & ~mask) | (status.st_mode & S_ISGID));
        sys_close(fd);
        if (is_held)
            return;
    }
}

void zones_let_go(void)
{
    if (--holders)
        return;
    for (size_t i = 0; i < held_count; i++) {
        close(held[i].fd);
        release(held[i].path);
        free(held[i].path);
    }
    held_count = 0;
}

static int make_and_lock(const char *path)
{
    for (const char *end = path + paths_existing_length(path); *end;) {
        char *folder = xasprintf("%.*s", (int)((end = strchrnul(end + 1, '/')) - path), path);
        mkdir(folder, UNUSED_MODE);
        free(folder);
    }
    struct stat status;
    int fd = sys_openat(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    if (fd >= 0 && !(flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK) && !fstat(fd, &status) &&
        status.st_nlink)
        return fd;
    sys_close(fd);
    return -1;
}

static bool hold(const char *path)
{
    for (size_t i = 0; i < held_count; i++)
        if (strcmp(held[i].path, path) == 0)
            return true;
    int fd = make_and_lock(path);
    if (fd < 0 && (fd = make_and_lock(path)) < 0) /* another command may have been removing it */
        return false;
    held = xgrow(held, held_count, &held_capacity, sizeof *held);
    held[held_count++] = (struct held){xstrdup(path), fd};
    return true;
}

/* A cache that is set to the working folder, or above it, would leave nothing private. */
static bool holds_users_files(const char *cache, const struct env *env)
{
    const char *folders[] = {".", env_get(env, "HOME") ?: "/", env_get(env, "TMPDIR") ?: "/tmp"};
    bool holds = false;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char *folder = paths_resolve(folders[i], NULL);
        holds |= text_path_is_within(folder, cache);
        free(folder);
    }
    return holds;
}

static void add_cache(struct zones *zones, enum writes_item kind, char *named,
                      const struct env *env, bool must_exist)
{
    char *path = paths_resolve(named, env_get(env, "HOME"));
    bool is_covered = false;
    for (size_t i = 0; i < zones->count; i++)
        is_covered |= zones->items[i].kind == WRITES_THROUGH &&
                      text_path_is_within(path, zones->items[i].path);
    if (!is_covered && !holds_users_files(path, env) && (!must_exist || hold(path)))
        add_resolved(zones, kind, path);
    else
        free(path);
    free(named);
}

/* As Python's getpass and tempfile would have it. */
static char *inductors_cache(const struct env *env)
{
    if (env_get(env, "TORCHINDUCTOR_CACHE_DIR"))
        return xstrdup(env_get(env, "TORCHINDUCTOR_CACHE_DIR"));
    const char *user = env_get(env, "LOGNAME") ?: env_get(env, "USER");
    const struct passwd *account = user ? NULL : getpwuid(getuid());
    const char *folder = env_get(env, "TMPDIR") ?: "/tmp";
    return user || account ? xasprintf("%s/torchinductor_%s", folder, user ?: account->pw_name)
                           : xasprintf("%s/torchinductor_uid_%u", folder, getuid());
}

void zones_add_caches(struct zones *zones, const struct env *env, bool must_exist)
{
    holders += must_exist;
    for (size_t i = 0; i < sizeof caches / sizeof *caches; i++) {
        const char *const *place = caches[i].places, *value = NULL;
        for (; !value && place < caches[i].places + 5 && *place; place++) {
            char variable[32];
            snprintf(variable, sizeof variable, "%.*s", (int)strcspn(*place, "/"), *place);
            value = env_get(env, variable);
        }
        if (value)
            add_cache(zones, caches[i].kind, xasprintf("%s%s", value, strchrnul(place[-1], '/')),
                      env, must_exist);
    }
    add_cache(zones, WRITES_CACHE, inductors_cache(env), env, must_exist);
}

void zones_release_caches(const struct env *env)
{
    struct zones zones = {0};
    zones_add_caches(&zones, env, false);
    for (size_t i = 0; i < zones.count; i++)
        release(zones.items[i].path);
    zones_free(&zones);
}

void zones_pass_on(const struct zones *zones, struct env *env)
{
    struct xtext list;
    FILE *out = xtext_open(&list);
    for (const struct zone *zone = zones->items; zone < zones->items + zones->count; zone++) {
        fprintf(out, "%s%c", zone == zones->items ? "" : ":", zone->kind);
        for (const unsigned char *at = (unsigned char *)zone->path; *at; at++)
            fprintf(out, *at <= ' ' || *at > '~' || strchr(":%", *at) ? "%%%02X" : "%c", *at);
    }
    env_set(env, WRITES_VARIABLE, "%s", xtext_close(&list));
    free(list.text);
}

void zones_free(struct zones *zones)
{
    for (size_t i = 0; i < zones->count; i++)
        free(zones->items[i].path);
    free(zones->items);
}
