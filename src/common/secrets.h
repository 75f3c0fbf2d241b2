/* Finds the tokens, keys and passwords in a command line, by their names and by their shapes. */
#pragma once

#include "common/text.h"

#define SECRETS_MASK "***"

typedef void secrets_listener(struct span secret);

/* As --hub_token, api-key or AWS_SECRET_ACCESS_KEY are, and --pad_token or --tokenizer are not. */
bool secrets_is_name(struct span name);

/* Masks them in place, in text such as a shell's line or JSON. `on_found` may be NULL. */
void secrets_hide(char *text, secrets_listener *on_found);

/* The same for each word of a command in turn. `*is_value` starts false, and is kept between. */
void secrets_hide_word(char *word, bool *is_value, secrets_listener *on_found);

/* This process's command line, masked, with spaces between its words. */
void secrets_own_command(char *text, size_t size);
