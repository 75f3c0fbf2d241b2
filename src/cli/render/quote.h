/* Writes a command line so that a POSIX shell reads back the same arguments. */
#pragma once

/* The caller frees the results. Saved searches hold those of quote_argv, so they cannot change. */
char *quote_word(const char *word);
char *quote_argv(char *const *argv);

/* The same for people to read: placeholders such as {batch} are bare, and secrets are masked. */
char *quote_as_typed(char *const *argv);
