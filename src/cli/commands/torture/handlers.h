/* Judges a Python program's handlers, from the marks that python/bsguard/handlers leaves. */
#pragma once

#include "cli/commands/torture/amounts.h"
#include "cli/commands/torture/lives.h"

/* All zero has found nothing. */
struct handler_fault {
    const struct place_in_code *place; /* the handler's function and file */
    int line;                          /* from which it tried again, or that raised `exception` */
    int except_line;                   /* or 0 if the source does not show one */
    char exception[64];                /* the kind that it raised by mistake; or "" */
    bool misses_error; /* it is meant for a lack of memory, and does not recognise this one */

    struct site_amounts held; /* of a failed attempt's tensors, when a later attempt failed */
    struct refused_tensor retry;
    bool keeps_exception;
    bool is_fatal; /* it held them at its last error too, has raised that exception, or missed it */
};

/* For each item, after lives_apply. */
void handlers_apply(struct handler_fault *fault, const struct lives *clean,
                    struct process_lives *process, const struct reader_item *item);
