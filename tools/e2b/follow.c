/* A command's output on its way to its followers. One that does not read slows the command. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "common/clock.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/units.h"
#include "tools/e2b/processes.h"

enum {
	MAX_PENDING_BYTES = 128 << 10,
	THREAD_STACK_BYTES = 512 << 10,
	/* Proxies and clients drop a connection that has been silent for a minute. */
	KEEPALIVE_MS = 20 * 1000,
};

/* A request that gets the events. The process's mutex protects it. */
struct follower {
	struct follower *next;
	struct buffer pending;
	struct sbx_error failure; /* in place of the command's end */
	int wake[2];		  /* a pipe, that holds a byte while @is_woken */
	bool is_woken;
};

int stream_clock_start(const struct e2b_call *call, struct stream_clock *out, struct sbx_error *err)
{
	const char *given = http_header(call->request, "Connect-Timeout-Ms");

	*out = (struct stream_clock){ 0 };
	if (given && parse_count(given, 0, INT64_MAX / 2, &out->timeout_ms, NULL) < 0)
		return error_set(err, -EINVAL, "Connect-Timeout-Ms must be a number");
	out->deadline_ms = out->timeout_ms ? monotonic_ms() + out->timeout_ms : 0;
	return 0;
}

int stream_wait(struct e2b_call *call, const struct stream_clock *clock, int fd,
		struct sbx_error *err)
{
	uint64_t now = monotonic_ms(), wait_ms = KEEPALIVE_MS;

	if (clock->deadline_ms && clock->deadline_ms <= now)
		return error_set(err, -ETIMEDOUT, "the request's timeout of %s has passed",
				 format_duration(clock->timeout_ms).text);
	if (clock->deadline_ms && clock->deadline_ms - now < wait_ms)
		wait_ms = clock->deadline_ms - now;
	return http_wait(call->request, fd, POLLIN, (int)wait_ms, err);
}

/* In the command's thread */

static void wake(struct follower *follower)
{
	if (!follower->is_woken)
		follower->is_woken = write(follower->wake[1], "", 1) == 1;
}

static bool is_backed_up(const struct process *process)
{
	for (const struct follower *at = process->followers; at; at = at->next)
		if (at->pending.size >= MAX_PENDING_BYTES)
			return !process->cause;
	return false;
}

static int pass_on(void *userdata, enum sbx_stream stream, const void *data, size_t size)
{
	struct process *process = userdata;
	const char *name = stream == SBX_STDERR	   ? "stderr"
			   : process->has_terminal ? "pty"
						   : "stdout";

	pthread_mutex_lock(&process->mutex);
	while (is_backed_up(process))
		pthread_cond_wait(&process->drained, &process->mutex);
	for (struct follower *at = process->followers; at && !process->cause; at = at->next) {
		envelope_append_output(&at->pending, name, data, size);
		wake(at);
	}
	pthread_mutex_unlock(&process->mutex);
	return 0;
}

/* A client makes the "error" the message of its exception, so the hints go there. */
static json_t *describe_end(const struct sbx_result *result)
{
	int code = sbx_result_exit_code(result);
	_cleanup_buffer_ struct buffer words = { 0 };

	if (code >= 0)
		buffer_printf(&words, "exit status %d", code);
	else
		buffer_printf(&words, "signal %d", sbx_result_signal(result));

	_cleanup_json_ json_t *status = json_string(words.data);
	if (sbx_result_limit(result))
		buffer_printf(&words, ", at the limit on %s", sbx_result_limit(result));
	for (size_t i = 0; sbx_result_hint(result, i); i++)
		buffer_printf(&words, "; %s", sbx_result_hint(result, i));
	if (words.failed)
		return NULL;
	return json_pack("{s:{s:{s:i, s:b, s:O, s:o*}}}", "event", "end", "exitCode", code,
			 "exited", code >= 0, "status", status, "error",
			 code ? json_text(words.data) : NULL);
}

static void announce_end(struct process *process, const struct sbx_result *result,
			 const struct sbx_error *failure)
{
	pthread_mutex_lock(&process->mutex);
	for (struct follower *at = process->followers; at; at = at->next) {
		if (process->cause)
			error_set(&at->failure, -process->cause,
				  "the command ended when its sandbox was stopped");
		else if (!result)
			error_set(&at->failure, failure->code, "%s", sbx_error_message(failure));
		else if (sbx_result_timed_out(result))
			error_set(&at->failure, -ETIMEDOUT,
				  "the command was killed at its timeout, which the config's "
				  "shell.max_bg_timeout_ms caps");
		else
			envelope_append(&at->pending, describe_end(result));
		wake(at);
	}
	process->has_ended = true;
	pthread_mutex_unlock(&process->mutex);
}

