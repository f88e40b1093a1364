/*
 * The callers that others may have to wait for. A caller opens the sandbox's lock file many times,
 * so it cannot hold a lock as a process, as helpers do: its pid is the number of its lock instead.
 * That may be a pid of another namespace, and is never used for a signal.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* Shows this process as one, until @locks is closed. */
void caller_show(int locks);
/* The pid of one that is suspended, or 0. */
pid_t callers_find_suspended(int locks);
/* For whoever waits behind them: names one that is suspended, and returns whether there was one. */
bool callers_report_suspended(int locks, const struct reporter *reporter);
