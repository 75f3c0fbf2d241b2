#include "cli/base/files.h"

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "common/trace_format.h"

#include <errno.h>
#include <fnmatch.h>

FILE *file_create(const char *flag, const char *path)
{
    if (!path)
        return NULL;
    if (strcmp(path, "-") == 0 && !output_wants_text())
        output_fail(EXIT_OWN_ERROR, "%s and --json cannot both have standard output", flag);
    if (fnmatch("*" TRACE_SUFFIX, path, 0) == 0)
        output_fail(EXIT_OWN_ERROR, "%s: '%s' is named like a trace; name the file to write", flag,
                    path);
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    if (!file)
        output_fail(EXIT_OWN_ERROR, "%s: cannot write '%s': %s", flag, path, strerror(errno));
    return file;
}

void file_finish(const char *flag, const char *path, FILE *file)
{
    if (file && (fflush(file) || ferror(file) || (file != stdout && fclose(file))))
        output_fail(EXIT_OWN_ERROR, "%s: cannot write '%s': %s", flag, path, strerror(errno));
}
