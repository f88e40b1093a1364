/* A state directory and a sandbox in it: their handles, files and locks. See docs/format.md. */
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
	char *plugin;  /* the only one that this handle sees, or NULL */
	char *project; /* from sbx_select_project(): absolute, with symlinks resolved; or NULL */
	char *node;    /* ends the ids that this handle makes, or NULL */
	struct reporter reporter;
	sbx_spawn_fn *spawner;
	void *spawner_data;

	struct store *store;
	int sandboxes_fd;	   /* the directory that holds them all */
	struct strv early_notices; /* from before sbx_set_notice() could be called */
};

/* Entries of the state directory. */
#define STATE_SANDBOXES "sandboxes"
#define STATE_TRASH "trash"
#define STATE_HOMES "homes"
#define STATE_TRACES "traces"
#define STATE_LOCK_FILE "lock"

/* The entries of a sandbox's directory. */
#define SANDBOX_DESCRIPTION "sandbox.json"
#define SANDBOX_LOCK_FILE "lock"
#define SANDBOX_KEEPER_SOCKET "keeper.sock"
#define SANDBOX_PROXY_SOCKET "proxy.sock"
#define SANDBOX_DENIALS "denials"
#define SANDBOX_TRAFFIC "traffic"
#define SANDBOX_UPPER "upper"
#define SANDBOX_MOUNT_POINT "mnt"
#define SANDBOX_HOME "home"
#define SANDBOX_TMP "tmp"
#define SANDBOX_NATIVE "native"
#define SANDBOX_GIT "git"
#define SANDBOX_JOBS "jobs"
#define SANDBOX_TRASH_NOTE "trash.json"
#define SANDBOX_HOST_MOUNT "mounted-at" /* a symlink to the keeper's mount, if on the host */
#define SANDBOX_USER_MOUNT "shown-at"	/* a symlink to where `mount` has put the workspace */

/* The locks in SANDBOX_LOCK_FILE. */
enum sandbox_lock {
	SANDBOX_LOCK_OWNER,   /* by the handle that owns the sandbox */
	SANDBOX_LOCK_COMMAND, /* shared by running commands; exclusive to keep them out */
	SANDBOX_LOCK_START,   /* while a keeper is being started */
	SANDBOX_LOCK_WRITER,  /* by the upper layer's one writer, most often the keeper */
	SANDBOX_LOCK_QUEUE,   /* taken before COMMAND by callers that keep commands out, in order */
	SANDBOX_LOCK_UNMOUNT, /* by the fusermount3 that stays behind SANDBOX_HOST_MOUNT */
	SANDBOX_LOCK_MOUNTER, /* by the mounter */
	SANDBOX_LOCK_MOUNTER_READ_ONLY, /* by it too, if its mount is read-only */
	SANDBOX_LOCK_MOUNTER_UNMOUNT,	/* by it, and by its parent until that has unmounted */
	SANDBOX_LOCK_OPENING, /* by `allow`; shared while a command starts in a closed sandbox */
};

/* In the lock file, a command's supervisor holds this number plus the pid of its init. */
enum {
	SANDBOX_LOCK_FIRST_INIT = 1 << 16,
};

/* What a sandbox is made of. A helper program gets this in place of a handle. */
struct sandbox_spec {
	char *id;
	char *name;	 /* NULL if it has none */
	char *dir;	 /* absolute */
	char *state_dir; /* absolute */
	char *home_dir;	 /* absolute: SANDBOX_HOME, or the lasting home */
	struct policy *policy;
	struct repository *repository; /* NULL if the base is in none */
	/* Of a new spec only: the masks that its base was checked against, and when. */
	struct strv masks;
	uint64_t masks_collected_ms;
};

/* What a message calls the sandbox. */
static inline const char *sandbox_label(const struct sandbox_spec *spec)
{
	return spec->name ? spec->name : spec->id;
}

/* A spec in a message. After a failure, @out still needs sandbox_spec_clear(). */
json_t *sandbox_spec_to_json(const struct sandbox_spec *spec);
int sandbox_spec_from_json(const json_t *json, struct sandbox_spec *out, struct sbx_error *err);
void sandbox_spec_clear(struct sandbox_spec *spec);

/* Adds the host's masks to @out: the spec's own if they were collected a moment ago. */
int sandbox_spec_masks(const struct sandbox_spec *spec, struct strv *out, struct sbx_error *err);

/* Sets the id and the paths of a @spec that has its policy. */
int sandbox_spec_locate(struct sandbox_spec *spec, const char *state_dir, const char *id,
			struct sbx_error *err);
