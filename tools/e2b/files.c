/* Reading a file, and the Filesystem service apart from its watchers. */
#include <inttypes.h>
#include <poll.h>

#include "common/text.h"
#include "tools/e2b/helper.h"
#include "tools/files/protocol.h"

enum {
	/* A shorter file goes out with its length, and a longer one in chunks. */
	FLUSH_BYTES = 256 << 10,
};

static int relay_file(struct e2b_call *call, int from, struct sbx_error *err)
{
	struct buffer *body = &call->request->reply.body;

	for (;;) {
		int r = buffer_reserve(body, FLUSH_BYTES) < 0
				? error_oom(err)
				: http_wait(call->request, from, POLLIN, -1, err);
		if (r < 0)
			return r;

		ssize_t size = read(from, body->data + body->size, FLUSH_BYTES);
		if (size <= 0)
			return size < 0 ? error_errno(err, negative_errno(), "cannot read") : 0;
		body->size += (size_t)size;
		if (body->size >= FLUSH_BYTES && (r = http_flush(call->request)) < 0)
			return error_errno(err, r, "cannot send the file");
	}
}

static int download(struct e2b_call *call, struct sbx_error *err)
{
	const char *argv[] = { FILES_NAME, "read", field_text(call->query, "path") ?: "", NULL };
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;

	int r = helper_start(call, argv, SBX_STDOUT, &child, err);
	if (r < 0)
		return r;

	_cleanup_close_ int output = sbx_child_take_fd(child, SBX_STDOUT);
	call->request->reply.media_type = "application/octet-stream";
	r = relay_file(call, output, err);
	return r < 0 ? r : helper_finish(call, child, NULL, err);
}

/* Runs @argv, and replies with its lines between @before and @after. */
static int ask(struct e2b_call *call, const char *const *argv, const char *before,
	       const char *after, struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;

	buffer_append_string(&call->request->reply.body, before);

	int r = helper_start(call, argv, SBX_STDERR, &child, err);
	if (r >= 0)
		r = helper_finish(call, child, &result, err);
	if (r >= 0)
		r = helper_append_lines(call, result, err);
	buffer_append_string(&call->request->reply.body, after);
	return r;
}

/* JSON leaves out an empty string. */
static const char *path_in(const struct e2b_call *call, const char *name)
{
	return field_text(call->message, name) ?: "";
}

#define ARGV(...) ((const char *const[]){ FILES_NAME, __VA_ARGS__, NULL })
#define ENTRY "{\"entry\":", "}"

static int stat_path(struct e2b_call *call, struct sbx_error *err)
{
	return ask(call, ARGV("stat", path_in(call, "path")), ENTRY, err);
}

static int make_directory(struct e2b_call *call, struct sbx_error *err)
{
	return ask(call, ARGV("mkdir", path_in(call, "path")), ENTRY, err);
}

static int move(struct e2b_call *call, struct sbx_error *err)
{
	return ask(call, ARGV("move", path_in(call, "source"), path_in(call, "destination")), ENTRY,
		   err);
}

static int remove_path(struct e2b_call *call, struct sbx_error *err)
{
	return ask(call, ARGV("remove", path_in(call, "path")), "{", "}", err);
}

static int list_directory(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_free_ char *depth =
		text_format("%" PRIu64, field_number(call->message, "depth") ?: 1);

	if (!depth)
		return error_oom(err);
	return ask(call, ARGV("list", path_in(call, "path"), depth), "{\"entries\":[", "]}", err);
}

#define METHOD(name) "POST", "/filesystem.Filesystem/" name
#define PATH OPTIONAL("path", TEXT)

const struct e2b_route file_routes[] = {
	{ "GET", "/files", download, .flags = ROUTE_INSIDE | ROUTE_SIGNED },
	{ METHOD("Stat"), stat_path, ROUTE_UNARY, .takes = FIELDS(PATH) },
	{ METHOD("MakeDir"), make_directory, ROUTE_UNARY, .takes = FIELDS(PATH) },
	{ METHOD("Remove"), remove_path, ROUTE_UNARY, .takes = FIELDS(REQUIRED("path", TEXT)) },
	{ METHOD("Move"), move, ROUTE_UNARY,
	  .takes = FIELDS(REQUIRED("source", TEXT), REQUIRED("destination", TEXT)) },
	{ METHOD("ListDir"), list_directory, ROUTE_UNARY,
	  .takes = FIELDS(PATH, OPTIONAL("depth", NUMBER)) },
	{ 0 },
};
