#include "launcher/ipc/supervisor.h"

#include <sys/wait.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/message.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/host/environment.h"
#include "launcher/ipc/keeper.h"

enum {
	PING_MS = 1000,
	ABORT_MS = 2000,
	DEATH_MS = 1000,
};

enum field_type {
	FIELD_TEXT,
	FIELD_LIST,
	FIELD_MOUNTS,
	FIELD_NUMBER,
	FIELD_FLAG,
	FIELD_MODE,
	FIELD_FD, /* sent as its index among the message's descriptors, or as null */
};

/* clang-format off */
#define FIELD(member) { #member, offsetof(struct launch, member), _Generic((struct launch){ 0 }.member, \
	char *: FIELD_TEXT, struct strv: FIELD_LIST, struct mount_list: FIELD_MOUNTS, \
	uint64_t: FIELD_NUMBER, bool: FIELD_FLAG, enum stream_mode: FIELD_MODE, int: FIELD_FD) }

#define NAMED_FD(index) FIELD(named_fds[index].number), FIELD(named_fds[index].fd)
_Static_assert(MAX_NAMED_FDS == 8, "each needs a row below");

/* What a supervisor is sent of a launch, besides its spec. */
static const struct launch_field {
	const char *key;
	size_t offset;
	enum field_type type;
} fields[] = {
	FIELD(argv), FIELD(env), FIELD(cwd), FIELD(step), FIELD(timeout_ms), FIELD(max_output),
	FIELD(modes[0]), FIELD(modes[1]), FIELD(modes[2]), FIELD(refusal_prefix), FIELD(sandbox_lasts),
	FIELD(mount_point), FIELD(mounts), FIELD(own_root), FIELD(build_root), FIELD(is_internal),
	FIELD(overlay_copies), FIELD(cache_copies),
	FIELD(runner), FIELD(piped_options), FIELD(runner_env),
	FIELD(launch_dir), FIELD(staged),
	FIELD(user_ns_fd), FIELD(mount_ns_fd), FIELD(net_ns_fd), FIELD(keeper_fd),
	FIELD(workspace_fd), FIELD(proxy_fd), FIELD(job_dir_fd), FIELD(job_lock_fd),
	NAMED_FD(0), NAMED_FD(1), NAMED_FD(2), NAMED_FD(3),
	NAMED_FD(4), NAMED_FD(5), NAMED_FD(6), NAMED_FD(7),
};
/* clang-format on */

static json_t *encode_field(enum field_type type, const void *value, struct frame_fds *fds)
{
	switch (type) {
	case FIELD_TEXT:
		return json_bytes(*(char *const *)value);
	case FIELD_LIST:
		return json_bytes_list(value);
	case FIELD_MOUNTS:
		return mount_list_to_json(value);
	case FIELD_NUMBER:
		return json_integer((json_int_t) * (const uint64_t *)value);
	case FIELD_FLAG:
		return json_boolean(*(const bool *)value);
	case FIELD_MODE:
		return json_integer(*(const enum stream_mode *)value);
	case FIELD_FD:
		if (*(const int *)value < 0)
			return json_null();
		if (fds->count == ARRAY_SIZE(fds->items))
			break;
		fds->items[fds->count] = *(const int *)value;
		return json_integer((json_int_t)fds->count++);
	}
	return NULL;
}

static int decode_field(enum field_type type, const json_t *json, void *value,
			struct frame_fds *fds)
{
	uint64_t number = (uint64_t)json_integer_value(json);

	switch (type) {
	case FIELD_TEXT:
		return json_read_bytes(json, value);
	case FIELD_LIST:
		return json_read_bytes_list(json, value);
	case FIELD_MOUNTS:
		return mount_list_from_json(json, value);
	case FIELD_FLAG:
		*(bool *)value = json_is_true(json);
		return json_is_boolean(json) ? 0 : -EBADMSG;
	case FIELD_NUMBER:
		*(uint64_t *)value = number;
		break;
	case FIELD_MODE:
		*(enum stream_mode *)value = (enum stream_mode)number;
		break;
	case FIELD_FD:
		if (json_is_null(json))
			return 0;
		if (number >= fds->count)
			return -EBADMSG;
		*(int *)value = take_fd(&fds->items[number]);
		break;
	}
	return json_is_integer(json) ? 0 : -EBADMSG;
}

