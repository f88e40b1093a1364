/* Taking credentials out of an address, and finding its host. No error here repeats an address. */
#include "launcher/policy/registry_address.h"

#include "common/endpoint.h"
#include "common/name.h"
#include "common/text.h"
#include "common/url_secrets.h"

enum {
	EXPANSION_LIMIT = 8,
};

/* Where the user and the host begin. */
static const char *authority_of(const char *word)
{
	const char *mark = strstr(word, "://");

	return mark ? mark + strlen("://") : word;
}

/* As strcspn(), but passes over each ${...}, which may hold one of @ends. */
static size_t span_to(const char *text, const char *ends)
{
	const char *at = text;

	for (; *at && !strchr(ends, *at); at++)
		if (text_after(at, "${") && strchr(at, '}'))
			at = strchr(at, '}');
	return (size_t)(at - text);
}

/* Whether the @size bytes at @host have a colon that neither a port nor a ${VARIABLE} explains. */
static bool has_stray_colon(const char *host, size_t size)
{
	const char *colon = memchr(host, ':', size);

	return colon && *host != '[' && !memmem(host, size, "${", 2) &&
	       colon + 1 + strspn(colon + 1, "0123456789") != host + size;
}

static int strip(const char *word, struct buffer *out)
{
	const char *start = authority_of(word), *host = start;
	const char *path = start + span_to(start, "/?#");

	for (const char *at = start; at < path; at++)
		if (*at == '@')
			host = at + 1;
	/* What passed for the host is then a login, whose password has a bare "/", "?" or "#". */
	if (start != word && has_stray_colon(host, (size_t)(path - host)))
		host = start + url_host_offset(start, strlen(start));
	buffer_append(out, word, (size_t)(start - word));
	return url_append_without_path_token(out, host, span_to(host, "?#"));
}

int address_strip(const char *word, struct buffer *out)
{
	return authority_of(word) == word ? buffer_append_string(out, word) : strip(word, out);
}

/*
 * Expands the first ${NAME}, ${NAME:-DEFAULT} or Maven's ${env.NAME} of @word. One in the path may
 * be a token, so it stays. Returns 1, or 0 if there is nothing to expand, or -ENOMEM.
 */
static int expand(const char *word, char **ret)
{
	const char *start = strstr(word, "${"), *end = start ? strchr(start, '}') : NULL;
	const char *authority = authority_of(word);

	if (!end || start >= authority + span_to(authority, "/"))
		return 0;

	const char *name = start + strlen(text_after(start, "${env.") ? "${env." : "${");
	const char *rest = name + strspn(name, ALPHANUMERIC "_");
	_cleanup_free_ char *variable = strndup(name, (size_t)(rest - name));
	if (!variable)
		return -ENOMEM;

	const char *value = getenv(variable), *fallback = text_after(rest + (*rest == ':'), "-");
	if (value && *value && *rest != '.')
		*ret = text_format("%.*s%s%s", (int)(start - word), word, value, end + 1);
	else if (fallback)
		*ret = text_format("%.*s%.*s%s", (int)(start - word), word, (int)(end - fallback),
				   fallback, end + 1);
	else
		return 0;
	return *ret ? 1 : -ENOMEM;
}

/* Strips first, so that a variable that stands for a password is never read. */
static int strip_and_expand(const char *word, struct buffer *out)
{
	int r = strip(word, out);

	for (int i = 0; r >= 0 && i < EXPANSION_LIMIT; i++) {
		_cleanup_free_ char *expanded = NULL;

		r = expand(out->data, &expanded);
		if (r <= 0)
			break;
		buffer_truncate(out, 0);
		r = strip(expanded, out);
	}
	return r;
}

/* From "http" on, or NULL. */
static const char *http_url_in(const char *address)
{
	const char *url = strcasestr(address, "https://");

	return url ? url : strcasestr(address, "http://");
}

int address_follow(const char *word, struct buffer *out, struct strv *hosts, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer address = { 0 };
	_cleanup_free_ char *completed = NULL;
	struct url url;

	if (strip_and_expand(word, &address) < 0 || buffer_append_string(out, address.data) < 0)
		return error_oom(err);

	const char *authority = authority_of(address.data), *text = http_url_in(address.data);
	size_t size = strcspn(authority, "/");
	/* The tool inside will say that the variable is not set. */
	if (memchr(authority, '$', size))
		return 0;
	/* Go takes "proxy.example.com" for a URL, but neither "direct" nor "./directory". */
	if (authority == address.data && *authority != '.' && memchr(authority, '.', size) &&
	    !(text = completed = text_format("https://%s", authority)))
		return error_oom(err);
	if (!text)
		return 0;

	int r = url_parse(text, &url, err);
	if (r < 0)
		return r;
	return strv_add(hosts, endpoint_format(&url.endpoint).text) < 0 ? error_oom(err) : 0;
}
