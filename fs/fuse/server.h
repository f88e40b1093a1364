/* Serves a writable tree over FUSE. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/json.h"
#include "fs/tree/tree.h"

struct server;

/* Called on a serving thread, one call at a time. @path is from the workspace's root. */
typedef void server_denial_fn(void *data, const char *op, const char *path, const char *rule);

struct server_options {
	/*
	 * Has the kernel ask before each open, which costs two requests a file. Needed where a
	 * client may override mode bits (nested user namespaces). The server turns it on by itself
	 * for protected paths, for a mount that the host sees, and for root on another user's base.
	 */
	bool open_requests;
	/* Only the caller's uid and gid are mapped, so every file is reported as the caller's. */
	bool single_owner;
	bool admits_root;    /* to a mount on the host; that needs user_allow_other */
	uint64_t disk_limit; /* bytes; past it writes fail with ENOSPC. 0 is no limit. */
	server_denial_fn *denied;
	void *denied_data;
};

/*
 * Starts no thread. A server lasts as long as its process, since the kernel takes a mount and its
 * watches down sooner than we could. @tree is the server's alone.
 */
int server_new(struct tree *tree, const struct server_options *options, struct server **ret,
	       struct sbx_error *err);

/*
 * One of the next two, once. Both belong after any unshare().
 *
 * Opens /dev/fuse and mounts it at @mount_point (nosuid, nodev) with mount(2), for a caller that
 * has a mount namespace of its own. Nothing may touch the mount before server_start(). Takes
 * @trace_fd, the file of the project's trace (see trace.h), which may be negative for none.
 */
int server_mount_private(struct server *server, const char *mount_point, int trace_fd,
			 struct sbx_error *err);
/*
 * Mounts through libfuse and fusermount3, which stays behind and unmounts when this process has
 * ended. @mount_point must not lie in the base.
 */
int server_mount_on_host(struct server *server, const char *mount_point, struct sbx_error *err);

/*
 * Starts the threads, which block every signal. They start no program, and need to read the base,
 * write the upper layer, open the mount, read files in /proc, and add inotify watches through
 * /proc/self/fd.
 */
int server_start(struct server *server, struct sbx_error *err);

/*
 * Returns once every host edit made before the call shows through the mount. Edits also show as
 * they happen, where the system reports them. From any thread but the server's own.
 */
int server_sync(struct server *server);

/*
 * Whether any command is running, which might be watching for changes that it did not make. At
 * first one is expected, and on a mount that the host sees always. From any thread.
 */
void server_expect_watchers(struct server *server, bool expected);

/*
 * Runs @edit on the tree, which nothing else uses meanwhile, and returns its result. It may use all
 * of tree.h and history.h, but nothing of the server or the mount. Before it, shared mappings are
 * written back and reported host edits are taken in. By the return, commands see what it changed.
 * From any thread but the server's own.
 */
typedef int server_edit_fn(struct tree *tree, void *data, struct sbx_error *err);
int server_edit(struct server *server, server_edit_fn *edit, void *data, struct sbx_error *err);

/*
 * Hurries the copies that renames and removals before the first call have left. *@ticket is 0 at
 * first. Waits only a moment, so call again until it returns true. From any thread but the
 * server's.
 */
bool server_catch_up(struct server *server, uint64_t *ticket);

/* Becomes readable when the connection has ended: an unmount, or an abort. */
int server_ended_fd(const struct server *server);

struct server_usage {
	uint64_t bytes;	   /* of the sandbox's own files and names; originals do not count */
	uint64_t refusals; /* requests that the disk limit has refused so far */
};

/* These three are for any thread. */
struct server_usage server_usage(struct server *server);
/* Sets how much of the disk limit is in use outside the workspace. */
void server_set_outside_usage(struct server *server, uint64_t outside_bytes);
/* The requests so far, as {"lookup": 12, "read": 3, ...}. NULL if memory runs out. */
json_t *server_request_counts(struct server *server);

/*
 * Writes what is pending, without waiting for the disk. From then on every write is refused and the
 * upper layer is left alone, so its lock may be released. Reads work until the process ends.
 */
void server_stop(struct server *server);
