/* The parts of a URL that may be a credential. */
#pragma once

#include "common/buffer.h"

/* Stands in a URL's path where a token was, so that the tool's error says what is missing. */
#define URL_TOKEN_WITHHELD "token-withheld-by-sbx"

/* Where the host starts in @url, which is @size bytes from after the "://". */
size_t url_host_offset(const char *url, size_t size);

/* Whether @size bytes of @text look generated, as a token does and a name does not. */
bool looks_like_token(const char *text, size_t size);

/*
 * Appends the host and path in @size bytes of @url to @out, with URL_TOKEN_WITHHELD for each part
 * of the path that looks like a token. Gemfury, Cloudsmith, MyGet and Anaconda put one there.
 */
int url_append_without_path_token(struct buffer *out, const char *url, size_t size);
