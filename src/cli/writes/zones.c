#include "cli/writes/zones.h"

#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "common/sys.h"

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

/* A cache that was empty or missing. Its lock keeps another command from removing it. */
static struct held {
    char *path;
    size_t found_length; /* of its start that was there before */
    int fd;
} * held;
static size_t held_count, held_capacity;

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

static void remove_empty_caches(void)
{
    while (held_count) {
        struct held *cache = &held[--held_count];
        bool is_free = !flock(cache->fd, LOCK_EX | LOCK_NB);
        while (is_free && strlen(cache->path) > cache->found_length && !rmdir(cache->path))
            *strrchr(cache->path, '/') = '\0';
    }
}

static bool hold(const char *path)
{
    for (size_t i = 0; i < held_count; i++)
        if (strcmp(held[i].path, path) == 0)
            return true;
    struct held cache = {xstrdup(path), paths_existing_length(path), -1};
    sys_make_folders(cache.path);
    if ((cache.fd = sys_openat(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0)) < 0) {
        free(cache.path);
        return false;
    }
    flock(cache.fd, LOCK_SH | LOCK_NB);
    if (!held_count)
        atexit(remove_empty_caches);
    held = xgrow(held, held_count, &held_capacity, sizeof *held);
    held[held_count++] = cache;
    return true;
}

/* A cache that is set to the working folder, or above it, would leave nothing private. */
static bool holds_users_files(const char *cache, const struct env *env)
{
    const char *folders[] = {".", env_get(env, "HOME") ?: "/", env_get(env, "TMPDIR") ?: "/tmp"};
    bool holds = false;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char *folder = paths_resolve(folders[i], NULL);
        holds |= paths_is_within(folder, cache);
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
        is_covered |=
            zones->items[i].kind == WRITES_THROUGH && paths_is_within(path, zones->items[i].path);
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
