/*
 * Settings are edited line by line and never parsed, so a file with no credential comes out byte
 * for byte, and one scan serves INI, TOML, YAML, JSON and shell. A secret's value becomes empty. An
 * .npmrc loses the whole line instead, since npm has no quoting that would tell where a value ends.
 */
#include "common/tool_secrets.h"

#include <errno.h>
#include <strings.h>

#include "common/name.h"
#include "common/path.h"
#include "common/text.h"
#include "common/url_secrets.h"

#define BLANKS " \t"
#define QUOTES "\"'"
#define SPACE BLANKS "\r\n"
#define KEY_CHARACTERS ALPHANUMERIC "_-"

enum {
	/* A longer line is left out unread, since the scan of one line is not linear. */
	LINE_SIZE_MAX = 16 << 10,
};

/* How the key of a secret ends, in either case. */
static const char *const secret_suffixes[] = {
	"_auth",       "access_key", "api-key", "api_key",  "apikey", "authident",  "authorization",
	"extraheader", "passphrase", "passwd",	"password", "secret", "secret_key", "token",
};
/* In a URL's query these are secrets too. Elsewhere, only if the value looks like a token. */
static const char *const doubtful_suffixes[] = { "auth", "key", "pass", "pat", "sig", "signature" };

static bool ends_in(const char *key, size_t size, const char *const *suffixes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t suffix = strlen(suffixes[i]);

		if (size >= suffix && strncasecmp(key + size - suffix, suffixes[i], suffix) == 0)
			return true;
	}
	return false;
}

#define ENDS_IN(key, size, suffixes) ends_in(key, size, suffixes, ARRAY_SIZE(suffixes))

/* $NAME, ${NAME}, ${NAME:-} or $(COMMAND). "${NAME:-TEXT}" holds a value of its own. */
static bool is_reference(const char *value, size_t size)
{
	if (size < 2 || value[0] != '$')
		return false;
	if (value[1] == '(')
		return true;
	if (value[1] != '{')
		return 1 + strspn(value + 1, ALPHANUMERIC "_") >= size &&
		       !looks_like_token(value, size);

	const char *end = value + 2 + strspn(value + 2, ALPHANUMERIC "_");
	end += strspn(end, ":-?");
	return *end == '}' && end + 1 == value + size;
}

static bool query_has_secret(const char *query, const char *end)
{
	for (const char *at = query; at < end;) {
		const char *key = at + 1, *next = memchr(key, '&', (size_t)(end - key));

		at = next ? next : end;

		const char *equals = memchr(key, '=', (size_t)(at - key));
		const char *value = equals ? equals + 1 : key;
		size_t key_size = equals ? (size_t)(equals - key) : 0, size = (size_t)(at - value);
		if (!is_reference(value, size) &&
		    (ENDS_IN(key, key_size, secret_suffixes) ||
		     ENDS_IN(key, key_size, doubtful_suffixes) || looks_like_token(value, size)))
			return true;
	}
	return false;
}

/* Whether @size bytes before a URL's "@" give no password away. */
static bool is_public_login(const char *login, size_t size, bool is_ssh)
{
	const char *colon = memchr(login, ':', size);

	/* The colon of ${NAME:-} starts no password. */
	if (is_reference(login, size))
		return true;
	return colon ? is_reference(colon + 1, (size_t)(login + size - colon - 1)) : is_ssh;
}

/* Appends the URL that goes on at @url, after its "//". Returns where it ends. */
static const char *strip_url(const char *url, bool is_ssh, bool is_prose, struct buffer *out)
{
	size_t login = url_host_offset(url, strcspn(url, SPACE "\""));
	const char *host = url + login, *end = host + strcspn(host, SPACE QUOTES);
	const char *query = memchr(host, '?', (size_t)(end - host));
	size_t size = (size_t)((query ? query : end) - host);

	if (login > 0 && is_public_login(url, login - 1, is_ssh))
		buffer_append(out, url, login);
	if (is_prose)
		buffer_append(out, host, size);
	else
		url_append_without_path_token(out, host, size);
	if (query && !query_has_secret(query, end))
		buffer_append(out, query, (size_t)(end - query));
	return end;
}

static bool is_comment(const char *line)
{
	return byte_is_one_of(line[strspn(line, BLANKS)], "#;");
}