/* Starting a command reads the workspace, and no timeout runs yet. Pulling an image may take long.
 */
static int await_start(int sandbox_dir_fd, int socket, struct sbx_error *err)
{
	while (!wait_readable(socket, PING_MS)) {
		if (keeper_describe(sandbox_dir_fd, NULL, err) == -ETIMEDOUT)
			return -ETIMEDOUT;
		sbx_error_clear(err);
	}
	return 0;
}

int supervisor_send_launch(int sandbox_dir_fd, int socket, struct launch *launch,
			   struct sbx_error *err)
{
	_cleanup_json_ json_t *body =
		json_pack("{s:o}", "spec", sandbox_spec_to_json(launch->spec));
	_cleanup_(message_clear) struct message reply = { 0 };
	struct frame_fds fds = { 0 };

	for (const struct launch_field *at = fields; at < fields + ARRAY_SIZE(fields); at++) {
		json_t *json = encode_field(at->type, (const char *)launch + at->offset, &fds);

		if (json_object_set_new(body, at->key, json) < 0)
			return error_oom(err);
	}

	int r = message_send(socket, body, fds.items, fds.count);
	if (r < 0)
		return error_errno(err, r, "cannot hand the command to its supervisor");

	r = await_start(sandbox_dir_fd, socket, err);
	if (r >= 0)
		r = message_receive(socket, &reply, err);
	launch->command_pid = (pid_t)json_integer_value(json_object_get(reply.body, "pid"));
	return r;
}

int launch_receive(int socket, struct sandbox_spec *spec, struct launch *out, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message message = { 0 };

	int r = message_receive(socket, &message, err);
	if (r >= 0)
		r = sandbox_spec_from_json(json_object_get(message.body, "spec"), spec, err);

	for (const struct launch_field *at = fields; r >= 0 && at < fields + ARRAY_SIZE(fields);
	     at++) {
		r = decode_field(at->type, json_object_get(message.body, at->key),
				 (char *)out + at->offset, &message.fds);
		if (r < 0)
			return error_errno(err, r, "the supervisor cannot read its '%s'", at->key);
	}
	return r;
}

static bool relays_terminal(const struct launch *launch)
{
	for (size_t i = 0; i < ARRAY_SIZE(launch->streams); i++)
		if (launch->modes[i] == STREAM_RELAY && isatty(launch->streams[i]))
			return true;
	return false;
}

int supervisor_spawn(const struct launch *launch, int lock, pid_t *ret_pid, struct sbx_error *err)
{
	const int *streams = launch->streams;
	_cleanup_strv_ struct strv env = { 0 };
	_cleanup_free_ char *program = NULL;
	int pair[2];

	int r = find_helper("sbx-supervisor", &program, err);
	if (r >= 0)
		r = environment_for_helper(&env, err);
	if (r < 0)
		return r;

	r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot start the command's supervisor");

	_cleanup_close_ int ours = pair[0], theirs = pair[1];
	const struct spawn spawn = {
		.argv = (const char *[]){ program, NULL },
		.envp = strv_items(&env),
		.fds = (const int[]){ streams[0], streams[1], streams[2], theirs, lock },
		.fd_count = SUPERVISOR_FD_COUNT,
		.cwd = "/",
		/* To use our terminal it must stay in our session and process group. */
		.new_session = launch->has_own_terminal || !relays_terminal(launch),
	};
	r = spawn_program(&spawn, ret_pid, err);
	return r < 0 ? r : take_fd(&ours);
}

int supervisor_signal(int socket, uint8_t signo)
{
	const struct msghdr message = { .msg_iov = &(struct iovec){ &signo, 1 }, .msg_iovlen = 1 };
	ssize_t r;

	while ((r = socket_send_message(socket, &message)) == -EINTR)
		continue;
	return r == -EPIPE || r == -ECONNRESET ? -ESRCH : r < 0 ? (int)r : 0;
}

void supervisor_abandon(int socket, pid_t pid)
{
	shutdown(socket, SHUT_RDWR);
	spawn_wait(pid);
}

