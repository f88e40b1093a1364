/* The signals that ask a process to end, turned into input so that none cuts a clean-up short. */
#pragma once

#include "common/error.h"

/*
 * Takes over TERM, INT, HUP and QUIT for the rest of the process, except those that were ignored
 * when it started. Call it before any other thread starts. Returns a descriptor, never to be
 * closed, that is readable while a signal waits. Until it is taken, the signal is also pending.
 *
 * Setting up can block on a lock or a pipe, and has no work to lose. So a signal still ends the
 * process if signals_take_over() has not been called within two seconds of it.
 */
int signals_watch(struct sbx_error *err);
/* From now on the caller acts on signals, and none ends the process by itself. */
void signals_take_over(int watch);

/* The next signal that has arrived, or 0. */
int signals_take(int watch);
/* Waits for a signal and returns it; or for @fd to become readable, and returns 0. */
int signals_wait(int watch, int fd);
