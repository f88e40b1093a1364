/* The socket that the server listens on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

/* Either @path or the other two are set. */
struct listen_address {
	char *path;
	char *host; /* without the brackets of an IPv6 address */
	char *port;
};

/* Reads unix:PATH or HOST:PORT into the zeroed @out. */
int listen_address_parse(const char *text, struct listen_address *out, struct sbx_error *err);
void listen_address_clear(struct listen_address *address);

struct listener {
	struct listen_address address;
	int fd;	    /* non-blocking */
	char *name; /* for a person, with the port that the system chose for 0 */
	bool has_file;
	dev_t device; /* of the socket's file, so that we remove no other */
	ino_t inode;
};

/*
 * A Unix socket is 0600 from its first moment. One that nobody listens on is replaced; anything
 * else at the path is an error. Changes the umask for a moment, so call it before threads create
 * files. After a failure too, @out needs listener_close().
 */
int listener_open(const char *text, struct listener *out, struct sbx_error *err);
/* Closes the socket and removes its file, so that no more clients come. */
void listener_stop(struct listener *listener);
void listener_close(struct listener *listener);