static void *run_command(void *userdata)
{
	_cleanup_process_ struct process *process = userdata;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	/* With nobody to read its output, it would never end. */
	if (relay_output(process->output, process->errors, pass_on, process) < 0)
		sbx_child_signal(process->child, SIGKILL);
	sbx_child_wait(process->child, &result, &err);
	process_remove(process);
	announce_end(process, result, &err);
	return NULL;
}

/* In a request's thread */

static int start_thread(struct process *process, struct sbx_error *err)
{
	pthread_attr_t attributes;
	pthread_t thread;

	process->references++;

	int r = -pthread_attr_init(&attributes);
	if (r >= 0) {
		pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
		r = -pthread_create(&thread, &attributes, run_command, process);
		pthread_attr_destroy(&attributes);
	}
	if (r >= 0)
		return 0;
	process->references--;
	return error_errno(err, r, "cannot start a thread");
}

static int join(struct process *process, struct follower *follower, struct sbx_error *err)
{
	int r = open_pipe(follower->wake);
	if (r < 0)
		return error_errno(err, r, "cannot open a pipe");

	pthread_mutex_lock(&process->mutex);
	bool has_ended = process->has_ended;
	follower->next = process->followers;
	process->followers = follower;
	pthread_mutex_unlock(&process->mutex);
	return has_ended ? error_set(err, -ENOENT, "command %u has ended", process->number) : 0;
}

static void leave(struct process *process, struct follower *follower)
{
	struct follower **link = &process->followers;

	pthread_mutex_lock(&process->mutex);
	while (*link && *link != follower)
		link = &(*link)->next;
	if (*link)
		*link = follower->next;
	pthread_cond_signal(&process->drained);
	pthread_mutex_unlock(&process->mutex);

	closep(&follower->wake[0]);
	closep(&follower->wake[1]);
	buffer_clear(&follower->pending);
	sbx_error_clear(&follower->failure);
}

/* Swaps the pending events with the empty @body. Returns whether they are the last. */
static bool take_pending(struct process *process, struct follower *follower, struct buffer *body)
{
	struct buffer empty = *body;
	char byte;

	pthread_mutex_lock(&process->mutex);
	*body = follower->pending;
	follower->pending = empty;
	follower->is_woken = read(follower->wake[0], &byte, 1) != 1;
	bool has_ended = process->has_ended;
	pthread_cond_signal(&process->drained);
	pthread_mutex_unlock(&process->mutex);
	return has_ended;
}

static int send_events(struct e2b_call *call, struct process *process, struct follower *follower,
		       const struct stream_clock *clock, struct sbx_error *err)
{
	struct buffer *body = &call->request->reply.body;

	envelope_append(body, json_pack("{s:{s:{s:I}}}", "event", "start", "pid",
					(json_int_t)process->number));
	for (bool has_ended = false; !has_ended;) {
		int r = body->failed ? -ENOMEM : http_flush(call->request);
		if (r < 0)
			return error_errno(err, r, "cannot pass the command's output on");

		r = stream_wait(call, clock, follower->wake[0], err);
		if (r < 0)
			return r;
		if (r > 0)
			has_ended = take_pending(process, follower, body);
		else
			envelope_append(body, json_pack("{s:{s:{}}}", "event", "keepalive"));
	}
	if (follower->failure.code == 0)
		return 0;
	return error_set(err, follower->failure.code, "%s", sbx_error_message(&follower->failure));
}

int process_follow(struct e2b_call *call, struct process *process, bool is_new,
		   struct sbx_error *err)
{
	struct follower follower = { .wake = { -1, -1 } };
	struct stream_clock clock;

	int r = stream_clock_start(call, &clock, err);
	if (r >= 0)
		r = join(process, &follower, err);
	if (r >= 0 && is_new)
		r = start_thread(process, err);
	if (r < 0 && is_new)
		process_remove(process);
	if (r >= 0) {
		http_mark_lasting(call->request);
		r = send_events(call, process, &follower, &clock, err);
	}
	leave(process, &follower);
	return r;
}
