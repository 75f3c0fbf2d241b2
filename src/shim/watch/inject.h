/* Decides which requests the fault rules fail. */
#pragma once

#include "common/error.h"
#include "common/text.h"
#include "shim/base/event.h"
#include "shim/base/guest.h"

/* Whether there is any rule. */
HIDDEN_EXTERN _Atomic bool inject_enabled;

/* Takes the rules of BSGUARD_INJECT, once. */
int inject_configure(struct span rules, struct error *error);

/* Whether any rule looks at call stacks. */
bool inject_needs_stacks(void);

/* Adds rules that apply beside all others until they are removed. Empty text gives ID 0. */
int inject_add(struct span rules, uint64_t *id, struct error *error);

/* Each gives the requests that those rules have failed, or false if no rules have that ID. */
bool inject_added_faults(uint64_t id, uint64_t *faults);
bool inject_remove(uint64_t id, uint64_t *faults);

/* Once for each request. Hold no lock. */
bool inject_should_fail(const struct event *event);

/* What the rules that are squeezing a device leave free there, or LIMIT_NONE. */
uint64_t inject_room(const struct device *device);

/* In a forked child: the rules stay, and count from 1 again. */
void inject_forget(void);

/* At exit: warns of each rule that never fired. */
void inject_report(void);
