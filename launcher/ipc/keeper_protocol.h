/*
 * What a keeper and its clients agree on.
 *
 * The launcher makes the listening socket and takes the writer's lock, and starts the keeper with
 * both. So a client can connect and ask at once, and is answered when the keeper is ready.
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

enum {
	KEEPER_FD_SETUP = 3, /* a file: {"spec", "linger_ms", "host_mount"} */
	KEEPER_FD_LISTENER,
	KEEPER_FD_LOCK,
	KEEPER_FD_COUNT,
};

enum {
	KEEPER_LINGER_MS = 60000,
	KEEPER_LINGER_FOREVER = -1,
};
