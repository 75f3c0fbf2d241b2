/* A thread of the shim's own. */
#pragma once

/* Detached, and with every signal blocked, so that the host's go to its own threads. Returns 0 or
 * an errno value. */
int thread_start(void *(*work)(void *), void *argument);
