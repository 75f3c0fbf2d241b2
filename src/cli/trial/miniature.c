#include "cli/trial/miniature.h"

#include "cli/base/memory.h"
#include "common/settings.h"
#include "common/size.h"
#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char *const change_names[CHANGE_COUNT] = {
    [CHANGE_LATE] = "late",       [CHANGE_TRIMS] = "trims", [CHANGE_EPOCHS] = "epochs",
    [CHANGE_SAMPLES] = "samples", [CHANGE_RUN] = "run",
};

void miniature_pass_on(const struct miniature_request *request, struct env *env)
{
    const char *variable = setting_table[SETTING_MINIATURE].variable;
    if (!request->folder) {
        env_unset(env, variable);
        return;
    }
    char changes[64] = "", *end = changes;
    for (enum change change = 0; change < CHANGE_COUNT; change++)
        if (request->may_change[change])
            end = stpcpy(stpcpy(end, change_names[change]), ",");
    env_set(env, variable, "%s:%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%s:%s", changes,
            request->first_batches, request->later_batches, request->run_steps, request->loaders,
            request->folder);
}

void miniature_add_loaders(char list[MINIATURE_LOADERS_BYTES], const char *keys)
{
    for (struct span rest = span_of(keys); rest.start;) {
        struct span key = span_split(&rest, ',');
        size_t length = strlen(list);
        if (key.length && !memmem(list, length, key.start, key.length) &&
            length + key.length + 1 < MINIATURE_LOADERS_BYTES)
            snprintf(list + length, MINIATURE_LOADERS_BYTES - length, "%.*s,", SPAN_ARGS(key));
    }
}

static void take_unseen(struct miniature_seen *seen, const char *detail)
{
    char *rest;
    double factor = strtod(detail, &rest), share = strtod(rest, NULL);
    if (isfinite(factor) && isfinite(share) && factor > seen->unseen_factor) {
        seen->unseen_factor = factor;
        seen->usual_share = share;
    }
}

static void take_three(const char *detail, uint64_t *const numbers[3])
{
    for (size_t i = 0; i < 3; i++) {
        char *rest;
        uint64_t number = strtoull(detail, &rest, 10);
        *numbers[i] = MIN(number, INT64_MAX);
        detail = rest;
    }
}

static void take_length(struct length_seen *seen, struct span kind, const char *detail)
{
    seen->is_irregular |= span_equals(kind, "irregular");
    if (span_equals(kind, "length"))
        take_three(detail,
                   (uint64_t *[]){&seen->epoch_batches, &seen->first_batches, &seen->told_batches});
    if (span_equals(kind, "whole-epochs"))
        take_three(detail, (uint64_t *[]){&seen->epochs, &seen->batches, &seen->passes});
}

static void take_note(struct miniature_seen *seen, struct span kind, const char *detail)
{
    uint64_t number = MIN(strtoull(detail, NULL, 10), INT64_MAX);
    for (enum change change = 0; span_equals(kind, "changed") && change < CHANGE_COUNT; change++)
        seen->changed[change] |= strcmp(detail, change_names[change]) == 0;
    take_length(&seen->length, kind, detail);
    seen->met_known_loader |= span_equals(kind, "known");
    seen->has_optimizer |= span_equals(kind, "optimizer");
    seen->samples_are_alike |= span_equals(kind, "alike");
    seen->has_met_largest |= span_equals(kind, "largest");
    seen->piles_up |= span_equals(kind, "piles-up");
    seen->evaluations_open += span_equals(kind, "evaluating");
    if (span_equals(kind, "evaluated")) {
        seen->evaluations_open = excess(seen->evaluations_open, 1);
        seen->has_evaluated |= number > 0;
    } else if (span_equals(kind, "trains")) {
        miniature_add_loaders(seen->loaders, detail);
    } else if (span_equals(kind, "unused-loaders")) {
        seen->has_unused_loader = number;
    } else if (span_equals(kind, "unseen")) {
        take_unseen(seen, detail);
    } else if (span_equals(kind, "epoch")) {
        seen->run_steps = MAX(seen->run_steps, number);
    } else if (span_equals(kind, "early-evaluation")) {
        seen->early_evaluation_bytes = MAX(seen->early_evaluation_bytes, number);
    } else if (span_equals(kind, "late-pass")) {
        seen->late_pass = MAX(seen->late_pass, number);
    } else if (span_equals(kind, "saving")) {
        seen->saved_at = seen->saved_at ?: number;
    } else if (span_equals(kind, "loads")) {
        seen->loads = MAX(seen->loads, number);
    } else if (span_equals(kind, "failed-in")) {
        snprintf(seen->failed_in, sizeof seen->failed_in, "%s", detail);
    }
}

void miniature_read(struct miniature_notes *notes, const char *rings_folder)
{
    if (!notes->file) {
        char *path = xasprintf("%s/notes", rings_folder);
        notes->file = fopen(path, "re");
        free(path);
    }
    if (!notes->file)
        return;
    clearerr(notes->file);
    for (char line[128]; fgets(line, sizeof line, notes->file);) {
        size_t length = strcspn(line, "\n");
        /* The rest of it is still being written. */
        if (!line[length] && feof(notes->file) && !fseek(notes->file, -(long)length, SEEK_CUR))
            return;
        line[length] = '\0';
        struct span detail = span_of(line), kind = span_split(&detail, ' ');
        take_note(&notes->seen, kind, detail.start ?: "");
    }
}

void miniature_close(struct miniature_notes *notes)
{
    if (notes->file)
        fclose(notes->file);
    notes->file = NULL;
}
