/* Tells whether the files that make up a program have changed. */
#pragma once

#include <jansson.h>

/* Stamps by path: of the working folder's name; the files that the words name; the program and the
 * packages of its Python; and the files near the top of the working folder, a script's folder and
 * PYTHONPATH. Logs, our own outputs and folders of data are left out. `more_words` may be NULL. */
json_t *fingerprint_take(char *const *command, char *const *env, char *const *more_words);

/* Each returns a name that lasts as long as `stamps`, or NULL. A file that is new changes nothing.
 */
const char *fingerprint_first_change(json_t *stamps);

/* The first script or program that was changed after the file `than`. */
const char *fingerprint_first_newer(json_t *stamps, const char *than);
