#include "cli/job/snapshot_json.h"

#include "cli/base/output.h"

static json_t *member_json(const struct member *member)
{
    return json_pack(
        "{sI sb sI so so so sI sI sI sI}", "pid", (json_int_t)member->pid, "other_pid_namespace",
        member->other_namespace, "uid", (json_int_t)member->uid, "user",
        text_json(snapshot_user_name(member->uid)), "command", text_json(member->command), "job",
        member->job[0] ? text_json(member->job) : json_null(), "used_bytes",
        (json_int_t)member->used_bytes, "overhead_bytes", (json_int_t)member->overhead_bytes,
        "peak_bytes", (json_int_t)member->peak_bytes, "refusals", (json_int_t)member->refusals);
}

json_t *document_of_entry(const struct snapshot_entry *entry)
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
        "{so so so* so si sI sI so}", "name", text_json(entry->place.name), "folder",
        text_json(entry->place.folder), "quota_bytes",
        entry->quota_bytes ? json_integer((json_int_t)entry->quota_bytes) : NULL, "shared_with",
        entry->shared ? text_json(snapshot_group_name(entry->gid)) : json_null(), "process_count",
        entry->process_count, "allocations", (json_int_t)entry->usage.allocations, "refusals",
        (json_int_t)entry->usage.refusals, "devices", devices);
}

json_t *document_of_kind(const struct snapshot *snapshot, enum place_kind kind)
{
    json_t *list = json_array();
    for (size_t i = 0; i < snapshot->entry_count; i++)
        if (snapshot->entries[i].place.kind == kind)
            json_array_append_new(list, document_of_entry(&snapshot->entries[i]));
    return list;
}
