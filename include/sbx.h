/*
 * libsbx: run untrusted commands on a copy-on-write view of a project.
 *
 * Open a state directory, fill in options, create a sandbox from them, and run commands in it. The
 * commands see a workspace, which is a copy-on-write view of the base (a directory, a revision, or
 * nothing). The base changes only when you apply the workspace's changes.
 *
 * Conventions
 *  - A function that can fail returns 0 or more on success, and a negative errno on failure. It
 *    then fills @err, which may be NULL. Outputs named ret and ret_* are written only on success.
 *  - A flag that a function does not take, such as one of a later version, is -EINVAL.
 *  - Strings returned through ret_* belong to the caller, who releases them with free().
 *  - Reports (ret_json) are the JSON that `sbxctl VERB --json` prints. Fields are only ever added.
 *  - A later version may give a state, a kind, a limit or an errno that is not listed here. It
 *    never removes a function or a flag, and `struct sbx_error` never grows.
 *  - Lists of strings end with NULL. A NULL list is an empty one.
 *  - Any thread may call, and threads may share a `struct sbx` or a `struct sbx_sandbox`. The
 *    library installs no signal handler, never exits and never prints. Every descriptor that it
 *    opens is close-on-exec. Calls block, and a callback runs in the thread that made the call.
 *  - The library reads the environment for each command, so no thread may call setenv() meanwhile.
 *  - After fork(), the child process must not use its parent's handles.
 *  - The caller may ignore SIGCHLD or reap every child, unless it uses sbx_set_spawner().
 *  - Every *_free and *_close function accepts NULL.
 */
#ifndef SBX_H
#define SBX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct sbx;	    /* a state directory */
struct sbx_options; /* what a caller asks for; merged and checked, it gives a policy */
struct sbx_sandbox;
struct sbx_command; /* what to run, and how */
struct sbx_child;   /* a running command */
struct sbx_result;  /* how a command ended */
struct sbx_changes; /* a sorted list of changed paths */

const char *sbx_version(void);

/* Errors */

/*
 * Initialize it to SBX_ERROR_INIT, and reuse it for any number of calls in one thread. Read it only
 * after a failure, but always release it with sbx_error_clear(). These codes have a fixed meaning:
 *   -EINVAL  bad input                     -ENOENT  no such sandbox, job or file
 *   -EPERM   refused by the policy         -EXDEV   the path leaves the workspace
 *   -EBUSY   a command interferes          -EEXIST  a name is taken, or a conflict
 *   -E2BIG   input past a stated limit     -EAGAIN  too many jobs
 */
struct sbx_error {
	int code;
	char *message; /* one line, safe for a terminal: what failed, why, and what to do */
};

/* clang-format off */
#define SBX_ERROR_INIT { 0, NULL }
/* clang-format on */

/* The message, or the text of the code if there was no memory for one. Never NULL. */
const char *sbx_error_message(const struct sbx_error *err);
void sbx_error_clear(struct sbx_error *err);

/* Takes a piece of a stream. Returning a negative errno stops the call that produces it. */
typedef int sbx_write_fn(void *userdata, const void *data, size_t size);

/* The state directory */

/*
 * @state_dir NULL means $SBX_STATE_DIR, else $XDG_STATE_HOME/sbx, else ~/.local/state/sbx. Opening
 * repairs any apply or undo that a crash interrupted. The first notice callback is told of that.
 */
int sbx_open(const char *state_dir, struct sbx **ret, struct sbx_error *err);
/* Close the sandboxes and children of @sbx first. */
void sbx_close(struct sbx *sbx);

/* Call the next six functions before other threads use @sbx. */

/* From now on the sandboxes, jobs and homes of other plugins do not exist for @sbx. */
int sbx_restrict_to_plugin(struct sbx *sbx, const char *plugin, struct sbx_error *err);

/* From now on the lists and sbx_destroy_all() cover only the project that @directory is in. */
int sbx_select_project(struct sbx *sbx, const char *directory, struct sbx_error *err);

/* From now on the id of each sandbox that @sbx makes ends with "-" and @node. */
int sbx_set_node(struct sbx *sbx, const char *node, struct sbx_error *err);

/* Receives warnings and hints for a person: one line each, safe for a terminal. */
typedef void sbx_notice_fn(void *userdata, const char *line);
void sbx_set_notice(struct sbx *sbx, sbx_notice_fn *notice, void *userdata);

/* Receives the progress of a long operation. @total is 0 when it is not known. */
typedef void sbx_progress_fn(void *userdata, const char *activity, uint64_t done, uint64_t total);
void sbx_set_progress(struct sbx *sbx, sbx_progress_fn *progress, void *userdata);

/* What an sbx_spawn_fn is given. The library owns it, and may add fields at its end. */
struct sbx_spawn_request {
	const char *sandbox_id;
	const char *const *argv;
	const char *const *envp; /* sanitized */
	const char *cwd;	 /* as the sandbox would see it */
	const char *plan_json;	 /* as sbx_plan() gives it */
	int stdio[3];		 /* close-on-exec, and closed after the call: dup2() them */
};

/*
 * Makes the library start commands through @spawn, so that you can test your program where no
 * sandbox can run. @spawn starts a child of the calling process and returns 0, or returns a
 * negative errno. The library signals and reaps only that process, and enforces its timeout only
 * while you wait for it. Nothing is mounted or isolated, and sbx_job_start() fails with -ENOTSUP.
 * NULL restores the default.
 */
