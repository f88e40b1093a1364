/* The Process service: starting a command, and what can be done to one that runs. */
#include <poll.h>
#include <signal.h>

#include "common/text.h"
#include "tools/e2b/processes.h"

/* clang-format off */
#define CONFIG_FIELDS FIELDS(REQUIRED("cmd", TEXT), OPTIONAL("args", TEXT_LIST, .is_long = true), \
			     OPTIONAL("envs", TEXT_MAP), OPTIONAL("cwd", TEXT))
#define NO_FIELDS ((const struct field[]){ { 0 } })
/* clang-format on */

#define CLIENTS_SHELL "/bin/bash"

struct terminal_size {
	unsigned rows, columns;
};

/* Returns whether @message has a terminal. */
static int read_terminal(const json_t *message, struct terminal_size *ret, struct sbx_error *err)
{
	json_t *terminal, *size = NULL;

	int r = read_member(message, "pty", NO_FIELDS, &terminal, err);
	if (r >= 0)
		r = read_member(terminal, "size",
				FIELDS(OPTIONAL("rows", NUMBER), OPTIONAL("cols", NUMBER)), &size,
				err);
	if (r < 0)
		return r;
	if (field_number(size, "rows") > UINT16_MAX || field_number(size, "cols") > UINT16_MAX)
		return error_set(err, -EINVAL, "a terminal has at most %d rows and columns",
				 UINT16_MAX);

	*ret = (struct terminal_size){ (unsigned)field_number(size, "rows"),
				       (unsigned)field_number(size, "cols") };
	return terminal != NULL;
}

/* The LINE of `/bin/bash -l -c LINE`, which is how the clients run everything; or NULL. */
static const char *line_of(const json_t *config)
{
	const json_t *args = json_object_get(config, "args");
	size_t count = json_array_size(args);

	if (!streq(field_text(config, "cmd"), CLIENTS_SHELL) || count < 2 ||
	    !streq(json_string_value(json_array_get(args, count - 2)), "-c"))
		return NULL;
	return json_string_value(json_array_get(args, count - 1));
}

/* The rules of the shell section see it as any other request. */
static int make_command(struct e2b_call *call, const json_t *config, struct sbx_command **ret,
			struct sbx_error *err)
{
	_cleanup_strv_ struct strv argv = { 0 };
	json_t *args = json_object_get(config, "args");
	const struct shell *shell = &call->e2b->service->shell;
	const char *program = field_text(config, "cmd"), *line = line_of(config);
	struct stream_clock clock;

	int r = stream_clock_start(call, &clock, err);
	if (r >= 0 && line)
		r = shell_check_line(shell, line, err);
	if (r < 0)
		return r;

	/* A client cannot give the name alone, and the allowlist may find it in /usr/bin. */
	if (streq(program, CLIENTS_SHELL) && strv_contains(&shell->allowlist, "bash"))
		program = "bash";

	_cleanup_json_ json_t *request = json_pack(
		"{s:s, s:o, s:O*, s:I}", "command", program, "args",
		json_is_array(args) ? json_incref(args) : json_array(), "env",
		json_object_get(config, "envs"), "timeout_ms", (json_int_t)clock.timeout_ms);
	if (!request)
		return error_oom(err);
	return shell_make_command(shell, call->sandbox, request, SHELL_BACKGROUND, &argv, ret, err);
}

/* Only the known fields, whose size has been checked. */
static json_t *describe(const json_t *config, const char *tag)
{
	return json_pack("{s:{s:O, s:O*, s:O*, s:O*}, s:s*}", "config", "cmd",
			 json_object_get(config, "cmd"), "args", json_object_get(config, "args"),
			 "envs", json_object_get(config, "envs"), "cwd",
			 json_object_get(config, "cwd"), "tag", tag);
}

static int start(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	_cleanup_process_ struct process *process = process_new();
	struct terminal_size size;
	json_t *config = NULL;

	int r = process ? read_member(call->message, "process", CONFIG_FIELDS, &config, err)
			: error_oom(err);
	if (r >= 0 && !config)
		r = error_set(err, -EINVAL, "the request needs 'process'");
	if (r >= 0)
		r = make_command(call, config, &command, err);
	if (r >= 0 && *(field_text(config, "cwd") ?: ""))
		r = sbx_command_start_in(command, field_text(config, "cwd"), err);
	if (r >= 0)
		r = read_terminal(call->message, &size, err);
	if (r < 0)
		return r;

	process->has_terminal = r > 0;
	if (process->has_terminal)
		sbx_command_set_terminal(command, size.rows, size.columns);
	else if (!json_is_false(json_object_get(call->message, "stdin")))
		sbx_command_set_stdio(command, SBX_STDIN, SBX_STDIO_PIPE);

	process->info = describe(config, field_text(call->message, "tag"));
	r = process->info ? process_add(call, process, command, err) : error_oom(err);
	/* The sandbox was found, so it is the directory that is missing. */
	if (r == -ENOENT)
		return err->code = -EINVAL;
	return r < 0 ? r : process_follow(call, process, true, err);
}

static int find_selected(struct e2b_call *call, struct process **ret, struct sbx_error *err)
{
	json_t *selector;

	int r = read_member(call->message, "process",
			    FIELDS(OPTIONAL("pid", NUMBER), OPTIONAL("tag", TEXT)), &selector, err);
	if (r < 0)
		return r;

	uint64_t pid = field_number(selector, "pid");
	const struct process_key key = { .number = pid > UINT32_MAX ? 0 : (uint32_t)pid,
					 .tag = field_text(selector, "tag") };
	if (key.tag ? !*key.tag : !json_is_number(json_object_get(selector, "pid")))
		return error_set(err, -EINVAL, "'process' needs a 'pid' or a 'tag'");

	*ret = process_find(call, &key);
	return *ret ? 0 : error_set(err, -ENOENT, "no such command runs in sandbox %s", call->id);
}

