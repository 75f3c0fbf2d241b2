#include "cli/top/snapshot.h"

#include "cli/memory.h"
#include "cli/output.h"
#include "common/ledger_slot.h"
#include "common/size.h"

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
    uint32_t own_namespace = ledger_pid_namespace();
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
    if (!entry->quota_bytes && end != first)
        usage->limit_bytes = lowest_limit_bytes;
    qsort(first, (size_t)(end - first), sizeof *first, compare_members);
    entry->member_count += (size_t)(end - first);
}

void snapshot_read_entry(const struct ledger_file *file, struct snapshot_entry *entry)
{
    const struct ledger *ledger = file->ledger;
    *entry = (struct snapshot_entry){.place = file->place, .quota_bytes = ledger->quota_bytes};
    usage_read(file, &entry->usage);

    char *path = xasprintf("%s/%s", file->place.folder, file->place.file);
    struct stat status;
    if (stat(path, &status) == 0) {
        entry->shared = status.st_mode & S_IWGRP;
        entry->gid = status.st_gid;
    }
    free(path);

    uint32_t slot_count = ledger_slots_used(ledger);
    for (uint32_t i = 0; i < slot_count; i++)
        entry->process_count += is_cuda_process(&ledger->slots[i]);
    entry->members = xcalloc(slot_count * entry->usage.device_count + 1, sizeof *entry->members);
    for (unsigned i = 0; i < entry->usage.device_count; i++) {
        entry->reserved_bytes[i] = ledger->devices[entry->usage.devices[i].index].ballast_bytes;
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
    int result = ledger_open(&file, place, LEDGER_EXISTING, 0, &error);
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
    if (place_folder(kind, folder, path, error))
        return -1;
    return usage_each_place(path, visit_place, &visit, error);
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

static json_t *member_json(const struct member *member)
{
    return json_pack(
        "{sI sb sI so so so sI sI sI sI}", "pid", (json_int_t)member->pid, "other_pid_namespace",
        member->other_namespace, "uid", (json_int_t)member->uid, "user",
        output_string(snapshot_user_name(member->uid)), "command", output_string(member->command),
        "job", member->job[0] ? output_string(member->job) : json_null(), "used_bytes",
        (json_int_t)member->used_bytes, "overhead_bytes", (json_int_t)member->overhead_bytes,
        "peak_bytes", (json_int_t)member->peak_bytes, "refusals", (json_int_t)member->refusals);
}

json_t *snapshot_entry_json(const struct snapshot_entry *entry)
{
    json_t *devices = usage_devices_json(&entry->usage), *device;
    size_t i;
    json_array_foreach (devices, i, device)
        json_object_update_new(
            device,
            json_pack("{sI sI s[]}", "used_bytes", (json_int_t)entry->usage.devices[i].used_bytes,
                      "reserved_bytes", (json_int_t)entry->reserved_bytes[i], "processes"));
    for (i = 0; i < entry->member_count; i++) {
        device = json_array_get(devices, entry->members[i].device);
        json_array_append_new(json_object_get(device, "processes"),
                              member_json(&entry->members[i]));
    }
    return json_pack(
        "{so so so* so si sI sI so}", "name", output_string(entry->place.name), "folder",
        output_string(entry->place.folder), "quota_bytes",
        entry->quota_bytes ? json_integer((json_int_t)entry->quota_bytes) : NULL, "shared_with",
        entry->shared ? output_string(snapshot_group_name(entry->gid)) : json_null(),
        "process_count", entry->process_count, "allocations", (json_int_t)entry->usage.allocations,
        "refusals", (json_int_t)entry->usage.refusals, "devices", devices);
}

json_t *snapshot_json(const struct snapshot *snapshot, enum place_kind kind)
{
    json_t *list = json_array();
    for (size_t i = 0; i < snapshot->entry_count; i++)
        if (snapshot->entries[i].place.kind == kind)
            json_array_append_new(list, snapshot_entry_json(&snapshot->entries[i]));
    return list;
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