typedef int sbx_spawn_fn(void *userdata, const struct sbx_spawn_request *request, pid_t *ret_pid);
void sbx_set_spawner(struct sbx *sbx, sbx_spawn_fn *spawn, void *userdata);

/* Options */

enum sbx_option_scope {
	SBX_OPTION_POLICY = 1 << 0,  /* for sbx_options_set() */
	SBX_OPTION_COMMAND = 1 << 1, /* for sbx_command_set() */
};

/* A row of the options table. The library owns it, and may add fields at its end. */
struct sbx_option_info {
	const char *name;     /* "allow-host"; its JSON key is "allow_host" */
	const char *argument; /* "HOST[:PORT]", "none|host"; NULL for a flag */
	const char *help;
	unsigned scope; /* of enum sbx_option_scope */
	bool repeats;
};

/* NULL past the last one. */
const struct sbx_option_info *sbx_option_at(size_t index);

int sbx_options_new(struct sbx_options **ret, struct sbx_error *err);
int sbx_options_copy(const struct sbx_options *options, struct sbx_options **ret,
		     struct sbx_error *err);
void sbx_options_free(struct sbx_options *options);

/* Sets a trusted option, as `--NAME VALUE` does. @value is NULL for a flag. */
int sbx_options_set(struct sbx_options *options, const char *name, const char *value,
		    struct sbx_error *err);

/* Adds an untrusted JSON object, which may ask only for what a manifest may. */
int sbx_options_add_request(struct sbx_options *options, const char *json, size_t size,
			    struct sbx_error *err);

/*
 * Checks @options against the config and reports {"policy", "shell", "shell_given"}: the policy
 * that they give, and the config's shell section with and without the defaults filled in.
 */
int sbx_options_resolve(struct sbx *sbx, const struct sbx_options *options, char **ret_json,
			struct sbx_error *err);

/* Reads a duration (30, 500ms, 30s, 5m, 2h, 7d). */
int sbx_parse_duration(const char *text, uint64_t *ret_ms, struct sbx_error *err);

/* Sandboxes */

enum sbx_create_flags {
	/*
	 * The handle owns the sandbox, and sbx_dispose() removes it. If the caller dies first, the
	 * next sweep removes it, or waits a day if it has unapplied changes or unfetched commits.
	 */
	SBX_CREATE_OWNED = 1 << 0,
	SBX_CREATE_DISCARD = 1 << 1, /* its changes never count as work */
	SBX_CREATE_CLEAN = 1 << 2,   /* for sbx_fork(): take only what sbx_status() lists */
	SBX_CREATE_KEEP = 1 << 3,    /* with SBX_CREATE_OWNED: keep it if the caller dies */
	/*
	 * If a sandbox has the name, return it, as it is and not owned, and with the result 1. That
	 * is -EEXIST if the options ask for something that it lacks.
	 */
	SBX_CREATE_RESUME = 1 << 4,
	SBX_CREATE_WARM = 1 << 5,  /* a command follows, so start bringing up its workspace now */
	SBX_CREATE_QUIET = 1 << 6, /* give no notice of the project secrets that it does not get */
};

/*
 * @name may be NULL, and a @ttl_ms of 0 means no expiry. If a sandbox of that name has the same
 * options and neither is owned, that one is returned.
 */
int sbx_create(struct sbx *sbx, const struct sbx_options *options, const char *name,
	       uint64_t ttl_ms, unsigned flags, struct sbx_sandbox **ret, struct sbx_error *err);

/* Copies @origin. @options, which may be NULL, are applied on top of its policy. */
int sbx_fork(struct sbx_sandbox *origin, const struct sbx_options *options, const char *name,
	     uint64_t ttl_ms, unsigned flags, struct sbx_sandbox **ret, struct sbx_error *err);

/*
 * @ref is an id, a unique start of one or of its part after "_", a name, or "@": the newest sandbox
 * of the project that the current directory is in.
 */
int sbx_find(struct sbx *sbx, const char *ref, struct sbx_sandbox **ret, struct sbx_error *err);

const char *sbx_sandbox_id(const struct sbx_sandbox *sandbox);
/* What to call it in a message: its name if it has one, else its id. */
const char *sbx_sandbox_label(const struct sbx_sandbox *sandbox);
/* Where its commands see the workspace: the base's path, or /workspace. */
const char *sbx_sandbox_workspace_path(const struct sbx_sandbox *sandbox);

/* Releases only the handle. If it still owns the sandbox, a later sweep removes that. */
void sbx_sandbox_close(struct sbx_sandbox *sandbox);

enum sbx_dispose_flags {
	SBX_DISPOSE_SPARE_WORK = 1 << 0, /* keep it for a day if sbx_has_work() */
	SBX_DISPOSE_KEEP = 1 << 1,	 /* keep it until it is destroyed or its ttl passes */
	SBX_DISPOSE_TRASH = 1 << 2,	 /* move it to the trash rather than delete it */
};

/*
 * Ends ownership. Removes the sandbox and returns 0, or keeps it as @flags ask and returns 1.
 * With SBX_DISPOSE_SPARE_WORK or SBX_DISPOSE_TRASH, a removed sandbox that holds work or ignored
 * output goes to the trash, and a notice says so. The handle still needs sbx_sandbox_close().
 */
