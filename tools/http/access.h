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

/* Whether @given is the @size bytes of @secret, in a time that depends on @given alone. */
bool secret_matches(const char *secret, size_t size, const char *given, size_t given_size);

/* -EPERM for what a web page may have sent. */
int access_check_source(const struct access *access, const struct access_headers *headers,
			struct sbx_error *err);
/* That, and -EACCES without the right token. */
int access_check(const struct access *access, const struct access_headers *headers,
		 struct sbx_error *err);
