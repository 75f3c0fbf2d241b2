/* One object that carries a failure's explanation up to whoever can show it. */
#pragma once

struct error {
    char message[768];
};

/* Sets the message and returns -1, so that a failing function can end with one statement. */
__attribute__((format(printf, 2, 3))) int error_set(struct error *error, const char *format, ...);

/* Puts context in front of the message, followed by ": ". Returns -1. */
__attribute__((format(printf, 2, 3))) int error_prefix(struct error *error, const char *format,
                                                       ...);
