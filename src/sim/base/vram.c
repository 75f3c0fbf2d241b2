#include "sim/base/vram.h"

#include "sim/base/clock.h"
#include "sim/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define VRAM_FORMAT 0x314d49535342 /* "BSSIM1" */

static int kept_file = -1;
static ino_t kept_inode;

static _Noreturn void fail(const char *cause)
{
    dprintf(STDERR_FILENO, "bsguard simulator: %s/cards: %s (%m)\n", settings_get()->folder, cause);
    _exit(125);
}

/* Opened afresh each time, because the host program may close any descriptor we keep. */
static int open_file(int flags)
{
    char path[PATH_MAX + 8];
    if (!*settings_get()->folder)
        return -1;
    snprintf(path, sizeof path, "%s/cards", settings_get()->folder);
    return files_open(path, O_RDWR | flags, 0666);
}

static bool lock_slot(int file, uint64_t index, short type)
{
    struct flock lock = {.l_type = type, .l_start = (off_t)index, .l_len = 1};
    return !fcntl(file, F_OFD_SETLK, &lock);
}

static void raise_to(_Atomic uint64_t *value, uint64_t least)
{
    uint64_t seen = *value;
    while (seen < least && !atomic_compare_exchange_weak(value, &seen, least)) {
    }
}

struct vram *vram_open(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS, file = open_file(O_CREAT);
    if (*settings_get()->folder) {
        struct stat status;
        if (file < 0 || fstat(file, &status))
            fail("cannot open");
        errno = EINVAL;
        if (status.st_size && status.st_size != sizeof(struct vram))
            fail("not written by this version of the simulator");
        if (ftruncate(file, sizeof(struct vram)))
            fail("cannot create");
        flags = MAP_SHARED;
    }
    struct vram *vram = mmap(NULL, sizeof *vram, PROT_READ | PROT_WRITE, flags, file, 0);
    if (vram == MAP_FAILED)
        fail("cannot map");
    if (file >= 0)
        close(file);
    uint64_t format = 0;
    if (!atomic_compare_exchange_strong(&vram->format, &format, VRAM_FORMAT) &&
        format != VRAM_FORMAT)
        fail("not written by this version of the simulator");
    return vram;
}

/* The caller holds the slot's lock, which proves that its owner is gone. */
static void bury(struct vram_slot *slot)
{
    if (!slot->pid)
        return;
    uint64_t now_ns = clock_now_ns(), unset = 0, linger_ms = settings_get()->linger_ms;
    if (slot->linger_ms > linger_ms)
        linger_ms = slot->linger_ms;
    atomic_compare_exchange_strong(&slot->returns_ns, &unset, now_ns + linger_ms * 1000000);
    bool due = !linger_ms || now_ns >= slot->returns_ns;
    for (struct vram_share *share = slot->shares; share < slot->shares + SIM_MAX_CARDS; share++) {
        share->held_bytes = share->contexts = 0;
        if (due)
            share->claimed_bytes = share->resident_bytes = 0;
    }
    if (due)
        slot->pid = 0;
}

/* A mapping keeps the lock through a closed descriptor and is not inherited by a fork. On
 * overlayfs it does not keep the lock, so there the descriptor has to stay. */
static void hold_lock(int file)
{
    struct statfs filesystem;
    struct stat status;
    if (!fstatfs(file, &filesystem) && filesystem.f_type == OVERLAYFS_SUPER_MAGIC &&
        !fstat(file, &status)) {
        kept_inode = status.st_ino;
        kept_file = file;
        return;
    }
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0);
    if (page == MAP_FAILED || madvise(page, 1, MADV_DONTFORK))
        fail("cannot map");
    close(file);
}

void vram_after_fork(void)
{
    struct stat status;
    if (kept_file >= 0 && !fstat(kept_file, &status) && status.st_ino == kept_inode)
        close(kept_file);
    kept_file = -1;
}

struct vram_slot *vram_join(struct vram *vram)
{
    int file = open_file(0);
    if (file < 0 && *settings_get()->folder)
        fail("cannot open");
    for (uint64_t index = 0; index < VRAM_SLOTS; index++) {
        struct vram_slot *slot = &vram->slots[index];
        if (file >= 0 && !lock_slot(file, index, F_WRLCK))
            continue;
        bury(slot);
        if (slot->pid) {
            lock_slot(file, index, F_UNLCK);
            continue;
        }
        slot->returns_ns = 0;
        slot->linger_ms = settings_get()->linger_ms;
        slot->pid = getpid();
        raise_to(&vram->slots_used, index + 1);
        if (file >= 0)
            hold_lock(file);
        return slot;
    }
    fail("no slot for another process");
}

