#include "cli/job/snapshot.h"

#include "cli/base/memory.h"
#include "cli/job/job.h"
#include "common/ledger_slot.h"
#include "common/size.h"
#include "common/sys.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    if (a->used_bytes != b->used_bytes)
        return a->used_bytes > b->used_bytes ? -1 : 1;
    return (int)a->slot - (int)b->slot;
}

static bool is_cuda_process(const struct ledger_slot *slot)
{
    return slot->pid && !(slot->flags & SLOT_NVML_ONLY);
}

static void read_members(const struct ledger *ledger, unsigned device, struct snapshot_entry *entry,
                         uint32_t slot_count)
{
    struct device_usage *usage = &entry->usage.devices[device];
    struct member *first = entry->members + entry->member_count, *end = first;
    uint32_t own_namespace = sys_pid_namespace();
    uint64_t lowest_limit_bytes = 0;
    for (uint32_t i = 0; i < slot_count; i++) {
        const struct ledger_slot *slot = &ledger->slots[i];
        const struct ledger_cell *cell = &ledger->cells[usage->index][i];
        uint64_t limit_bytes = cell->limit_bytes, peak_bytes = cell->peak_bytes;
        /* A process that holds nothing anywhere is listed all the same, under a lone device. */
        if (!is_cuda_process(slot) ||
            !(cell->settled_bytes || peak_bytes || limit_bytes || entry->usage.device_count == 1))
            continue;
        *end = (struct member){
            .slot = i,
            .device = device,
            .pid = slot->pid,
            .pid_namespace = slot->pid_namespace,
            .other_namespace =
                slot->pid_namespace && own_namespace && slot->pid_namespace != own_namespace,
            .uid = slot->uid,
            .used_bytes = cell->settled_bytes,
            .overhead_bytes = cell->overhead_bytes,
            .peak_bytes = peak_bytes,
            .refusals = slot->refusals,
        };
        memcpy(end->command, slot->command, sizeof end->command - 1);
        memcpy(end->job, slot->job, sizeof end->job - 1);
        end++;
        if (limit_bytes && limit_bytes <= SIZE_MAX_BYTES &&
            (!lowest_limit_bytes || limit_bytes < lowest_limit_bytes))
            lowest_limit_bytes = limit_bytes;
    }
    /* The ledger's own figure may be that of a member long gone. */
    if (entry->place.kind == PLACE_JOB && end != first)
        usage->limit_bytes = lowest_limit_bytes;
    qsort(first, (size_t)(end - first), sizeof *first, compare_members);
    entry->member_count += (size_t)(end - first);
}

/* In a job, what its holder has on the card; in a group, the unspent part of its jobs' promises. */
static uint64_t reserved_bytes(const struct ledger *ledger, const struct device_usage *device)
{
    if (!ledger->devices[device->index].has_promises)
        return ledger->devices[device->index].ballast_bytes;
    uint64_t bytes =
        ledger_sum_promised(ledger, device->index, (struct ledger_count){.settled = true});
    return bytes > device->used_bytes ? bytes - device->used_bytes : 0;
}

void snapshot_read_entry(const struct ledger_file *file, struct snapshot_entry *entry)
{
    const struct ledger *ledger = file->ledger;
    *entry = (struct snapshot_entry){.place = file->place,
                                     .quota = quota_read(&ledger->head),
                                     .owner = snapshot_owner(&file->place)};
    usage_read(file, &entry->usage);

    struct stat status;
    if (stat(place_path(&file->place).text, &status) == 0) {
        entry->shared = status.st_mode & S_IWGRP;
        entry->is_for_everyone = status.st_mode & S_IWOTH;
        entry->gid = status.st_gid;
    }

    uint32_t slot_count = ledger_slots_used(ledger);
    for (uint32_t i = 0; i < slot_count; i++)
        entry->process_count += is_cuda_process(&ledger->slots[i]);
    entry->members = xcalloc(slot_count * entry->usage.device_count + 1, sizeof *entry->members);
    for (unsigned i = 0; i < entry->usage.device_count; i++) {
        entry->reserved_bytes[i] = reserved_bytes(ledger, &entry->usage.devices[i]);
        read_members(ledger, i, entry, slot_count);
    }
}

struct visit {
    struct snapshot *snapshot;
    enum place_kind kind;
    size_t entry_capacity, problem_capacity;
};

static void visit_place(const struct place *place, void *context)
{
    struct visit *visit = context;
    struct snapshot *to = visit->snapshot;
    if (place->kind != visit->kind)
        return;
    struct ledger_file file;
    struct error error;
    int result = ledger_open(&file, place, LEDGER_EXISTING, NULL, &error);
    if (result == 0 && (result = ledger_check_locks(&file, &error)) == 0) {
        to->entries =
            xgrow(to->entries, to->entry_count, &visit->entry_capacity, sizeof *to->entries);
        snapshot_read_entry(&file, &to->entries[to->entry_count++]);
    }
    if (result && result != LEDGER_MISSING) {
        to->problems =
            xgrow(to->problems, to->problem_count, &visit->problem_capacity, sizeof *to->problems);
        to->problems[to->problem_count++] = xstrdup(error.message);
    }
    ledger_close(&file);
}

