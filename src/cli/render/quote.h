/* Writes a command line so that a POSIX shell reads back the same arguments. */
#pragma once

/* The caller frees the results. Saved searches hold those of quote_argv, so they cannot change. */
char *quote_word(const char *word);
char *quote_argv(char *const *argv);

/* The same with placeholders such as {batch} left bare, as people type them. */
char *quote_as_typed(char *const *argv);
