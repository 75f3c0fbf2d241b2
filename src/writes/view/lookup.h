/* Finds what a path means in the merged view.
 *
 * An upper file hides a lower one, and two folders are merged. A lower file that was renamed is not
 * copied: its new name is a *stub*, a symbolic link that is recognised by the start of its text. */
#pragma once

#include "writes/base/layer.h"
#include "writes/base/zones.h"

#include <fcntl.h>

#define STUB_PREFIX "/././."

enum {
    LOOKUP_FOLLOW = 1,
    LOOKUP_NAME = 2,  /* the last link is not followed even before a slash */
    LOOKUP_WRITE = 4, /* nor is a link in /proc a way to write to a lower file */
};

struct entry {
    char upper[PATH_MAX];
    char *path;       /* in the view, with no link in it; the end of `upper` */
    const char *real; /* where the file is, or `path` if there is none */
    char target[PATH_MAX];

    bool exists;
    struct stat status; /* of `real`, with what was changed of a lower file's attributes */
    bool in_upper;
    bool in_lower;    /* a lower file of this name is in sight, or only behind the upper one */
    bool is_merged;   /* both are folders, and `real` is the lower */
    bool is_borrowed; /* `real` is the user's, and must not be changed */
    bool is_stub;
    bool is_gone;       /* it has that mark */
    bool is_cut_off;    /* its folder has no lower side */
    bool is_magic;      /* `real` is a link in /proc that only the kernel can follow */
    bool is_plain;      /* the kernel would make the same of the path, even if that is an error */
    bool wants_folder;  /* the path ended with a slash */
    unsigned char dots; /* or with so many of these */
    size_t length, cut_at; /* of `path`, and of its shortest start that has no lower side */
};

/* Succeeds if only the last name is missing. */
long lookup(struct entry *entry, int folder_fd, const char *path, unsigned how);

/* The same, but the file must exist. */
long lookup_existing(struct entry *entry, int folder_fd, const char *path, unsigned how);

static inline unsigned lookup_how(int at_flags)
{
    return at_flags & AT_SYMLINK_NOFOLLOW ? 0 : LOOKUP_FOLLOW;
}

/* For a call that changes nothing: the path to give the kernel beside `folder_fd`. */
long lookup_to_read(struct entry *entry, int folder_fd, const char **path, unsigned how);

/* With no system call, as a rule: whether the kernel will find what the view holds, provided that
 * the last name is not followed. */
bool lookup_is_plain(int folder_fd, const char *path);

void lookup_forget_working_folder(void);

/* Where a write to this name goes. */
enum zone lookup_zone(const struct entry *entry);

/* Puts what was changed of a lower file's attributes into its status. False if nothing was. */
bool lookup_attributes(struct stat *status);
