/* The two handles, as the rest of the launcher sees them. docs/format.md describes the files. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "common/error.h"
#include "launcher/host/git/repository.h"
#include "launcher/policy/policy.h"

struct store;

struct sbx {
	char *state_dir; /* absolute, with symlinks resolved */
	int state_fd;
	char *plugin; /* the only one that this handle sees, or NULL */
	struct reporter reporter;
	sbx_spawn_fn *spawner;
	void *spawner_data;

	struct store *store;
	int sandboxes_fd;	   /* the directory that holds them all */
	struct strv early_notices; /* from before sbx_set_notice() could be called */
};

/* Entries of the state directory. */
#define STATE_SANDBOXES "sandboxes"
#define STATE_HOMES "homes"
#define STATE_LOCK_FILE "lock"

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
#define SANDBOX_WRITES "writes"
#define SANDBOX_HOST_MOUNT "mounted-at" /* a symlink to where the host sees the workspace */

/* The locks in SANDBOX_LOCK_FILE. */
enum sandbox_lock {
	SANDBOX_LOCK_OWNER,   /* by the handle that owns the sandbox */
	SANDBOX_LOCK_COMMAND, /* shared by running commands; exclusive to keep them out */
	SANDBOX_LOCK_START,   /* while a keeper is being started */
	SANDBOX_LOCK_WRITER,  /* by the upper layer's one writer, most often the keeper */
	SANDBOX_LOCK_TURN,    /* taken first by whoever keeps commands out, so that those queue */
	SANDBOX_LOCK_UNMOUNT, /* by the fusermount3 that stays behind a mount on the host */
};

/* In the lock file, a command's supervisor holds this number plus the pid of its init. */
enum {
	SANDBOX_LOCK_FIRST_INIT = 1 << 16,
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

/* The two halves of a spec: "policy" and "repository" from @json, then the id and the paths. */
int sandbox_spec_read_policy(const json_t *json, struct sandbox_spec *spec, struct sbx_error *err);
int sandbox_spec_locate(struct sandbox_spec *spec, const char *state_dir, const char *id,
			struct sbx_error *err);

/* The spec that sbx_create() would give, with a stand-in id. Creates nothing. */
int sandbox_spec_preview(struct sbx *sbx, const struct sbx_options *options, enum host_os os,
			 struct sandbox_spec *out, struct sbx_error *err);

/* The host directory behind the native directory @path, one of policy->natives. */
char *sandbox_native_dir(const struct sandbox_spec *spec, const char *path);

/* What decides how long a sandbox stays. */
struct lifetime {
	uint64_t created_at_ms;
	uint64_t ttl_ms;	 /* from the last use; 0: none */
	uint64_t orphaned_at_ms; /* when a sweep first found its owner dead; else 0 */
	pid_t owner_pid;	 /* for people: the lock tells if the owner lives. 0: no owner */
	bool discard;		 /* its changes never count as work */
};

struct sbx_sandbox {
	struct sbx *sbx;
	struct sandbox_spec spec;
	char *name;		  /* NULL if it has none */
	struct lifetime lifetime; /* as it was when the handle was made */
	int dir_fd;
	bool owned;	       /* the handle was made with SBX_CREATE_OWNED */
	pthread_mutex_t mutex; /* guards what follows */
	int keeper_hold;       /* a connection that keeps the keeper up for this handle, or -1 */
	int owner_lock;	       /* holds SANDBOX_LOCK_OWNER, or -1 */
};

void sandbox_free(struct sbx_sandbox *sandbox);
DEFINE_CLEANUP(struct sbx_sandbox *, sandbox_free)

/* A new description of the lock file, for common/lock.h. -ENOENT once the sandbox is gone. */
int sandbox_open_locks(const struct sbx_sandbox *sandbox, struct sbx_error *err);

/* Notes a use, from which the ttl counts. */
void sandbox_touch(struct sbx_sandbox *sandbox);