int sbx_dispose(struct sbx_sandbox *sandbox, unsigned flags, struct sbx_error *err);

enum sbx_work {
	SBX_WORK_CHANGES = 1 << 0, /* unapplied changes */
	SBX_WORK_COMMITS = 1 << 1, /* commits, stashes or staged content in its private git */
	SBX_WORK_HIDDEN = 1 << 2,  /* edits to files that are now hidden, and so in no diff */
};

/* Returns the kinds of work that removing the sandbox would lose, or 0. */
int sbx_has_work(struct sbx_sandbox *sandbox, struct sbx_error *err);

/* @plugin and @state ("running", "stopped", "orphaned") filter the list, and may be NULL. */
int sbx_list(struct sbx *sbx, const char *plugin, const char *state, char **ret_json,
	     struct sbx_error *err);
int sbx_inspect(struct sbx_sandbox *sandbox, char **ret_json, struct sbx_error *err);

/*
 * An array of what was refused since *@cursor, oldest first. Start the cursor at 0; the call moves
 * it on. An entry comes again when its count has grown.
 */
int sbx_log(struct sbx_sandbox *sandbox, uint64_t *cursor, char **ret_json, struct sbx_error *err);

/*
 * An array of the hosts that were reached: {"target", "count", "sent_bytes", "received_bytes",
 * "first_ms", "last_ms"}. Past 511 of them, the rest share the target "*".
 */
int sbx_log_allowed(struct sbx_sandbox *sandbox, char **ret_json, struct sbx_error *err);

enum sbx_allow_flags {
	SBX_ALLOW_REMOVE = 1 << 0, /* take those rules out, and cut their connections */
};

/*
 * Adds @hosts, which end with NULL, as the option "allow-host" would. They are stored, and hold
 * for running commands too once the call returns. Never pass on what an untrusted caller asks for:
 * no grant is checked. A closed sandbox is open from then on, which hides the project's secrets and
 * takes the package caches away.
 */
int sbx_allow(struct sbx_sandbox *sandbox, const char *const *hosts, unsigned flags,
	      struct sbx_error *err);

/*
 * Call this before an untrusted caller gets the output of a sandbox that no request made. It is
 * open from then on, so the project's secrets are hidden. -EBUSY if it is closed and a command is
 * running. No other thread may be using the handle.
 */
int sbx_mark_served(struct sbx_sandbox *sandbox, struct sbx_error *err);

/*
 * A note is a JSON object of up to 64 KiB that you keep with a sandbox, under a @name of your own.
 * No command sees it, and a fork starts with none. sbx_note() fails with -ENOENT if there is none.
 * sbx_notes() reports an object that maps the id of each sandbox that has the note to it.
 */
int sbx_note_set(struct sbx_sandbox *sandbox, const char *name, const char *json,
		 struct sbx_error *err);
int sbx_note(struct sbx_sandbox *sandbox, const char *name, char **ret_json, struct sbx_error *err);
int sbx_notes(struct sbx *sbx, const char *name, char **ret_json, struct sbx_error *err);

/* Ends every command and unmounts the workspace. The next command starts the sandbox again. */
int sbx_stop(struct sbx_sandbox *sandbox, struct sbx_error *err);

/* Removes a sandbox for good, also from the trash. Returns 1, or 0 if there was none. */
int sbx_destroy(struct sbx *sbx, const char *ref, struct sbx_error *err);

enum sbx_destroy_flags {
	SBX_DESTROY_FORCE = 1 << 0, /* also those that hold work or are in use */
};

/*
 * Removes every sandbox outside the trash. Unless forced, one with ignored output goes there.
 * Reports an array of {"sandbox", "name", "removed", "reason"}, and returns how many it failed to
 * remove; one that it spares is no failure.
 */
int sbx_destroy_all(struct sbx *sbx, unsigned flags, char **ret_json, struct sbx_error *err);

/* Reports the sandboxes in the trash. @plugin may be NULL. */
int sbx_list_trash(struct sbx *sbx, const char *plugin, char **ret_json, struct sbx_error *err);
/*
 * Brings the sandbox @ref back from the trash, to stay until it is destroyed. A @base that is not
 * NULL is where its base has moved to, and then the sandbox need not be in the trash. @base is
 * trusted. A sandbox whose name has been taken comes back without one.
 */
int sbx_recover(struct sbx *sbx, const char *ref, const char *base, struct sbx_sandbox **ret,
		struct sbx_error *err);

enum sbx_sweep_flags {
	SBX_SWEEP_DRY_RUN = 1 << 0,
	SBX_SWEEP_FORCE = 1 << 1,      /* also remove work, and empty the trash */
	SBX_SWEEP_OLDER_THAN = 1 << 2, /* also remove those unused for @older_than_ms */
};

/*
 * Reports {"removed", "trimmed", "kept", "failed"}, each a list of {"id", "name", "reason",
 * "trash"}, and returns how many sandboxes it failed to remove.
 */
int sbx_sweep(struct sbx *sbx, unsigned flags, uint64_t older_than_ms, char **ret_json,
	      struct sbx_error *err);

/* Reports the homes that outlast their sandboxes. @plugin may be NULL. */
int sbx_homes(struct sbx *sbx, const char *plugin, char **ret_json, struct sbx_error *err);
/* @plugin may be NULL if only one plugin has a home of that name. */
int sbx_home_remove(struct sbx *sbx, const char *plugin, const char *name, struct sbx_error *err);

