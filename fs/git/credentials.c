/*
 * A config is parsed and written anew, so that no spelling (quotes, continued lines, comments) can
 * carry a credential past the rules. A config that git wrote, and that holds no credential, comes
 * out unchanged.
 */
#include "fs/git/credentials.h"

#include <strings.h>

#include "common/path.h"
#include "common/text.h"
#include "fs/git/config_text.h"

/* How the name of a secret setting ends, in any section: imap.pass, github.token, ... */
static const char *const secret_suffixes[] = {
	"extraheader", "pass",	 "passwd", "password", "passphrase",
	"token",       "secret", "apikey", "api-key",  "credentials",
};

/* A config, its lock file or a backup; or a credential store, which is stripped to nothing. */
static bool credentials_may_be_in_name(const char *name)
{
	const char *rest = text_after(name, "config");

	return (rest && strchr(".~", *rest)) || text_ends_with(name, "credentials");
}

bool credentials_in_git_path(const char *path)
{
	const char *name = path_basename(path);

	if (!credentials_may_be_in_name(name))
		return false;
	/* A branch may be called "config". */
	return name == path || ((text_after(path, "modules/") || text_after(path, "worktrees/")) &&
				!strstr(path, "/refs/heads/") && !strstr(path, "/refs/tags/") &&
				!strstr(path, "/refs/remotes/"));
}

static bool is_secret(const struct config_entry *entry)
{
	size_t size = strlen(entry->name);

	if (strcasecmp(entry->section, "credential") == 0)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(secret_suffixes); i++) {
		size_t suffix_size = strlen(secret_suffixes[i]);

		if (size >= suffix_size &&
		    strcasecmp(entry->name + size - suffix_size, secret_suffixes[i]) == 0)
			return true;
	}
	return false;
}

/* Where the host starts in @url, which is @size bytes from after the "://". */
static size_t host_offset(const char *url, size_t size)
{
	size_t host = 0;

	for (size_t i = 0; i < size; i++) {
		if (url[i] == '@')
			host = i + 1;
		if (url[i] != '/')
			continue;

		/* A colon that starts no port means that this slash is part of a password. */
		const char *colon = memchr(url + host, ':', i - host);
		if (!colon || url[host] == '[' ||
		    colon + 1 + strspn(colon + 1, "0123456789") == url + i)
			break;
	}
	return host;
}

/* Appends @text without the user part and the query of each URL. SSH keeps its login name. */
static void append_without_userinfo(struct buffer *out, const char *text)
{
	for (const char *mark; (mark = strstr(text, "://"));) {
		const char *url = mark + strlen("://");
		size_t size = strcspn(url, " \t\n");
		size_t host = host_offset(url, size);
		bool is_ssh = mark - text >= 3 && strncmp(mark - 3, "ssh", 3) == 0;

		buffer_append(out, text, (size_t)(url - text));
		if (host > 0 && is_ssh) {
			buffer_append(out, url, strcspn(url, ":@"));
			buffer_append_string(out, "@");
		}

		const char *query = memchr(url + host, '?', size - host);
		text = url + host;
		if (query) {
			buffer_append(out, text, (size_t)(query - text));
			text = url + size;
		}
	}
	buffer_append_string(out, text);
}

static int write_stripped(void *userdata, const struct config_entry *entry)
{
	_cleanup_buffer_ struct buffer subsection = { 0 };
	_cleanup_buffer_ struct buffer value = { 0 };
	struct config_entry stripped = *entry;

	if (is_secret(entry))
		return 0;
	if (entry->subsection && *entry->subsection) {
		append_without_userinfo(&subsection, entry->subsection);
		stripped.subsection = subsection.data;
	}
	if (entry->value && *entry->value) {
		/* A proxy is a URL that needs no scheme. */
		const char *at = strrchr(entry->value, '@');
		bool is_proxy =
			strcasecmp(entry->name, "proxy") == 0 && !strstr(entry->value, "://");

		append_without_userinfo(&value, is_proxy && at ? at + 1 : entry->value);
		stripped.value = value.size > 0 ? value.data : "";
	}
	if (subsection.failed || value.failed)
		return -ENOMEM;
	return config_write(userdata, &stripped);
}

int credentials_strip(const char *text, size_t size, struct buffer *out)
{
	_cleanup_(config_writer_clear) struct config_writer writer = { 0 };

	int r = config_parse(text, size, write_stripped, &writer);
	if (r == -ENOMEM)
		return r;
	return writer.text.size > 0 ? buffer_append(out, writer.text.data, writer.text.size) : 0;
}

bool credentials_in_reflog_path(const char *path)
{
	return text_after(path, "logs/") ||
	       ((text_after(path, "modules/") || text_after(path, "worktrees/")) &&
		(strstr(path, "/logs/refs/") || text_ends_with(path, "/logs/HEAD")));
}

/* With its end, which npm takes to be LF, CRLF or CR. */
static size_t size_of_line(const char *text, size_t size)
{
	for (size_t i = 0; i + 1 < size; i++)
		if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n'))
			return i + 1;
	return size;
}

/* @keeps, unless NULL, chooses the lines. */
static int strip_lines(const char *text, size_t size, bool (*keeps)(const char *line),
		       struct buffer *out)
{
	for (size_t at = 0; at < size;) {
		size_t line_size = size_of_line(text + at, size - at);
		_cleanup_free_ char *line = strndup(text + at, line_size);

		if (!line)
			return -ENOMEM;
		if (!keeps || keeps(line))
			append_without_userinfo(out, line);
		at += line_size;
	}
	return out->failed ? -ENOMEM : 0;
}

int credentials_strip_reflog(const char *text, size_t size, struct buffer *out)
{
	return strip_lines(text, size, NULL, out);
}

static bool names_variable(const char *value)
{
	const char *name = text_after(value + strspn(value, " \t\"'"), "${");
	const char *end = name ? name + strcspn(name, "}:-") : NULL;

	/* "${NAME:-TEXT}" holds a value of its own. */
	return end && *end == '}' && !end[1 + strspn(end + 1, " \t\r\n\"'")];
}

/* Whether the key before @equals is a secret's. A key is NAME, or //REGISTRY/:NAME. */
static bool ends_secret_npm_key(const char *line, const char *equals)
{
	static const char *const secret_keys[] = { "_auth", "_authToken", "_password", "key" };
	const char *end = equals;

	while (end > line && strchr(" \t\"'[]", end[-1]))
		end--;

	const char *name = end;
	while (name > line && !strchr(":;#/ \t\"'", name[-1]) && !(name[-1] & 0x80))
		name--;

	for (size_t i = 0; i < ARRAY_SIZE(secret_keys); i++)
		if (strlen(secret_keys[i]) == (size_t)(end - name) &&
		    strncasecmp(name, secret_keys[i], (size_t)(end - name)) == 0)
			return true;
	return false;
}

static bool is_public_npm_setting(const char *line)
{
	const char *proxy = strcasestr(line, "proxy");

	/* A proxy needs no scheme, so its "USER:PASSWORD@" may be in no URL. */
	if (proxy && !strstr(line, "://") && strchr(proxy, '=') && strchr(proxy, '@'))
		return false;
	/* A registry's path may hold "=" too. */
	for (const char *equals = line; (equals = strchr(equals, '=')); equals++)
		if (ends_secret_npm_key(line, equals) && !names_variable(equals + 1))
			return false;
	return true;
}

int credentials_strip_npmrc(const char *text, size_t size, struct buffer *out)
{
	return strip_lines(text, size, is_public_npm_setting, out);
}
