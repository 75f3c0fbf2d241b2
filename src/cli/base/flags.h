/* Flags whose value is one word from a list. */
#pragma once

/* The index of `text` in `words`, which ends with NULL; or a usage error that lists them. */
unsigned choice_parse(const char *flag, const char *text, const char *const *words);