/*
 * Files. A @path that leads outside the workspace is refused. A returned descriptor works until
 * @sandbox is closed or stopped. A call that reads the workspace sees what has been written so far.
 */

/* Opens a regular file for reading. */
int sbx_open_read(struct sbx_sandbox *sandbox, const char *path, int *ret_fd,
		  struct sbx_error *err);
/* Creates or empties a regular file, and creates its parents. */
int sbx_open_write(struct sbx_sandbox *sandbox, const char *path, int *ret_fd,
		   struct sbx_error *err);

/* What sbx_walk() has found. The library owns it, and may add fields at its end. */
struct sbx_entry {
	const char *path; /* from the workspace's root */
	mode_t mode;
	uint64_t size;
	bool ignored; /* by a .gitignore file, as is all that the walk finds in it */
	int fd;	      /* with SBX_WALK_OPEN, of a regular file that may be read; else -1 */
};

enum sbx_walk_flags {
	SBX_WALK_IGNORED = 1 << 0, /* also enter ignored directories, and open ignored files */
	SBX_WALK_OPEN = 1 << 1,
};

/* Returning anything but 0 ends the walk, which then returns that. */
typedef int sbx_entry_fn(void *userdata, const struct sbx_entry *entry);
/*
 * Visits the file @path, or what lies up to @depth levels (at most 128) below that directory, in
 * the order of the names. It follows no symlink below @path, and leaves out every .git.
 */
int sbx_walk(struct sbx_sandbox *sandbox, const char *path, unsigned depth, unsigned flags,
	     sbx_entry_fn *visit, void *userdata, struct sbx_error *err);

/* Shows the workspace at the host's directory @dir, until the sandbox is stopped or destroyed. */
int sbx_mount(struct sbx_sandbox *sandbox, const char *dir, struct sbx_error *err);
/* The same for reading only, and with every .git left out. It works under private git too. */
int sbx_mount_read_only(struct sbx_sandbox *sandbox, const char *dir, struct sbx_error *err);

/* Changes */

enum sbx_change_flags {
	SBX_CHANGE_IGNORED = 1 << 0, /* status, diff, apply, restore: include ignored files */
	SBX_DIFF_STAT = 1 << 1,
	SBX_APPLY_DRY_RUN = 1 << 2,
	SBX_APPLY_MARKERS = 1 << 3,
	/*
	 * Leave the base as the command would have: with its modes and empty directories. Ignored
	 * files that a host tool runs unasked stay behind, even with SBX_CHANGE_IGNORED.
	 */
	SBX_APPLY_AS_RUN = 1 << 4,
	SBX_DIFF_RENAMES = 1 << 5, /* show a removed file and a similar new one as one change */
	SBX_DIFF_IGNORE_SPACE = 1 << 6, /* leave out changes of white space; a notice says where */
	/* For a person, not for `git apply`: no binary hunks, and a stray NUL hides no lines. */
	SBX_DIFF_READABLE = 1 << 7,
};

enum sbx_change_kind {
	SBX_ADDED = 'A',
	SBX_MODIFIED = 'M',
	SBX_DELETED = 'D',
	SBX_TYPE_CHANGED = 'T',
	SBX_CONFLICTED = 'U', /* applied with conflict markers */
	SBX_RENAMED = 'R',    /* only in a review */
};

size_t sbx_changes_count(const struct sbx_changes *changes);
/* @index must be below the count. */
enum sbx_change_kind sbx_changes_kind(const struct sbx_changes *changes, size_t index);
/* The bytes of the path, as the sandbox chose them. NULL past the last one. */
const char *sbx_changes_path(const struct sbx_changes *changes, size_t index);
/* How many ignored files were left out. */
size_t sbx_changes_ignored(const struct sbx_changes *changes);
/* The topmost paths of those, less Python's caches. A directory ends in "/". NULL past the last. */
const char *sbx_changes_ignored_path(const struct sbx_changes *changes, size_t index);
/* An array of {"status": "M", "path": "README"}. */
int sbx_changes_json(const struct sbx_changes *changes, char **ret_json, struct sbx_error *err);
void sbx_changes_free(struct sbx_changes *changes);

/*
 * Pathspecs count from the workspace's root. This rewrites those that a person typed in the host's
 * directory @cwd, as git reads them. One that could mean two paths is -EINVAL, and one that names
 * nothing gets a notice. Release each string of *@ret, and then the list, with free().
 */
int sbx_pathspecs_resolve(struct sbx_sandbox *sandbox, const char *cwd,
			  const char *const *pathspecs, char ***ret, struct sbx_error *err);

int sbx_status(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	       struct sbx_changes **ret, struct sbx_error *err);

/* Writes a git patch. Returns how many changes it had to leave out; each gets a notice. */
int sbx_diff(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	     sbx_write_fn *write, void *userdata, struct sbx_error *err);

/*
 * The next three functions list the paths that they wrote. On a conflict they write nothing and
 * fail with -EEXIST. Running commands go on, and see the result; meanwhile sbx_apply() fails with
 * -EBUSY for a path that has changed since sbx_diff() last showed it. The first two block INT, TERM
 * and HUP in the calling thread while they write. If one of those arrives, they take back what they
 * have written and fail with -EINTR.
 */
