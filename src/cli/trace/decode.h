/* Turns one process's records into the reader's items, taking in the definitions on the way. */
#pragma once

#include "cli/trace/reader.h"

/* Puts the next event or mark in process->next, timed by the process's own clock. False at the end
 * of the file or of its sound part. */
bool decode_next(struct reader *reader, struct reader_process *process);

/* Frees what only decoding needed. */
void decode_finish(struct reader_process *process);
