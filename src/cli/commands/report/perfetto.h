/* Writes a trace, as it is read, in the JSON that Perfetto and chrome://tracing open. */
#pragma once

#include "cli/trace/uses.h"

void perfetto_begin(FILE *out, const struct reader *reader);

/* Call it after uses_apply. */
void perfetto_add(FILE *out, const struct uses *uses, const struct reader_item *item);

/* Call it before uses_apply: it brings the process's counters down to zero. */
void perfetto_end_process(FILE *out, const struct uses *uses, const struct reader_item *item);

void perfetto_end(FILE *out);