void vram_reap(struct vram *vram, const struct vram_slot *self)
{
    int file = -1, saved_errno = errno;
    for (uint64_t index = 0; index < vram->slots_used; index++) {
        struct vram_slot *slot = &vram->slots[index];
        if (slot == self || !slot->pid)
            continue;
        if (file < 0 && (file = open_file(0)) < 0)
            break;
        /* Shared, so that one reaper does not make the slot look alive to another. */
        if (lock_slot(file, index, F_RDLCK)) {
            bury(slot);
            lock_slot(file, index, F_UNLCK);
        }
    }
    if (file >= 0)
        close(file);
    errno = saved_errno;
}

static uint64_t sum(const struct vram *vram, int card, size_t field)
{
    uint64_t bytes = 0;
    for (uint64_t index = 0, used = vram->slots_used; index < used; index++)
        bytes += *(_Atomic uint64_t *)((char *)&vram->slots[index].shares[card] + field);
    return bytes;
}

uint64_t vram_resident_bytes(const struct vram *vram, int card)
{
    return sum(vram, card, offsetof(struct vram_share, resident_bytes));
}

uint64_t vram_held_bytes(const struct vram *vram, int card)
{
    return sum(vram, card, offsetof(struct vram_share, held_bytes));
}

static bool try_claim(struct vram *vram, struct vram_share *share, int card, uint64_t bytes)
{
    share->claimed_bytes += bytes;
    if (sum(vram, card, offsetof(struct vram_share, claimed_bytes)) >
        settings_get()->memory_bytes) {
        share->claimed_bytes -= bytes;
        return false;
    }
    share->resident_bytes += bytes;
    return true;
}

/* Racing claims can reject each other, so the losers try again one at a time. */
static bool claim_in_turn(struct vram *vram, struct vram_slot *self, int card, uint64_t bytes)
{
    int saved_errno = errno, file = open_file(0);
    if (file >= 0)
        flock(file, LOCK_EX);
    bool granted = false;
    for (int attempt = 0; attempt < 50 && !granted; attempt++) {
        if (attempt)
            usleep(1000);
        vram_reap(vram, self);
        if (vram_resident_bytes(vram, card) + bytes > settings_get()->memory_bytes)
            break;
        granted = try_claim(vram, &self->shares[card], card, bytes);
    }
    if (file >= 0) {
        flock(file, LOCK_UN); /* closing is not enough if another thread has forked */
        close(file);
    }
    errno = saved_errno;
    return granted;
}

/* A sum that overlaps a release could count memory twice as it changes hands. */
static void update_peak(struct vram *vram, const struct vram_slot *self, int card)
{
    if (vram_held_bytes(vram, card) <= vram->peak_bytes[card])
        return;
    vram_reap(vram, self);
    uint64_t releases, bytes;
    do {
        releases = vram->releases;
        bytes = vram_held_bytes(vram, card);
    } while (releases != vram->releases);
    raise_to(&vram->peak_bytes[card], bytes);
}

bool vram_take(struct vram *vram, struct vram_slot *self, int card, enum vram_use use,
               uint64_t bytes)
{
    struct vram_share *share = &self->shares[card];
    if (!bytes)
        return true;
    if (use != VRAM_MANAGED &&
        (bytes > settings_get()->memory_bytes ||
         !(try_claim(vram, share, card, bytes) || claim_in_turn(vram, self, card, bytes))))
        return false;
    if (use != VRAM_OVERHEAD) {
        share->held_bytes += bytes;
        update_peak(vram, self, card);
    }
    return true;
}

void vram_give(struct vram *vram, struct vram_slot *self, int card, enum vram_use use,
               uint64_t bytes)
{
    struct vram_share *share = &self->shares[card];
    if (use != VRAM_OVERHEAD) {
        share->held_bytes -= bytes;
        vram->releases++;
    }
    if (use != VRAM_MANAGED) {
        share->resident_bytes -= bytes;
        share->claimed_bytes -= bytes;
    }
}
