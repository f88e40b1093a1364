/* What the files of this folder share: the server's state, one request, and the routes. */
#pragma once

#include "tools/cli/handles.h"
#include "tools/e2b/connect.h"
#include "tools/e2b/e2b.h"
#include "tools/e2b/record.h"

/* What `Sandbox.create()` can name, apart from snapshots. */
struct template
{
	const char *name;
	struct sbx_options *options;
	struct machine_size size;
};

struct e2b {
	struct service *service;
	const struct access *access;
	struct template *templates;
	size_t template_count;
	char *helper; /* the path of sbx-files */
	char *user;   /* whom commands run as, or NULL if the name is not known */
	struct process_table *processes;
	struct expiry *expiry;
	pthread_mutex_t records; /* held from reading a record until it is written back */
};

struct e2b_call {
	struct e2b *e2b;
	struct http_request *request;
	json_t *query;	 /* all of its values are text */
	json_t *message; /* the body, checked against the route's fields */
	char *id;	 /* from the path or the header, or NULL */
	/* With ROUTE_OPENS_SANDBOX or ROUTE_INSIDE. */
	struct sbx_sandbox *sandbox;
	struct record record;
};

enum route_flags {
	ROUTE_OPENS_SANDBOX = 1 << 0, /* the one that the path names */
	ROUTE_INSIDE = 1 << 1,	      /* of a running sandbox's own API */
	ROUTE_SIGNED = 1 << 2,	      /* a signature in the query can stand for the token */
	ROUTE_UPLOAD = 1 << 3,
	ROUTE_RPC = 1 << 4,
	ROUTE_RPC_STREAM = 1 << 5,
};

#define ROUTE_UNARY (ROUTE_INSIDE | ROUTE_RPC)
#define ROUTE_STREAM (ROUTE_INSIDE | ROUTE_RPC | ROUTE_RPC_STREAM)

/* A table of them ends with a zeroed row. */
struct e2b_route {
	const char *method;  /* NULL: any */
	const char *pattern; /* as uri_match() takes it */
	int (*run)(struct e2b_call *call, struct sbx_error *err);
	unsigned flags;
	const struct field *takes; /* others are ignored, since clients gain fields; or NULL */
	const char *lacking;	   /* without @run: what sbx does not have */
};

extern const struct e2b_route sandbox_routes[], listing_routes[], snapshot_routes[],
	command_routes[], file_routes[], upload_routes[], watch_routes[];

/* routes.c */

/* Takes @json, and makes it the reply. NULL is a failed allocation. */
int call_reply(struct e2b_call *call, enum http_status status, json_t *json, struct sbx_error *err);
/* Checks the object @name of @parent against @fields. *@ret is NULL if it is absent. */
int read_member(const json_t *parent, const char *name, const struct field *fields, json_t **ret,
		struct sbx_error *err);

/* guard.c */

/* Checks that the caller may use @route, and opens its sandbox if it has one. */
int guard_request(struct e2b_call *call, const struct e2b_route *route, struct sbx_error *err);
/* -NOT_RUNNING if the call's sandbox has been paused or removed since guard_request(), else 0. */
int guard_still_runs(const struct e2b_call *call, struct sbx_error *err);

/* templates.c */

int templates_load(struct e2b *e2b, struct sbx_error *err);
void templates_clear(struct e2b *e2b);
/* NULL if there is none. */
const struct template *template_find(const struct e2b *e2b, const char *name);
/* Adds what the @message of a create asks for to @options, or refuses it. */
int options_from_message(const struct e2b *e2b, const json_t *message, struct sbx_options *options,
			 struct sbx_error *err);
/* Refuses the new @sandbox if it reaches hosts that @message wanted shut out. */
int check_network(struct sbx_sandbox *sandbox, const json_t *message, struct sbx_error *err);

/* sandboxes.c */

/* As the REST API shows a sandbox, without its token. NULL without memory. */
json_t *sandbox_describe(const char *id, const struct record *record);
/* Lets the call's paused sandbox run again, for its last timeout but at least the default. */
int sandbox_wake(struct e2b_call *call, struct sbx_error *err);

/* snapshots.c */

/* Opens the snapshot that has the id or the name @ref. -ENOENT if there is none. */
int snapshot_open(struct e2b *e2b, const char *ref, struct sbx_sandbox **ret,
		  struct machine_size *ret_size, struct sbx_error *err);

/* listing.c */

/*
 * Replies with the page of @items that the query asks for. Each item is an array of its sort key,
 * from page_key(), and what to show.
 */
int reply_page(struct e2b_call *call, const json_t *items, struct sbx_error *err);
json_t *page_key(uint64_t made_ms, const char *id);

/* expiry.c */

int expiry_start(struct e2b *e2b, struct sbx_error *err);
void expiry_stop(struct e2b *e2b);
/* Tells of a sandbox's new end. */
void expiry_schedule(struct e2b *e2b, uint64_t end_ms);
/* Whether the sandbox's time is up, though it may not have gone to the trash yet. */
bool expiry_has_passed(struct e2b *e2b, const char *id, const struct record *record);
