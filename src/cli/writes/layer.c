#include "cli/writes/layer.h"

#include "cli/base/files.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/base/scratch.h"
#include "common/size.h"
#include "common/sys.h"
#include "common/writes_layout.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#define LONGEST_PATH 400
#define LOOKS_FOR_HELPERS 50
#define BYTECODE_FOLDER "__pycache__"

struct inner_path {
    char text[LONGEST_PATH + 32];
};

static struct inner_path inside(const char *layer, const char *name)
{
    struct inner_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", layer, name);
    return path;
}

bool layer_is_inherited(void)
{
    const char *list = getenv(WRITES_VARIABLE);
    return list && *list == WRITES_LAYER && strstr(getenv("LD_PRELOAD") ?: "", WRITES_LIBRARY);
}

/* Returns 0 or an errno value. */
static int make_file(const char *layer, const char *name, uint64_t bytes)
{
    int fd = sys_openat(AT_FDCWD, inside(layer, name).text, O_RDWR | O_CREAT, 0600);
    int failure = fd < 0 ? errno : bytes ? sys_allocate(fd, 0, bytes) : 0;
    sys_close(fd);
    return failure;
}

char *layer_make(const char *parent, bool is_shared, struct error *error)
{
    static const char *const folders[] = {WRITES_FILES, WRITES_MARKS, WRITES_UNFINISHED,
                                          LAYER_UPLOADS};
    char *layer = scratch_make(parent, "writes", error);
    if (!layer)
        return NULL;
    int failure = strlen(layer) > LONGEST_PATH ? ENAMETOOLONG : make_file(layer, WRITES_ROOM, 0);
    for (size_t i = 0; !failure && i < sizeof folders / sizeof *folders; i++)
        failure = mkdir(inside(layer, folders[i]).text, 0700) ? errno : 0;
    if (!failure && (is_shared || !(failure = make_file(layer, WRITES_STATE, WRITES_STATE_BYTES))))
        return layer;
    error_set(error, "cannot keep the program's writes in %s: %s; %s names another place", layer,
              strerror(failure), parent ? "--output-dir" : "TMPDIR");
    scratch_remove(layer);
    free(layer);
    return NULL;
}

int layer_put_file(const char *layer, const char *path, const char *text, struct error *error)
{
    char *upper = xasprintf("%s%s", inside(layer, WRITES_FILES).text, path),
         *slash = strrchr(upper, '/');
    *slash = '\0';
    sys_make_folders(upper);
    *slash = '/';
    struct out_file file;
    struct stat status;
    int result = files_create(&file, upper, FILES_PRIVATE, error);
    if (!result) {
        fputs(text, file.stream);
        if (!stat(path, &status))
            fchmod(fileno(file.stream), status.st_mode & S_IRWXU);
        result = files_finish(&file, error);
    }
    free(upper);
    return result;
}

void layer_note_stop(const char *layer)
{
    make_file(layer, WRITES_STOPPED, 0);
}

/* libc's own writes pass no hook, so the disk is asked too. */
bool layer_is_full(const char *layer, struct error *error)
{
    struct statvfs disk;
    bool is_full = !statvfs(layer, &disk) && disk.f_blocks &&
                   (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < 64 * KIB;
    if (!is_full && access(inside(layer, WRITES_FULL).text, F_OK))
        return false;
    struct layer_weight weight = layer_weigh(layer);
    error_set(error,
              "the scratch disk of %.*s is full, with %s of the program's private writes%s%s; set "
              "TMPDIR (with --launcher, --output-dir) to a larger disk, or make writes real with "
              "--write-through PATH",
              (int)(strrchr(layer, '/') - layer), layer, size_text(weight.bytes).text,
              *weight.path ? ", most of them to " : "", weight.path);
    return true;
}

/* The path is the last folder of the user's, or the first new one, to hold nearly all. */
static struct layer_weight weigh(int above_fd, const char *name, const char *path)
{
    struct layer_weight all = {0}, heaviest = {0};
    struct stat status;
    if (strcmp(name, BYTECODE_FOLDER) == 0 || fstatat(above_fd, name, &status, AT_SYMLINK_NOFOLLOW))
        return all;
    all.bytes = (uint64_t)status.st_blocks * S_BLKSIZE;
    int fd = S_ISDIR(status.st_mode) ? sys_openat(above_fd, name, O_RDONLY | O_DIRECTORY, 0) : -1;
    DIR *list = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        char *below = xasprintf("%s/%s", path, entry->d_name);
        struct layer_weight part = weigh(fd, entry->d_name, below);
        all.bytes += part.bytes;
        heaviest = part.bytes > heaviest.bytes ? part : heaviest;
        free(below);
    }
    if (list)
        closedir(list);
    bool is_passed_on =
        *heaviest.path && heaviest.bytes >= all.bytes / 4 * 3 && !access(*path ? path : "/", F_OK);
    if (list && strlen(path) < sizeof all.path)
        stpcpy(all.path, is_passed_on ? heaviest.path : path);
    return all;
}