int sbx_apply(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	      struct sbx_changes **ret, struct sbx_error *err);
/* @ref may name a sandbox that is gone. A second call takes back the apply before. */
int sbx_undo(struct sbx *sbx, const char *ref, struct sbx_changes **ret, struct sbx_error *err);
/* It needs a pathspec; "." is everything. @rev may be NULL. */
int sbx_restore(struct sbx_sandbox *sandbox, const char *const *pathspecs, const char *rev,
		unsigned flags, struct sbx_changes **ret, struct sbx_error *err);

/* @branch may be NULL. Reports {"branch", "commit", "commits"}. */
int sbx_fetch(struct sbx_sandbox *sandbox, const char *branch, char **ret_json,
	      struct sbx_error *err);

/*
 * History. A checkpoint is the whole workspace at one instant, and number 0 is its start. Where a
 * function takes a checkpoint, SBX_NO_CHECKPOINT gives none. One that does not exist is -ENOENT.
 */
#define SBX_NO_CHECKPOINT (-1)

/* @label may be NULL. */
int sbx_checkpoint(struct sbx_sandbox *sandbox, const char *label, int64_t *ret_number,
		   struct sbx_error *err);
/*
 * An array of {"number", "at_ms", "label", "automatic", "files", "programs", "left_out"}, oldest
 * first. The sandbox chose the names of the programs, and an untrusted caller may have chosen the
 * label. "left_out" has the paths of large files whose bytes the checkpoint lacks.
 */
int sbx_history(struct sbx_sandbox *sandbox, char **ret_json, struct sbx_error *err);
/*
 * Takes a checkpoint, and then makes the workspace what it was at @number, or before the last step
 * if none is given. Lists the paths that it wrote.
 */
int sbx_rollback(struct sbx_sandbox *sandbox, int64_t number, struct sbx_changes **ret,
		 struct sbx_error *err);

/* Without @since these compare with the base, and without @until with the workspace as it is. */
int sbx_status_between(struct sbx_sandbox *sandbox, int64_t since, int64_t until,
		       const char *const *pathspecs, unsigned flags, struct sbx_changes **ret,
		       struct sbx_error *err);
int sbx_diff_between(struct sbx_sandbox *sandbox, int64_t since, int64_t until,
		     const char *const *pathspecs, unsigned flags, sbx_write_fn *write,
		     void *userdata, struct sbx_error *err);

/* Initialize it to SBX_DIFF_OPTIONS_INIT. It never grows. */
struct sbx_diff_options {
	int64_t since, until;
	struct sbx_sandbox *against; /* compare with this one's files instead; not with @since */
	unsigned context;	     /* unchanged lines around each change */
};

/* clang-format off */
#define SBX_DIFF_OPTIONS_INIT { SBX_NO_CHECKPOINT, SBX_NO_CHECKPOINT, NULL, 3 }
/* clang-format on */

int sbx_diff_with(struct sbx_sandbox *sandbox, const struct sbx_diff_options *options,
		  const char *const *pathspecs, unsigned flags, sbx_write_fn *write, void *userdata,
		  struct sbx_error *err);

/* sbx_apply(), sbx_restore() and sbx_fork(), taking the files as they were at @checkpoint. */
int sbx_apply_at(struct sbx_sandbox *sandbox, int64_t checkpoint, const char *const *pathspecs,
		 unsigned flags, struct sbx_changes **ret, struct sbx_error *err);
int sbx_restore_at(struct sbx_sandbox *sandbox, int64_t checkpoint, const char *const *pathspecs,
		   unsigned flags, struct sbx_changes **ret, struct sbx_error *err);
int sbx_fork_at(struct sbx_sandbox *origin, int64_t checkpoint, const struct sbx_options *options,
		const char *name, uint64_t ttl_ms, unsigned flags, struct sbx_sandbox **ret,
		struct sbx_error *err);

/*
 * Reviews: reading changes file by file, and applying or dropping some of their lines. A review
 * holds no lock, and commands go on. One thread at a time may use it, while its sandbox is open.
 * All that it returns is its own, and may gain fields at the end. Paths and text are the sandbox's
 * bytes: escape them before you show them.
 */
struct sbx_review;

enum sbx_chosen {
	SBX_CHOSEN_NONE,
	SBX_CHOSEN_SOME,
	SBX_CHOSEN_ALL,
};

struct sbx_file {
	const char *path;
	const char *old_path; /* NULL unless it is SBX_RENAMED */
	enum sbx_change_kind kind;
	mode_t old_mode, new_mode; /* 0 where there is no file */
	bool only_renamed;	   /* its bytes and mode are as they were */
	bool ignored;		   /* ignored output, listed under SBX_CHANGE_IGNORED */
	const char *run_by;	   /* the host tool that may run it unasked ("CI"), or NULL */
	uint64_t stamp;		   /* differs in a later review if the file was written; no proof */
	enum sbx_chosen chosen;
};

enum sbx_line_kind {
	SBX_LINE_CONTEXT = ' ',
	SBX_LINE_REMOVED = '-',
	SBX_LINE_ADDED = '+',
	/* What no line shows, in words: a rename, a mode, a binary file. Always a whole hunk. */
	SBX_LINE_NOTE = '*',
};

struct sbx_line {
	enum sbx_line_kind kind;
	bool chosen;	  /* never a context line */
	bool no_newline;  /* it ends its file without one */
	const char *text; /* without the newline, and with no NUL after it */
	size_t size;
	size_t old_number, new_number; /* from 1; 0 in a version that lacks the line */
};

