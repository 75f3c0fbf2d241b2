/* Writes a command line so that a POSIX shell reads back the same arguments. */
#pragma once

/* The caller frees both results. */
char *quote_word(const char *word);
char *quote_argv(char *const *argv);
