/* The operations that read, write and edit one file of a workspace. */
#include <inttypes.h>

#include "common/file.h"
#include "common/text.h"
#include "tools/operations/operation.h"
#include "tools/sbxctl/report.h"

enum {
	PIECE_BYTES = 256 << 10,
	MAX_EDIT_BYTES = 16 << 20,
};

/* How much of @data holds the next *@lines lines. Those that end in it are counted off. */
static size_t take_lines(const char *data, size_t size, uint64_t *lines)
{
	const char *at = data;

	for (; *lines > 0; (*lines)--, at++) {
		at = memchr(at, '\n', size - (size_t)(at - data));
		if (!at)
			return size;
	}
	return (size_t)(at - data);
}

static int read_file(struct call *call, struct sbx_error *err)
{
	const char *path = field_text(call->arguments, "path");
	uint64_t offset = field_number(call->arguments, "offset");
	uint64_t line = field_number(call->arguments, "line"), to_skip = line > 0 ? line - 1 : 0;
	uint64_t to_give = field_number(call->arguments, "lines") ?: UINT64_MAX;
	_cleanup_free_ char *piece = malloc(PIECE_BYTES);
	_cleanup_close_ int fd = -1;

	if (offset > 0 && line > 1)
		return error_set(err, -EINVAL, "give offset or line, not both");

	int r = piece ? sbx_open_read(call->sandbox, path, &fd, err) : error_oom(err);
	if (r < 0)
		return r;

	call->file_offset = offset;
	for (ssize_t size = PIECE_BYTES; r >= 0 && size == PIECE_BYTES && to_give > 0;
	     offset += PIECE_BYTES) {
		size = pread_full(fd, piece, PIECE_BYTES, offset);
		if (size < 0)
			return error_errno(err, (int)size, "cannot read '%s'", path);

		size_t skipped = take_lines(piece, (size_t)size, &to_skip);
		call->file_offset += skipped;
		r = call->sink.write(call->sink.userdata, SBX_STDOUT, piece + skipped,
				     take_lines(piece + skipped, (size_t)size - skipped, &to_give));
	}
	if (r >= 0 && to_skip > 0)
		strv_addf(&call->notices, "The file ends before line %" PRIu64 ".", line);
	return r < 0 ? error_errno(err, r, "cannot read '%s'", path) : 0;
}

static int put_bytes(struct sbx_sandbox *sandbox, const char *path, const char *data, size_t size,
		     struct sbx_error *err)
{
	int fd;

	int r = sbx_open_write(sandbox, path, &fd, err);
	if (r < 0)
		return r;

	r = write_all(fd, data, size);
	if (close(fd) < 0 && r >= 0)
		r = negative_errno();
	return r < 0 ? error_errno(err, r, "cannot write '%s'", path) : 0;
}

static int write_file(struct call *call, struct sbx_error *err)
{
	const json_t *content = json_object_get(call->arguments, "content");
	const char *path = field_text(call->arguments, "path");
	size_t size = json_string_length(content);

	int r = put_bytes(call->sandbox, path, json_string_value(content), size, err);
	if (r < 0)
		return r;
	return call_return(
		call, json_pack("{s:o, s:I}", "path", json_text(path), "bytes", (json_int_t)size),
		err);
}

/* Appends @text, with each @old in it replaced by @new. Returns how many there were. */
static size_t append_replaced(struct buffer *out, const struct buffer *text,
			      const struct buffer *old, const struct buffer *new)
{
	const char *at = text->data, *end = at + text->size, *found;
	size_t count = 0;

	for (; at < end && (found = memmem(at, (size_t)(end - at), old->data, old->size));
	     count++) {
		buffer_append(out, at, (size_t)(found - at));
		if (out->size <= MAX_EDIT_BYTES)
			buffer_append(out, new->data, new->size);
		at = found + old->size;
	}
	buffer_append(out, at, (size_t)(end - at));
	return count;
}

/* With @crlf, a line end that lacks its CR gets one. */
static void read_string(const struct call *call, const char *name, bool crlf, struct buffer *out)
{
	const json_t *value = json_object_get(call->arguments, name);
	const char *text = json_string_value(value);

	for (size_t i = 0; i < json_string_length(value); i++) {
		if (crlf && text[i] == '\n' && (i == 0 || text[i - 1] != '\r'))
			buffer_append(out, "\r", 1);
		buffer_append(out, &text[i], 1);
	}
}

/* Whether @old, which is in @text, has a second place, as "aa" has in "aaa". */
static bool has_second_place(const struct buffer *text, const struct buffer *old)
{
	const char *next = (const char *)memmem(text->data, text->size, old->data, old->size) + 1;

	return memmem(next, text->size - (size_t)(next - text->data), old->data, old->size);
}

static size_t replace(const struct call *call, const struct buffer *before, bool crlf,
		      struct buffer *after)
{
	_cleanup_buffer_ struct buffer old = { 0 }, new = { 0 };

	read_string(call, "old_string", crlf, &old);
	read_string(call, "new_string", crlf, &new);
	buffer_truncate(after, 0);
	after->failed |= old.failed || new.failed;

	size_t count = after->failed || !old.data ? 0 : append_replaced(after, before, &old, &new);
	if (count == 1 && !field_switch(call->arguments, "replace_all") &&
	    has_second_place(before, &old))
		return 2;
	return count;
}

