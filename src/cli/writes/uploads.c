#include "cli/writes/uploads.h"

#include "cli/base/alias.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"

#include <stdlib.h>
#include <string.h>

#define FOLDER_WORD "{folder}"

/* "TOOL set NAME VALUE" or "TOOL unset NAME". The other rows are Python's. */
static void apply_row(char *line, const char *folder, struct env *env)
{
    char verb[8], name[64], value[128] = "";
    if (*line == '#' || sscanf(line, "%*s %7s %63s %127s", verb, name, value) < 2)
        return;
    char *word = strstr(value, FOLDER_WORD);
    if (strcmp(verb, "unset") == 0)
        env_unset(env, name);
    else if (strcmp(verb, "set") == 0 && word)
        env_set(env, name, "%.*s%s%s", (int)(word - value), value, folder,
                word + strlen(FOLDER_WORD));
    else if (strcmp(verb, "set") == 0)
        env_set(env, name, "%s", value);
}

int uploads_stop(const char *folder, struct env *env, struct zones *zones, struct error *error)
{
    char *table = paths_own(OWN_UPLOADS, error),
         *startup = table ? paths_own(OWN_STARTUP, error) : NULL;
    char *site = startup ? alias_for_loader(startup, error) : NULL;
    FILE *rows = site ? fopen(table, "re") : NULL;
    if (site && !rows)
        error_set(error, "cannot read %s: %m", table);
    if (rows) {
        for (char line[256]; fgets(line, sizeof line, rows);)
            apply_row(line, folder, env);
        fclose(rows);
        env_set(env, WRITES_UPLOADS_VARIABLE, "%s", folder);
        zones_add(zones, WRITES_PYTHON, site);
    }
    free(site);
    free(startup);
    free(table);
    return rows ? 0 : -1;
}
