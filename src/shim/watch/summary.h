/* What the shim tells the user about requests: why one was refused, and the line at exit. */
#pragma once

#include "shim/state/charges.h"

/* The first few refusals only, unless the level is debug. */
void summary_explain(enum event_kind kind, const struct request *request);

/* At the debug level: a grant, a free or another change of footprint. */
void summary_log_event(enum event_kind kind, const struct event *event);

void summary_print(void);
