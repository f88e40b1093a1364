/* Describing a file as JSON, by hand: jansson cannot be linked statically everywhere. */
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "tools/files/files.h"

enum {
	MAX_TABLE_BYTES = 16 << 20,
	ATTRIBUTE_BYTES = 64 << 10, /* of all names, and of all values that are shown */
};

static void append_sized(struct buffer *to, const char *data, size_t size)
{
	_cleanup_buffer_ struct buffer valid = { 0 };

	to->failed |= text_append_utf8(&valid, data, size) < 0;
	buffer_append_string(to, "\"");
	for (size_t i = 0; i < valid.size; i++) {
		unsigned char byte = (unsigned char)valid.data[i];

		if (byte < ' ' || byte == '"' || byte == '\\')
			buffer_printf(to, "\\u%04x", byte);
		else
			buffer_append(to, &byte, 1);
	}
	buffer_append_string(to, "\"");
}

void append_string(struct buffer *to, const char *text)
{
	append_sized(to, text, strlen(text));
}

static void append_member(struct buffer *to, const char *name, const char *text)
{
	buffer_printf(to, ",\"%s\":", name);
	to->failed |= !text;
	append_string(to, text ?: "");
}

static void append_metadata(struct buffer *to, const char *path)
{
	char names[ATTRIBUTE_BYTES], value[ATTRIBUTE_BYTES];
	ssize_t size = attributes_list(path, names, sizeof(names));
	size_t room = sizeof(value), count = 0;

	for (const char *name = names; name - names < size; name += strlen(name) + 1) {
		const char *key = text_after(name, METADATA_PREFIX);
		ssize_t got = key && room > 0 ? attribute_get(path, name, value, room) : -1;

		if (got < 0)
			continue;
		room -= (size_t)got;
		buffer_append_string(to, count++ ? "," : ",\"metadata\":{");
		append_string(to, key);
		buffer_append_string(to, ":");
		append_sized(to, value, (size_t)got);
	}
	buffer_append_string(to, count ? "}" : "");
}

void append_identity(struct buffer *to, const char *path)
{
	_cleanup_free_ char *shown = NULL;

	to->failed |= path_normalize(path, &shown) < 0;
	buffer_append_string(to, "\"name\":");
	append_string(to, path_basename(shown ?: ""));
	append_member(to, "path", shown);
	append_metadata(to, path);
}

/* From the passwd or group @table, since a static program has no name service. */
static char *name_of(const char *table, unsigned id)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_strv_ struct strv lines = { 0 };

	if (read_file_at(AT_FDCWD, table, MAX_TABLE_BYTES, &text) >= 0 && text.size > 0)
		strv_split(&lines, text.data, '\n');
	STRV_FOREACH(line, &lines) {
		const char *password = strchr(line, ':');
		const char *number = password ? strchr(password + 1, ':') : NULL;
		char *end;

		if (number && strtoul(number + 1, &end, 10) == id && end > number + 1)
			return strndup(line, (size_t)(password - line));
	}
	return text_format("%u", id);
}

static void append_owner(struct buffer *to, const char *member, const char *table, unsigned id,
			 struct owner_name *last)
{
	if (!last->name || last->id != id) {
		free(last->name);
		*last = (struct owner_name){ id, name_of(table, id) };
	}
	append_member(to, member, last->name);
}

void owner_names_clear(struct owner_names *names)
{
	free(names->user.name);
	free(names->group.name);
}

static void append_kind(struct buffer *to, mode_t mode)
{
	char permissions[] = "-rwxrwxrwx";
	const char *type = S_ISREG(mode) ? "FILE_TYPE_FILE" : "FILE_TYPE_UNSPECIFIED";

	if (S_ISDIR(mode) || S_ISLNK(mode)) {
		type = S_ISDIR(mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_SYMLINK";
		permissions[0] = S_ISDIR(mode) ? 'd' : 'L';
	}
	for (size_t i = 1; permissions[i]; i++)
		if (!(mode & (01000u >> i)))
			permissions[i] = '-';
	append_member(to, "type", type);
	append_member(to, "permissions", permissions);
	buffer_printf(to, ",\"mode\":%u", (unsigned)mode & 0777);
}

/* The protocol's times have four digits for the year. */
static void append_time(struct buffer *to, struct timespec time)
{
	struct tm parts;

	if (gmtime_r(&time.tv_sec, &parts) && parts.tm_year > -1900 && parts.tm_year < 10000 - 1900)
		buffer_printf(to, ",\"modifiedTime\":\"%04d-%02d-%02dT%02d:%02d:%02d.%09ldZ\"",
			      parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour,
			      parts.tm_min, parts.tm_sec, time.tv_nsec);
}

int append_entry(struct buffer *to, const char *path, struct owner_names *names)
{
	_cleanup_free_ char *target = NULL;
	struct stat status;

	if (lstat(path, &status) < 0)
		return negative_errno();

	buffer_append_string(to, "{");
	append_identity(to, path);
	append_kind(to, status.st_mode);
	buffer_printf(to, ",\"size\":\"%lld\"", (long long)status.st_size);
	append_owner(to, "owner", "/etc/passwd", status.st_uid, &names->user);
	append_owner(to, "group", "/etc/group", status.st_gid, &names->group);
	append_time(to, status.st_mtim);
	if (S_ISLNK(status.st_mode) &&
	    ((target = realpath(path, NULL)) || read_link_at(AT_FDCWD, path, &target) >= 0))
		append_member(to, "symlinkTarget", target);
	buffer_append_string(to, "}");
	return (int)status.st_mode;
}
