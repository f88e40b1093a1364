/* What a sandbox was refused: a file of bounded size that the keeper and the proxy write. */
#pragma once

#include <stdint.h>

#include "common/json.h"

struct denial {
	const char *kind;   /* "fs", "net", "syscall" */
	const char *op;	    /* "create", "connect" */
	const char *target; /* ".git/x", "example.com:443" */
	const char *rule;   /* ".git", a glob, "allow-host" */
};

/* Opens SANDBOX_DENIALS for one writer, creating it if need be. Descriptor or negative errno. */
int denials_open(int sandbox_dir_fd);

/*
 * Counts a repeat in place. When the file is full, the entry longest untouched is dropped. Threads
 * that share @fd need a mutex.
 */
int denials_record(int fd, const struct denial *denial);

/*
 * An array of the entries touched at or after @since_ns on the real-time clock, oldest first: the
 * fields above, with "count", "first_ms" and "last_ms".
 */
int denials_read(int sandbox_dir_fd, uint64_t since_ns, json_t **ret, struct sbx_error *err);
/* The same since *@cursor, which then moves past what was read. */
int denials_follow(int sandbox_dir_fd, uint64_t *cursor, json_t **ret, struct sbx_error *err);
