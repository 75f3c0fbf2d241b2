#include "cli/commands/quota/group.h"

#include "cli/base/fields.h"
#include "cli/base/output.h"
#include "cli/commands/quota/access.h"
#include "cli/commands/quota/terms.h"
#include "cli/job/snapshot_json.h"
#include "common/ledger_slot.h"
#include "common/quota_default.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    REMOVE_TRIES = 20
};

static void require_owner(const struct place *place, uint32_t owner, const char *action)
{
    if (geteuid() != 0 && geteuid() != owner)
        output_die("group '%s' belongs to %s; only its owner or root can %s it", place->name,
                   snapshot_user_name(owner), action);
}

/* Under a default, each user's name is spoken for, or they could choose their own quota. */
static struct quota new_quota(const struct place *place, char *const *sizes, uid_t *user)
{
    struct quota standard = {0};
    struct error error;
    int result = quota_default_read(place->folder, &standard, &error);
    output_check(result == -1, &error);
    if (result || !access_find_user(place->name, user))
        return terms_apply((struct quota){0}, sizes);
    require_owner(place, standard.owner - 1, "resize");
    standard.is_default = false;
    return terms_apply(standard, sizes);
}

static void create(struct ledger_file *file, const struct place *place, const struct quota *quota,
                   uid_t user)
{
    struct error error, ignored;
    output_check(ledger_open(file, place, LEDGER_CREATE, quota, &error), &error);
    if (ledger_check_locks(file, &error) || (user && access_give_file(file, user, &error))) {
        ledger_close(file);
        ledger_remove(place, &ignored);
        output_check(-1, &error);
    }
}

void group_resize(const struct ledger_file *file, const struct quota *quota)
{
    quota_write(&file->ledger->head, quota);
    file->ledger->head.resizes++;
    if (msync(file->ledger, 1, MS_SYNC))
        output_warn("the quota is in force, but may not outlive a crash: %s", strerror(errno));
}

static void warn_of_excess(const struct snapshot_entry *entry)
{
    uint64_t used_bytes = snapshot_total_used_bytes(entry), limit_bytes = entry->quota.total_bytes;
    for (unsigned i = 0; i < entry->usage.device_count; i++) {
        const struct device_usage *device = &entry->usage.devices[i];
        if (device->used_bytes > device->limit_bytes && (!limit_bytes || used_bytes <= limit_bytes))
            used_bytes = device->used_bytes, limit_bytes = device->limit_bytes;
    }
    if (limit_bytes && used_bytes > limit_bytes)
        output_warn("its jobs hold %s; they keep it, and are refused more until they are under %s",
                    size_text(used_bytes).text, size_text(limit_bytes).text);
}

void group_set(const struct place *place, char *const *sizes, const char *share)
{
    struct ledger_file file;
    struct snapshot_entry entry;
    struct error error;
    uid_t user = 0;
    int result = ledger_open(&file, place, LEDGER_EXISTING, NULL, &error);
    bool is_new = result == LEDGER_MISSING;
    output_check(!is_new && (result || ledger_check_locks(&file, &error)), &error);
    struct quota old = is_new ? (struct quota){0} : quota_read(&file.ledger->head);
    struct quota quota = is_new ? new_quota(place, sizes, &user) : terms_apply(old, sizes);
    quota.is_default = false;
    if (!is_new)
        require_owner(place, snapshot_owner(place), "resize");

    gid_t gid = share ? access_share_folder(place->folder, share) : 0;
    if (is_new)
        create(&file, place, &quota, user);
    struct quota found = quota_read(&file.ledger->head);
    /* Another may have made it just before we would have. */
    if (!is_new || !quota_equals(&found, &quota)) {
        require_owner(place, snapshot_owner(place), "resize");
        group_resize(&file, &quota);
    }
    if (share)
        output_check(access_share_file(&file, gid, &error), &error);
    snapshot_read_entry(&file, &entry);
    ledger_close(&file);

    if (is_new)
        output_note("made group '%s': %s%s", place->name, terms_text(&quota).text,
                    quota.total_bytes ? "" : " (--total bounds the sum over all of them)");
    else
        output_note("group '%s' now has %s (it had %s)", place->name, terms_text(&quota).text,
                    terms_text(&old).text);
    if (share)
        output_note("users in %s can join it with --dir %s; it is cooperative, and holds only "
                    "programs that run under the guard",
                    snapshot_group_name(gid), place->folder);
    warn_of_excess(&entry);
    json_t *fields = document_of_entry(&entry);
    json_object_set_new(fields, "previous_quota_bytes", fields_count(old.each.bytes));
    output_json(fields);
    free(entry.members);
}

void group_remove(const struct place *place)
{
    struct error error;
    int result;
    require_owner(place, snapshot_owner(place), "remove");
    /* Someone's 'bsguard top' has the ledger open for an instant at each update. */
    for (int tries = 1;
         (result = ledger_remove(place, &error)) == LEDGER_IN_USE && tries < REMOVE_TRIES; tries++)
        sys_sleep(10 * MS_NS);
    if (result == LEDGER_MISSING)
        error_set(&error, "there is no group '%s' in %s; 'bsguard quota list' names them",
                  place->name, place->folder);
    output_check(result, &error);
    output_note("removed group '%s'", place->name);
    output_json(json_pack("{so}", "removed", text_json(place->name)));
}
