/* Tells whether the files that make up a program have changed since a search was saved.
 *
 * They are: the working folder's name; the files that the words name; the program and the packages
 * of its Python; and the files near the top of the working folder, a script's folder and
 * PYTHONPATH. Logs, our own outputs and folders of data are left out. A file that is new changes
 * nothing. */
#pragma once

#include <stdint.h>

/* Saves the list in `folder`, beside `kind`.json, and returns which version of the program this is.
 * It warns if that is a new one. `more_words` may be NULL. */
uint64_t fingerprint_save(const char *folder, const char *kind, char *const *command,
                          char *const *env, char *const *more_words);

/* Once the trials are over. A file that has changed meanwhile is some program's output, and is
 * taken off the list, unless it is code or a config. */
void fingerprint_forget_outputs(const char *folder);
