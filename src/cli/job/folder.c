#include "cli/job/folder.h"

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "common/settings.h"

#include <stdlib.h>

enum {
    KEY_DIR = 0x6100
};

static const char *flagged;

static error_t parse_flag(int key, char *argument, struct argp_state *state)
{
    (void)state;
    if (key != KEY_DIR)
        return ARGP_ERR_UNKNOWN;
    if (!span_trim(span_of(argument)).length)
        output_fail(EXIT_OWN_ERROR, "--dir: the value is empty");
    flagged = argument;
    return 0;
}

static const struct argp_option flags[] = {
    {"dir", KEY_DIR, "FOLDER", 0,
     "Where the ledgers are (default: BSGUARD_DIR, or else your private folders)", 0},
    {0},
};
static const struct argp folder_argp = {.options = flags, .parser = parse_flag};
const struct argp_child folder_children[] = {{.argp = &folder_argp}, {.argp = &output_argp}, {0}};

struct span folder_chosen(void)
{
    const char *text = flagged ? flagged : getenv(setting_table[SETTING_DIR].variable);
    return span_trim(span_of(text ? text : ""));
}
