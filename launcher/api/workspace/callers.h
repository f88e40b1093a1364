/*
 * The callers that others may have to wait for. A caller opens the sandbox's lock file many times,
 * so it cannot hold a lock as a process, as helpers do: its pid is the number of its lock instead.
 * That may be a pid of another namespace, and is never used for a signal.
 */
#pragma once

#include <sys/types.h>

/* Shows this process as one, until @locks is closed. */
void caller_show(int locks);
/* The pid of one that is suspended, or 0. */
pid_t callers_find_suspended(int locks);
