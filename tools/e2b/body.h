/* The body of an upload, which may be compressed and may be a form: from its bytes to its files. */
#pragma once

#include <microhttpd.h>

#include "common/error.h"

/* Takes the files in turn. One that has had no @end is not whole. Each returns 0 or an errno. */
struct file_sink {
	int (*begin)(void *userdata, const char *path);
	int (*write)(void *userdata, const void *data, size_t size);
	int (*end)(void *userdata);
	void *userdata;
};

struct body_format {
	struct MHD_Connection *form; /* whose Content-Type has the boundary; NULL: one plain file */
	bool is_gzip;
	const char *path; /* from the query, or NULL; in a form it replaces the file's own name */
};

struct body;

int body_open(const struct body_format *format, const struct file_sink *sink, struct body **ret,
	      struct sbx_error *err);
int body_feed(struct body *body, const void *data, size_t size, struct sbx_error *err);
/* At the body's end. Fails if that came too soon. */
int body_finish(struct body *body, struct sbx_error *err);
void body_free(struct body *body);
DEFINE_CLEANUP(struct body *, body_free)
