#include "cli/base/prescan.h"

#include "cli/base/memory.h"
#include "cli/base/paths.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEY_WORD = 1, /* getopt's, for what is not a flag */
    KEY_JSON = 0x100,
    KEY_OTHERS,
};

/* Each has a key of its own, or else getopt would find no abbreviation ambiguous. */
static struct option *table_of(const struct argp_option *options, int count)
{
    static const struct option argp_adds[] = {
        {"help", .val = 'h'}, {"usage", .val = 'u'}, {"version", .val = 'V'}, {0}};
    struct option *table = xcalloc((size_t)count + sizeof argp_adds / sizeof *table, sizeof *table);
    struct option *row = table;
    for (int i = 0; i < count; i++)
        if (options[i].name)
            *row++ =
                (struct option){options[i].name, options[i].arg != NULL,
                                .val = strcmp(options[i].name, "json") ? KEY_OTHERS + i : KEY_JSON};
    memcpy(row, argp_adds, sizeof argp_adds);
    return table;
}

/* The word after an unknown flag is its value or the program. In doubt it is the program, whose
 * own --json may name a file that we must not overwrite. */
static bool is_value(char **word)
{
    bool program_is_marked = false;
    for (char **later = word + 1; *later; later++)
        program_is_marked |= strcmp(*later, "--") == 0;
    if (!program_is_marked && !isdigit((unsigned char)**word))
        return false;
    struct error ignored;
    char *path = NULL;
    bool can_run = !paths_find_program(*word, getenv("PATH"), &path, &ignored);
    free(path);
    return !can_run;
}

static const char *find_json(const struct option *table, bool takes_program, int argc, char **argv)
{
    const char *path = NULL;
    bool after_unknown = false;
    optind = 0;
    for (int key; (key = getopt_long(argc, argv, "-hV", table, NULL)) != -1;) {
        char **last = &argv[optind - 1];
        if (key == KEY_WORD && takes_program && !(after_unknown && is_value(last)))
            break;
        if (key == KEY_JSON && strcmp(optarg, "--") == 0)
            break;
        if (key == KEY_JSON)
            path = optarg;
        /* A flag whose value was left out, as by an empty variable, has swallowed the next word. */
        if (key >= KEY_OTHERS && optarg == *last && strncmp(optarg, "--", 2) == 0)
            optind--;
        after_unknown = key == '?' && !strchr(*last, '=');
    }
    return path;
}

struct prescan prescan_flags(const struct argp_option *options, int option_count,
                             bool takes_program, int argc, char **argv)
{
    struct option *table = table_of(options, option_count);
    /* getopt gives its reasons only to stderr. */
    struct xtext said;
    FILE *real_stderr = stderr;
    stderr = xtext_open(&said);
    struct prescan found = {.json_path = find_json(table, takes_program, argc, argv)};
    stderr = real_stderr;
    char *text = xtext_close(&said);
    const char *reason = strstr(text, ": ");
    if (reason)
        snprintf(found.complaint, sizeof found.complaint, "%.*s", (int)strcspn(reason + 2, "\n"),
                 reason + 2);
    free(text);
    free(table);
    return found;
}
