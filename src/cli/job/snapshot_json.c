#include "cli/job/snapshot_json.h"

#include "cli/base/fields.h"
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

json_t *document_of_quota(const struct quota *quota)
{
    return json_pack("{so so so so}", "quota_bytes", fields_count(quota->each.bytes),
                     "quota_percent",
                     quota->each.millionths ? json_real(quota->each.millionths / 1e4) : json_null(),
                     "total_quota_bytes", fields_count(quota->total_bytes), "owner",
                     text_json(snapshot_user_name(quota->owner - 1)));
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
    const char *shared_with = snapshot_shared_with(entry);
    json_t *fields = json_pack("{so so so si sI sI sI so}", "name", text_json(entry->place.name),
                               "folder", text_json(entry->place.folder), "shared_with",
                               shared_with ? text_json(shared_with) : json_null(), "process_count",
                               entry->process_count, "total_used_bytes",
                               (json_int_t)snapshot_total_used_bytes(entry), "allocations",
                               (json_int_t)entry->usage.allocations, "refusals",
                               (json_int_t)entry->usage.refusals, "devices", devices);
    struct quota quota = entry->quota;
    quota.owner = entry->owner + 1;
    if (entry->place.kind == PLACE_GROUP)
        json_object_update_new(fields, document_of_quota(&quota));
    return fields;
}

json_t *document_of_kind(const struct snapshot *snapshot, enum place_kind kind)
{
    json_t *list = json_array();
    for (size_t i = 0; i < snapshot->entry_count; i++)
        if (snapshot->entries[i].place.kind == kind)
            json_array_append_new(list, document_of_entry(&snapshot->entries[i]));
    return list;
}
