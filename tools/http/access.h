/* Who may speak to the server, decided from a request's headers. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

struct access {
	struct buffer token; /* empty: none is needed */
	const char *host;    /* as --listen named it; NULL for a Unix socket */
};

/* Reads the token, without its trailing white space. */
int access_load_token(struct access *access, const char *path, struct sbx_error *err);
void access_clear(struct access *access);

/* Each is NULL if the request lacks it. */
struct access_headers {
	const char *host;
	const char *origin;
	const char *authorization;
};

/* -EPERM for what a web page may have sent, and -EACCES without the right token. */
int access_check(const struct access *access, const struct access_headers *headers,
		 struct sbx_error *err);
