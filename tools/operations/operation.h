/*
 * The table of operations: all that a client of a server can ask for. The HTTP routes, the OpenAPI
 * file and the MCP tools follow from it. An operation is one function from checked arguments to a
 * result, and knows no protocol. The file of each subject ends with the rows of its own
 * operations, and then a zeroed row.
 */
#pragma once

#include "tools/cli/handles.h"
#include "tools/service/service.h"

/* Takes an operation's bytes as they come. While a call blocks, so does what produces them. */
struct output_sink {
	sbx_output_fn *write;
	int (*started)(void *userdata); /* for OUTPUT_COMMAND: the command is running */
	void *userdata;
};

/* One use of an operation. */
struct call {
	/* The front end sets these. */
	struct service *service;
	const char *ref; /* the sandbox that the client named, or NULL for the served one */
	json_t *arguments;
	struct cancellation *cancellation;
	struct output_sink sink; /* an operation with OUTPUT_NONE sees it zeroed */

	struct sbx_sandbox *sandbox; /* open, if the operation has OPERATION_OPENS_SANDBOX */
	struct shared_sandbox *shared;

	/* The operation sets these, and call_clear() frees them. */
	json_t *result;
	char *report; /* the library's JSON text, which operation_run() then makes the result */
	struct sbx_changes *changes; /* what @result lists, with each path's exact bytes */
	struct strv notices;	     /* for a person or a model; the library's go here too */
	uint64_t file_offset;	     /* for OUTPUT_FILE: where its output starts */
	bool command_failed;
};

/* What an operation writes to the sink. */
enum operation_output {
	OUTPUT_NONE,
	OUTPUT_FILE,	/* the bytes of a file; there is no result */
	OUTPUT_PATCH,	/* the result has "left_out" and "ignored_paths", as diff --json */
	OUTPUT_COMMAND, /* a command's stdout and stderr, which the result then lacks */
};

enum operation_flags {
	OPERATION_OPENS_SANDBOX = 1 << 0,
	OPERATION_READS_ONLY = 1 << 1,
	OPERATION_WRITES_BASE = 1 << 2,	  /* it needs --allow-apply, so it is never a tool */
	OPERATION_CREATES = 1 << 3,	  /* its result names something new */
	OPERATION_TAKES_OPTIONS = 1 << 4, /* the library checks the arguments that @takes lacks */
	OPERATION_SHOWS_NOTHING = 1 << 5, /* so it needs no sbx_mark_served() */
	OPERATION_NEEDS_SHELL = 1 << 6,	  /* no tool, if the allowlist has no shell */
	OPERATION_STARTS_JOB = 1 << 7,
};

struct operation {
	const char *name; /* OpenAPI's operationId */
	/* The verb that does the same, if any. Its help stands in for any that the row lacks. */
	const char *verb;
	const char *summary;
	const char *description; /* or NULL */
	/*
	 * "METHOD /path". {id} is the sandbox; {path}, and the body of a PUT as "content", are
	 * arguments. NULL if it is only a tool.
	 */
	const char *route;
	const char *tool;	    /* the MCP tool's name, or NULL */
	const struct schema *takes; /* or NULL */
	struct field gives;	    /* the result */
	enum operation_output output;
	unsigned flags;
	int (*run)(struct call *call, struct sbx_error *err);
	/* Puts a result in words for a model, in about @limit bytes. NULL: it gets JSON. */
	void (*to_text)(struct call *call, size_t limit, struct buffer *to);
};

extern const struct operation command_operations[], job_operations[], sandbox_operations[],
	file_operations[], search_operations[], change_operations[];
/* An entry of the log of what was refused, as a command's result lists it. */
#define DENIAL_FIELDS                                                                              \
	REQUIRED("kind", TEXT), REQUIRED("op", TEXT), REQUIRED("target", TEXT),                    \
		NULLABLE("rule", TEXT)

/* For front ends */

/* NULL past the last one. */
const struct operation *operation_at(size_t index);

/* The summary as a JSON string. NULL without memory. */
json_t *operation_summary(const struct operation *operation);
/* The parameters, never NULL. */
const struct field *operation_fields(const struct operation *operation);
/* The JSON Schema of @fields, which are some or all of its parameters. NULL without memory. */
json_t *operation_arguments_schema(const struct operation *operation, const struct field *fields);

/* -EPERM if @service may not run @operation, whatever the arguments. */
int operation_check_allowed(const struct operation *operation, const struct service *service,
			    struct sbx_error *err);
/* Makes that check and that of the arguments, and runs it. It may block. */
int operation_run(const struct operation *operation, struct call *call, struct sbx_error *err);
/* Needed after operation_run(), even if that failed. */
void call_clear(struct call *call);

/* For operations */

/* The argument @name, or SBX_NO_CHECKPOINT if it is absent. */
int64_t call_checkpoint(const struct call *call, const char *name);

/* Takes @result. NULL is a failed allocation. */
int call_return(struct call *call, json_t *result, struct sbx_error *err);