/* Points the paths of a located @spec into the trash. */
int sandbox_spec_locate_in_trash(struct sandbox_spec *spec, struct sbx_error *err);
/* Fills the zeroed @out from the "policy" and "repository" of @json, and locates it. */
int sandbox_spec_read(const json_t *json, const char *state_dir, const char *id,
		      struct sandbox_spec *out, struct sbx_error *err);

/*
 * Works out a new sandbox's spec in the zeroed @out, and writes nothing. Its id is PLUGIN_@token.
 * @origin is NULL unless it is a fork. The repository is a step of its own, since that may run git.
 */
int sandbox_spec_new(const struct sbx *sbx, const struct sbx_options *options, enum host_os os,
		     const struct sandbox_spec *origin, const char *token, struct sandbox_spec *out,
		     struct sbx_error *err);
int sandbox_spec_find_repository(struct sandbox_spec *spec, const struct sandbox_spec *origin,
				 struct sbx_error *err);
/* Both steps, with a token of zeros: the spec that `plan` shows. */
int sandbox_spec_preview(struct sbx *sbx, const struct sbx_options *options, enum host_os os,
			 struct sandbox_spec *out, struct sbx_error *err);

/*
 * Points @spec at @base, as it was typed, where its base has moved to. After a failure the spec is
 * good only for clearing.
 */
int sandbox_spec_move(struct sandbox_spec *spec, const char *base, struct sbx_error *err);

/* The host directory behind the native directory @path, one of policy->natives. */
char *sandbox_native_dir(const struct sandbox_spec *spec, const char *path);

/* What decides how long a sandbox stays. */
struct lifetime {
	uint64_t created_at_ms;
	uint64_t ttl_ms;	 /* from the last use; 0: none */
	uint64_t orphaned_at_ms; /* when a sweep first found its owner dead; else 0 */
	pid_t owner_pid;	 /* for people: the lock tells if the owner lives. 0: no owner */
	bool ttl_is_grace;	 /* the owner did not set the ttl, so it ends in the trash */
	bool discard;		 /* its changes never count as work */
};

struct sbx_sandbox {
	struct sbx *sbx;
	struct sandbox_spec spec;
	struct lifetime lifetime; /* as it was when the handle was made */
	int dir_fd;
	bool in_trash;
	int state_lock;	       /* holds STATE_LOCK_SANDBOX for trash_open_for_work(), or -1 */
	bool owned;	       /* the handle was made with SBX_CREATE_OWNED */
	pthread_mutex_t mutex; /* protects what follows */
	int keeper_fd;	       /* a connection that keeps the keeper up for this handle, or -1 */
	int owner_lock;	       /* holds SANDBOX_LOCK_OWNER, or -1 */
};

/* A handle with nothing in it. NULL if memory runs out. */
struct sbx_sandbox *sandbox_new(struct sbx *sbx);
void sandbox_free(struct sbx_sandbox *sandbox);
DEFINE_CLEANUP(struct sbx_sandbox *, sandbox_free)

#define _cleanup_sandbox_ _cleanup_(sandbox_freep)

/* Closes *@field, one of the descriptors that the mutex protects, and puts @fd (or -1) there. */
void sandbox_replace_fd(struct sbx_sandbox *sandbox, int *field, int fd);

/* Whether the sandbox in @dir_fd has no description: it is being made, or being removed. */
bool sandbox_is_gone(int dir_fd);
/* Whether its directory has left sandboxes/ since the handle was made. */
bool sandbox_has_left(const struct sbx_sandbox *sandbox);
/* Fails with -ENOENT, saying that @sandbox has been removed. */
int error_sandbox_gone(const struct sbx_sandbox *sandbox, struct sbx_error *err);

/* Opens the lock file, and creates it if only that is missing. -ENOENT if the sandbox is gone. */
int sandbox_open_locks_at(int dir_fd);
/* The same, with a message. */
int sandbox_open_locks(const struct sbx_sandbox *sandbox, struct sbx_error *err);
/* Waits for @lock, and returns a descriptor that holds it. @flags: 0 or LOCK_FLAG_SHARED. */
int sandbox_lock(const struct sbx_sandbox *sandbox, enum sandbox_lock lock, unsigned flags,
		 struct sbx_error *err);

/*
 * Makes what is missing of the lock file and the directories in the sandbox's own. Its home and
 * native directories start as copies of those of @source, which may be NULL. 0 or a negative errno.
 */
int sandbox_make_entries(struct sbx_sandbox *sandbox, const struct sandbox_spec *source);

/* Notes a use, from which the ttl counts. */
void sandbox_touch(struct sbx_sandbox *sandbox);
