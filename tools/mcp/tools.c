/* The five tools. Their answers go into a model's context, so shell.max_output_bytes caps them. */
#include "tools/mcp/tools.h"

#include <inttypes.h>

#include "common/file.h"
#include "common/text.h"
#include "tools/cli/handles.h"

enum {
	UTF8_MAX_BYTES = 4,
};

struct tool_call {
	struct service *service;
	struct lease *lease;
	json_t *arguments;
	struct cancellation *cancellation;

	struct buffer text;
	struct strv notes; /* each becomes a text of its own */
	json_t *structured;
	bool failed;
};

static int run_run(struct tool_call *call, struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	_cleanup_strv_ struct strv argv = { 0 };
	_cleanup_free_ char *report = NULL;
	struct sbx_sandbox *sandbox = call->lease->sandbox;

	int r = shell_make_command(&call->service->shell, sandbox, call->arguments,
				   SHELL_FOREGROUND, &argv, &command, err);
	if (r >= 0)
		r = run_command(sandbox, command, NULL, call->cancellation, &result, err);
	if (r >= 0)
		r = sbx_result_json(result, &report, err);
	if (r >= 0)
		r = fields_parse(report, strlen(report), &call->structured, err);
	if (r < 0)
		return r;

	buffer_append_string(&call->text, report);
	call->failed = sbx_result_status(result) != 0;
	for (size_t i = 0; sbx_result_hint(result, i); i++)
		strv_add(&call->notes, sbx_result_hint(result, i));
	return 0;
}

static size_t output_limit(const struct tool_call *call)
{
	uint64_t limit = call->service->shell.max_output_bytes;

	return limit < UTF8_MAX_BYTES	   ? UTF8_MAX_BYTES
	       : limit > REQUEST_MAX_BYTES ? REQUEST_MAX_BYTES
					   : (size_t)limit;
}

static int run_read(struct tool_call *call, struct sbx_error *err)
{
	const char *path = field_text(call->arguments, "path");
	uint64_t offset = field_counting(call->arguments, "offset");
	size_t limit = output_limit(call);
	_cleanup_free_ char *data = malloc(limit + 1);
	_cleanup_close_ int fd = -1;

	int r = data ? sbx_open_read(call->lease->sandbox, path, &fd, err) : error_oom(err);
	if (r < 0)
		return r;
	ssize_t got = pread_full(fd, data, limit + 1, offset);
	if (got < 0)
		return error_errno(err, (int)got, "cannot read '%s'", path);

	size_t size = (size_t)got;
	if (size > limit) {
		size = limit - utf8_unfinished_tail(data, limit);
		strv_addf(&call->notes, "The file goes on: read again with offset %" PRIu64 ".",
			  offset + size);
	}
	if (!utf8_is_valid(data, size))
		strv_add(&call->notes, "Bytes that are not UTF-8 show as U+FFFD, so writing this "
				       "text back would damage the file.");
	buffer_append(&call->text, data, size);
	return 0;
}

static int run_write(struct tool_call *call, struct sbx_error *err)
{
	const json_t *content = json_object_get(call->arguments, "content");
	const char *path = field_text(call->arguments, "path");
	size_t size = json_string_length(content);

	int r = lease_write_file(call->lease, path, json_string_value(content), size, err);
	if (r >= 0)
		buffer_printf(&call->text, "Wrote %zu bytes to %s.", size, path);
	return r;
}

static unsigned change_flags(const struct tool_call *call)
{
	return (field_switch(call->arguments, "ignored") ? SBX_CHANGE_IGNORED : 0) |
	       (field_switch(call->arguments, "stat") ? SBX_DIFF_STAT : 0);
}

/* Ends a listing that has reached the limit. */
static int cut_short(struct tool_call *call)
{
	strv_add(&call->notes, "There is more: narrow it with pathspec.");
	return 0;
}

static int run_status(struct tool_call *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	_cleanup_strv_ struct strv pathspecs = { 0 };

	int r = field_text_list(call->arguments, "pathspec", &pathspecs, err);
	if (r >= 0)
		r = sbx_status(call->lease->sandbox, strv_items(&pathspecs), change_flags(call),
			       &changes, err);
	if (r < 0)
		return r;

	if (sbx_changes_ignored(changes) > 0)
		strv_addf(&call->notes, "Ignored files left out: %zu.",
			  sbx_changes_ignored(changes));
	if (sbx_changes_count(changes) == 0)
		buffer_append_string(&call->text, "No changes.");
	for (size_t i = 0; i < sbx_changes_count(changes); i++) {
		if (call->text.size >= output_limit(call))
			return cut_short(call);
		buffer_printf(&call->text, "%c\t", (char)sbx_changes_kind(changes, i));
		text_append_quoted(&call->text, sbx_changes_path(changes, i));
		buffer_append_string(&call->text, "\n");
	}
	return 0;
}

