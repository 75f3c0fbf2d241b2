#include "cli/job/sim_notes.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "common/size.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static void add_name(char *list, size_t size, const char *name)
{
    for (const char *at = list; name && *name && (at = strstr(at, name)); at++)
        if ((at == list || (at > list + 1 && at[-2] == ',')) && strchr(",", at[strlen(name)]))
            return;
    size_t length = strlen(list);
    if (name)
        snprintf(list + length, size - length, "%s%s", length ? ", " : "", name);
}

static bool has_file(const char *folder, const char *name)
{
    char *path = folder ? xasprintf("%s/%s", folder, name) : NULL;
    bool has = path && access(path, F_OK) == 0;
    free(path);
    return has;
}

void sim_notes_read(const char *state_dir, struct sim_notes *notes)
{
    *notes = (struct sim_notes){0};
    char line[512], *path = state_dir ? xasprintf("%s/notes", state_dir) : NULL;
    FILE *file = path ? fopen(path, "re") : NULL;
    free(path);
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        struct span detail = span_of(line), kind = span_split(&detail, ' ');
        if (span_equals(kind, "unsupported"))
            add_name(notes->unsupported, sizeof notes->unsupported, detail.start);
        else if (span_equals(kind, "not-modelled"))
            add_name(notes->not_modelled, sizeof notes->not_modelled, detail.start);
        else if (span_equals(kind, "data-dependent"))
            add_name(notes->data_dependent, sizeof notes->data_dependent, detail.start);
        else if (span_equals(kind, "framework"))
            add_name(notes->framework, sizeof notes->framework, detail.start);
        notes->byte_read |= span_equals(kind, "byte-read");
        notes->out_of_step |= span_equals(kind, "out-of-step");
        notes->static_runtime |= span_equals(kind, "static-runtime");
    }
    if (file)
        fclose(file);
    notes->guess_read = has_file(state_dir, "guesses");
    notes->card_read = has_file(state_dir, "card-read");
}

/* docs/evidence.md has the measurements behind these figures. */
static const struct {
    const char *name, *advice;
    double margin_share; /* of the limit */
    uint64_t most_margin_bytes;
} estimates[] = {
    {"cuDNN workspaces for convolutions",
     "are estimated: about 1 net in 20 comes out over 10% low, and --headroom 10% covered every "
     "published case that ran out of memory",
     0.1, UINT64_MAX},
    {"NCCL buffers for each communicator",
     "are estimated: other links or releases take up to about 2 GiB more, which --headroom 3G "
     "covers; BSSIM_NCCL sets a size that you have measured",
     0.2, 3 * GIB},
    {"cuDNN's recurrent layers",
     "are given an upper estimate, of about 14 times their output for each layer in training; a "
     "real GPU probably fits a larger batch",
     0, 0},
    {"cuDNN's attention", "is given no workspace, so a real GPU may need somewhat more", 0.1,
     UINT64_MAX},
};

/* A search saved by another release may name what this one counts. */
static char *word_estimates(const char *names)
{
    struct xtext text;
    FILE *out = xtext_open(&text);
    for (struct span rest = span_of(names); rest.start;) {
        struct span name = span_trim(span_split(&rest, ','));
        const char *advice = "were not modelled by the simulator, so a real GPU needs more";
        for (size_t i = 0; i < sizeof estimates / sizeof *estimates; i++)
            if (span_equals(name, estimates[i].name))
                advice = estimates[i].advice;
        fprintf(out, "%.*s %s%s", SPAN_ARGS(name), advice, rest.start ? ". " : "");
    }
    return xtext_close(&text);
}

struct sim_margin sim_notes_margin(const struct sim_notes *notes, uint64_t limit_bytes)
{
    struct sim_margin margin = {.covers_all = true};
    for (struct span rest = span_of(notes->not_modelled); rest.start && rest.length;) {
        struct span name = span_trim(span_split(&rest, ','));
        bool is_known = false;
        for (size_t i = 0; i < sizeof estimates / sizeof *estimates; i++) {
            uint64_t bytes = (uint64_t)(estimates[i].margin_share * (double)limit_bytes);
            if (!span_equals(name, estimates[i].name))
                continue;
            is_known = true;
            margin.bytes = MAX(margin.bytes, MIN(bytes, estimates[i].most_margin_bytes));
        }
        margin.covers_all &= is_known;
    }
    return margin;
}

char *sim_notes_sentence(const struct sim_notes *notes, enum sim_note note)
{
    if (note == SIM_NOTE_FRAMEWORK && *notes->framework)
        return xasprintf(
            "%s cannot be simulated. bsguard guards it on a real card: leave out --sim",
            notes->framework);
    if (note == SIM_NOTE_STATIC_RUNTIME && notes->static_runtime)
        return xstrdup("the program uses NVIDIA's own CUDA runtime, probably linked statically, "
                       "which cannot be simulated; link it with '-cudart shared'");
    if (note == SIM_NOTE_UNSUPPORTED && *notes->unsupported)
        return xasprintf("the program called %s, which the simulator does not model",
                         notes->unsupported);
    if (note == SIM_NOTE_NOT_MODELLED && *notes->not_modelled)
        return word_estimates(notes->not_modelled);
    if (note == SIM_NOTE_DATA_DEPENDENT && *notes->data_dependent)
        return xasprintf(
            "the program read computed values (%s), which the simulator can only guess; "
            "if they size tensors, a real GPU may need far more memory, or less",
            notes->data_dependent);
    return NULL;
}

void sim_notes_tell(const struct sim_notes *notes, void (*repeat)(const char *format, ...))
{
    for (enum sim_note note = 0; note < SIM_NOTE_COUNT; note++) {
        char *sentence = sim_notes_sentence(notes, note);
        if (sentence)
            (note >= SIM_NOTE_UNSUPPORTED ? output_warn : repeat)("%s", sentence);
        free(sentence);
    }
}

const char *sim_notes_excuse(const struct sim_notes *notes)
{
    bool has_guessed = notes->guess_read || notes->byte_read || *notes->data_dependent;
    return has_guessed && !*notes->framework && !notes->static_runtime && !*notes->unsupported
               ? "; it had read values that the simulator can only guess, so the simulator may be "
                 "the cause"
               : "";
}
