/* Keeps the user's secrets out of all that people pass round. The caller frees the results. */
#pragma once

/* Learns the secrets in a command, and in our own environment. */
void redact_learn_command(char *const *words);

/* Learns a value that was given with --env, as NAME=VALUE, whatever its name. */
void redact_learn_variable(const char *entry);

/* What a program printed, with a mask or $NAME in place of each value that was learned. */
char *redact_text(const char *text);

/* A copy of a command with its secrets masked, as a list that ends with NULL. */
char **redact_words(char *const *words);
