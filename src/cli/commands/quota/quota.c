/* bsguard quota: makes, resizes, lists and removes groups. */
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/commands/quota/access.h"
#include "cli/job/folder.h"
#include "cli/job/snapshot.h"
#include "cli/job/snapshot_json.h"
#include "common/ledger_slot.h"
#include "common/size.h"
#include "common/sys.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST_WORDS = 4, /* set NAME 20 GB */
    REMOVE_TRIES = 20,
};

static const char *share;

static const struct flag flags[] = {
    {"share", "UNIX_GROUP",
     "With set: let this Unix group's users join, see and resize the quota. Needs --dir",
     .text = &share},
    {.more = folder_flags},
    {0},
};

/* Trimmed as BSGUARD_GROUP is, so that the same text names the same group. */
static struct place group_place(const char *name)
{
    struct place place;
    struct error error;
    output_check(place_init(&place, PLACE_GROUP, span_trim(span_of(name)), folder_chosen(), &error),
                 &error);
    return place;
}

static uint64_t parse_quota(const char *number, const char *unit)
{
    char *text = xasprintf("%s%s%s", number, unit ? " " : "", unit ? unit : "");
    if (strchr(text, '%'))
        output_die("'%.80s' is a percentage, and a quota is a size such as 20G", text);
    uint64_t bytes;
    struct error error;
    output_check(size_parse(span_of(text), SIZE_NONZERO, &bytes, &error), &error);
    free(text);
    return bytes;
}

static gid_t share_folder(const struct place *place, const char *unix_group)
{
    char private_folder[PLACE_FOLDER_MAX];
    struct error error;
    place_folder(PLACE_GROUP, span_of(""), private_folder, &error);
    if (strcmp(place->folder, private_folder) == 0)
        output_die("--share needs --dir, because the default folder is private: "
                   "name one that every member will use as BSGUARD_DIR");
    gid_t gid;
    output_check(access_find_group(unix_group, &gid, &error) ||
                     access_share_folder(place->folder, gid, &error),
                 &error);
    return gid;
}

/* Returns whether the group is new. */
static bool open_group(struct ledger_file *file, const struct place *place, uint64_t quota_bytes)
{
    struct error error, ignored;
    int result = ledger_open(file, place, LEDGER_EXISTING, 0, &error);
    bool created = result == LEDGER_MISSING;
    output_check(created ? ledger_open(file, place, LEDGER_CREATE, quota_bytes, &error) : result,
                 &error);
    if (ledger_check_locks(file, &error)) {
        ledger_close(file);
        if (created)
            ledger_remove(place, &ignored);
        output_check(-1, &error);
    }
    return created;
}

static void set_group(char **words)
{
    struct place place = group_place(words[1]);
    uint64_t quota_bytes = parse_quota(words[2], words[3]);
    gid_t gid = share ? share_folder(&place, share) : 0;

    struct ledger_file file;
    struct error error;
    bool created = open_group(&file, &place, quota_bytes);
    if (share)
        output_check(access_share_file(&file, gid, &error), &error);
    uint64_t old_bytes = atomic_exchange(&file.ledger->quota_bytes, quota_bytes);
    if (msync(file.ledger, 1, MS_SYNC))
        output_warn("the quota is in force, but may not outlive a crash: %s", strerror(errno));

    struct snapshot_entry entry;
    snapshot_read_entry(&file, &entry);
    ledger_close(&file);
    uint64_t used_bytes = snapshot_most_used_bytes(&entry);
    if (created)
        output_note("made group '%s': %s on each device", place.name, size_text(quota_bytes).text);
    else
        output_note("group '%s' now has %s on each device (it had %s)", place.name,
                    size_text(quota_bytes).text, size_text(old_bytes).text);
    if (share)
        output_note("users in %s can join it with --dir %s", snapshot_group_name(gid),
                    place.folder);
    if (used_bytes > quota_bytes)
        output_warn("its jobs hold %s; they keep it, and are refused more until they are under %s",
                    size_text(used_bytes).text, size_text(quota_bytes).text);
    json_t *fields = document_of_entry(&entry);
    json_object_set_new(fields, "previous_quota_bytes",
                        created ? json_null() : json_integer((json_int_t)old_bytes));
    output_json(fields);
    free(entry.members);
}

