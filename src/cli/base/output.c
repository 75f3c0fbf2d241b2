#include "cli/base/output.h"

#include "cli/base/overwrite.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    JSON_SCHEMA = 1,
    MESSAGE_MAX = 8192
};

static const char *json_path, *failure_path;
static bool json_written;
static json_t *warnings;

static int read_path(const struct flag *flag, char *text, struct error *error)
{
    if (strcmp(text, "--") == 0)
        output_die("--%s needs a file name, or - for standard output", flag->name);
    if (strcmp(text, "-") != 0 && files_check_writable(text, error))
        return -1;
    json_path = text;
    return 0;
}

const struct flag output_flags[] = {
    {"json", "FILE", "Write the result as JSON; - puts it on standard output", .read = read_path},
    {0},
};

#define FORMAT_MESSAGE(message, format)                    \
    do {                                                   \
        va_list args;                                      \
        va_start(args, format);                            \
        vsnprintf(message, sizeof(message), format, args); \
        va_end(args);                                      \
    } while (0)

void output_note(const char *format, ...)
{
    char message[MESSAGE_MAX];
    FORMAT_MESSAGE(message, format);
    fprintf(stderr, "bsguard: %s\n", message);
}

/* Returns false for a repeat. */
static bool keep(const char *message)
{
    if (!warnings)
        warnings = json_array();
    json_t *warning = text_json(message);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        if (json_equal(json_array_get(warnings, i), warning)) {
            json_decref(warning);
            return false;
        }
    }
    json_array_append_new(warnings, warning);
    return true;
}

void output_warn(const char *format, ...)
{
    char message[MESSAGE_MAX];
    FORMAT_MESSAGE(message, format);
    if (keep(message))
        output_note("warning: %s", message);
}

void output_keep_warning(const char *format, ...)
{
    char message[MESSAGE_MAX];
    FORMAT_MESSAGE(message, format);
    keep(message);
}

/* Returns false, having said why, if the document could not be written. */
static bool write_document(json_t *fields)
{
    bool written = true;
    if (json_path && !json_written) {
        json_written = true;
        json_t *document = json_pack("{si}", "schema", JSON_SCHEMA);
        json_object_update(document, fields);
        json_object_set_new(document, "warnings", warnings ? json_incref(warnings) : json_array());
        struct error error;
        written = !files_write_json(json_path, 0, document,
                                    JSON_INDENT(2) | JSON_REAL_PRECISION(12), &error);
        if (!written)
            output_note("%s", error.message);
        json_decref(document);
    }
    json_decref(fields);
    return written;
}

bool output_report(const char *path, void (*write)(FILE *, const void *), const void *data)
{
    struct out_file file;
    struct error error;
    if (!path)
        return true;
    int failed = files_create(&file, path, 0, &error);
    if (!failed) {
        write(file.stream, data);
        failed = files_finish(&file, &error);
    }
    if (failed)
        output_note("%s", error.message);
    return !failed;
}

void output_send_failure_to(const char *path)
{
    failure_path = path;
}

void output_keep_failure(const char *message)
{
    struct error ignored;
    if (failure_path &&
        (!strcmp(failure_path, "-") || !files_check_writable(failure_path, &ignored)))
        json_path = failure_path;
    if (json_path && !json_written && !overwrite_takes_failure(json_path))
        json_path = NULL;
    write_document(json_pack("{so}", "error", text_json(message)));
}

void output_void_old_json(void)
{
    /* The reader of a pipe expects one document. */
    struct stat status;
    if (!json_path || !output_wants_text() || stat(json_path, &status) ||
        !S_ISREG(status.st_mode) || !status.st_size || !overwrite_takes_failure(json_path))
        return;
    output_keep_failure("there is no result: bsguard is still running, or was ended early");
    json_written = false;
}

void output_fail(int exit_code, const char *format, ...)
{
    char message[MESSAGE_MAX];
    FORMAT_MESSAGE(message, format);
    output_note("%s", message);
    output_keep_failure(message);
    exit(exit_code);
}

void output_check(int result, const struct error *error)
{
    if (result)
        output_die("%s", error->message);
}

void output_json(json_t *fields)
{
    if (!write_document(fields))
        exit(EXIT_OWN_ERROR);
}

bool output_wants_json(void)
{
    return json_path;
}

bool output_wants_text(void)
{
    return !json_path || strcmp(json_path, "-") != 0;
}

bool output_is_fancy(void)
{
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(no_color && *no_color) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

int output_finish(int exit_code)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_code;
    output_note("cannot write to standard output: %s", strerror(errno));
    return EXIT_OWN_ERROR;
}
