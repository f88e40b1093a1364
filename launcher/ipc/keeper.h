/*
 * The messages between a keeper and its clients: first the client's end, then the keeper's.
 *
 * The launcher makes the listening socket and takes the writer's lock, and starts the keeper with
 * both. So a client can connect and send a request at once, and is answered when the keeper is
 * ready.
 *
 * A request is {"ask": NAME}:
 *   attach    {"pid", "mount_point", "host_visible", "namespaces"}, with the workspace's root and
 *             the namespaces whose bits are set. The connection then keeps the keeper up, and hears
 *             {"stopping": true} before an orderly end.
 *   describe  {"pid", "mount_point", "host_visible", "requests"}
 *   socket    takes "family"; {} with a new socket
 *   disk      takes "outside", bytes in use off FUSE; {"bytes", "refusals"}
 *   ended     a command has ended; {}, once the workspace owns what that renamed or removed,
 *             and what it changed is in a checkpoint
 *   edit      takes "edit", one of fs/change/edits.h, with its files in KEEPER_EDIT_FILES; answers
 *             as that does. It is ignored if the client has given up and hung up
 *   open      takes "tracked", of project_secrets_list_tracked(); {}, once those secrets are hidden
 *   release   with descriptors, which the keeper closes a little later; no answer
 *   stop      {}, once the upper layer is free; ignored if the client has given up and hung up
 *
 * The first two answers also carry the "version" of sbx, and a client attaches only to its own.
 *
 * A client waits for as long as the keeper works. It fails with -ETIMEDOUT, and an error that names
 * the cure, if the keeper is suspended or has done nothing for KEEPER_STUCK_MS.
 */
#pragma once

#include <sys/types.h>

#include "common/frame.h"
#include "launcher/ipc/process.h"
#include "launcher/state/sandbox.h"

enum keeper_namespace {
	KEEPER_USER_NS,
	KEEPER_MOUNT_NS,
	KEEPER_NET_NS,
	KEEPER_NS_COUNT,
};

/* What an attached client gets. The keeper stays up while @socket is open. */
struct keeper_link {
	int socket;
	int root_fd;			 /* the mounted workspace */
	int namespaces[KEEPER_NS_COUNT]; /* -1 where the keeper has none of its own */
	char *mount_point;		 /* in the keeper's mount namespace */
	bool host_visible;		 /* and in the host's */
	pid_t pid;
};

/* clang-format off */
#define KEEPER_LINK_INIT { .socket = -1, .root_fd = -1, .namespaces = { -1, -1, -1 } }
/* clang-format on */

void keeper_link_clear(struct keeper_link *link);

/* How long a keeper stays up without an attached client. */
enum {
	KEEPER_LINGER_MS = 60000,
};

/*
 * Starts a keeper, and returns a connection to it. It is sent those of the host's @masks that are
 * in its base. @writer_lock holds SANDBOX_LOCK_WRITER, and the keeper inherits it. @host_mount is
 * where the host is to see the workspace, or NULL. The keeper is not the caller's child.
 */
int keeper_spawn(const struct sbx_sandbox *sandbox, const struct strv *masks, int writer_lock,
		 const char *host_mount, int linger_ms, struct sbx_error *err);

enum {
	KEEPER_STUCK_MS = 10000,
};

/* For each round of a wait for the keeper: 0, or the -ETIMEDOUT described above. */
int keeper_check_progress(struct keeper_progress *progress, int locks, struct sbx_error *err);

/* A new connection that becomes readable if the keeper can serve. Descriptor or -errno. */
int keeper_ping(int sandbox_dir_fd);

/* Over the command's attached connection, which then hears the answer or "stopping". */
int keeper_tell_command_ended(int connection);

/* The two halves of attaching. The second fills all but out->socket; -EPIPE if the keeper ended. */
void keeper_ask_to_attach(int connection);
int keeper_receive_link(int sandbox_dir_fd, int connection, struct keeper_link *out,
			struct sbx_error *err);