/* npm and Yarn also name a registry as "//HOST/PATH". */
static void strip_urls(const char *line, struct buffer *out)
{
	/* A link in a comment may well hold a generated id. */
	bool is_prose =
		is_comment(line) && !strcasestr(line, "registr") && !strcasestr(line, "index");
	const char *rest = line;

	for (const char *mark; (mark = strstr(rest, "//"));) {
		bool is_ssh = mark - line >= 4 && text_after(mark - 4, "ssh:");

		buffer_append(out, rest, (size_t)(mark + 2 - rest));
		rest = mark + 2;
		if (mark == line || byte_is_one_of(mark[-1], ":" BLANKS QUOTES))
			rest = strip_url(rest, is_ssh, is_prose, out);
	}
	buffer_append_string(out, rest);
}

/* Whether the key before @equals is a secret's. A key is NAME, or //REGISTRY/:NAME. */
static bool ends_secret_npm_key(const char *line, const char *equals)
{
	static const char *const secret_keys[] = { "_auth", "_authToken", "_password", "key" };
	const char *end = equals;

	while (end > line && strchr(" \t\"'[]", end[-1]))
		end--;

	const char *name = end;
	while (name > line && !strchr("=:;#/ \t\"'", name[-1]) && !(name[-1] & 0x80))
		name--;

	for (size_t i = 0; i < ARRAY_SIZE(secret_keys); i++)
		if (strlen(secret_keys[i]) == (size_t)(end - name) &&
		    strncasecmp(name, secret_keys[i], (size_t)(end - name)) == 0)
			return true;
	return false;
}

static bool is_secret_npm_line(const char *line)
{
	/* A registry's path may hold "=" too. */
	for (const char *equals = line; (equals = strchr(equals, '=')); equals++) {
		if (!ends_secret_npm_key(line, equals))
			continue;

		const char *value = equals + 1 + strspn(equals + 1, BLANKS QUOTES);
		size_t size = strcspn(value, SPACE QUOTES);
		if (!text_after(value, "${") || !is_reference(value, size) ||
		    value[size + strspn(value + size, SPACE QUOTES)])
			return true;
	}
	return false;
}

/* A proxy needs no scheme, so its "USER:PASSWORD@" may be in no URL. */
static bool is_proxy_with_login(const char *line)
{
	const char *proxy = strcasestr(line, "proxy");
	const char *value = proxy ? strpbrk(proxy, "=:\"") : NULL;
	const char *colon = value ? strchr(value + 1, ':') : NULL;

	return colon && strchr(colon, '@') && !strstr(line, "://");
}

/* Where the value starts, if a key ends at @end. Yarn 1 has only a blank before a quoted one. */
static const char *find_value(const char *end)
{
	const char *gap = end + byte_is_one_of(*end, QUOTES), *sign = gap + strspn(gap, BLANKS);

	if (byte_is_one_of(*sign, "=:"))
		return sign + 1 + strspn(sign + 1, BLANKS);
	return sign > gap && *sign == '"' ? sign : NULL;
}

static size_t quoted_size(const char *text, char quote)
{
	const char *at = text;

	while (*at && *at != quote && !strchr("\r\n", *at))
		at += quote == '"' && *at == '\\' && at[1] ? 2 : 1;
	return (size_t)(at - text);
}

/* Up to a comment, the line's end, the end of a shell's variable, or that of a member of {...}. */
static size_t unquoted_size(const char *text, bool in_braces)
{
	const char *at = text;

	for (; *at && !strchr("\r\n", *at) && !text_after(at, " #"); at++) {
		if (text_after(at, "${"))
			at += strcspn(at + 1, "}\r\n") + (at[1 + strcspn(at + 1, "}\r\n")] == '}');
		else if ((in_braces && strchr(",}", *at)) || (*text == '$' && strchr("; \t", *at)))
			break;
	}
	while (at > text && strchr(BLANKS, at[-1]))
		at--;
	return (size_t)(at - text);
}

static bool is_literal(const char *value, size_t size)
{
	static const char *const plain_words[] = { "false", "null", "true" };

	for (size_t i = 0; i < ARRAY_SIZE(plain_words); i++)
		if (size == strlen(plain_words[i]) && text_after(value, plain_words[i]))
			return false;
	/* "Bearer ${NAME}" and "USER:${NAME}" end in a reference. */
	for (size_t i = size; i-- > 1;)
		if (value[i] == '$' && strchr(": ", value[i - 1]))
			return !is_reference(value + i, size - i) && !text_after(value, "$(");
	return size > 0 && !is_reference(value, size) && !strchr(" `{", *value) &&
	       !text_after(value, "~/");
}