void supervisor_kill(pid_t pid)
{
	_cleanup_close_ int watch = open_process_watch(pid);

	process_signal(watch, pid, SIGKILL);
	if (watch < 0 || wait_readable(watch, DEATH_MS))
		spawn_wait(pid);
}

void supervisor_abort_workspace(int sandbox_dir_fd, int locks)
{
	_cleanup_free_ char *program = NULL, *mount_point = NULL, *link = NULL, *dir = NULL;
	_cleanup_close_ int pin = keeper_pin(locks);
	pid_t pid;

	bool on_host = read_link_at(sandbox_dir_fd, SANDBOX_HOST_MOUNT, &mount_point) >= 0;
	if (!on_host && path_through_fd(sandbox_dir_fd, ".", &link) >= 0 &&
	    (dir = realpath(link, NULL)))
		mount_point = path_join(dir, SANDBOX_MOUNT_POINT);
	if (pin < 0 || !mount_point || find_helper("sbx-supervisor", &program, NULL) < 0)
		return;

	const struct spawn spawn = {
		.argv = (const char *[]){ program, SUPERVISOR_ABORT, mount_point, NULL },
		.fds = (const int[]){ -1, -1, -1, pin },
		.fd_count = 3u + !on_host,
	};
	if (spawn_program(&spawn, &pid, NULL) < 0)
		return;

	_cleanup_close_ int watch = open_process_watch(pid);
	wait_readable(watch, ABORT_MS);
	supervisor_kill(pid);
}

int supervisor_cover_caches(const struct sandbox_spec *spec, const struct keeper_link *keeper,
			    struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };
	_cleanup_free_ char *program = NULL;
	int user_ns = keeper->namespaces[KEEPER_USER_NS], pair[2];
	pid_t pid;

	if (keeper->namespaces[KEEPER_MOUNT_NS] < 0)
		return 0;

	int r = find_helper("sbx-supervisor", &program, err);
	if (r < 0)
		return r;
	r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot open a socket");

	_cleanup_close_ int ours = pair[0], theirs = pair[1];
	const struct spawn spawn = {
		.argv = (const char *[]){ program, SUPERVISOR_COVER_CACHES, spec->state_dir,
					  spec->dir, NULL },
		.fds = (const int[]){ theirs, -1, -1, keeper->namespaces[KEEPER_MOUNT_NS],
				      user_ns },
		.fd_count = 4u + (user_ns >= 0),
	};
	r = spawn_program(&spawn, &pid, err);
	if (r < 0)
		return r;

	closep(&theirs);
	r = message_receive(ours, &reply, err);
	spawn_wait(pid);
	return r;
}

int supervisor_wait(int socket, pid_t pid, json_t **ret_outcome, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message message = { 0 };

	int r = message_receive(socket, &message, err);
	/* If its outcome could not be read, the command must not go on running. */
	supervisor_abandon(socket, pid);
	if (r == -EPIPE)
		return error_set(err, -EIO, "the command's supervisor died; so has the command");
	if (r < 0)
		return r;

	const char *failure = json_string_value(json_object_get(message.body, "failure"));
	if (failure)
		return error_set(err, -EIO, "%s", failure);
	*ret_outcome = TAKE_PTR(message.body);
	return 0;
}

json_t *outcome_new(const char *sandbox_id, const char *step, int wait_status, bool timed_out,
		    uint64_t duration_ms)
{
	bool exited = !timed_out && WIFEXITED(wait_status);
	bool signalled = !timed_out && WIFSIGNALED(wait_status);

	return json_pack("{s:s,s:o,s:o,s:o,s:b,s:s?,s:I,s:I}", "sandbox", sandbox_id, "step_id",
			 json_text(step), "exit_code",
			 exited ? json_integer(WEXITSTATUS(wait_status)) : json_null(), "signal",
			 signalled ? json_integer(WTERMSIG(wait_status)) : json_null(), "timed_out",
			 timed_out, "limit", timed_out ? "time" : NULL, "duration_ms",
			 (json_int_t)duration_ms, "finished_at_ms", (json_int_t)wall_ms());
}
