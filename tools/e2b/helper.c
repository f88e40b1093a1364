/* Starting sbx-files and reading its answers, whose form is in tools/files/protocol.h. */
#include "tools/e2b/helper.h"

#include <inttypes.h>
#include <poll.h>

#include "common/text.h"
#include "tools/files/protocol.h"

enum {
	MAX_OUTPUT_MIB = 32,
	MAX_MESSAGE_BYTES = 1000,
};

int helper_command(const struct e2b_call *call, const char *const *argv, struct sbx_command **ret,
		   struct sbx_error *err)
{
	uint64_t timeout_ms = shell_timeout_ms(&call->e2b->service->shell, SHELL_BACKGROUND, 0);
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	_cleanup_free_ char *timeout = text_format("%" PRIu64 "ms", timeout_ms);
	_cleanup_free_ char *max_output = text_format("%dM", MAX_OUTPUT_MIB);

	int r = timeout && max_output ? sbx_command_new(argv, &command, err) : error_oom(err);
	if (r >= 0)
		r = sbx_command_set_program(command, call->e2b->helper, err);
	if (r >= 0)
		r = sbx_command_set(command, "timeout", timeout, err);
	if (r >= 0)
		r = sbx_command_set(command, "max-output", max_output, err);
	if (r < 0)
		return r;

	for (enum sbx_stream stream = SBX_STDIN; stream <= SBX_STDERR; stream++)
		sbx_command_set_stdio(command, stream, SBX_STDIO_CAPTURE);
	*ret = TAKE_PTR(command);
	return 0;
}

int helper_start(struct e2b_call *call, const char *const *argv, enum sbx_stream piped,
		 struct sbx_child **ret, struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;

	int r = helper_command(call, argv, &command, err);
	if (r < 0)
		return r;
	if (piped != SBX_STDERR)
		sbx_command_set_stdio(command, piped, SBX_STDIO_PIPE);

	r = sbx_spawn(call->sandbox, command, ret, err);
	/* That the sandbox is gone must not pass for a missing file. */
	return r == -ENOENT ? (err->code = -NOT_RUNNING) : r;
}

static int explain_failure(const struct sbx_result *result, struct sbx_error *err)
{
	const char *said = sbx_result_output(result, SBX_STDERR, NULL);
	const char *limit = sbx_result_limit(result);
	int code = sbx_result_exit_code(result);
	size_t size = strcspn(said, "\n");

	if (sbx_result_timed_out(result))
		return error_set(err, -ETIMEDOUT,
				 "the config's shell.max_bg_timeout_ms has passed");
	if (limit)
		return error_set(err, streq(limit, "disk") ? -ENOSPC : -EAGAIN,
				 "the sandbox has reached its limit on %s", limit);
	if (code < 0)
		return error_set(
			err, -NOT_RUNNING,
			"the sandbox was stopped, or one of its commands killed sbx-files");
	return error_set(err, code <= FILES_MAX_ERRNO ? -code : -EIO, "%.*s",
			 size < MAX_MESSAGE_BYTES ? (int)size : MAX_MESSAGE_BYTES, said);
}

int helper_finish(struct e2b_call *call, struct sbx_child *child, struct sbx_result **ret,
		  struct sbx_error *err)
{
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;

	int r = http_wait(call->request, sbx_child_exit_fd(child), POLLIN, -1, err);
	if (r >= 0)
		r = sbx_child_wait(child, &result, err);
	if (r < 0)
		return r;
	if (sbx_result_exit_code(result) != 0)
		return explain_failure(result, err);
	if (sbx_result_truncated(result, SBX_STDOUT))
		return error_set(err, -E2BIG, "the list is over %d MiB; ask for less depth",
				 MAX_OUTPUT_MIB);
	if (ret)
		*ret = TAKE_PTR(result);
	return 0;
}

int helper_next_line(const char **at, const char *end, json_t **ret, struct sbx_error *err)
{
	const char *newline = *at < end ? memchr(*at, '\n', (size_t)(end - *at)) : NULL;
	size_t size = (size_t)((newline ?: end) - *at);
	_cleanup_json_ json_t *json = NULL;

	if (!newline && size <= FILES_MAX_LINE_BYTES)
		return 0;
	if (size <= FILES_MAX_LINE_BYTES)
		json = json_loadb(*at, size, JSON_ALLOW_NUL, NULL);
	if (!json_is_object(json))
		return error_set(err, -EIO, "sbx-files gave a damaged answer");

	*at += size + 1;
	*ret = TAKE_PTR(json);
	return 1;
}

/* One at a time: parsed all at once, a long list would take ten times its size. */
int helper_append_lines(struct e2b_call *call, const struct sbx_result *result,
			struct sbx_error *err)
{
	struct buffer *body = &call->request->reply.body;
	size_t size;
	const char *first = sbx_result_output(result, SBX_STDOUT, &size), *at = first;

	int r = http_reserve(call->request, 2 * size, err);
	while (r >= 0) {
		_cleanup_json_ json_t *checked = NULL;
		const char *line = at;

		r = helper_next_line(&at, first + size, &checked, err);
		if (r <= 0)
			break;
		buffer_append_string(body, line == first ? "" : ",");
		buffer_append(body, line, (size_t)(at - line));
	}
	return r;
}