static int append_patch(void *userdata, const void *data, size_t size)
{
	struct tool_call *call = userdata;
	size_t room = output_limit(call) - call->text.size;
	int r = buffer_append(&call->text, data, size < room ? size : room);

	return r >= 0 && size > room ? -EFBIG : r;
}

static int run_diff(struct tool_call *call, struct sbx_error *err)
{
	_cleanup_strv_ struct strv pathspecs = { 0 };

	int r = field_text_list(call->arguments, "pathspec", &pathspecs, err);
	if (r >= 0)
		r = sbx_diff(call->lease->sandbox, strv_items(&pathspecs), change_flags(call),
			     append_patch, call, err);
	if (r == -EFBIG)
		return cut_short(call);
	if (r >= 0 && call->text.size == 0)
		buffer_append_string(&call->text, "No changes.");
	return r;
}

/* clang-format off */
#define PATH { "path", FIELD_TEXT, true, "From the root of the workspace." }
#define SELECTION \
	{ "pathspec", FIELD_TEXT_LIST, false, "Only these paths, written as for git." }, \
	{ "ignored", FIELD_SWITCH, false, "Take in the files that git would ignore." }

const struct tool tools[] = {
	{
		"run", "Run a command",
		"Runs a command in the sandbox, and gives its exit code and output. When it ends, so "
		"does every process that it started.",
		shell_request_fields, false, run_run,
	},
	{
		"read", "Read a file",
		"Gives the text of a file of the workspace.",
		FIELDS(PATH, { "offset", FIELD_COUNTING, false, "The byte to start at." }),
		true, run_read,
	},
	{
		"write", "Write a file",
		"Creates or replaces a file of the workspace, and creates its directories.",
		FIELDS(PATH, { "content", FIELD_DATA, true, "The whole new text." }),
		false, run_write,
	},
	{
		"status", "List the changes",
		"Lists the paths that the sandbox has added (A), modified (M), deleted (D) or given "
		"another type (T).",
		FIELDS(SELECTION), true, run_status,
	},
	{
		"diff", "Show the changes",
		"Gives the sandbox's changes as a git patch.",
		FIELDS(SELECTION, { "stat", FIELD_SWITCH, false, "Only count the changed lines." }),
		true, run_diff,
	},
	{ 0 },
};
/* clang-format on */

json_t *tools_describe(void)
{
	_cleanup_json_ json_t *list = json_array();

	for (const struct tool *tool = tools; tool->name; tool++) {
		json_t *entry = json_pack("{s:s, s:s, s:s, s:o, s:{s:b}}", "name", tool->name,
					  "title", tool->title, "description", tool->description,
					  "inputSchema", fields_schema(tool->fields), "annotations",
					  "readOnlyHint", tool->read_only);
		if (json_array_append_new(list, entry) < 0)
			return NULL;
	}
	return TAKE_PTR(list);
}

static int add_text(json_t *content, const char *text, size_t size)
{
	return json_array_append_new(content, json_pack("{s:s, s:o}", "type", "text", "text",
							json_text_sized(text ? text : "", size)));
}

static json_t *make_result(const struct tool_call *call)
{
	_cleanup_json_ json_t *content = json_array();

	if (call->text.failed || add_text(content, call->text.data, call->text.size) < 0)
		return NULL;
	STRV_FOREACH(note, &call->notes)
		if (add_text(content, note, strlen(note)) < 0)
			return NULL;
	if (call->notes.failed)
		return NULL;
	return json_pack("{s:O, s:O*, s:b}", "content", content, "structuredContent",
			 call->structured, "isError", call->failed);
}

static void tool_call_clear(struct tool_call *call)
{
	lease_release(call->lease);
	buffer_clear(&call->text);
	strv_clear(&call->notes);
	json_decref(call->structured);
}

json_t *tool_run(const struct tool *tool, struct service *service, json_t *arguments,
		 struct cancellation *cancellation)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	_cleanup_(tool_call_clear) struct tool_call call = {
		.service = service,
		.arguments = arguments,
		.cancellation = cancellation,
	};

	service_collect_notices(service, &call.notes);
	if (fields_check(tool->fields, arguments, &err) < 0 ||
	    service_lease(service, NULL, &call.lease, &err) < 0 || tool->run(&call, &err) < 0) {
		buffer_clear(&call.text);
		buffer_append_string(&call.text, sbx_error_message(&err));
		call.failed = true;
	}
	service_collect_notices(service, NULL);
	return make_result(&call);
}
