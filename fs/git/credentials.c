/*
 * A config is parsed and written anew, so that no spelling (quotes, continued lines, comments) can
 * carry a credential past the rules. A config that git wrote, and that holds no credential, comes
 * out unchanged.
 */
#include "fs/git/credentials.h"

#include <strings.h>

#include "common/path.h"
#include "common/text.h"
#include "common/url_secrets.h"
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

/* Appends @text without the user part and the query of each URL. SSH keeps its login name. */
static void append_without_userinfo(struct buffer *out, const char *text)
{
	for (const char *mark; (mark = strstr(text, "://"));) {
		const char *url = mark + strlen("://");
		size_t size = strcspn(url, " \t\n");
		size_t host = url_host_offset(url, size);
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

int credentials_strip_reflog(const char *text, size_t size, struct buffer *out)
{
	for (size_t at = 0; at < size;) {
		const char *end = memchr(text + at, '\n', size - at);
		size_t line_size = end ? (size_t)(end + 1 - text) - at : size - at;
		_cleanup_free_ char *line = strndup(text + at, line_size);

		if (!line)
			return -ENOMEM;
		append_without_userinfo(out, line);
		at += line_size;
	}
	return out->failed ? -ENOMEM : 0;
}
