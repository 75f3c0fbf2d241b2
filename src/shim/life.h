/* The stages of this process's life as a guest, through to fork and exit. */
#pragma once

#include "shim/state/process.h"

/* Each stage includes the earlier ones and happens once. A failure ends the process. */
void life_prepare(void); /* reads the settings */
void life_join(void);    /* claims a slot in each ledger */
bool life_attach(void);  /* is counted as a user of CUDA; returns true */

/* Called before the first stage, and so before the driver is; or NULL. */
extern void (*life_before_first_call)(void);
