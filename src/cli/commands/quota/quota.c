/* bsguard quota: makes, resizes, lists and removes groups. */
#include "cli/base/flags.h"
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
    KEY_SHARE = 0x100,
    MOST_WORDS = 4, /* set NAME 20 GB */
    REMOVE_TRIES = 20,
};

struct options {
    const char *words[MOST_WORDS];
    int word_count;
    const char *share;
};

static error_t parse_flag(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == KEY_SHARE)
        options->share = argument;
    else if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    else if (options->word_count < MOST_WORDS)
        options->words[options->word_count++] = argument;
    else
        output_fail(EXIT_OWN_ERROR, "'%.80s' is one argument too many", argument);
    return 0;
}

static const struct argp_option flags[] = {
    {"share", KEY_SHARE, "UNIX_GROUP", 0,
     "With set: let this Unix group's users join, see and resize the quota. Needs --dir", 0},
    {0},
};

static const struct argp quota_argp = {
    .options = flags,
    .parser = parse_flag,
    .children = folder_children,
    .args_doc = "set NAME SIZE\nlist\nremove NAME",
    .doc = "Keep named quotas. All jobs run with --group NAME share its SIZE on each device. "
           "'set' also resizes a quota that is in use."
           "\vExamples:\n"
           "  bsguard quota set team 20G\n"
           "  bsguard run --group team --limit 8G -- python train.py\n"
           "  bsguard quota set lab 60G --dir /var/tmp/lab-gpu --share lab",
};

static void check(int result, const struct error *error)
{
    if (result)
        output_fail(EXIT_OWN_ERROR, "%s", error->message);
}

/* Trimmed as BSGUARD_GROUP is, so that the same text names the same group. */
static struct place group_place(const char *name)
{
    struct place place;
    struct error error;
    check(place_init(&place, PLACE_GROUP, span_trim(span_of(name)), folder_chosen(), &error),
          &error);
    return place;
}

static uint64_t parse_quota(const char *number, const char *unit)
{
    char *text = xasprintf("%s%s%s", number, unit ? " " : "", unit ? unit : "");
    if (strchr(text, '%'))
        output_fail(EXIT_OWN_ERROR, "'%.80s' is a percentage, and a quota is a size such as 20G",
                    text);
    uint64_t bytes;
    struct error error;
    check(size_parse(span_of(text), SIZE_NONZERO, &bytes, &error), &error);
    free(text);
    return bytes;
}

static gid_t share_folder(const struct place *place, const char *unix_group)
{
    char private_folder[PLACE_FOLDER_MAX];
    struct error error;
    place_folder(PLACE_GROUP, span_of(""), private_folder, &error);
    if (strcmp(place->folder, private_folder) == 0)
        output_fail(EXIT_OWN_ERROR, "--share needs --dir, because the default folder is private: "
                                    "name one that every member will use as BSGUARD_DIR");
    gid_t gid;
    check(access_find_group(unix_group, &gid, &error) ||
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
    check(created ? ledger_open(file, place, LEDGER_CREATE, quota_bytes, &error) : result, &error);
    if (ledger_check_locks(file, &error)) {
        ledger_close(file);
        if (created)
            ledger_remove(place, &ignored);
        check(-1, &error);
    }
    return created;
}

static void set_group(const struct options *options)
{
    struct place place = group_place(options->words[1]);
    uint64_t quota_bytes = parse_quota(options->words[2], options->words[3]);
    gid_t gid = options->share ? share_folder(&place, options->share) : 0;

    struct ledger_file file;
    struct error error;
    bool created = open_group(&file, &place, quota_bytes);
    if (options->share)
        check(access_share_file(&file, gid, &error), &error);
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
    if (options->share)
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

static void list_groups(const struct options *options)
{
    (void)options;
    struct snapshot groups = {0};
    struct error error;
    check(snapshot_add(&groups, PLACE_GROUP, folder_chosen(), &error), &error);
    for (size_t i = 0; i < groups.problem_count; i++)
        output_warn("%s", groups.problems[i]);
    if (!groups.entry_count && !groups.problem_count)
        output_note("there are no groups; make one with 'bsguard quota set NAME SIZE'");
    if (groups.entry_count && output_wants_text())
        print_groups(&groups);
    output_json(json_pack("{so}", "groups", document_of_kind(&groups, PLACE_GROUP)));
    snapshot_free(&groups);
}

static void remove_group(const struct options *options)
{
    struct place place = group_place(options->words[1]);
    struct error error;
    int result;
    /* Someone's 'bsguard top' has the ledger open for an instant at each update. */
    for (int tries = 1;
         (result = ledger_remove(&place, &error)) == LEDGER_IN_USE && tries < REMOVE_TRIES; tries++)
        sys_sleep(10 * MS_NS);
    if (result == LEDGER_MISSING)
        error_set(&error, "there is no group '%s' in %s; 'bsguard quota list' names them",
                  place.name, place.folder);
    check(result, &error);
    output_note("removed group '%s'", place.name);
    output_json(json_pack("{so}", "removed", text_json(place.name)));
}

static const struct action {
    const char *name, *arguments;
    int least_words, most_words;
    void (*perform)(const struct options *options);
} actions[] = {
    {"set", " NAME SIZE", 3, MOST_WORDS, set_group},
    {"list", "", 1, 1, list_groups},
    {"remove", " NAME", 2, 2, remove_group},
};

static int quota_main(int argc, char **argv)
{
    /* argp would call the -1G of "set team -1G" an unknown option. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (argv[i][0] == '-' && isdigit((unsigned char)argv[i][1]))
            parse_quota(argv[i], NULL);
    struct options options = {0};
    flags_parse(&quota_argp, argc, argv, &options);
    setlocale(LC_CTYPE, "");
    if (!options.word_count)
        output_fail(EXIT_OWN_ERROR, "quota needs one of: set NAME SIZE, list, remove NAME");

    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        const struct action *action = &actions[i];
        if (strcmp(options.words[0], action->name) != 0)
            continue;
        if (options.word_count < action->least_words || options.word_count > action->most_words)
            output_fail(EXIT_OWN_ERROR, "write it as: bsguard quota %s%s", action->name,
                        action->arguments);
        if (options.share && action->perform != set_group)
            output_fail(EXIT_OWN_ERROR, "--share goes with 'set'");
        action->perform(&options);
        return 0;
    }
    output_fail(EXIT_OWN_ERROR, "'%.80s' is not known; use set, list or remove", options.words[0]);
}

const struct command quota_command = {"quota", "Set, list or remove quotas that jobs share",
                                      &quota_argp, quota_main};
