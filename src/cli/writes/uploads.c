#include "cli/writes/uploads.h"

#include "cli/base/alias.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"

#include <stdlib.h>
#include <string.h>

#define FOLDER_WORD "{folder}"

/* "TOOL VERB NAME [VALUE]". The other verbs are Python's. */
static void apply_row(const char *line, bool are_wanted, const char *folder, struct env *env)
{
    char verb[8], name[64], value[128] = "";
    if (*line == '#' || sscanf(line, "%*s %7s %63s %127s", verb, name, value) < 2)
        return;
    bool in_folder = strncmp(value, FOLDER_WORD, strlen(FOLDER_WORD)) == 0;
    if (!are_wanted && strcmp(verb, "unset") == 0)
        env_unset(env, name);
    else if (strcmp(verb, are_wanted ? "move" : "set") == 0)
        env_set(env, name, "%s%s", in_folder ? folder : "",
                value + in_folder * strlen(FOLDER_WORD));
}

static int apply_table(bool are_wanted, const char *folder, struct env *env, struct error *error)
{
    char *table = paths_own(OWN_UPLOADS, error);
    FILE *rows = table ? fopen(table, "re") : NULL;
    if (table && !rows)
        error_set(error, "cannot read %s: %m", table);
    free(table);
    if (!rows)
        return -1;
    for (char line[256]; fgets(line, sizeof line, rows);)
        apply_row(line, are_wanted, folder, env);
    fclose(rows);
    return 0;
}

int uploads_allow(const char *folder, struct env *env, struct error *error)
{
    return apply_table(true, folder, env, error);
}

int uploads_stop(const char *folder, struct env *env, struct zones *zones, struct error *error)
{
    char *site = alias_startup_site(error);
    int result = site ? apply_table(false, folder, env, error) : -1;
    env_set(env, WRITES_UPLOADS_VARIABLE, "%s", folder);
    zones_add(zones, WRITES_PYTHON, site);
    free(site);
    return result;
}
