/*
 * Locks on things that may have no directory yet, or no longer. They are bytes of the state
 * directory's lock file, numbered by a hash of the key; two keys that collide only take turns.
 */
#pragma once

#include "launcher/state/sandbox.h"

/* Whoever takes several, takes them in this order. */
enum guard_kind {
	GUARD_SWEEP,	 /* key "": a sweep is under way */
	GUARD_NAME,	 /* a name is being given to a sandbox */
	GUARD_SANDBOX,	 /* key id: it is being made, removed or given another lifetime */
	GUARD_JOB_COUNT, /* key plugin: its running jobs are being counted */
	GUARD_JOB,	 /* key id: it is being started */
};

/* These return a descriptor that holds the guard until it is closed. guard_try() may be -EBUSY. */
int guard_take(const struct sbx *sbx, enum guard_kind kind, const char *key, struct sbx_error *err);
int guard_try(const struct sbx *sbx, enum guard_kind kind, const char *key, struct sbx_error *err);

/* If it cannot be told, it is held. */
bool guard_is_held(const struct sbx *sbx, enum guard_kind kind, const char *key);
