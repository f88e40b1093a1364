/*
 * The messages between a keeper and its clients, and the keeper's end of them. keeper.h has the
 * client's end; keeper.c holds both.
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
 *   release   with descriptors, which the keeper closes a little later; no answer
 *   stop      {}, once the upper layer is free
 */
#pragma once

#include "launcher/ipc/keeper.h"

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
	KEEPER_ASK_RELEASE,
	KEEPER_ASK_STOP,
	KEEPER_ASK_UNKNOWN,
};

struct keeper_client_request {
	enum keeper_ask ask;
	uint64_t argument; /* "family" or "outside" */
	struct frame_fds fds;
};

/* Reads and closes KEEPER_FD_SETUP. The outputs are the arguments of keeper_spawn(). */
int keeper_read_setup(struct sandbox_spec *out, char **ret_host_mount, int *ret_linger_ms,
		      struct sbx_error *err);

/* These return 0 or a negative errno. */
int keeper_receive_request(int connection, struct keeper_client_request *out);
int keeper_answer_attach(int connection, const struct keeper_link *link);
/* Takes @request_counts. */
int keeper_answer_describe(int connection, const struct keeper_link *link, json_t *request_counts);
int keeper_answer_socket(int connection, int socket);
int keeper_answer_disk(int connection, struct keeper_disk_usage usage);
int keeper_answer_stop(int connection);
int keeper_announce_stop(int connection);
