#include "cli/job/folder.h"

#include "cli/base/output.h"
#include "common/settings.h"

#include <stdlib.h>

static const char *flagged;

static int check_folder(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    return span_trim(span_of(text)).length ? 0 : error_set(error, "the value is empty");
}

const struct flag folder_flags[] = {
    {"dir", "FOLDER", "Where the ledgers are (default: BSGUARD_DIR, or else your private folders)",
     .text = &flagged, .read = check_folder},
    {.more = output_flags},
    {0},
};

struct span folder_chosen(void)
{
    const char *text = flagged ? flagged : getenv(setting_table[SETTING_DIR].variable);
    return span_trim(span_of(text ? text : ""));
}
