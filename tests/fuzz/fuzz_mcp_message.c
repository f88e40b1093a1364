/* An MCP client's bytes: cut into lines, and read as messages. Every answer must be one line. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "tools/mcp/protocol.h"

static const struct shell shell = { .for_model = true };

static void check_message(const struct rpc_message *message)
{
	_cleanup_free_ char *reply = NULL;

	if (message->kind == MESSAGE_ANSWERED)
		fuzz_check(json_to_text(message->reply, &reply, NULL) >= 0 && !strchr(reply, '\n'));
	if (message->kind == MESSAGE_CALL) {
		fuzz_check(message->id && json_is_object(message->arguments));
		(void)fields_check(operation_fields(message->tool), message->arguments, NULL);
	}
}

static void read_line(const struct buffer *line)
{
	_cleanup_(rpc_message_clear) struct rpc_message message = { .shell = &shell };

	rpc_message_read(line->data, line->size, &message);
	check_message(&message);
	for (size_t i = 0; i < json_array_size(message.entries); i++) {
		_cleanup_(rpc_message_clear) struct rpc_message entry = { .shell = &shell };

		rpc_message_read_entry(json_array_get(message.entries, i), &entry);
		fuzz_check(entry.kind != MESSAGE_BATCH && !entry.stateless);
		check_message(&entry);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(lines_clear) struct lines lines = { .limit = 512 };

	for (size_t at = 0; at < size;) {
		size_t piece = size - at < 100 ? size - at : 100;

		at += lines_feed(&lines, (const char *)data + at, piece);
		fuzz_check(lines.line.size <= lines.limit);
		if (lines.complete && !lines.too_long)
			read_line(&lines.line);
	}
	return 0;
}