static int check_replacement(const struct call *call, const struct buffer *after, size_t count,
			     struct sbx_error *err)
{
	const char *path = field_text(call->arguments, "path");

	if (after->failed)
		return error_oom(err);
	if (count == 0)
		return error_set(
			err, -EINVAL,
			"'%s' does not hold old_string; read it, and copy the text with its "
			"spaces and tabs",
			path);
	if (count > 1 && !field_switch(call->arguments, "replace_all"))
		return error_set(
			err, -EINVAL,
			"'%s' holds old_string %zu times; add the lines around the one you "
			"mean, or set replace_all",
			path, count);
	if (after->size > MAX_EDIT_BYTES)
		return error_set(err, -E2BIG, "'%s' would grow past %d MiB", path,
				 MAX_EDIT_BYTES >> 20);
	return 0;
}

static int edit_file(struct call *call, struct sbx_error *err)
{
	const char *path = field_text(call->arguments, "path");
	_cleanup_buffer_ struct buffer before = { 0 }, after = { 0 };
	_cleanup_close_ int fd = -1;

	if (json_string_length(json_object_get(call->arguments, "old_string")) == 0)
		return error_set(err, -EINVAL, "old_string is empty; to make a file, write it");

	int r = sbx_open_read(call->sandbox, path, &fd, err);
	if (r < 0)
		return r;
	r = read_all(fd, MAX_EDIT_BYTES, &before);
	if (r == -E2BIG)
		return error_set(err, r, "'%s' is over %d MiB; change it with a command", path,
				 MAX_EDIT_BYTES >> 20);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", path);

	/* A model writes LF, whatever the file has. */
	const char *line_end = before.size > 0 ? memchr(before.data, '\n', before.size) : NULL;
	bool crlf = line_end && line_end > before.data && line_end[-1] == '\r';
	size_t count = replace(call, &before, crlf, &after);
	if (count == 0 && crlf)
		count = replace(call, &before, false, &after);

	r = check_replacement(call, &after, count, err);
	if (r < 0)
		return r;
	r = put_bytes(call->sandbox, path, after.data, after.size, err);
	/* As on a full disk. What was there still fits. */
	if (r == -ENOSPC || r == -EDQUOT)
		put_bytes(call->sandbox, path, before.data, before.size, NULL);
	if (r < 0)
		return r;
	return call_return(
		call,
		json_pack("{s:o, s:I}", "path", json_text(path), "replacements", (json_int_t)count),
		err);
}

static void edit_to_text(struct call *call, size_t limit, struct buffer *to)
{
	size_t count = field_number(call->result, "replacements");

	(void)limit;
	buffer_printf(to, "Made %zu replacement%s in %s.", count, plural(count),
		      field_text(call->result, "path"));
}

static void write_to_text(struct call *call, size_t limit, struct buffer *to)
{
	(void)limit;
	buffer_printf(to, "Wrote %zu bytes to %s.", (size_t)field_number(call->result, "bytes"),
		      field_text(call->result, "path"));
}

/* clang-format off */
#define PATH REQUIRED("path", TEXT, .help = "From the root of the workspace.")

const struct operation file_operations[] = {
	{
		.name = "readFile", .route = "GET /api/sandboxes/{id}/files/{path}", .tool = "read",
		.summary = "Read a file",
		.description = "Gives the content of a file of the workspace.",
		.takes = SCHEMA(NULL, PATH,
				OPTIONAL("offset", NUMBER, .help = "The byte to start at."),
				OPTIONAL("line", NUMBER, .help = "The line to start at, from 1."),
				OPTIONAL("lines", NUMBER, .help = "How many lines to give.")),
		.output = OUTPUT_FILE,
		.run = read_file, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "writeFile", .route = "PUT /api/sandboxes/{id}/files/{path}",
		.tool = "write",
		.summary = "Write a file",
		.description = "Creates or replaces a file of the workspace, and creates its "
			       "directories.",
		.takes = SCHEMA(NULL, PATH,
				REQUIRED("content", DATA, .help = "The whole new text.")),
		.gives = AN_OBJECT(SCHEMA(NULL, REQUIRED("path", TEXT), REQUIRED("bytes", NUMBER))),
		.run = write_file, .to_text = write_to_text, .flags = OPERATION_OPENS_SANDBOX,
	},
	{
		.name = "editFile", .route = "POST /api/sandboxes/{id}/edit", .tool = "edit",
		.summary = "Replace text in a file",
		.description = "Replaces one exact piece of a file's text, and leaves every other byte "
			       "alone. It changes nothing unless the piece is there just once.",
		.takes = SCHEMA(NULL, PATH,
				REQUIRED("old_string", DATA, .keywords = "{\"minLength\": 1}",
					 .help = "The text to replace, with its spaces and tabs."),
				REQUIRED("new_string", DATA, .help = "What takes its place."),
				OPTIONAL("replace_all", SWITCH, .help = "Replace it wherever it is.")),
		.gives = AN_OBJECT(SCHEMA(NULL, REQUIRED("path", TEXT),
					  REQUIRED("replacements", NUMBER))),
		.run = edit_file, .to_text = edit_to_text, .flags = OPERATION_OPENS_SANDBOX,
	},
	{ 0 },
};
/* clang-format on */
