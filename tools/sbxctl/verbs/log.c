/* log: what a sandbox was refused. */
#include <poll.h>

#include "tools/sbxctl/layout.h"
#include "tools/sbxctl/report.h"

enum {
	FOLLOW_INTERVAL_MS = 200,
};

static int print_denial(struct invocation *call, const json_t *denial, struct sbx_error *err)
{
	static const struct {
		const char *before;
		const char *key;
	} parts[] = { { "  ", "kind" }, { " ", "op" }, { " ", "target" }, { "  rule: ", "rule" } };
	_cleanup_buffer_ struct buffer line = { 0 };

	if (has_flag(call, FLAG_JSON))
		return report_value(call, denial, err);

	json_int_t count = report_integer(denial, "count");
	buffer_append_string(&line, format_time(report_integer(denial, "last_ms")).text);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		buffer_append_string(&line, parts[i].before);
		layout_field(&line, denial, parts[i].key);
	}
	if (count > 1)
		buffer_printf(&line, "  (%" JSON_INTEGER_FORMAT " times)", count);
	if (line.failed)
		return error_oom(err);
	output_printf(&call->out, "%s\n", line.data);
	return 0;
}

static int print_new(struct invocation *call, uint64_t *cursor, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;
	_cleanup_json_ json_t *denials = NULL;

	int r = sbx_log(call->sandbox, cursor, &json, err);
	if (r >= 0)
		r = report_parse(json, &denials, err);
	for (size_t i = 0; r >= 0 && i < json_array_size(denials); i++)
		r = print_denial(call, json_array_get(denials, i), err);
	return r < 0 ? r : output_flush(&call->out, err);
}

/* Pauses, and tells whether anybody is still reading. */
static bool await_more(int fd)
{
	return poll(&(struct pollfd){ .fd = fd }, 1, FOLLOW_INTERVAL_MS) <= 0;
}

int verb_log(struct invocation *call, struct sbx_error *err)
{
	uint64_t cursor = 0;

	int r = print_new(call, &cursor, err);
	while (r >= 0 && has_flag(call, FLAG_FOLLOW) && await_more(call->out.fd)) {
		r = print_new(call, &cursor, err);
		if (r == -ENOENT)
			return 0;
	}
	return r;
}