static void print_groups(const struct snapshot *groups)
{
    int columns = (int)strlen("NAME");
    for (size_t i = 0; i < groups->entry_count; i++) {
        int needed = text_write_visible(NULL, groups->entries[i].place.name, INT_MAX);
        columns = needed > columns ? needed : columns;
    }
    printf("%-*s%12s%12s%12s%11s%9s  %s\n", columns, "NAME", "QUOTA", "USED", "PEAK", "PROCESSES",
           "REFUSED", "SHARED WITH");
    for (size_t i = 0; i < groups->entry_count; i++) {
        const struct snapshot_entry *entry = &groups->entries[i];
        const struct device_usage *busiest = usage_busiest(&entry->usage);
        text_write_padded(stdout, entry->place.name, columns);
        printf("%12s%12s%12s%11u%9" PRIu64 "  %s\n", size_text(entry->quota_bytes).text,
               size_text(snapshot_most_used_bytes(entry)).text,
               size_text(busiest ? busiest->peak_bytes : 0).text, entry->process_count,
               entry->usage.refusals, entry->shared ? snapshot_group_name(entry->gid) : "-");
    }
}

static void list_groups(char **words)
{
    (void)words;
    struct snapshot groups = {0};
    struct error error;
    output_check(snapshot_add(&groups, PLACE_GROUP, folder_chosen(), &error), &error);
    for (size_t i = 0; i < groups.problem_count; i++)
        output_warn("%s", groups.problems[i]);
    if (!groups.entry_count && !groups.problem_count)
        output_note("there are no groups; make one with 'bsguard quota set NAME SIZE'");
    if (groups.entry_count && output_wants_text())
        print_groups(&groups);
    output_json(json_pack("{so}", "groups", document_of_kind(&groups, PLACE_GROUP)));
    snapshot_free(&groups);
}

static void remove_group(char **words)
{
    struct place place = group_place(words[1]);
    struct error error;
    int result;
    /* Someone's 'bsguard top' has the ledger open for an instant at each update. */
    for (int tries = 1;
         (result = ledger_remove(&place, &error)) == LEDGER_IN_USE && tries < REMOVE_TRIES; tries++)
        sys_sleep(10 * MS_NS);
    if (result == LEDGER_MISSING)
        error_set(&error, "there is no group '%s' in %s; 'bsguard quota list' names them",
                  place.name, place.folder);
    output_check(result, &error);
    output_note("removed group '%s'", place.name);
    output_json(json_pack("{so}", "removed", text_json(place.name)));
}

static const struct action {
    const char *name, *arguments;
    int least_words, most_words;
    void (*perform)(char **words);
} actions[] = {
    {"set", " NAME SIZE", 3, MOST_WORDS, set_group},
    {"list", "", 1, 1, list_groups},
    {"remove", " NAME", 2, 2, remove_group},
};

/* argp would call the -1G of "set team -1G" an unknown option. */
static void refuse_negative_sizes(char **argv)
{
    for (; *argv && strcmp(*argv, "--") != 0; argv++)
        if (**argv == '-' && isdigit((unsigned char)(*argv)[1]))
            parse_quota(*argv, NULL);
}

static int quota_main(char **words)
{
    int count = 0;
    for (; words[count]; count++)
        if (count == MOST_WORDS)
            output_die("'%.80s' is one argument too many", words[count]);
    setlocale(LC_CTYPE, "");
    if (!count)
        output_die("quota needs one of: set NAME SIZE, list, remove NAME");

    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        const struct action *action = &actions[i];
        if (strcmp(words[0], action->name) != 0)
            continue;
        if (count < action->least_words || count > action->most_words)
            output_die("write it as: bsguard quota %s%s", action->name, action->arguments);
        if (share && action->perform != set_group)
            output_die("--share goes with 'set'");
        action->perform(words);
        return 0;
    }
    output_die("'%.80s' is not known; use set, list or remove", words[0]);
}

const struct command quota_command = {
    .name = "quota",
    .summary = "Set, list or remove quotas that jobs share",
    .forms = "set NAME SIZE\nlist\nremove NAME",
    .doc = "Keep named quotas. All jobs run with --group NAME share its SIZE on each device. "
           "'set' also resizes a quota that is in use."
           "\vExamples:\n"
           "  bsguard quota set team 20G\n"
           "  bsguard run --group team --limit 8G -- python train.py\n"
           "  bsguard quota set lab 60G --dir /var/tmp/lab-gpu --share lab",
    .flags = flags,
    .main = quota_main,
    .check_first = refuse_negative_sizes,
};
