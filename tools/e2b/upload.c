/* Writing files. The body goes on to sbx-files as it comes, so no file is ever whole in memory. */
#include <fcntl.h>
#include <strings.h>

#include "common/frame.h"
#include "common/text.h"
#include "tools/e2b/body.h"
#include "tools/e2b/helper.h"
#include "tools/files/protocol.h"

#define METADATA_HEADER "X-Metadata-"

enum {
	PIECE_BYTES = 64 << 10,
	LAST_WRITE_MS = 10 * 1000,
	/* The protocol's limits, which count the prefix of each attribute. */
	MAX_KEY_BYTES = 255,
	MAX_METADATA_BYTES = 4096,
};

struct upload {
	struct http_request *request;
	int to_helper;
};

static int send_piece(const struct upload *upload, enum files_piece_type type, const void *data,
		      size_t size)
{
	const struct files_piece piece = { type, (uint32_t)size };

	int r = http_write_to(upload->request, upload->to_helper, &piece, sizeof(piece), NULL);
	return r < 0 ? r : http_write_to(upload->request, upload->to_helper, data, size, NULL);
}

static int begin_file(void *upload, const char *path)
{
	return send_piece(upload, FILES_PATH, path, strlen(path));
}

static int write_file(void *upload, const void *data, size_t size)
{
	return send_piece(upload, FILES_DATA, data, size);
}

static int end_file(void *upload)
{
	return send_piece(upload, FILES_END, NULL, 0);
}

static int read_format(const struct e2b_call *call, struct body_format *out, struct sbx_error *err)
{
	const char *encoding = http_header(call->request, "Content-Encoding") ?: "identity";
	const char *type = http_header(call->request, "Content-Type") ?: "";
	const char *path = field_text(call->query, "path");

	out->path = path && *path ? path : NULL;
	out->is_gzip = strcasecmp(encoding, "gzip") == 0;
	if (!out->is_gzip && strcasecmp(encoding, "identity") != 0)
		return error_set(err, -EINVAL,
				 "'Content-Encoding: %.64s' is not supported; use gzip", encoding);
	if (text_after_any_case(type, "multipart/form-data"))
		out->form = http_connection(call->request);
	else if (!text_after_any_case(type, "application/octet-stream"))
		return error_set(err, -EINVAL,
				 "send a file as application/octet-stream or multipart/form-data");
	return 0;
}

/* Keys and values in turn. The file system would refuse them only once the file is replaced. */
static int check_metadata(const char *const *metadata, struct sbx_error *err)
{
	size_t total = 0;

	for (; *metadata; metadata += 2) {
		size_t key_size = strlen(METADATA_PREFIX) + strlen(metadata[0]);

		total += key_size + strlen(metadata[1]);
		if (key_size > MAX_KEY_BYTES || total > MAX_METADATA_BYTES)
			return error_set(
				err, -EINVAL, "a file's metadata may take %d bytes, and a key %zu",
				MAX_METADATA_BYTES, MAX_KEY_BYTES - strlen(METADATA_PREFIX));
	}
	return 0;
}

static int make_argv(const struct http_request *request, struct strv *argv, struct sbx_error *err)
{
	strv_add_all(argv, FILES_NAME, "write");
	for (size_t i = 0; i < request->headers.count; i += 2) {
		const char *key = text_after_any_case(request->headers.items[i], METADATA_HEADER);

		if (!key || !*key)
			continue;
		if (strv_add(argv, key) < 0)
			break;
		for (char *at = argv->items[argv->count - 1]; *at; at++)
			*at = ascii_lower(*at);
		strv_add(argv, request->headers.items[i + 1]);
	}
	return argv->failed ? error_oom(err) : check_metadata(strv_items(argv) + 2, err);
}

static int relay_body(struct e2b_call *call, const struct body_format *format,
		      struct sbx_child *child, struct sbx_error *err)
{
	_cleanup_close_ int to_helper = sbx_child_take_fd(child, SBX_STDIN);
	struct upload upload = { call->request, to_helper };
	const struct file_sink sink = { begin_file, write_file, end_file, &upload };
	_cleanup_(body_freep) struct body *body = NULL;
	char piece[PIECE_BYTES];
	ssize_t size;

	if (fcntl(to_helper, F_SETFL, O_NONBLOCK) < 0)
		return error_errno(err, negative_errno(), "cannot set up a pipe");

	int r = body_open(format, &sink, &body, err);
	while (r >= 0 && (size = http_read(call->request, piece, sizeof(piece), err)) != 0)
		r = size < 0 ? (int)size : body_feed(body, piece, (size_t)size, err);
	return r < 0 ? r : body_finish(body, err);
}

static int upload_files(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	_cleanup_strv_ struct strv argv = { 0 };
	struct buffer *reply = &call->request->reply.body;
	struct body_format format = { 0 };

	int r = read_format(call, &format, err);
	if (r >= 0)
		r = make_argv(call->request, &argv, err);
	if (r >= 0)
		r = helper_start(call, strv_items(&argv), SBX_STDIN, &child, err);
	if (r < 0)
		return r;

	/* A broken pipe means that it has failed, and it knows why. */
	r = relay_body(call, &format, child, err);
	if (r >= 0 || r == -EPIPE) {
		int finished = helper_finish(call, child, &result, err);
		r = finished < 0 ? finished : r;
	}
	if (r < 0) {
		/* It ends now that its input is closed. A kill could leave a file half written. */
		wait_readable(sbx_child_exit_fd(child), LAST_WRITE_MS);
		return r;
	}

	buffer_append_string(reply, "[");
	r = helper_append_lines(call, result, err);
	buffer_append_string(reply, "]");
	return r;
}

const struct e2b_route upload_routes[] = {
	{ "POST", "/files", upload_files, .flags = ROUTE_INSIDE | ROUTE_SIGNED | ROUTE_UPLOAD },
	{ 0 },
};
