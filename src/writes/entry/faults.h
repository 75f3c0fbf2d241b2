/* Catches the first write to a deferred mapping, and keeps the program's own handler behind ours.
 * A process that makes no such mapping gets no handler. */
#pragma once

void faults_catch(void);
