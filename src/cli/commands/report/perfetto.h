/* Writes a trace, as it is read, in the JSON that Perfetto and chrome://tracing open. */
#pragma once

#include "cli/trace/holdings.h"

void perfetto_begin(FILE *out, const struct reader *reader);

/* Call it after holdings_apply. */
void perfetto_add(FILE *out, const struct holdings *holdings, const struct reader_item *item);

/* Call it before holdings_apply: it brings the process's counters down to zero. */
void perfetto_end_process(FILE *out, const struct holdings *holdings,
                          const struct reader_item *item);

void perfetto_end(FILE *out);
