/* An upload's body, as a form or gzip or both, in pieces of any size. */
#include "tests/fuzz/fuzz.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>

#include "common/file.h"
#include "common/platform.h"
#include "tools/e2b/body.h"

static enum MHD_Result keep_connection(void *ret, struct MHD_Connection *connection,
				       const char *url, const char *method, const char *version,
				       const char *data, size_t *size, void **context)
{
	(void)url, (void)method, (void)version, (void)data, (void)context;
	*(struct MHD_Connection **)ret = connection;
	*size = 0;
	return MHD_YES;
}

/* The parser takes its boundary from a connection. This one waits for its body for ever. */
static struct MHD_Connection *form_connection(void)
{
	static const char head[] = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\n"
				   "Content-Type: multipart/form-data; boundary=BB\r\n\r\n";
	static struct MHD_Connection *connection;
	const struct sockaddr_in address = { .sin_family = AF_INET };
	int pair[2];

	if (connection)
		return connection;

	struct MHD_Daemon *daemon = MHD_start_daemon(MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
						     keep_connection, &connection, MHD_OPTION_END);
	fuzz_check(daemon && open_socket_pair(pair) == 0);
	fuzz_check(write_all(pair[1], head, strlen(head)) >= 0);
	fuzz_check(MHD_add_connection(daemon, pair[0], (const struct sockaddr *)&address,
				      sizeof(address)) == MHD_YES);
	while (!connection)
		MHD_run(daemon);
	return connection;
}

struct seen {
	bool is_open;
	size_t file_count, bytes;
};

static int begin_file(void *userdata, const char *path)
{
	struct seen *seen = userdata;

	fuzz_check(!seen->is_open && path[0] != '\0');
	seen->is_open = true;
	return 0;
}

static int write_file(void *userdata, const void *data, size_t size)
{
	struct seen *seen = userdata;
	_cleanup_free_ char *copy = malloc(size);

	fuzz_check(seen->is_open && copy);
	memcpy(copy, data, size);
	seen->bytes += size;
	return 0;
}

static int end_file(void *userdata)
{
	struct seen *seen = userdata;

	fuzz_check(seen->is_open);
	seen->is_open = false;
	seen->file_count++;
	return 0;
}

/* The first byte gives the format, and the second the size of the pieces. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(body_freep) struct body *body = NULL;
	struct seen seen = { 0 };
	const struct file_sink sink = { begin_file, write_file, end_file, &seen };

	if (size < 2)
		return 0;

	const struct body_format format = { data[0] & 1 ? form_connection() : NULL, data[0] & 2,
					    data[0] & 4 ? "path" : NULL };
	size_t piece = data[1] + 1u;

	int r = body_open(&format, &sink, &body, NULL);
	for (size_t at = 2; r >= 0 && at < size; at += piece)
		r = body_feed(body, data + at, MIN(piece, size - at), NULL);
	if (r >= 0 && body_finish(body, NULL) >= 0)
		fuzz_check(!seen.is_open && seen.file_count > 0 &&
			   (!format.path || seen.file_count == 1));
	fuzz_check(format.is_gzip || seen.bytes <= size);
	return 0;
}
