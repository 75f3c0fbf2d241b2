/* What the command and libbsguard-writes.so agree on: a layer's folder, and BSGUARD_WRITES. */
#pragma once

#define WRITES_LIBRARY "libbsguard-writes.so"
#define WRITES_VARIABLE "BSGUARD_WRITES"
#define WRITES_UPLOADS_VARIABLE "BSGUARD_UPLOADS"

/* In the layer's folder. */
#define WRITES_FILES "files"   /* what was written, each file under its whole path */
#define WRITES_MARKS "marks"   /* the library's own */
#define WRITES_TEMPORARY "tmp" /* for static programs */
#define WRITES_STATE "state"   /* zeros; left out if the processes may be on several machines */
#define WRITES_STATE_BYTES (260 << 10)
#define WRITES_ROOM "room" /* renamed to the next when the disk fills, which takes no room */
#define WRITES_FULL "full"
/* Links named PID-INODE, to the files that were made in a cache and have not been closed. */
#define WRITES_UNFINISHED "unfinished"
#define WRITES_STOPPED "stopped" /* closing a file no longer shows that it is whole */

/* In the simulator's folder, from the first kernel launch. */
#define WRITES_LAUNCHED "launched"

/* The variable is a list with colons. Each item is one of these letters and a real, absolute path,
 * in which %XX stands for a byte. */
enum writes_item {
    WRITES_LAYER = 'L',     /* without it, every write is real */
    WRITES_PYTHON = 'P',    /* a folder to keep on PYTHONPATH */
    WRITES_SIMULATOR = 'S', /* its folder */
    WRITES_THROUGH = 'T',   /* writes here and below are real */
    WRITES_CACHE = 'C',     /* the same, and unfinished files are listed */
    WRITES_DATA = 'D',      /* a cache that is private once the simulator has launched a kernel */
    WRITES_OWN = 'O',       /* a folder in which ledgers and traces are real, and nothing else */
};
