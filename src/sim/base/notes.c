#include "sim/base/notes.h"

#include "sim/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* More than all the simulated libraries have functions. */
enum {
    SEEN_SLOTS = 8192
};

static const struct {
    const char *word;
    const char *before, *after; /* the message around the detail; NULL for none */
} kinds[] = {
    [NOTE_UNSUPPORTED] = {"unsupported", "", " is not modelled, and returns \"not supported\""},
    [NOTE_NOT_MODELLED] = {"not-modelled", "only estimated: ", ""},
    /* Most programs do these, and they matter only to the command, which reads the file. */
    [NOTE_BYTE_READ] = {"byte-read", NULL, NULL},
    [NOTE_GUESS_READ] = {"guess-read", NULL, NULL},
    [NOTE_FRAMEWORK] = {"framework", "",
                        " cannot be simulated. bsguard guards it on a real card: leave out --sim"},
    [NOTE_DATA_DEPENDENT] = {"data-dependent", "kernels do not run, so sizes that come from ",
                             " are guesses"},
    [NOTE_OUT_OF_STEP] = {"out-of-step",
                          "the ranks are in collectives of different sizes, where NCCL may hang",
                          ""},
    [NOTE_STATIC_RUNTIME] =
        {"static-runtime",
         "this program uses NVIDIA's own CUDA runtime, which runs only on NVIDIA's driver. It is "
         "probably linked statically, into the program (rebuild with nvcc -cudart shared) or into "
         "a library that is not simulated",
         ""},
};

/* A set of hashes with no lock, so that a fork can never leave it held. */
static bool first_time(enum note_kind kind, const char *detail)
{
    static _Atomic uint64_t seen[SEEN_SLOTS];
    uint64_t hash = 0xcbf29ce484222325 + kind;
    for (const char *c = detail; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
    hash += !hash;
    for (unsigned probe = 0; probe < SEEN_SLOTS; probe++) {
        _Atomic uint64_t *slot = &seen[(hash + probe) % SEEN_SLOTS];
        uint64_t found = atomic_load(slot);
        if (!found && atomic_compare_exchange_strong(slot, &found, hash))
            return true;
        if (found == hash)
            return false;
    }
    return false;
}

static void append_line(const char *name, const char *word, const char *detail)
{
    const char *folder = getenv("BSSIM_DIR");
    char path[PATH_MAX];
    if (!folder || !*folder || snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX)
        return;
    int file = files_open(path, O_WRONLY | O_APPEND | O_CREAT, 0666);
    if (file < 0)
        return;
    /* Short enough for one write, so that lines from several processes never mix. */
    dprintf(file, "%s%s%.400s\n", word, *detail ? " " : "", detail);
    close(file);
}

void note_once(enum note_kind kind, const char *detail)
{
    if (!detail)
        detail = "";
    if (!first_time(kind, detail))
        return;
    int saved_errno = errno;
    /* Scripts take an empty file of notes to mean that nothing fell short, so this one stays out.
     */
    append_line(kind == NOTE_GUESS_READ ? "guesses" : "notes", kinds[kind].word, detail);
    if (kinds[kind].before)
        dprintf(STDERR_FILENO, "bsguard simulator: %s%s%s\n", kinds[kind].before, detail,
                kinds[kind].after);
    errno = saved_errno;
}

void note_launch(void)
{
    static atomic_bool is_noted;
    if (atomic_load(&is_noted))
        return;
    int saved_errno = errno;
    append_line("launched", "launch", "");
    atomic_store(&is_noted, true);
    errno = saved_errno;
}

void note_once_by_word(const char *word, const char *detail)
{
    for (enum note_kind kind = 0; kind < NOTE_KINDS; kind++)
        if (strcmp(kinds[kind].word, word) == 0)
            note_once(kind, detail);
}
