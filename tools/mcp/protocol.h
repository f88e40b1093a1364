/* The Model Context Protocol's messages: JSON-RPC 2.0, one to a line. Nothing here blocks. */
#pragma once

#include "tools/mcp/tools.h"

enum rpc_error {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_METHOD_NOT_FOUND = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_INTERNAL_ERROR = -32603,
	RPC_UNSUPPORTED_REVISION = -32022,
};

enum rpc_message_kind {
	MESSAGE_IGNORED,
	MESSAGE_ANSWERED, /* @reply is the answer; NULL without memory */
	MESSAGE_CALL,	  /* request @id calls @tool with @arguments */
	MESSAGE_CANCEL,	  /* of request @id */
	MESSAGE_BATCH,	  /* @entries are messages, whose replies go out as one array */
};

/* What a line, or an entry of a batch, asks of us. */
struct rpc_message {
	const struct shell *shell; /* the server's; the caller sets it */
	enum rpc_message_kind kind;
	json_t *reply;
	json_t *id;
	bool stateless; /* it is of a revision without initialize */
	const struct operation *tool;
	json_t *arguments;
	json_t *entries;
};

/* Fills @out, which is zeroed but for its shell. */
void rpc_message_read(const char *line, size_t size, struct rpc_message *out);
/* The same for an entry of a batch, which is never a batch itself. */
void rpc_message_read_entry(const json_t *entry, struct rpc_message *out);
/* The same for a line past REQUEST_MAX_BYTES. */
void rpc_message_refuse_oversized(struct rpc_message *out);
void rpc_message_clear(struct rpc_message *message);

/* The reply to @request, in the form of its revision. Takes @result. NULL without memory. */
json_t *rpc_result(const struct rpc_message *request, json_t *result);
/* @id may be NULL. NULL without memory. */
json_t *rpc_error(json_t *id, enum rpc_error code, const char *message);

/* Cuts a stream into lines, in bounded memory. Starts zeroed, but for @limit. */
struct lines {
	size_t limit;
	struct buffer line; /* without its newline */
	bool too_long;	    /* past @limit, and so dropped */
	bool complete;
};

/*
 * Takes @data up to and with its first newline, and returns how many bytes that was. If there was a
 * newline, lines->complete is set, and the next call starts a new line.
 */
size_t lines_feed(struct lines *lines, const char *data, size_t size);
void lines_clear(struct lines *lines);