struct sbx_hunk {
	const char *header;  /* "@@ -1,4 +1,5 @@ int main(void)", or "" for a note */
	size_t first, count; /* its lines, which count through the whole file */
};

/*
 * Lists the changes as sbx_status_between() does, sorted by path. @flags are SBX_CHANGE_IGNORED and
 * SBX_DIFF_RENAMES. With @since it can only be read, and with @until nothing can be dropped.
 */
int sbx_review_open(struct sbx_sandbox *sandbox, int64_t since, int64_t until,
		    const char *const *pathspecs, unsigned flags, struct sbx_review **ret,
		    struct sbx_error *err);
void sbx_review_free(struct sbx_review *review);
/*
 * Does now what SBX_DIFF_RENAMES would have, which may read every new and removed file. The files
 * get new numbers, and nothing stays loaded or chosen.
 */
int sbx_review_find_renames(struct sbx_review *review, struct sbx_error *err);

size_t sbx_review_count(const struct sbx_review *review);
/* NULL past the last one. */
const struct sbx_file *sbx_review_file(const struct sbx_review *review, size_t file);
/* A list with no changes, for sbx_changes_ignored() and sbx_changes_ignored_path(). */
const struct sbx_changes *sbx_review_left_out(const struct sbx_review *review);

/*
 * Reads both versions of @file and finds its hunks, unless that has been done. From then on the
 * review keeps those bytes, whatever a command writes. A file that cannot be shown gets a note.
 */
int sbx_review_load(struct sbx_review *review, size_t file, struct sbx_error *err);
/* Frees what was loaded, unless any of @file is chosen. */
void sbx_review_unload(struct sbx_review *review, size_t file);
/* These are NULL past the last one, and for a file that is not loaded. */
const struct sbx_hunk *sbx_review_hunk(const struct sbx_review *review, size_t file, size_t hunk);
const struct sbx_line *sbx_review_line(const struct sbx_review *review, size_t file, size_t line);
/* Names the paths, modes and bytes of a loaded file by a hash. NULL if they could not be read. */
const char *sbx_review_digest(const struct sbx_review *review, size_t file);

/* At first nothing is chosen. @file need not be loaded. */
void sbx_review_choose_file(struct sbx_review *review, size_t file, bool chosen);
/*
 * Chooses the changed ones among @count lines of a loaded file: a hunk, or any part of one. The
 * lines of a symlink go together.
 */
void sbx_review_choose_lines(struct sbx_review *review, size_t file, size_t first, size_t count,
			     bool chosen);
/*
 * Chooses those lines, but has sbx_review_apply() write @text in place of them and their context,
 * until any of them is chosen again. -EINVAL for a note or a symlink.
 */
int sbx_review_rewrite_lines(struct sbx_review *review, size_t file, size_t first, size_t count,
			     const char *text, size_t size, struct sbx_error *err);

/*
 * sbx_apply() of what is chosen, with SBX_APPLY_DRY_RUN or SBX_APPLY_MARKERS. The rest stays in the
 * sandbox. A loaded file is applied as it was loaded. Any other is -EBUSY if it has been written
 * since the review was opened. After this or a drop, open a new review.
 */
int sbx_review_apply(struct sbx_review *review, unsigned flags, struct sbx_changes **ret,
		     struct sbx_error *err);
/*
 * Takes what is chosen back out of the workspace. What a command has written since is kept; where
 * that is in the way, nothing is dropped, with -EBUSY.
 */
int sbx_review_drop(struct sbx_review *review, struct sbx_changes **ret, struct sbx_error *err);

/* Commands */

enum sbx_stream {
	SBX_STDIN,
	SBX_STDOUT,
	SBX_STDERR,
};

enum sbx_stdio {
	SBX_STDIO_PIPE,	   /* the default: sbx_child_take_fd() gives the other end */
	SBX_STDIO_CAPTURE, /* the result holds the output; sbx_command_set_input() is the input */
	SBX_STDIO_INHERIT, /* relayed to or from the caller's; a terminal through a new pty */
};

int sbx_command_new(const char *const *argv, struct sbx_command **ret, struct sbx_error *err);
void sbx_command_free(struct sbx_command *command);

/*
 * Sets an option of scope SBX_OPTION_COMMAND: cwd, timeout, env, pass-env, step, max-output. A
 * timeout of 0 means the default.
 */
int sbx_command_set(struct sbx_command *command, const char *name, const char *value,
		    struct sbx_error *err);
/*
 * Passes the caller's variables @names to the command. It skips any that is unset, that sbx or an
 * option also sets, or that is the source of one of the sandbox's secrets.
 */
int sbx_command_inherit_env(struct sbx_command *command, const char *const *names,
			    struct sbx_error *err);
/*
 * Without a cwd, the command starts in the host's directory @path (absolute, with no symlink) if
 * the workspace has that directory, and at the workspace's root if not.
 */
int sbx_command_prefer_cwd(struct sbx_command *command, const char *path, struct sbx_error *err);
/*
 * In place of a cwd: any directory that the command can see. A relative @path counts from the
 * workspace's root, and "~" is the sandbox's home.
 */
int sbx_command_start_in(struct sbx_command *command, const char *path, struct sbx_error *err);
/*
 * Runs the host's program @path in place of argv[0], and shows it to this command alone, under
 * the name below. @path is trusted, and should be static. It gets only the policy's own variables.
 */