/* A secret whose value goes on below its key. */
struct continuation {
	const char *closer; /* TOML's three quotes; or else NULL, and it ends with YAML's indent */
	size_t indent;
	bool is_open;
};

/* Whether the rest of a line, @value, leaves the value to the next lines, or to three quotes. */
static bool opens_continuation(const char *line, const char *value, struct continuation *out)
{
	const char *closer = text_after(value, "\"\"\"") ? "\"\"\""
			     : text_after(value, "'''")	 ? "'''"
							 : NULL;
	const char *rest = value + strspn(value, "|>+-");

	if (!closer && rest[strspn(rest, SPACE)])
		return false;
	*out = (struct continuation){ closer, strspn(line, BLANKS),
				      !is_comment(line) && !(closer && strstr(value + 3, closer)) };
	return true;
}

/* Whether @line belongs to the open secret. */
static bool continues(struct continuation *secret, const char *line)
{
	const char *start = line + strspn(line, BLANKS QUOTES);

	if (!secret->is_open)
		return false;
	if (secret->closer) {
		secret->is_open = !strstr(line, secret->closer);
		return true;
	}
	if (!line[strspn(line, SPACE)])
		return false;
	secret->is_open = strspn(line, BLANKS) > secret->indent &&
			  !is_reference(start, strcspn(start, SPACE QUOTES));
	return secret->is_open;
}

static void empty_secret_values(const char *line, struct continuation *secret, struct buffer *out)
{
	const char *done = line;
	bool has_braces = strchr(line, '{') != NULL, is_prose = is_comment(line);

	for (const char *key = line; *(key += strcspn(key, KEY_CHARACTERS));) {
		size_t key_size = strspn(key, KEY_CHARACTERS);
		bool is_secret = ENDS_IN(key, key_size, secret_suffixes);
		const char *value = is_secret || ENDS_IN(key, key_size, doubtful_suffixes)
					    ? find_value(key + key_size)
					    : NULL;
		/* No key starts in ${TOKEN:-}, ?token=${TOKEN} or //token:${TOKEN}@. */
		bool is_key = key == line || !(strchr("?&/", key[-1]) ||
					       (key - line >= 2 && text_after(key - 2, "${")));

		key += key_size;
		if (!value || !is_key)
			continue;
		if (is_secret && opens_continuation(line, value, secret)) {
			if (!secret->closer)
				break;
			buffer_printf(out, "%.*s\"\"\n", (int)(value - done), done);
			return;
		}

		bool is_quoted = byte_is_one_of(*value, QUOTES);
		const char *text = value + is_quoted;
		size_t size =
			is_quoted ? quoted_size(text, *value) : unquoted_size(text, has_braces);
		if (!is_literal(text, size) || (!is_secret && !looks_like_token(text, size)) ||
		    (is_prose && !is_quoted && memchr(text, ' ', size)))
			continue;
		buffer_printf(out, "%.*s%s", (int)(text - done), done, is_quoted ? "" : "\"\"");
		key = done = text + size;
	}
	buffer_append_string(out, done);
}

/* With its end, which npm takes to be LF, CRLF or CR. */
static size_t size_of_line(const char *text, size_t size)
{
	for (size_t i = 0; i + 1 < size; i++)
		if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n'))
			return i + 1;
	return size;
}

int tool_secrets_strip(const char *path, const char *text, size_t size, struct buffer *out)
{
	bool is_npmrc = streq(path_basename(path), ".npmrc");
	_cleanup_buffer_ struct buffer clean = { 0 };
	struct continuation secret = { 0 };

	for (size_t at = 0; at < size;) {
		size_t line_size = size_of_line(text + at, size - at);
		_cleanup_free_ char *line = strndup(text + at, line_size);

		if (!line)
			return -ENOMEM;
		at += line_size;
		if (continues(&secret, line) || line_size > LINE_SIZE_MAX ||
		    is_proxy_with_login(line) || (is_npmrc && is_secret_npm_line(line)))
			continue;

		buffer_truncate(&clean, 0);
		strip_urls(line, &clean);
		if (clean.failed)
			return -ENOMEM;
		if (clean.size > 0)
			empty_secret_values(clean.data, &secret, out);
	}
	return out->failed ? -ENOMEM : 0;
}

bool tool_secrets_found(const char *path, const char *text, size_t size)
{
	_cleanup_buffer_ struct buffer stripped = { 0 };

	return tool_secrets_strip(path, text, size, &stripped) < 0 || stripped.size != size ||
	       (size > 0 && memcmp(stripped.data, text, size) != 0);
}