/*
 * Returns once the keeper has let go of the upper layer and no mount of it is left on the host, or
 * at once if there is none. Its commands then end; SANDBOX_LOCK_COMMAND tells when they have.
 */
int keeper_stop(int sandbox_dir_fd, struct sbx_error *err);

/* The request alone, for a caller that does its own waiting. A connection, or -errno. */
int keeper_ask_to_stop(int sandbox_dir_fd);

/* The running keeper's {"pid", "mount_point"}, or NULL if there is none. Starts nothing. */
int keeper_describe(int sandbox_dir_fd, json_t **ret, struct sbx_error *err);

/* A connection that does not keep the keeper up, but tells when it ends. Descriptor or -errno. */
int keeper_connect(int sandbox_dir_fd);

/*
 * Asks, over any connection, for an unbound TCP socket in the sandbox's network. With a
 * @sandbox_dir_fd of -1 the wait has no bound.
 */
int keeper_make_socket(int sandbox_dir_fd, int connection, int family, struct sbx_error *err);

/* In the sandbox's directory, which is all that a keeper can open. SANDBOX_LOCK_QUEUE covers it. */
#define KEEPER_EDIT_FILES "edit"

/* Has the keeper make @edit, and returns when its commands see the result. */
int keeper_edit(int sandbox_dir_fd, int connection, json_t *edit, json_t **ret,
		struct sbx_error *err);

/* Has the keeper of a closed sandbox hide the project's secrets, from its running commands too. */
int keeper_hide_secrets(int sandbox_dir_fd, int connection, const struct strv *tracked,
			struct sbx_error *err);

struct keeper_disk_usage {
	uint64_t bytes;
	uint64_t refusals; /* writes that the disk limit has refused so far */
};

/* Tells the keeper how many bytes the sandbox uses outside the workspace, and learns how many in
 * it. */
int keeper_ask_disk_usage(int connection, uint64_t outside_bytes);
int keeper_receive_disk_usage(int connection, struct keeper_disk_usage *ret);

/*
 * The process that closes a mount namespace last waits while the kernel takes it down. This passes
 * the namespaces' descriptors to the keeper, so that it waits and the caller does not.
 */
void keeper_hand_over_namespaces(int connection, const struct frame_fds *fds);

/* The keeper's end. */

enum {
	KEEPER_FD_SETUP = 3, /* a file: {"spec", "linger_ms", "host_mount"} */
	KEEPER_FD_LISTENER,
	KEEPER_FD_LOCK,
	KEEPER_FD_COUNT,
};

enum keeper_ask {
	KEEPER_ASK_ATTACH,
	KEEPER_ASK_DESCRIBE,
	KEEPER_ASK_SOCKET,
	KEEPER_ASK_DISK,
	KEEPER_ASK_ENDED,
	KEEPER_ASK_EDIT,
	KEEPER_ASK_OPEN,
	KEEPER_ASK_RELEASE,
	KEEPER_ASK_STOP,
	KEEPER_ASK_UNKNOWN,
};

struct keeper_client_request {
	enum keeper_ask ask;
	uint64_t argument; /* "family" or "outside" */
	struct frame_fds fds;
	json_t *body; /* a reference to all of it */
};

/* Reads and closes KEEPER_FD_SETUP. The outputs are the arguments of keeper_spawn(). */
int keeper_read_setup(struct sandbox_spec *out, struct strv *out_masks, char **ret_host_mount,
		      int *ret_linger_ms, struct sbx_error *err);

/* These return 0 or a negative errno. */
int keeper_receive_request(int connection, struct keeper_client_request *out);
int keeper_answer_attach(int connection, const struct keeper_link *link);
/* Takes @request_counts. */
int keeper_answer_describe(int connection, const struct keeper_link *link, json_t *request_counts);
int keeper_answer_disk(int connection, uint64_t bytes, uint64_t refusals);
/* The answer to "socket", with the new @fd, and to "ended" and "stop", with -1. */
int keeper_answer_done(int connection, int fd);
int keeper_announce_stop(int connection);
