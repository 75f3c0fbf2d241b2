/* What every command prints: messages on stderr, warnings, and the --json document. */
#pragma once

#include "cli/base/command.h"
#include "cli/base/files.h"
#include "cli/base/text.h"

/* --json FILE, which checks at once that it can be written. */
extern const struct flag output_flags[];

/* "bsguard: ..." on stderr. */
__attribute__((format(printf, 1, 2))) void output_note(const char *format, ...);

/* "bsguard: warning: ..." on stderr, and in the JSON's warnings[]. A repeat is dropped. */
__attribute__((format(printf, 1, 2))) void output_warn(const char *format, ...);

/* Only the second, for what the user has already been shown. */
__attribute__((format(printf, 1, 2))) void output_keep_warning(const char *format, ...);

/* Prints the message and exits. Unless a document was written, --json gets one with "error". */
__attribute__((format(printf, 2, 3), noreturn)) void output_fail(int exit_code, const char *format,
                                                                 ...);
#define output_die(...) output_fail(EXIT_OWN_ERROR, __VA_ARGS__)

/* The same with the error's message, unless `result` is zero. */
void output_check(int result, const struct error *error);

/* False with `--json -`, where the document takes the place of the usual result on stdout. */
bool output_wants_text(void);

bool output_wants_json(void);

/* If --json was given, writes `fields` with "schema" and "warnings". Takes the reference. */
void output_json(json_t *fields);

/* Until this is called with NULL, a failure's document goes to `path`, whose flag may be unread. */
void output_send_failure_to(const char *path);

/* Writes the document of a failure that the user has already been shown. */
void output_keep_failure(const char *message);

/* Puts an error in place of an earlier run's document, for the case that we never write ours. */
void output_void_old_json(void);

/* For a report such as --csv's, which is written after the work: a failure is told, and ends
 * nothing. With no path it does nothing. */
bool output_report(const char *path, void (*write)(FILE *, const void *), const void *data);

/* Whether stderr is a terminal on which colour and redrawing are welcome. */
bool output_is_fancy(void);

/* Returns `exit_code`, or EXIT_OWN_ERROR with a message if stdout could not be written. */
int output_finish(int exit_code);
