#include "cli/commands/torture/replay.h"

#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/base/redact.h"
#include "cli/render/quote.h"

#include <inttypes.h>
#include <stdlib.h>

char *replay_rules(const struct torture *torture, const struct torture_case *one)
{
    struct span own = torture->guard.settings.text[SETTING_INJECT];
    struct xtext rules;
    FILE *out = xtext_open(&rules);
    if (one->rank != FAULT_ANY)
        fprintf(out, "rank=%d,", one->rank);
    if (one->device != FAULT_ANY)
        fprintf(out, "device=%d,", one->device);
    fprintf(out, "site=%s,nth=%" PRIu64, one->site->id_text, one->nth);
    if (one->mode != MODE_ONCE)
        fputs(one->mode == MODE_SQUEEZE ? ",then=squeeze" : ",then=all", out);
    if (own.length)
        fprintf(out, ";%.*s", (int)own.length, own.start);
    return xtext_close(&rules);
}

/* Frees `word`. */
static void put_word(FILE *out, const char *before, char *word)
{
    char *quoted = quote_word(word);
    fprintf(out, "%s%s", before, quoted);
    free(quoted);
    free(word);
}

/* Settings that came from the environment become flags, so that the line works in another shell. */
static void put_settings(FILE *out, const struct guard_options *guard)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        const struct setting_info *info = &setting_table[id];
        struct span text = guard->settings.text[id];
        bool is_ours = id == SETTING_INJECT || id == SETTING_TRACE;
        if (!info->flag || !text.length || is_ours || (id == SETTING_JOB && !guard->flagged[id]) ||
            (id == SETTING_RESERVE && !guard->settings.reserve))
            continue;
        fprintf(out, " --%s", info->flag);
        if (info->argument)
            put_word(out, " ", xasprintf("%.*s", (int)text.length, text.start));
    }
}

char *replay_line(const struct torture *torture, const struct torture_case *one)
{
    struct xtext line;
    FILE *out = xtext_open(&line);
    struct error error;
    put_word(out, "", paths_own(OWN_COMMAND, &error) ?: xstrdup("bsguard"));
    fputs(" run", out);
    if (torture->guard.sim)
        put_word(out, " --sim ", xstrdup(torture->guard.sim));
    put_settings(out, &torture->guard);
    put_word(out, " --inject ", replay_rules(torture, one));
    fputs(" --", out);
    char **shown = redact_words(torture->program);
    for (char **word = shown; *word; word++)
        put_word(out, " ", *word);
    free(shown);
    return xtext_close(&line);
}
