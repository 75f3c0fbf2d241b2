#include "cli/commands/quota/default.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/quota/access.h"
#include "cli/commands/quota/group.h"
#include "cli/commands/quota/terms.h"
#include "cli/job/snapshot_json.h"
#include "common/quota_default.h"
#include "common/sys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

json_t *default_show(const char *folder)
{
    struct quota quota;
    struct error error;
    int result = quota_default_read(folder, &quota, &error);
    if (result == -1)
        output_warn("%s", error.message);
    if (result)
        return json_null();
    output_note("by default, each user's own group gets %s", terms_text(&quota).text);
    return document_of_quota(&quota);
}

static void store(const char *path, const struct quota *quota)
{
    struct quota_default stored = quota_default_pack(quota);
    struct out_file file;
    struct error error;
    output_check(files_create(&file, path, FILES_REPLACE | FILES_DURABLE, &error), &error);
    fchmod(fileno(file.stream), 0644 | PLACE_LASTING);
    fwrite(&stored, sizeof stored, 1, file.stream);
    output_check(files_finish(&file, &error), &error);
}

struct followers {
    const struct quota *quota;
    bool resizes;
    unsigned count;
};

static void visit_group(const struct place *place, void *context)
{
    struct followers *followers = context;
    struct ledger_file file;
    struct error error;
    int result =
        place->kind == PLACE_GROUP ? ledger_open(&file, place, LEDGER_EXISTING, NULL, &error) : 1;
    if (result == -1)
        output_warn("%s", error.message);
    if (result)
        return;
    struct quota old = quota_read(&file.ledger->head);
    if (old.is_default && !quota_equals(&old, followers->quota)) {
        followers->count++;
        if (followers->resizes)
            group_resize(&file, followers->quota);
    }
    ledger_close(&file);
}

static void tell(const char *folder, const struct quota *quota, bool resizes_all)
{
    struct followers followers = {quota, resizes_all, 0};
    struct error error;
    output_check(usage_each_place(folder, visit_group, &followers, &error), &error);
    output_note("each user's own group will be made with %s", terms_text(quota).text);
    if (followers.count)
        output_note("%u group%s made by an earlier default %s", followers.count,
                    followers.count == 1 ? "" : "s",
                    resizes_all ? "got that size too" : "kept that size; --all resizes them too");
    if (access_is_closed(folder))
        output_note("only you can use %s; for every user, name a new folder with --dir", folder);
    else
        output_note("it is cooperative, and holds programs that have the shim preloaded, "
                    "BSGUARD_DIR=%s and BSGUARD_GROUP=$USER; examples/login/bsguard.sh sets those "
                    "at each login",
                    folder);
}

void default_set(const char *folder, char *const *sizes, const char *share, bool resizes_all)
{
    struct stat status;
    if (stat(folder, &status) == 0 && geteuid() != 0 && geteuid() != status.st_uid)
        output_die("%s belongs to %s; only its owner or root can set its default", folder,
                   snapshot_user_name(status.st_uid));
    struct quota quota = {0};
    struct error error;
    int result = quota_default_read(folder, &quota, &error);
    output_check(result == -1, &error);
    if (!result && geteuid() != 0 && geteuid() != quota.owner - 1)
        output_die("the default in %s was set by root, and only root can change it", folder);

    char *path = xasprintf("%s/" QUOTA_DEFAULT_FILE, folder);
    if (sizes[0] && !sizes[1] && !terms_has_total() && !strcasecmp(sizes[0], "none")) {
        if (!result && unlink(path))
            output_die("cannot remove %s: %s", path, strerror(errno));
        output_note("there is no default now; the groups that it has made stay");
        output_json(json_pack("{sn}", "default"));
    } else {
        quota = terms_apply(quota, sizes);
        quota.owner = geteuid() + 1;
        quota.is_default = true;
        if (share)
            access_share_folder(folder, share);
        else
            access_open_folder_to_all(folder);
        store(path, &quota);
        tell(folder, &quota, resizes_all);
        output_json(json_pack("{so}", "default", document_of_quota(&quota)));
    }
    free(path);
}
