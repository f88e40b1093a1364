/* The routes that read and write one file of a workspace. */
#include "common/file.h"
#include "tools/serve/handlers.h"

enum {
	PIECE_BYTES = 256 << 10,
};

/* A file of one piece goes out with its length, and a longer one in chunks. */
static int send_file(struct call *call, int fd)
{
	_cleanup_free_ char *piece = malloc(PIECE_BYTES);
	int r = piece ? 0 : -ENOMEM;

	call->reply.media_type = "application/octet-stream";
	while (r >= 0) {
		ssize_t size = read_full(fd, piece, PIECE_BYTES);
		if (size < 0)
			return (int)size;

		r = buffer_append(&call->reply.body, piece, (size_t)size);
		if (r < 0 || size < PIECE_BYTES)
			break;
		r = call->flush(call);
	}
	return r;
}

int handle_read(struct call *call, struct sbx_error *err)
{
	_cleanup_lease_ struct lease *lease = NULL;
	_cleanup_close_ int fd = -1;

	int r = service_lease(call->service, call->ref, &lease, err);
	if (r >= 0)
		r = sbx_open_read(lease->sandbox, call->path, &fd, err);
	if (r < 0)
		return r;

	r = send_file(call, fd);
	return r < 0 ? error_errno(err, r, "cannot read '%s'", call->path) : 0;
}

int handle_write(struct call *call, struct sbx_error *err)
{
	_cleanup_lease_ struct lease *lease = NULL;

	int r = service_lease(call->service, call->ref, &lease, err);
	if (r >= 0)
		r = lease_write_file(lease, call->path, call->body.data, call->body.size, err);
	if (r < 0)
		return r;
	return reply_json(&call->reply,
			  json_pack("{s:o, s:I}", "path", json_text(call->path), "bytes",
				    (json_int_t)call->body.size),
			  err);
}
