/* The stages of this process's life as a guest, through to fork and exit. */
#pragma once

#include "shim/driver/driver.h"
#include "shim/state/process.h"

/* Each stage includes the earlier ones and happens once. A failure ends the process. */
void life_prepare(void); /* reads the settings */
void life_join(void);    /* claims a slot in each ledger */
void life_attach(void);  /* is counted as a user of CUDA */

/* For a thread that is a stranger: attaches, unless there is no driver with this function. */
bool life_admit_thread(enum function id);

/* Called before the first stage, and so before the driver is; or NULL. */
extern void (*life_before_first_call)(void);
