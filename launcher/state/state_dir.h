/* Opening a state directory, and the locks that belong to it as a whole. */
#pragma once

#include "launcher/state/sandbox.h"

/* Opens @path (NULL: the default) and its store into @sbx, and creates it if it is missing. */
int state_dir_open(struct sbx *sbx, const char *path, struct sbx_error *err);

/*
 * Locks on things that may have no directory yet, or no longer. They are bytes of STATE_LOCK_FILE,
 * numbered by a hash of the key; keys that collide only wait for each other. Whoever takes several,
 * takes them in this order.
 */
enum state_lock_kind {
	STATE_LOCK_SWEEP,     /* key "": a sweep is under way */
	STATE_LOCK_NAME,      /* a name is being given to a sandbox */
	STATE_LOCK_SANDBOX,   /* key id: it is being made, removed or given another lifetime */
	STATE_LOCK_JOB_COUNT, /* key plugin: its running jobs are being counted */
	STATE_LOCK_JOB,	      /* key id: it is being started */
};

/* These return a descriptor that holds the lock until it is closed. The second may be -EBUSY. */
int state_lock_take(const struct sbx *sbx, enum state_lock_kind kind, const char *key,
		    struct sbx_error *err);
int state_lock_try(const struct sbx *sbx, enum state_lock_kind kind, const char *key,
		   struct sbx_error *err);

/* A lock that cannot be tested counts as held. */
bool state_lock_is_held(const struct sbx *sbx, enum state_lock_kind kind, const char *key);
