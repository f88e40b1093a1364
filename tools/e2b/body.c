/* zlib undoes the compression, and libmicrohttpd takes the form apart. */
#include "tools/e2b/body.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/buffer.h"
#include "common/text.h"

enum {
	PIECE_BYTES = 64 << 10, /* also the longest header of a part */
	GZIP_ONLY = 16,
};

struct body {
	struct body_format format;
	struct file_sink sink;
	z_stream gzip;
	bool gzip_has_ended;
	struct MHD_PostProcessor *form;
	char *name; /* of the open file, as the form gave it; NULL while none is open */
	bool has_data;
	size_t file_count;
	int failure;
	const char *problem; /* with the form, if that is the failure */
};

/* Browsers escape only what would end the header or its quotes, and httpx a backslash too. */
static char *unescape_name(const char *name)
{
	static const char *const escapes[][2] = {
		{ "%22", "\"" }, { "%0A", "\n" }, { "%0D", "\r" }, { "\\\\", "\\" }
	};
	struct buffer path = { 0 };

	while (*name) {
		size_t i = 0;

		while (i < ARRAY_SIZE(escapes) && !text_after(name, escapes[i][0]))
			i++;
		buffer_append(&path, i < ARRAY_SIZE(escapes) ? escapes[i][1] : name, 1);
		name += i < ARRAY_SIZE(escapes) ? strlen(escapes[i][0]) : 1;
	}
	return buffer_take(&path);
}

/* libmicrohttpd ends a name at the first quote, even one that a backslash escapes. */
static bool is_cut_short(const char *name)
{
	size_t size = strlen(name), backslashes = 0;

	while (backslashes < size && name[size - 1 - backslashes] == '\\')
		backslashes++;
	return backslashes % 2 == 1;
}

static int begin_file(struct body *body, const char *name)
{
	const char *given = body->format.path;
	_cleanup_free_ char *path = given ? strdup(given) : unescape_name(name);

	int r = body->name ? body->sink.end(body->sink.userdata) : 0;
	if (r < 0)
		return r;

	if (!given && !*name)
		body->problem = "a file has no name; give it a filename, or the query a 'path'";
	if (!given && is_cut_short(name))
		body->problem = "a filename has a backslash before a quote; write a quote as %22";
	if (given && body->file_count > 0)
		body->problem = "the query has a 'path', so the form must hold only one file";
	if (body->problem)
		return -EINVAL;
	if (!path || text_replace(&body->name, name) < 0)
		return -ENOMEM;

	body->has_data = false;
	body->file_count++;
	return body->sink.begin(body->sink.userdata, path);
}

/* A part starts at offset 0, but may come there twice: first without data. */
static enum MHD_Result on_part(void *userdata, enum MHD_ValueKind kind, const char *key,
			       const char *filename, const char *type, const char *encoding,
			       const char *data, uint64_t offset, size_t size)
{
	struct body *body = userdata;
	const char *name = filename ?: "";

	(void)kind, (void)type, (void)encoding;
	if (body->failure < 0 || !key || !streq(key, "file"))
		return body->failure < 0 ? MHD_NO : MHD_YES;

	if (!body->name || (offset == 0 && (body->has_data || !streq(name, body->name))))
		body->failure = begin_file(body, name);
	if (body->failure >= 0 && size > 0)
		body->failure = body->sink.write(body->sink.userdata, data, size);
	body->has_data |= size > 0;
	return body->failure < 0 ? MHD_NO : MHD_YES;
}

static int explain(const struct body *body, struct sbx_error *err)
{
	if (body->failure < 0 && !body->problem)
		return error_errno(err, body->failure, "cannot pass the file on");
	return error_set(err, -EINVAL, "%s", body->problem ?: "the form is damaged or cut short");
}

int body_open(const struct body_format *format, const struct file_sink *sink, struct body **ret,
	      struct sbx_error *err)
{
	_cleanup_(body_freep) struct body *body = malloc(sizeof(*body));

	if (!body)
		return error_oom(err);
	*body = (struct body){ .format = *format, .sink = *sink };
	if (format->is_gzip && inflateInit2(&body->gzip, GZIP_ONLY + MAX_WBITS) != Z_OK)
		return error_oom(err);

	if (format->form) {
		body->form = MHD_create_post_processor(format->form, PIECE_BYTES, on_part, body);
		if (!body->form)
			return error_set(err, -EINVAL,
					 "the form's Content-Type has no usable boundary");
	} else if ((body->failure = begin_file(body, "")) < 0) {
		return explain(body, err);
	}
	*ret = TAKE_PTR(body);
	return 0;
}

static int feed_plain(struct body *body, const char *data, size_t size, struct sbx_error *err)
{
	if (size == 0)
		return 0;
	if (body->form)
		return MHD_post_process(body->form, data, size) == MHD_YES ? 0 : explain(body, err);

	body->failure = body->sink.write(body->sink.userdata, data, size);
	return body->failure < 0 ? explain(body, err) : 0;
}

int body_feed(struct body *body, const void *data, size_t size, struct sbx_error *err)
{
	char piece[PIECE_BYTES];
	z_stream *gzip = &body->gzip;

	if (!body->format.is_gzip)
		return feed_plain(body, data, size, err);

	gzip->next_in = data;
	gzip->avail_in = (uInt)size;
	for (bool has_more = size > 0; has_more;) {
		/* Several streams in a row are one file. */
		if (body->gzip_has_ended)
			inflateReset(gzip);
		gzip->next_out = (Bytef *)piece;
		gzip->avail_out = sizeof(piece);

		int status = inflate(gzip, Z_NO_FLUSH);
		if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
			return error_set(err, -EINVAL, "the body is not valid gzip");
		body->gzip_has_ended = status == Z_STREAM_END;
		has_more = gzip->avail_in > 0 || (gzip->avail_out == 0 && !body->gzip_has_ended);

		int r = feed_plain(body, piece, sizeof(piece) - gzip->avail_out, err);
		if (r < 0)
			return r;
	}
	return 0;
}

int body_finish(struct body *body, struct sbx_error *err)
{
	if (body->format.is_gzip && !body->gzip_has_ended)
		return error_set(err, -EINVAL, "the gzip body is cut short");
	if (body->form && MHD_destroy_post_processor(TAKE_PTR(body->form)) != MHD_YES)
		return explain(body, err);
	if (!body->name)
		return error_set(err, -EINVAL, "the form has no field called 'file'");

	body->failure = body->sink.end(body->sink.userdata);
	return body->failure < 0 ? explain(body, err) : 0;
}

void body_free(struct body *body)
{
	body->failure = -ECANCELED;
	if (body->form)
		MHD_destroy_post_processor(body->form);
	if (body->format.is_gzip)
		inflateEnd(&body->gzip);
	free(body->name);
	free(body);
}
