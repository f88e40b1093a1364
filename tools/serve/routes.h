/* The API as a table, and reading a request by it. */
#pragma once

#include "tools/serve/call.h"

enum route_flags {
	ROUTE_RUNS_COMMAND = 1 << 0, /* it holds its thread for as long as the command runs */
	ROUTE_WRITES_BASE = 1 << 1,  /* it needs --allow-apply */
	ROUTE_RAW_BODY = 1 << 2,     /* its body is not JSON */
	ROUTE_MORE_FIELDS = 1 << 3, /* its handler checks the fields that the table does not name */
};

struct route {
	const char *method;
	const char *pattern; /* {id} takes one segment, and {path} all the rest */
	handler_fn *handle;
	const struct field *fields; /* NULL: none */
	unsigned flags;
};

/*
 * Finds the route for the undecoded @path and sets call->ref and call->path. Returns NULL after
 * putting the refusal in call->reply; for a 405, @allowed then lists the path's methods.
 */
const struct route *route_find(const char *method, const char *path, struct call *call,
			       struct buffer *allowed);

/* Sets call->fields from @query, which may be NULL, or from call->body, and checks them. */
int route_read_fields(const struct route *route, const char *query, struct call *call,
		      struct sbx_error *err);
