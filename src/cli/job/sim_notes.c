#include "cli/job/sim_notes.h"

#include "cli/base/memory.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static void add_name(char *list, size_t size, const char *name)
{
    for (const char *at = list; name && *name && (at = strstr(at, name)); at++)
        if ((at == list || (at > list + 1 && at[-2] == ',')) && strchr(",", at[strlen(name)]))
            return;
    size_t length = strlen(list);
    if (name)
        snprintf(list + length, size - length, "%s%s", length ? ", " : "", name);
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
        notes->byte_read |= span_equals(kind, "byte-read");
        notes->static_runtime |= span_equals(kind, "static-runtime");
    }
    if (file)
        fclose(file);
}

char *sim_notes_sentence(const struct sim_notes *notes, enum sim_note note)
{
    if (note == SIM_NOTE_STATIC_RUNTIME && notes->static_runtime)
        return xstrdup("the program uses NVIDIA's own CUDA runtime, probably linked statically, "
                       "which cannot be simulated; link it with '-cudart shared'");
    if (note == SIM_NOTE_UNSUPPORTED && *notes->unsupported)
        return xasprintf("the program called %s, which the simulator does not model",
                         notes->unsupported);
    if (note == SIM_NOTE_NOT_MODELLED && *notes->not_modelled)
        return xasprintf(
            "not modelled by the simulator: %s; a real GPU needs more memory than this shows",
            notes->not_modelled);
    if (note == SIM_NOTE_DATA_DEPENDENT && *notes->data_dependent)
        return xasprintf("the program read computed values (%s), which are zero on the simulator; "
                         "if they size tensors, a real GPU may need far more memory",
                         notes->data_dependent);
    return NULL;
}

void sim_notes_tell(const struct sim_notes *notes, void (*warn)(const char *format, ...))
{
    for (enum sim_note note = 0; note < SIM_NOTE_COUNT; note++) {
        char *sentence = sim_notes_sentence(notes, note);
        if (sentence)
            warn("%s", sentence);
        free(sentence);
    }
}