int snapshot_add(struct snapshot *snapshot, enum place_kind kind, struct span folder,
                 struct error *error)
{
    struct visit visit = {snapshot, kind, snapshot->entry_count, snapshot->problem_count};
    char path[PLACE_FOLDER_MAX];
    if (place_folder(folder, path, error) || usage_each_place(path, visit_place, &visit, error))
        return -1;
    place_private_folder(PLACE_MEMORY, path);
    return kind == PLACE_JOB && !folder.length ? usage_each_place(path, visit_place, &visit, error)
                                               : 0;
}

static const struct snapshot_entry *find_job(const struct snapshot *snapshot, const char *name)
{
    for (size_t i = 0; i < snapshot->entry_count; i++) {
        const struct snapshot_entry *entry = &snapshot->entries[i];
        if (entry->place.kind == PLACE_JOB && strcmp(entry->place.name, name) == 0)
            return entry;
    }
    return NULL;
}

static bool has_same_limit(const struct snapshot_entry *job, const struct device_usage *device)
{
    for (unsigned i = 0; job && i < job->usage.device_count; i++)
        if (uuid_equals(&job->usage.devices[i].uuid, &device->uuid))
            return job->usage.devices[i].limit_bytes == device->limit_bytes;
    return false;
}

/* `bsguard run --job NAME` also keeps a ledger of its own, which says nothing that NAME's does not.
 */
static bool is_twin(const struct snapshot *snapshot, const struct snapshot_entry *entry)
{
    if (entry->place.kind != PLACE_JOB || !job_is_named_by_run(entry->place.name))
        return false;
    for (size_t i = 0; i < entry->member_count; i++) {
        const struct member *member = &entry->members[i];
        if (strcmp(member->job, entry->members[0].job) != 0 ||
            strcmp(member->job, entry->place.name) == 0 ||
            !has_same_limit(find_job(snapshot, member->job), &entry->usage.devices[member->device]))
            return false;
    }
    return entry->member_count > 0;
}

void snapshot_drop_twins(struct snapshot *snapshot)
{
    for (size_t i = snapshot->entry_count; i-- > 0;) {
        struct snapshot_entry *entry = &snapshot->entries[i];
        if (!is_twin(snapshot, entry))
            continue;
        free(entry->members);
        memmove(entry, entry + 1, (--snapshot->entry_count - i) * sizeof *entry);
    }
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->entry_count; i++)
        free(snapshot->entries[i].members);
    for (size_t i = 0; i < snapshot->problem_count; i++)
        free(snapshot->problems[i]);
    free(snapshot->entries);
    free(snapshot->problems);
    *snapshot = (struct snapshot){0};
}

uint64_t snapshot_most_used_bytes(const struct snapshot_entry *entry)
{
    uint64_t most = 0;
    for (unsigned i = 0; i < entry->usage.device_count; i++)
        if (entry->usage.devices[i].used_bytes > most)
            most = entry->usage.devices[i].used_bytes;
    return most;
}

uint64_t snapshot_total_used_bytes(const struct snapshot_entry *entry)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < entry->usage.device_count; i++)
        sum += entry->usage.devices[i].used_bytes;
    return sum;
}

uint32_t snapshot_owner(const struct place *place)
{
    struct place_path path = place_path(place);
    struct ledger_head head = {0};
    struct stat status;
    uint32_t owner = lstat(path.text, &status) ? geteuid() : status.st_uid;
    int fd = sys_openat(AT_FDCWD, path.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd >= 0 && pread(fd, &head, sizeof head, 0) == sizeof head && head.owner &&
        memcmp(head.magic, LEDGER_MAGIC, sizeof head.magic) == 0)
        owner = head.owner - 1;
    sys_close(fd);
    return owner;
}

const char *snapshot_shared_with(const struct snapshot_entry *entry)
{
    return entry->is_for_everyone ? "everyone"
           : entry->shared        ? snapshot_group_name(entry->gid)
                                  : NULL;
}

/* The last answer is kept, because on a cluster each look-up may be a trip to LDAP. */
const char *snapshot_user_name(uint32_t uid)
{
    static char *name;
    static uint32_t named;
    if (!name || named != uid) {
        const struct passwd *user = getpwuid(uid);
        free(name);
        name = user ? xstrdup(user->pw_name) : xasprintf("%u", uid);
        named = uid;
    }
    return name;
}

const char *snapshot_group_name(uint32_t gid)
{
    static char number[16];
    const struct group *group = getgrgid(gid);
    snprintf(number, sizeof number, "%u", gid);
    return group ? group->gr_name : number;
}
