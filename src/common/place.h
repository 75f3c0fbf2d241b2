/* Where a ledger lives, and whether that folder and file can be trusted. */
#pragma once

#include "common/error.h"
#include "common/text.h"

#include <sys/stat.h>

/* The parents of the default folders. A logout empties the second, so it is only for jobs for which
 * the first has no room. */
#define PLACE_DISK "/var/tmp"
#define PLACE_MEMORY "/dev/shm"

/* systemd-tmpfiles ages out no file that has this bit. */
#define PLACE_LASTING S_ISVTX

/* The mode of a folder whose ledgers are open to every user. */
#define PLACE_EVERYONES (S_ISGID | S_ISVTX | ACCESSPERMS)

/* Set by the commands with which root looks after other users' private ledgers. */
extern bool place_serves_root;

enum {
    PLACE_NAME_MAX = 80,
    PLACE_FOLDER_MAX = 1024
};

enum place_kind {
    PLACE_JOB = 1,
    PLACE_GROUP = 2,
};

struct place {
    enum place_kind kind;
    char name[PLACE_NAME_MAX + 1];     /* as the user wrote it */
    char file[3 * PLACE_NAME_MAX + 8]; /* "job-NAME" or "group-NAME", escaped */
    char folder[PLACE_FOLDER_MAX];     /* absolute */
};

const char *place_kind_name(enum place_kind kind);

/* Any text of 1 to PLACE_NAME_MAX bytes with no control characters. */
int place_check_name(struct span name, struct error *error);

/* `chosen` is BSGUARD_DIR; if it is empty, the user's private folder on disk is used. */
int place_folder(struct span chosen, char folder[PLACE_FOLDER_MAX], struct error *error);

void place_private_folder(const char *parent, char folder[PLACE_FOLDER_MAX]);
bool place_is_private(const char *folder);

bool place_is_on_network(const char *folder);

int place_init(struct place *place, enum place_kind kind, struct span name, struct span folder,
               struct error *error);

/* The reverse, for a file seen in a folder. False if it is not named like a ledger. */
bool place_from_file(struct place *place, struct span folder, struct span file);

struct place_path {
    char text[sizeof(((struct place *)0)->folder) + sizeof(((struct place *)0)->file)];
};

struct place_path place_path(const struct place *place);

bool place_equals(const struct place *a, const struct place *b);

/* Returns a descriptor of the folder, after refusing a symlink or a stranger's folder. On failure
 * errno is ENOENT only if the folder is missing. */
int place_open_folder(const char *folder, bool create, struct error *error);

/* Refuses a file that is a stranger's, unless it was shared with one of our Unix groups or lies in
 * a folder that is everyone's. */
int place_check_file(const struct place *place, const struct stat *file, struct error *error);

/* Makes a new file private, or in a setgid folder open to whoever can write there. */
void place_set_access(int folder_fd, int file_fd);

/* Writes all but letters, digits and "._-" as %XX. False if `out` is too small. */
bool place_escape(struct span text, char *out, size_t size);
bool place_unescape(struct span text, char *out, size_t size);
