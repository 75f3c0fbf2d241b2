/* Decides whether one of our outputs may take the place of a file that is already there. */
#pragma once

#include "common/error.h"

#include <stdbool.h>

/* The files that these words name are the user's inputs. `words` must last. */
void overwrite_protect(char *const *words);

/* Whether a flag, such as "json" or "html", names a file that we write. */
bool overwrite_is_output(const char *flag);

/* Whether two paths lead to one regular file, or would. */
bool overwrite_is_same(const char *path, const char *other);

/* For such a flag. It refuses a program, an input, and a file that has neither
 * the name nor the start of that kind. */
int overwrite_check(const char *flag, const char *path, struct error *error);

/* Whether nothing is lost if an error takes this file's place: it is no file, or an answer. */
bool overwrite_takes_failure(const char *path);
