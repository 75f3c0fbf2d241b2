/* Finds the command's own files and the user's program, and makes and removes folders. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>

enum own_file {
    OWN_COMMAND,
    OWN_SHIM,      /* libbsguard.so beside the command, or ../lib/libbsguard.so */
    OWN_TORCH,     /* libbsguard-torch.so, or ../lib/bsguard/libbsguard-torch.so */
    OWN_WRITES,    /* libbsguard-writes.so beside that */
    OWN_SIMULATOR, /* sim/, or ../lib/bsguard/sim/ */
    OWN_STARTUP,   /* python/bsguard/startup/site/ beside that */
    OWN_UPLOADS,   /* python/bsguard/uploads/table.txt */
    OWN_WORKLOADS, /* workloads/, or ../lib/bsguard/workloads/ */
};

/* A wheel has no workloads, and keeps the rest in ../libexec/bsguard/. */
bool paths_is_shipped(enum own_file file);

/* The absolute path of a shipped file, which the caller frees; NULL if the file is missing. */
char *paths_own(enum own_file file, struct error *error);

/* Whether a library is AddressSanitizer's, which insists on being loaded first. */
bool paths_is_asan(const char *library);

/* Looks `name` up as execvp would. Returns 0 and a path to free, or else EXIT_CANNOT_RUN or
 * EXIT_NOT_FOUND. `search_path` may be NULL. */
int paths_find_program(const char *name, const char *search_path, char **path, struct error *error);

/* TMPDIR, or /tmp. */
const char *paths_temporary(void);

#define PATHS_FOLDER_PREFIX "bsguard-"

/* A new private folder named bsguard-PURPOSE-XXXXXX in `parent`, or in TMPDIR if that is NULL. */
char *paths_make_folder(const char *parent, const char *purpose, struct error *error);

/* As realpath, for a path whose end need not exist. A first ~ is `home`, unless that is NULL. The
 * caller frees it. */
char *paths_resolve(const char *path, const char *home);

/* The length of an absolute path's longest start that is a folder; zero for the root. */
size_t paths_existing_length(const char *path);

/* Follows no symlink and crosses no mount point. */
void paths_remove_tree(const char *folder);