#define SBX_PROGRAM_PATH "/run/sbx/program"
int sbx_command_set_program(struct sbx_command *command, const char *path, struct sbx_error *err);
/*
 * For sbx_spawn(): all three streams are a new terminal, whatever their stdio. sbx_child_take_fd()
 * gives its master for SBX_STDIN and SBX_STDOUT. Reading that fails with EIO at the end.
 */
void sbx_command_set_terminal(struct sbx_command *command, unsigned rows, unsigned columns);
/* -EINVAL for a value that this version does not know. Nothing else makes it fail. */
int sbx_command_set_stdio(struct sbx_command *command, enum sbx_stream stream, enum sbx_stdio how);
/*
 * Names each refused host on an inherited stderr as it happens, unless the command holds the
 * screen. Each such line starts with @prefix.
 */
int sbx_command_report_refusals(struct sbx_command *command, const char *prefix,
				struct sbx_error *err);
int sbx_command_set_input(struct sbx_command *command, const void *data, size_t size,
			  struct sbx_error *err);

/*
 * Looks the program @name up on the PATH of the sandbox's commands, skipping directories that the
 * sandbox can write. *@ret_path is NULL if there is none. Returns 1 if the sandbox could make the
 * bare name run something else, and 0 if it cannot.
 */
int sbx_find_program(struct sbx_sandbox *sandbox, const char *name, char **ret_path,
		     struct sbx_error *err);

/*
 * Runs @command to its end. Streams left at SBX_STDIO_PIPE are captured, and without a timeout of
 * its own the command gets 300 s. A command that fails is a result, not an error.
 */
int sbx_exec(struct sbx_sandbox *sandbox, const struct sbx_command *command,
	     struct sbx_result **ret, struct sbx_error *err);

/*
 * Starts @command, which you may then free. There is no default timeout. The command outlives the
 * calling thread, but not the calling process.
 */
int sbx_spawn(struct sbx_sandbox *sandbox, const struct sbx_command *command,
	      struct sbx_child **ret, struct sbx_error *err);

/* sbx_spawn() in a new sandbox. sbx_child_kill() and sbx_child_free() remove it, work or not. */
int sbx_spawn_scratch(struct sbx *sbx, const struct sbx_options *options,
		      const struct sbx_command *command, struct sbx_child **ret,
		      struct sbx_error *err);

/* The sandbox of @child. Keep it open as long as @child; sbx_spawn_scratch() does that for you. */
struct sbx_sandbox *sbx_child_sandbox(const struct sbx_child *child);
/* Returns the caller's end of a pipe, which the caller must close. -EBADF if there is none. */
int sbx_child_take_fd(struct sbx_child *child, enum sbx_stream stream);
/* Becomes readable when sbx_child_wait() has a result. Do not close it. */
int sbx_child_exit_fd(const struct sbx_child *child);
/*
 * The pid by which the command knows itself, and by which the sandbox's other commands know it if
 * they share a process table. 0 if it never ran, or was started by an sbx_spawn_fn.
 */
int sbx_child_pid(const struct sbx_child *child);
/* Passes a signal to the command. Safe in a signal handler, and while another thread waits. */
int sbx_child_signal(struct sbx_child *child, int signo);
/* For a command with sbx_command_set_terminal(). Safe while another thread waits. */
int sbx_child_resize(struct sbx_child *child, unsigned rows, unsigned columns,
		     struct sbx_error *err);
/* Waits until the command and all that it started are gone, or linger. It may be called again. */
int sbx_child_wait(struct sbx_child *child, struct sbx_result **ret, struct sbx_error *err);
/* Ends the command and all that it started, and returns when they are gone. */
int sbx_child_kill(struct sbx_child *child, struct sbx_error *err);
/* Kills the command if it still runs. No other call may be using @child. */
void sbx_child_free(struct sbx_child *child);

/* -1 after a signal or a timeout. */
int sbx_result_exit_code(const struct sbx_result *result);
/* 0 if none ended the command. */
int sbx_result_signal(const struct sbx_result *result);
bool sbx_result_timed_out(const struct sbx_result *result);
/* As a shell reports it: the exit code, 128 + the signal, or 124 for a timeout. */
int sbx_result_status(const struct sbx_result *result);
/* "time", "memory", "pids", "cpu", "disk", or NULL. */
const char *sbx_result_limit(const struct sbx_result *result);
/* The captured bytes, followed by a NUL. @ret_size may be NULL. */
const char *sbx_result_output(const struct sbx_result *result, enum sbx_stream stream,
			      size_t *ret_size);
bool sbx_result_truncated(const struct sbx_result *result, enum sbx_stream stream);
/* Lines for a person on why the command may have failed. NULL past the last one. */
const char *sbx_result_hint(const struct sbx_result *result, size_t index);
int sbx_result_json(const struct sbx_result *result, char **ret_json, struct sbx_error *err);
void sbx_result_free(struct sbx_result *result);

/* Agents: profiles that name a program, and know its keys, its login and its settings */

enum sbx_agent_flags {
	SBX_AGENT_INTERACTIVE = 1 << 0, /* a person can log in, so a missing login is no error */
};

/*
 * The first word of @command names an agent's profile, and becomes its program. Afterwards give
 * @options and @name, which may be NULL, to sbx_create() with SBX_CREATE_RESUME, and run @command
 * there. -ENOENT if the agent is not installed, and -EACCES if it has no key or login.
 */
