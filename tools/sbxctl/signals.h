/* The signals that ask a process to end, turned into input so that none cuts a clean-up short. */
#pragma once

#include "common/error.h"

/*
 * Holds TERM, INT, HUP and QUIT for the rest of the process, except those that were ignored when it
 * started. Returns a descriptor, never to be closed, for the next two functions.
 */
int signals_watch(struct sbx_error *err);

/* The next signal that has arrived, or 0. */
int signals_take(int watch);
/* Waits for a signal and returns it; or for @fd to become readable, and returns 0. */
int signals_wait(int watch, int fd);
