/* How an operation looks over HTTP. The server and the OpenAPI file both go by this. */
#pragma once

#include "tools/http/reply.h"
#include "tools/operations/operation.h"

/* How many changes a patch lacks. */
#define HEADER_LEFT_OUT "Sbx-Left-Out"
/* The ignored output that it lacks: topmost paths, percent-encoded, between commas. */
#define HEADER_IGNORED "Sbx-Ignored"

/* The operations that describe the server, and then those of the table. NULL past the last one. */
const struct operation *route_at(size_t index);

bool route_has_method(const struct operation *operation, const char *method);
/* The route's path, as uri_match() takes it. */
const char *route_pattern(const struct operation *operation);
/* Whether the URL's path or the body of a PUT gives the argument @name, and not the query. */
bool route_supplies(const struct operation *operation, const char *name);

/* Of a success. */
enum http_status route_status(const struct operation *operation);
const char *route_media_type(const struct operation *operation);

/* The OpenAPI file. NULL without memory. */
json_t *openapi_describe(void);
