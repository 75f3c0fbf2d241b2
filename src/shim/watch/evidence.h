/* During a trial: writes to the ring how the process's memory moves, and what it does when it is
 * refused. The command judges the trial by that. Outside a trial these do nothing. */
#pragma once

#include "shim/state/charges.h"

/* Any event but a refusal. */
void evidence_record(enum event_kind kind, const struct event *event);

void evidence_refused(enum event_kind kind, const struct request *request);
void evidence_context_refused(const struct device *device);
void evidence_asked_free(void);
