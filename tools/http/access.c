/*
 * A browser lets any page send requests to a local port. Such a request carries the page's Origin,
 * or, if the page's name was made to resolve to this machine, that name as its Host.
 */
#include "tools/http/access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <strings.h>

#include "common/file.h"
#include "common/text.h"

enum {
	TOKEN_FILE_MAX_BYTES = 4096,
	HOST_NAME_BYTES = 256,
};

int access_load_token(struct access *access, const char *path, struct sbx_error *err)
{
	struct buffer *token = &access->token;

	int r = read_file_at(AT_FDCWD, path, TOKEN_FILE_MAX_BYTES, token);
	if (r == -E2BIG)
		return error_set(err, r,
				 "the token file '%s' is over %d bytes; use a shorter token", path,
				 TOKEN_FILE_MAX_BYTES);
	if (r < 0)
		return error_errno(err, r, "cannot read the token file '%s'", path);

	buffer_consume(token, utf8_mark_size(token->data, token->size));
	while (token->size > 0 && isspace((unsigned char)token->data[token->size - 1]))
		buffer_truncate(token, token->size - 1);

	bool fits_header = token->size > 0 && token->data[0] != ' ';
	for (size_t i = 0; i < token->size; i++)
		fits_header = fits_header && isprint((unsigned char)token->data[i]);
	if (!fits_header)
		return error_set(err, -EINVAL,
				 "the token file '%s' must hold one line of ASCII; "
				 "`openssl rand -hex 32` makes one",
				 path);
	return 0;
}

void access_clear(struct access *access)
{
	buffer_clear(&access->token);
}

bool secret_matches(const char *secret, size_t size, const char *given, size_t given_size)
{
	volatile size_t difference = (given_size ^ size) | (size == 0);

	for (size_t i = 0; size > 0 && i < given_size; i++)
		difference |= (unsigned char)(given[i] ^ secret[i % size]);
	return difference == 0;
}

static bool has_token(const struct buffer *token, const char *authorization)
{
	const char *given = authorization ? text_after_any_case(authorization, "Bearer ") : NULL;

	if (!given)
		return false;
	given += strspn(given, " ");

	size_t size = strlen(given);
	while (size > 0 && isblank((unsigned char)given[size - 1]))
		size--;
	return secret_matches(token->data, token->size, given, size);
}

/* Whether HOST[:PORT] is a name that no stranger's DNS server could have pointed at us. */
static bool is_own_host(const struct access *access, const char *authority)
{
	bool bracketed = authority[0] == '[';
	const char *start = authority + bracketed;
	size_t size = strcspn(start, bracketed ? "]" : ":");
	char name[HOST_NAME_BYTES];
	struct in6_addr address;

	if (size >= sizeof(name))
		return false;
	memcpy(name, start, size);
	name[size] = '\0';
	return inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1 ||
	       strcasecmp(name, "localhost") == 0 ||
	       (access->host && strcasecmp(name, access->host) == 0);
}

static bool is_own_origin(const struct access *access, const struct access_headers *headers)
{
	const char *authority = text_after(headers->origin, "http://");

	return authority && headers->host && strcasecmp(authority, headers->host) == 0 &&
	       is_own_host(access, authority);
}

int access_check(const struct access *access, const struct access_headers *headers,
		 struct sbx_error *err)
{
	if (access->token.size > 0 && !has_token(&access->token, headers->authorization))
		return error_set(err, -EACCES,
				 "the token is missing or wrong; send the content of the server's "
				 "--token-file as 'Authorization: Bearer TOKEN'");
	return access_check_source(access, headers, err);
}

int access_check_source(const struct access *access, const struct access_headers *headers,
			struct sbx_error *err)
{
	if (headers->origin && !is_own_origin(access, headers))
		return error_set(err, -EPERM, "refused a request from the foreign origin '%.200s'",
				 headers->origin);
	/* No browser reaches a Unix socket, and its clients put any name in Host. */
	if (access->host && headers->host && !is_own_host(access, headers->host))
		return error_set(err, -EPERM,
				 "refused the host name '%.200s'; use an IP address, localhost, or "
				 "the name given to --listen",
				 headers->host);
	return 0;
}
