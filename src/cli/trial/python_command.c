#include "cli/trial/python_command.h"

#include "cli/base/paths.h"
#include "common/sys.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_LINES_BYTES 1024
#define MOST_FIRST_LINE_WORDS 8

/* Their work is done by other processes, which start cold whatever we do. */
static const char *const launchers[] = {
    "torchrun",
    "torch.distributed.run",
    "torch.distributed.launch",
    "accelerate",
    "accelerate-launch",
    "accelerate.commands.launch",
    "accelerate.commands.accelerate_cli",
    "deepspeed",
    "ds",
    "deepspeed.launcher.launch",
    "deepspeed.launcher.runner",
    "horovodrun",
    "colossalai",
    "composer",
    "fabric",
    "torchx",
    "conda",
    "poetry",
    "pipenv",
    "pdm",
    "hatch",
};

static bool is_launcher(const char *name)
{
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++)
        if (strcmp(basename(name), launchers[i]) == 0)
            return true;
    return false;
}

static bool is_python(const char *path)
{
    const char *name = basename(path);
    return strncmp(name, "python", 6) == 0 && !name[6 + strspn(name + 6, "0123456789.")];
}

/* Passes over Python's options, to the script, the module or the end. NULL if one does not suit. */
static char *const *skip_options(char *const *word)
{
    for (; *word && **word == '-'; word++) {
        const char *rest = *word + 1 + strspn(*word + 1, "bBOPqRsuv");
        if (*rest == 'm')
            return rest[1] ? NULL : word + 1;
        if (*rest == 'W' || *rest == 'X')
            word += !rest[1] && word[1];
        else if (*rest || !(*word)[1])
            return NULL;
    }
    return word;
}

static bool runs_on_python(const char *path)
{
    char text[FIRST_LINES_BYTES], *words[MOST_FIRST_LINE_WORDS + 1] = {0}, *state;
    sys_read_text(path, text, sizeof text);
    /* What pip and uv write where Python's path is too long for a first line, or has a space. */
    static const char detour[] = "#!/bin/sh\n'''exec' ";
    if (strncmp(text, detour, strlen(detour)) == 0) {
        char *end = strstr(text, " \"$0\"");
        if (!end)
            return false;
        end[end[-1] == '"' || end[-1] == '\'' ? -1 : 0] = '\0';
        return is_python(text);
    }
    if (strncmp(text, "#!", 2) != 0)
        return false;
    text[strcspn(text, "\n")] = '\0';
    size_t count = 0;
    for (char *word = strtok_r(text + 2, " \t", &state); word;
         word = strtok_r(NULL, " \t", &state)) {
        if (count == MOST_FIRST_LINE_WORDS)
            return false;
        words[count++] = word;
    }
    char *const *python = words + (count && strcmp(basename(words[0]), "env") == 0);
    char *const *end = *python && is_python(*python) ? skip_options(python + 1) : NULL;
    return end && !*end;
}

size_t python_command_length(char *const *argv, const char *search_path)
{
    if (is_python(argv[0])) {
        char *const *program = skip_options(argv + 1);
        return program && *program && !is_launcher(*program) ? (size_t)(program - argv) + 1 : 0;
    }
    char *path = NULL;
    struct error ignored;
    bool suits = !is_launcher(argv[0]) &&
                 !paths_find_program(argv[0], search_path, &path, &ignored) && runs_on_python(path);
    free(path);
    return suits;
}
