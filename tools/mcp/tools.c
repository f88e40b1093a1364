/* A tool's answer goes into a model's context, so shell.max_output_bytes caps its text. */
#include "tools/mcp/tools.h"

#include <inttypes.h>

#include "common/text.h"

enum {
	UTF8_MAX_BYTES = 4,
};

struct capped_text {
	struct buffer text;
	size_t limit;
	bool cut;
};

static bool gives_json(const struct operation *tool)
{
	return tool->output == OUTPUT_NONE && !tool->to_text;
}

/* Puts this server's limits where a model reads them before it calls. */
static int add_limits(json_t *entry, const struct operation *tool, const struct shell *shell)
{
	json_t *properties = json_object_get(json_object_get(entry, "inputSchema"), "properties");
	json_t *timeout = json_object_get(properties, "timeout_ms");
	enum shell_mode mode =
		tool->flags & OPERATION_STARTS_JOB ? SHELL_BACKGROUND : SHELL_FOREGROUND;
	uint64_t usual = shell_timeout_ms(shell, mode, 0);
	uint64_t most = shell_timeout_ms(shell, mode, UINT64_MAX);

	if (timeout &&
	    json_object_update_new(
		    timeout, json_pack("{s:I, s:o}", "default", (json_int_t)usual, "description",
				       json_sprintf("When to end it, in ms: %" PRIu64
						    " by default, and at most %" PRIu64 ".",
						    usual, most))) < 0)
		return -ENOMEM;

	bool gives_output = timeout ? mode == SHELL_FOREGROUND : tool->flags & OPERATION_READS_ONLY;
	if (!tool->description || !gives_output)
		return 0;
	return json_object_set_new(entry, "description",
				   json_sprintf("%s Output past %" PRIu64
						" bytes is cut, and the result says so.",
						tool->description, shell->max_output_bytes));
}

static json_t *describe(const struct operation *tool, const struct shell *shell)
{
	_cleanup_json_ json_t *entry =
		json_pack("{s:s, s:o, s:s*, s:o, s:{s:b}}", "name", tool->tool, "title",
			  operation_summary(tool), "description", tool->description, "inputSchema",
			  operation_arguments_schema(tool, operation_fields(tool)), "annotations",
			  "readOnlyHint", !!(tool->flags & OPERATION_READS_ONLY));

	if (gives_json(tool) &&
	    json_object_set_new(entry, "outputSchema", field_result_schema(&tool->gives, NULL)) < 0)
		return NULL;
	return add_limits(entry, tool, shell) < 0 ? NULL : TAKE_PTR(entry);
}

json_t *tools_describe(const struct shell *shell)
{
	_cleanup_json_ json_t *list = json_array();
	const struct operation *operation;

	for (size_t i = 0; (operation = operation_at(i)); i++)
		if (operation->tool &&
		    (!(operation->flags & OPERATION_NEEDS_SHELL) || shell_runs_lines(shell)) &&
		    json_array_append_new(list, describe(operation, shell)) < 0)
			return NULL;
	return TAKE_PTR(list);
}

static size_t output_limit(const struct service *service)
{
	uint64_t limit = service->shell.max_output_bytes;

	return limit < UTF8_MAX_BYTES	   ? UTF8_MAX_BYTES
	       : limit > REQUEST_MAX_BYTES ? REQUEST_MAX_BYTES
					   : (size_t)limit;
}

/* Stops the operation with -EFBIG when the text is full. */
static int append_output(void *userdata, enum sbx_stream stream, const void *data, size_t size)
{
	struct capped_text *out = userdata;
	size_t room = out->limit - out->text.size;

	(void)stream;
	if (buffer_append(&out->text, data, size < room ? size : room) < 0)
		return -ENOMEM;
	out->cut = size > room;
	return out->cut ? -EFBIG : 0;
}

static void finish_file(struct call *call, struct capped_text *out)
{
	struct buffer *text = &out->text;

	if (out->cut) {
		buffer_truncate(text, text->size - utf8_unfinished_tail(text->data, text->size));
		strv_addf(&call->notices, "The file goes on: read again with offset %" PRIu64 ".",
			  call->file_offset + text->size);
	}
	if (!utf8_is_valid(text->data, text->size))
		strv_add(&call->notices, "Bytes that are not UTF-8 show as U+FFFD, so writing this "
					 "text back would damage the file.");
}

static int run_to_text(const struct operation *tool, struct call *call, struct capped_text *out,
		       struct sbx_error *err)
{
	int r = operation_run(tool, call, err);
	if (r < 0 && !out->cut)
		return r;

	if (tool->to_text) {
		tool->to_text(call, out->limit, &out->text);
	} else if (gives_json(tool)) {
		r = json_append_line(&out->text, call->result, err);
		if (r < 0)
			return r;
		buffer_truncate(&out->text, out->text.size - 1);
	} else if (tool->output == OUTPUT_FILE) {
		finish_file(call, out);
	} else if (out->cut) {
		strv_add(&call->notices, "There is more: narrow it with pathspec.");
	} else if (out->text.size == 0) {
		buffer_append_string(&out->text, "No changes.");
	}
	return 0;
}

static int add_text(json_t *content, const char *text, size_t size)
{
	return json_array_append_new(content, json_pack("{s:s, s:o}", "type", "text", "text",
							json_text_sized(text ? text : "", size)));
}

/* @text, and then each notice as a text of its own. NULL without memory. */
static json_t *make_content(const struct buffer *text, const struct strv *notices)
{
	_cleanup_json_ json_t *content = json_array();

	if (text->failed || notices->failed || add_text(content, text->data, text->size) < 0)
		return NULL;
	STRV_FOREACH(notice, notices)
		if (add_text(content, notice, strlen(notice)) < 0)
			return NULL;
	return TAKE_PTR(content);
}

json_t *tool_run(const struct operation *tool, struct service *service, json_t *arguments,
		 struct cancellation *cancellation)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct capped_text out = { .limit = output_limit(service) };
	_cleanup_(call_clear) struct call call = {
		.service = service,
		.arguments = arguments,
		.cancellation = cancellation,
		.sink = { .write = append_output, .userdata = &out },
	};

	bool failed = run_to_text(tool, &call, &out, &err) < 0;
	if (failed) {
		buffer_clear(&out.text);
		buffer_append_string(&out.text, sbx_error_message(&err));
	}

	json_t *content = make_content(&out.text, &call.notices);
	buffer_clear(&out.text);
	return json_pack("{s:o, s:O*, s:b}", "content", content, "structuredContent",
			 gives_json(tool) ? call.result : NULL, "isError",
			 failed || call.command_failed);
}
