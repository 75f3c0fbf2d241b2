/* The folder that takes a program's writes, and what its processes share about it.
 *
 * The user's files are the *lower* side and the layer's the *upper*. What cannot be a file there is
 * a *mark*: a link named after a hash. A shared Bloom filter says which marks and upper files there
 * may be, so that what nobody has written to costs no system call. */
#pragma once

#include "common/hash.h"
#include "common/writes_layout.h"
#include "writes/base/path.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum {
    LAYER_ROOT_MAX = 512,
    LAYER_OWN_PATH_MAX = LAYER_ROOT_MAX + 80,
    LAYER_FILTER_WORDS = 1 << 15,
    LAYER_MOST_ITEMS = 256,
};

enum mark {
    /* In the filter alone. */
    MARK_TOUCHED = 't', /* a path that has an upper file or any mark */
    MARK_WITHIN = 'w',  /* a folder's path, if a name in it is touched */
    MARK_NAME = 'e',    /* the last name of a touched path */
    MARK_MERGED = 'f',  /* a lower folder's inode, if it has an upper one */
    /* Of paths. */
    MARK_GONE = 'g',    /* the lower file, and all below it, is out of sight */
    MARK_ADOPTED = 'a', /* a merged folder has the upper one's mode and owner */
    /* Of inodes. */
    MARK_COPY = 'c',       /* a lower file's copy, of which upper names are hard links */
    MARK_ATTRIBUTES = 'm', /* an empty file with a lower one's new mode, owner and times */
    MARK_ORIGIN = 'o',     /* of a copy: the lower file's device and inode */
    MARK_ADDRESS = 's',    /* of a socket: the path that it was bound to */
};

struct layer_state {
    _Atomic uint64_t is_ready;
    _Atomic uint64_t shape;  /* rises when a folder or a symbolic link goes or is replaced */
    _Atomic uint64_t copies; /* rises after each */
    _Atomic uint64_t eager_bytes;
    _Atomic uint64_t has_changes; /* some lower file is out of sight, or is seen otherwise */
    _Atomic uint64_t hides_ways;  /* that is so of a folder or a symbolic link */
    _Atomic uint64_t has_aliases; /* a changed file may have names that were never touched */
    _Atomic uint64_t has_stubs;
    alignas(64) _Atomic uint64_t filter[LAYER_FILTER_WORDS];
};

struct layer_item {
    enum writes_item kind;
    const char *path;
};

struct layer {
    bool has_started, is_on;
    bool is_blind; /* the state is this process's alone, so the filter is not asked */
    struct layer_state *state;
    const char *root;
    char files[LAYER_OWN_PATH_MAX];
    size_t files_length;
    struct layer_item items[LAYER_MOST_ITEMS + 1];
    /* Entries of the environment, for children that are given another; or "". */
    const char *variable, *uploads_variable;
    const char *library; /* as LD_PRELOAD names us */
};

extern struct layer layer;

/* Reads the environment. Other libraries' constructors may call a hook before ours has run. */
void layer_start(void);

static inline bool layer_is_on(void)
{
    if (__builtin_expect(!layer.has_started, 0))
        layer_start();
    return layer.is_on;
}

/* NULL if there is none. */
const char *layer_item(enum writes_item kind);

/* A path's key is made from its folder's, so that a folder is hashed once for all its files. */
static inline uint64_t layer_folder_key(const char *path, size_t length)
{
    return path_hash(0, path, length);
}

static inline uint64_t layer_name_key(uint64_t folder_key, const char *name)
{
    return path_hash(folder_key, name, strlen(name));
}

uint64_t layer_path_key(const char *path);

static inline uint64_t layer_inode_key(const struct stat *status)
{
    return hash_add(hash_add(0, status->st_dev), status->st_ino);
}

static inline uint64_t layer_bit(enum mark mark, uint64_t key)
{
    /* Every open or fstat asks for these, so they keep to the filter's first page. */
    bool is_hot =
        mark == MARK_WITHIN || mark == MARK_NAME || mark == MARK_ORIGIN || mark == MARK_ATTRIBUTES;
    return hash_add(key, mark) % (is_hot ? 8 * 4096 : 64 * LAYER_FILTER_WORDS);
}

static inline bool layer_may_have(enum mark mark, uint64_t key)
{
    uint64_t bit = layer_bit(mark, key);
    return layer.is_blind || layer.state->filter[bit / 64] >> bit % 64 & 1;
}

/* Whether the view only adds to the user's files, so that any which the kernel finds is right. */
static inline bool layer_only_adds(void)
{
    return !layer.is_blind && !layer.state->has_changes && !layer.state->has_stubs;
}

/* The same for one path, if its last name is no link. This needs nothing known of its folders. */
static inline bool layer_leaves_alone(const char *path)
{
    const char *slash = strrchr(path, '/');
    return !layer.state->hides_ways && !layer.state->has_aliases &&
           !layer_may_have(MARK_NAME, layer_name_key(0, slash ? slash + 1 : path));
}

/* Always before the thing itself is made. */
void layer_note(enum mark mark, uint64_t key);
void layer_note_path(const char *path);

struct own_path {
    char text[LAYER_OWN_PATH_MAX];
};

struct own_path layer_own_path(const char *name);
struct own_path layer_mark_path(enum mark mark, uint64_t key);

/* A name in the layer that no other thread uses, with nothing there. */
struct own_path layer_draft_path(void);

bool layer_has(enum mark mark, uint64_t key);
long layer_add(enum mark mark, uint64_t key, const char *text);

/* The path in the view, for one that may lie among the upper files. */
const char *layer_outer_path(const char *path);

/* Passes on the result of a write to the layer, and tells the command if the disk is full. */
long layer_checked(long result);