static int connect_again(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_process_ struct process *process = NULL;

	int r = find_selected(call, &process, err);
	return r < 0 ? r : process_follow(call, process, false, err);
}

static int list(struct e2b_call *call, struct sbx_error *err)
{
	return call_reply(
		call, HTTP_STATUS_OK,
		json_pack("{s:o}", "processes", processes_list(call->e2b->processes, call->id)),
		err);
}

static int resize(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_process_ struct process *process = NULL;
	struct terminal_size size;

	int r = find_selected(call, &process, err);
	if (r >= 0)
		r = read_terminal(call->message, &size, err);
	if (r > 0)
		r = sbx_child_resize(process->child, size.rows, size.columns, err);
	return r < 0 ? r : call_reply(call, HTTP_STATUS_OK, json_object(), err);
}

static int write_input(struct e2b_call *call, const struct process *process,
		       const struct buffer *data, struct sbx_error *err)
{
	if (process->input < 0)
		return error_set(err, -EINVAL,
				 "the command's stdin is closed; start it with stdin enabled");

	int r = http_write_to(call->request, process->input, data->data, data->size, err);
	if (r < 0 && r != -ECANCELED)
		return error_set(err, -EINVAL, "the command no longer reads its input");
	return r;
}

/* What is typed is likely for a shell, and frameworks send whole lines that way. */
static int check_typed(struct e2b_call *call, const struct buffer *keys, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	int r = 0;

	if (text_append_utf8(&text, keys->data, keys->size) < 0)
		return error_oom(err);
	for (size_t at = 0; r >= 0 && at < text.size; at++) {
		char *line = text.data + at;

		at += strcspn(line, "\r\n");
		text.data[at] = '\0';
		if (call->request->cancellation.requested)
			return error_set(err, -ECANCELED, "the request was cancelled");
		if (*line)
			r = shell_check_line(&call->e2b->service->shell, line, err);
	}
	return r;
}

static int send_input(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_process_ struct process *process = NULL;
	_cleanup_buffer_ struct buffer data = { 0 };
	json_t *input;

	int r = read_member(call->message, "input",
			    FIELDS(OPTIONAL("stdin", TEXT, .is_long = true),
				   OPTIONAL("pty", TEXT, .is_long = true)),
			    &input, err);
	if (r >= 0)
		r = find_selected(call, &process, err);
	if (r < 0)
		return r;

	const char *stream = process->has_terminal ? "pty" : "stdin";
	if (!field_text(input, stream))
		return error_set(err, -EINVAL, "this command takes its input as '%s'", stream);
	r = base64_decode(field_text(input, stream), &data, err);
	if (r >= 0 && process->has_terminal)
		r = check_typed(call, &data, err);
	if (r < 0)
		return r;

	pthread_mutex_lock(&process->use);
	r = write_input(call, process, &data, err);
	pthread_mutex_unlock(&process->use);
	return r < 0 ? r : call_reply(call, HTTP_STATUS_OK, json_object(), err);
}

static int close_input(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_process_ struct process *process = NULL;

	int r = find_selected(call, &process, err);
	if (r < 0)
		return r;
	if (process->has_terminal)
		return error_set(err, -EINVAL, "a terminal's input cannot be closed; send Ctrl-D");

	pthread_mutex_lock(&process->use);
	closep(&process->input);
	pthread_mutex_unlock(&process->use);
	return call_reply(call, HTTP_STATUS_OK, json_object(), err);
}

/* An enum comes as its name or as its number. */
static bool is_signal(const json_t *value, const char *name, int number)
{
	return streq(json_string_value(value) ?: "", name) || json_integer_value(value) == number;
}

static int send_signal(struct e2b_call *call, struct sbx_error *err)
{
	const json_t *signal = json_object_get(call->message, "signal");
	bool kills = is_signal(signal, "SIGNAL_SIGKILL", SIGKILL);
	_cleanup_process_ struct process *process = NULL;

	if (!kills && !is_signal(signal, "SIGNAL_SIGTERM", SIGTERM))
		return error_set(err, -EINVAL, "'signal' must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");

	int r = find_selected(call, &process, err);
	if (r >= 0 && kills)
		r = sbx_child_kill(process->child, err);
	if (r < 0)
		return r;

	if (kills)
		process_remove(process);
	else
		sbx_child_signal(process->child, SIGTERM);
	return call_reply(call, HTTP_STATUS_OK, json_object(), err);
}

#define METHOD(name) "POST", "/process.Process/" name

const struct e2b_route command_routes[] = {
	{ METHOD("Start"), start, ROUTE_STREAM,
	  .takes = FIELDS(OPTIONAL("tag", TEXT), OPTIONAL("stdin", SWITCH)) },
	{ METHOD("Connect"), connect_again, ROUTE_STREAM, .takes = NO_FIELDS },
	{ METHOD("List"), list, ROUTE_UNARY, .takes = NO_FIELDS },
	{ METHOD("Update"), resize, ROUTE_UNARY, .takes = NO_FIELDS },
	{ METHOD("SendInput"), send_input, ROUTE_UNARY, .takes = NO_FIELDS },
	{ METHOD("CloseStdin"), close_input, ROUTE_UNARY, .takes = NO_FIELDS },
	{ METHOD("SendSignal"), send_signal, ROUTE_UNARY, .takes = NO_FIELDS },
	{ METHOD("StreamInput"), .flags = ROUTE_STREAM, .lacking = "StreamInput; use SendInput" },
	{ 0 },
};
