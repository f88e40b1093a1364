/* The two handles, as the rest of the launcher sees them. docs/format.md describes the files. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "common/error.h"
#include "launcher/git/repository.h"
#include "launcher/policy/policy.h"

struct sbx {
	char *state_dir; /* absolute, with symlinks resolved */
	int state_fd;
	char *plugin; /* the only one that this handle sees, or NULL */
	struct reporter reporter;
	sbx_spawn_fn *spawner;
	void *spawner_data;
};

/* The entries of a sandbox's directory. */
#define SANDBOX_DESCRIPTION "sandbox.json"
#define SANDBOX_LOCK_FILE "lock"
#define SANDBOX_KEEPER_SOCKET "keeper.sock"
#define SANDBOX_DENIALS "denials"
#define SANDBOX_UPPER "upper"
#define SANDBOX_MOUNT_POINT "mnt"
#define SANDBOX_HOME "home"
#define SANDBOX_TMP "tmp"
#define SANDBOX_NATIVE "native"
#define SANDBOX_GIT "git"
#define SANDBOX_JOBS "jobs"

/* The locks in SANDBOX_LOCK_FILE. */
enum sandbox_lock {
	SANDBOX_LOCK_OWNER,   /* by the handle that owns the sandbox */
	SANDBOX_LOCK_COMMAND, /* shared by running commands; exclusive to keep them out */
	SANDBOX_LOCK_START,   /* while a keeper is being started */
	SANDBOX_LOCK_WRITER,  /* by the upper layer's one writer, most often the keeper */
};

/* What a sandbox is made of. It never changes, and is all that a helper program is told. */
struct sandbox_spec {
	char *id;
	char *dir;	 /* absolute */
	char *state_dir; /* absolute */
	char *home_dir;	 /* absolute: SANDBOX_HOME, or the lasting home */
	struct policy *policy;
	struct repository *repository; /* NULL if the base is in none */
};

json_t *sandbox_spec_to_json(const struct sandbox_spec *spec);
int sandbox_spec_from_json(const json_t *json, struct sandbox_spec *out, struct sbx_error *err);
void sandbox_spec_clear(struct sandbox_spec *spec);

/* The spec that sbx_create() would give, with a stand-in id. Creates nothing. */
int sandbox_spec_preview(struct sbx *sbx, const struct sbx_options *options, enum host_os os,
			 struct sandbox_spec *out, struct sbx_error *err);

/* The host directory behind the native directory @path, one of policy->natives. */
char *sandbox_native_dir(const struct sandbox_spec *spec, const char *path);

struct sbx_sandbox {
	struct sbx *sbx;
	struct sandbox_spec spec;
	int dir_fd;
	bool owned;
	pthread_mutex_t mutex; /* guards what follows */
	int keeper_hold;       /* a connection that keeps the keeper up for this handle, or -1 */
};

DEFINE_CLEANUP(struct sbx_sandbox *, sbx_sandbox_close)

/* A new description of the lock file, for common/lock.h. -ENOENT once the sandbox is gone. */
int sandbox_open_locks(const struct sbx_sandbox *sandbox, struct sbx_error *err);

/*
 * Keeps commands out, stops the keeper, and makes the caller the upper layer's writer until it
 * closes the returned descriptor. -EBUSY, naming @verb, while a command is running.
 */
int sandbox_take_exclusive(struct sbx_sandbox *sandbox, const char *verb, struct sbx_error *err);

/* Notes a use, from which the ttl counts. */
void sandbox_touch(struct sbx_sandbox *sandbox);
