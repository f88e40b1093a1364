/* The operations that read and write one file of a workspace. */
#include "common/file.h"
#include "tools/operations/operation.h"

enum {
	PIECE_BYTES = 256 << 10,
};

static int read_file(struct call *call, struct sbx_error *err)
{
	const char *path = field_text(call->arguments, "path");
	uint64_t offset = field_number(call->arguments, "offset");
	_cleanup_free_ char *piece = malloc(PIECE_BYTES);
	_cleanup_close_ int fd = -1;

	int r = piece ? sbx_open_read(call->sandbox, path, &fd, err) : error_oom(err);
	if (r < 0)
		return r;

	for (ssize_t size = PIECE_BYTES; r >= 0 && size == PIECE_BYTES; offset += PIECE_BYTES) {
		size = pread_full(fd, piece, PIECE_BYTES, offset);
		r = size < 0 ? (int)size
			     : call->sink.write(call->sink.userdata, SBX_STDOUT, piece,
						(size_t)size);
	}
	return r < 0 ? error_errno(err, r, "cannot read '%s'", path) : 0;
}

static int write_file(struct call *call, struct sbx_error *err)
{
	const json_t *content = json_object_get(call->arguments, "content");
	const char *path = field_text(call->arguments, "path");
	size_t size = json_string_length(content);
	int fd;

	int r = sbx_open_write(call->sandbox, path, &fd, err);
	if (r < 0)
		return r;

	r = write_all(fd, json_string_value(content), size);
	if (close(fd) < 0 && r >= 0)
		r = negative_errno();
	if (r < 0)
		return error_errno(err, r, "cannot write '%s'", path);
	return call_return(
		call, json_pack("{s:o, s:I}", "path", json_text(path), "bytes", (json_int_t)size),
		err);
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
				OPTIONAL("offset", NUMBER, .help = "The byte to start at.")),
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
	{ 0 },
};
/* clang-format on */
