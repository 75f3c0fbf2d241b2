/* Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that a command can clean up before it ends. */
#pragma once

/* A signal that was ignored when we started, as under nohup, stays ignored. */
void interrupt_catch(void);

/* From then on they end the process again. */
void interrupt_release(void);

/* The first signal caught, or 0. */
int interrupt_signal(void);

/* Ends the process by that signal, which lets a calling shell stop its own loop. */
__attribute__((noreturn)) void interrupt_exit(void);
