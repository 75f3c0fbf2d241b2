/* bsguard quota: makes, resizes, lists and removes groups. */
#include "cli/base/output.h"
#include "cli/commands/quota/default.h"
#include "cli/commands/quota/group.h"
#include "cli/commands/quota/terms.h"
#include "cli/job/folder.h"
#include "cli/job/snapshot_json.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <string.h>

enum {
    MOST_WORDS = 4, /* set NAME 20 GB */
};

static const char *share;
static bool resizes_all;

static const struct flag flags[] = {
    {.more = terms_flags},
    {"share", "UNIX_GROUP",
     "With set or default: let this Unix group's users join and see the quota. Needs --dir",
     .text = &share},
    {"all", NULL, "With default: also resize the groups that an earlier default made",
     .on = &resizes_all},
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

static const char *chosen_folder(void)
{
    static char folder[PLACE_FOLDER_MAX];
    struct error error;
    output_check(place_folder(folder_chosen(), folder, &error), &error);
    return folder;
}

static void set_group(char **words)
{
    struct place place = group_place(words[1]);
    if (!words[2] && !terms_has_total())
        output_die("write it as: bsguard quota set NAME SIZE, or with --total SIZE");
    group_set(&place, words + 2, share);
}

static void set_default(char **words)
{
    if (words[1] || terms_has_total() || share || resizes_all) {
        default_set(chosen_folder(), words + 1, share, resizes_all);
        return;
    }
    json_t *shown = default_show(chosen_folder());
    if (json_is_null(shown))
        output_note("there is no default; set one with 'bsguard quota default SIZE'");
    output_json(json_pack("{so}", "default", shown));
}

static void print_groups(const struct snapshot *groups)
{
    int columns = (int)strlen("NAME");
    for (size_t i = 0; i < groups->entry_count; i++) {
        int needed = text_write_visible(NULL, groups->entries[i].place.name, INT_MAX);
        columns = needed > columns ? needed : columns;
    }
    printf("%-*s%12s%12s%12s%12s%12s%11s%9s  %-9s %s\n", columns, "NAME", "QUOTA", "USED", "PEAK",
           "TOTAL", "IN ALL", "PROCESSES", "REFUSED", "OWNER", "SHARED WITH");
    for (size_t i = 0; i < groups->entry_count; i++) {
        const struct snapshot_entry *entry = &groups->entries[i];
        const struct device_usage *busiest = usage_busiest(&entry->usage);
        text_write_padded(stdout, entry->place.name, columns);
        const struct quota *quota = &entry->quota;
        printf("%12s%12s%12s%12s%12s%11u%9" PRIu64 "  %-9s %s\n",
               amount_is_set(quota->each) ? amount_text(quota->each).text : "-",
               size_text(snapshot_most_used_bytes(entry)).text,
               size_text(busiest ? busiest->peak_bytes : 0).text,
               quota->total_bytes ? size_text(quota->total_bytes).text : "-",
               size_text(snapshot_total_used_bytes(entry)).text, entry->process_count,
               entry->usage.refusals, snapshot_user_name(entry->owner),
               snapshot_shared_with(entry) ?: "-");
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
    output_json(json_pack("{so so}", "groups", document_of_kind(&groups, PLACE_GROUP), "default",
                          default_show(chosen_folder())));
    snapshot_free(&groups);
}

static void remove_group(char **words)
{
    struct place place = group_place(words[1]);
    group_remove(&place);
}

static const struct action {
    const char *name, *arguments;
    int least_words, most_words;
    void (*perform)(char **words);
} actions[] = {
    {"set", " NAME SIZE", 2, MOST_WORDS, set_group},
    {"default", " SIZE", 1, 3, set_default},
    {"list", "", 1, 1, list_groups},
    {"remove", " NAME", 2, 2, remove_group},
};

/* argp would call the -1G of "set team -1G" an unknown option. */
static void refuse_negative_sizes(char **argv)
{
    for (; *argv && strcmp(*argv, "--") != 0; argv++)
        if (**argv == '-' && isdigit((unsigned char)(*argv)[1]))
            terms_apply((struct quota){0}, (char *[]){*argv, NULL});
}

static int quota_main(char **words)
{
    int count = 0;
    for (; words[count]; count++)
        if (count == MOST_WORDS)
            output_die("'%.80s' is one argument too many", words[count]);
    setlocale(LC_CTYPE, "");
    if (!count)
        output_die("quota needs one of: set NAME SIZE, default SIZE, list, remove NAME");

    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        const struct action *action = &actions[i];
        if (strcmp(words[0], action->name) != 0)
            continue;
        if (count < action->least_words || count > action->most_words)
            output_die("write it as: bsguard quota %s%s", action->name, action->arguments);
        if ((share || terms_has_total()) && action->perform != set_group &&
            action->perform != set_default)
            output_die("--%s goes with 'set' or 'default'", share ? "share" : "total");
        if (resizes_all && action->perform != set_default)
            output_die("--all goes with 'default'");
        place_serves_root = true;
        action->perform(words);
        return 0;
    }
    output_die("'%.80s' is not known; use set, list or remove, or default", words[0]);
}

const struct command quota_command = {
    .name = "quota",
    .summary = "Set, list or remove quotas that jobs share",
    .forms = "set NAME SIZE\ndefault SIZE\nlist\nremove NAME",
    .doc = "Keep named quotas. All jobs run with --group NAME share its SIZE on each device, which "
           "may be a percentage. 'set' also resizes a quota that is in use, for its owner or root. "
           "'default' gives the size of a missing group that is named after its user; 'none' takes "
           "a bound away. Quotas are cooperative: a program that is started without the guard is "
           "not held."
           "\vExamples:\n"
           "  bsguard quota set team 20G --total 40G\n"
           "  bsguard run --group team --limit 8G -- python train.py\n"
           "  bsguard quota set lab 75% --dir /var/tmp/lab-gpu --share lab\n"
           "  bsguard quota default 50% --total 60G --dir /var/tmp/bsguard-lab",
    .flags = flags,
    .main = quota_main,
    .check_first = refuse_negative_sizes,
};
