/* The hosts that a sandbox has reached: a file of bounded size that the proxy writes. */
#pragma once

#include <stdint.h>

#include "common/json.h"

struct traffic {
	uint64_t connections;
	uint64_t sent, received; /* bytes, as the sandbox sees it */
};

/* Opens SANDBOX_TRAFFIC for a writer, creating it if need be. Descriptor or negative errno. */
int traffic_open(int sandbox_dir_fd);

/* Adds @more to the entry of @target. Once the file is full, new targets share the entry "*". */
int traffic_add(int fd, const char *target, struct traffic more);

/*
 * An array of {"target", "count", "sent_bytes", "received_bytes", "first_ms", "last_ms"}, in the
 * order in which they were first reached.
 */
int traffic_read(int sandbox_dir_fd, json_t **ret, struct sbx_error *err);