struct layer_weight layer_weigh(const char *layer)
{
    return weigh(AT_FDCWD, inside(layer, WRITES_FILES).text, "");
}

static size_t files_length;

/* Python checks such a file only against its source's time and size, so the source must be the real
 * one. The file was given its name once it was whole. */
static void publish_bytecode(const char *upper, const struct stat *status)
{
    const char *path = upper + files_length, *name = strrchr(path, '/') + 1;
    int folder_length = (int)(name - path) - (int)sizeof BYTECODE_FOLDER;
    char *source = xasprintf("%.*s%.*s.py", (int)files_length + folder_length, upper,
                             (int)strcspn(name, "."), name);
    struct out_file file;
    if (access(source, F_OK) && !access(source + files_length, F_OK)) {
        mkdir(strndupa(path, (size_t)(name - path)), 0777);
        int fd = sys_openat(AT_FDCWD, upper, O_RDONLY | O_NOFOLLOW, 0);
        if (fd >= 0 && !files_create(&file, path, FILES_REPLACE, &(struct error){0})) {
            fchmod(fileno(file.stream), status->st_mode & DEFFILEMODE);
            if (sendfile(fileno(file.stream), fd, NULL, (size_t)status->st_size) != status->st_size)
                unlink(file.draft);
            files_finish(&file, &(struct error){0});
        }
        sys_close(fd);
    }
    free(source);
}

/* Leaves what the user would call the program's output. */
static int tidy(const char *upper, const struct stat *status, int type, struct FTW *place)
{
    const char *path = upper + files_length;
    bool is_bytecode = type == FTW_F && !fnmatch("*/" BYTECODE_FOLDER "/*.pyc", path, 0);
    if (is_bytecode && !fnmatch("*-packages/*", path, 0) &&
        !strncmp(upper + place->base - sizeof BYTECODE_FOLDER, BYTECODE_FOLDER,
                 strlen(BYTECODE_FOLDER)))
        publish_bytecode(upper, status);
    if (is_bytecode)
        unlink(upper);
    if (type == FTW_DP &&
        (!*path || !access(path, F_OK) || !strcmp(upper + place->base, BYTECODE_FOLDER)))
        rmdir(upper);
    return 0;
}

static void tidy_files(const char *layer)
{
    struct inner_path files = inside(layer, WRITES_FILES);
    files_length = strlen(files.text);
    nftw(files.text, tidy, 16, FTW_DEPTH | FTW_PHYS);
}

void layer_drop(const char *layer)
{
    if (layer)
        tidy_files(layer);
    scratch_remove(layer);
}

char *layer_keep(const char *layer)
{
    static const char *const own[] = {WRITES_MARKS, WRITES_UNFINISHED, WRITES_STATE,
                                      WRITES_ROOM,  WRITES_FULL,       WRITES_TEMPORARY};
    if (!layer)
        return NULL;
    /* What the program has left running may still write. Its helpers end a moment after it. */
    bool is_in_use;
    for (int look = 0; (is_in_use = scratch_is_in_use(layer)) && look < LOOKS_FOR_HELPERS; look++)
        sys_sleep(20 * MS_NS);
    if (is_in_use) {
        scratch_keep(layer);
        return xstrdup(layer);
    }
    tidy_files(layer);
    scratch_remove_adopted(layer);
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        paths_remove_tree(inside(layer, own[i]).text);
    rmdir(inside(layer, LAYER_UPLOADS).text);
    scratch_keep(layer);
    if (!rmdir(layer))
        return NULL;
    /* Not named like scratch, which people clear away. */
    char *kept = xasprintf("%.*skept-by-bsguard%s", (int)(basename(layer) - layer), layer,
                           strrchr(layer, '-'));
    if (!rename(layer, kept))
        return kept;
    free(kept);
    return xstrdup(layer);
}