int sbx_agent_prepare(struct sbx *sbx, struct sbx_options *options, const char *name,
		      struct sbx_command *command, unsigned flags, struct sbx_error *err);

/*
 * An array of {"name", "source", "agent"}: the profiles that are shipped, and those of the config
 * at @config_path, which may be NULL. "agent" is its program, or null.
 */
int sbx_profiles(const char *config_path, char **ret_json, struct sbx_error *err);

/* Jobs: captured commands that outlast their caller */

/*
 * Fails with -EAGAIN if the sandbox's plugin already has @max_running jobs; 0 sets no bound.
 * Without a timeout of its own the command gets an hour. The finished job is kept for
 * @retention_ms, where 0 means the config's shell.job_retention_secs, but it is removed along
 * with its sandbox.
 */
int sbx_job_start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		  unsigned max_running, uint64_t retention_ms, char **ret_job_id,
		  struct sbx_error *err);
/* An array of jobs, without their output. @sandbox_ref may be NULL. */
int sbx_jobs(struct sbx *sbx, const char *sandbox_ref, char **ret_json, struct sbx_error *err);
/* One job, with its output so far. */
int sbx_job_status(struct sbx *sbx, const char *job_id, char **ret_json, struct sbx_error *err);

/* Passes the job's output on; with @follow, until the job ends. */
typedef int sbx_output_fn(void *userdata, enum sbx_stream stream, const void *data, size_t size);
int sbx_job_output(struct sbx *sbx, const char *job_id, bool follow, sbx_output_fn *output,
		   void *userdata, struct sbx_error *err);
/* -EIO if the job has failed, and so has no result. */
int sbx_job_wait(struct sbx *sbx, const char *job_id, struct sbx_result **ret,
		 struct sbx_error *err);
/* Reports {"job_id", "killed", "status"}, and a "reason" if it killed nothing. */
int sbx_job_kill(struct sbx *sbx, const char *job_id, char **ret_json, struct sbx_error *err);

/*
 * Sessions: terminals that outlive the caller's. These calls use standard input and output, and
 * fail with -ENOTTY unless both are terminals. sbx_list() and sbx_inspect() report "sessions".
 */

struct sbx_session;    /* a session, as the program in it has it */
struct sbx_attachment; /* a session, as a terminal that shows it has it */

/*
 * Forks, as forkpty() does, so call it before opening a handle or starting a thread. The new
 * process gets *@ret_session, has the session's terminal in place of the caller's, and is not the
 * caller's child. The caller gets *@ret_attachment. In each, the other output is NULL.
 */
int sbx_session_fork(struct sbx_session **ret_session, struct sbx_attachment **ret_attachment,
		     struct sbx_error *err);
/* Call it once. From now on sbx_attach() finds the session in @sandbox, listed as @command. */
int sbx_session_publish(struct sbx_session *session, struct sbx_sandbox *sandbox,
			const struct sbx_command *command, struct sbx_error *err);
/*
 * Says that the command has ended, and returns 1 once a terminal is attached, or 0 once @wake_fd
 * (may be -1) is readable. Call it before asking anything: later input comes only from a person.
 */
int sbx_session_wait(struct sbx_session *session, int wake_fd, struct sbx_error *err);
/* Frees @session, which may be NULL. Its last screen and @status wait for a terminal. */
void sbx_session_finish(struct sbx_session *session, int status);

/*
 * Takes session @number of the sandbox @ref from any terminal that shows it. 0 means the newest,
 * preferring one that is not attached, and then a NULL @ref means any sandbox of this project.
 */
int sbx_attach(struct sbx *sbx, const char *ref, unsigned number, struct sbx_attachment **ret,
	       struct sbx_error *err);

enum sbx_attachment_end {
	SBX_ATTACHMENT_FINISHED = 1, /* the session is over, and *@ret_status is set */
	SBX_ATTACHMENT_DETACHED,     /* by the key, or the terminal has gone */
	SBX_ATTACHMENT_TAKEN,	     /* by another terminal */
	SBX_ATTACHMENT_WOKEN,	     /* @wake_fd became readable */
};

/*
 * Shows the session until one of those happens, then detaches, restores the terminal and returns
 * which. @detach_key is a control character, or 0 for none. @wake_fd may be -1.
 */
int sbx_attachment_relay(struct sbx_attachment *attachment, char detach_key, int wake_fd,
			 int *ret_status, struct sbx_error *err);
/* The label of the session's sandbox, or NULL if none was told yet. @ret_number may be NULL. */
const char *sbx_attachment_sandbox(const struct sbx_attachment *attachment, unsigned *ret_number);
void sbx_attachment_free(struct sbx_attachment *attachment);

/* Plans and checks */

/* Reports the launch without running it. @os is "linux", "macos", "windows" or NULL (this one). */
int sbx_plan(struct sbx *sbx, const struct sbx_options *options, const struct sbx_command *command,
	     const char *os, char **ret_json, struct sbx_error *err);

/*
 * Tries each thing that sbx needs, and reports {"ok", "checks": [{"name", "status", "detail",
 * "cure"}]}; a status is "ok", "warning" or "failed". Returns 1 if a run would fail.
 */
int sbx_doctor(const char *state_dir, char **ret_json, struct sbx_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
