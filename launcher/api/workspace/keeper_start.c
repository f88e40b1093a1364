/* Reaching a sandbox's keeper, and starting one if there is none. */
#include "launcher/api/workspace/keeper_start.h"

#include "common/file.h"
#include "common/lock.h"
#include "common/message.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/environment.h"
#include "launcher/ipc/keeper_protocol.h"
#include "launcher/ipc/net.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/state/host_mount.h"

enum {
	/* A keeper may end for idleness just as we reach it. */
	ATTACH_TRIES = 5,
};

static int write_setup(const struct sandbox_spec *spec, const char *host_mount, int linger_ms,
		       struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;
	_cleanup_json_ json_t *setup =
		json_pack("{s:o,s:i,s:o}", "spec", sandbox_spec_to_json(spec), "linger_ms",
			  linger_ms, "host_mount", json_bytes(host_mount));

	int r = json_to_text(setup, &text, err);
	if (r < 0)
		return r;

	int fd = open_file_holding(text, strlen(text));
	return fd < 0 ? error_errno(err, fd, "cannot start the keeper") : fd;
}

static int spawn_keeper(const int fds[KEEPER_FD_COUNT], pid_t *ret_pid, struct sbx_error *err)
{
	_cleanup_strv_ struct strv env = { 0 };
	_cleanup_free_ char *program = NULL;

	int r = find_helper("sbx-keeper", &program, err);
	if (r >= 0)
		r = environment_for_helper(&env, err);
	if (r < 0)
		return r;

	const struct spawn spawn = {
		.argv = (const char *[]){ program, NULL },
		.envp = strv_items(&env),
		.fds = fds,
		.fd_count = KEEPER_FD_COUNT,
		.cwd = "/",
		.new_session = true,
	};
	return spawn_program(&spawn, ret_pid, err);
}

/* The caller holds SANDBOX_LOCK_START, and has found no keeper. */
static int start(struct sbx_sandbox *sandbox, const char *host_mount, int linger_ms,
		 struct keeper_request *request, struct sbx_error *err)
{
	_cleanup_close_ int lock = sandbox_open_locks(sandbox, err);
	if (lock < 0)
		return lock;

	int r = lock_take(lock, SANDBOX_LOCK_WRITER, LOCK_FLAG_WAIT);
	if (r < 0)
		return error_errno(err, r, "cannot lock sandbox %s", sandbox->spec.id);

	r = host_mount_remove(sandbox->dir_fd, err);
	if (r >= 0 && host_mount)
		r = host_mount_note(sandbox->dir_fd, host_mount, err);
	if (r < 0)
		return r;

	unlinkat(sandbox->dir_fd, SANDBOX_KEEPER_SOCKET, 0);
	_cleanup_close_ int listener = socket_listen_at(sandbox->dir_fd, SANDBOX_KEEPER_SOCKET);
	request->socket = listener < 0 ? listener : keeper_connect(sandbox->dir_fd);
	if (request->socket < 0)
		return error_errno(err, request->socket, "cannot make a socket in '%s'",
				   sandbox->spec.dir);

	_cleanup_close_ int setup = write_setup(&sandbox->spec, host_mount, linger_ms, err);
	if (setup < 0)
		return setup;
	return spawn_keeper((const int[]){ -1, -1, -1, setup, listener, lock }, &request->starter,
			    err);
}

static int start_as_policy_says(struct sbx_sandbox *sandbox, struct keeper_request *request,
				struct sbx_error *err)
{
	_cleanup_free_ char *host_mount = NULL;

	if (provider_needs_host_mount(sandbox->spec.policy, OS_NATIVE) &&
	    !(host_mount = path_join(sandbox->spec.dir, SANDBOX_MOUNT_POINT)))
		return error_oom(err);
	return start(sandbox, host_mount, sandbox->owned ? 0 : KEEPER_LINGER_MS, request, err);
}

static int take_start_lock(struct sbx_sandbox *sandbox, struct keeper_request *request,
			   struct sbx_error *err)
{
	request->start_lock = sandbox_open_locks(sandbox, err);
	if (request->start_lock < 0)
		return request->start_lock;

	int r = lock_take(request->start_lock, SANDBOX_LOCK_START, LOCK_FLAG_WAIT);
	return r < 0 ? error_errno(err, r, "cannot lock sandbox %s", sandbox->spec.id) : 0;
}

/* A keeper that is gone by now shows when its answer is read. */
static void ask_to_attach(const struct keeper_request *request)
{
	static const char attach[] = "{\"ask\":\"attach\"}";

	if (frame_send(request->socket, attach, sizeof(attach) - 1, NULL, 0) < 0)
		shutdown(request->socket, SHUT_WR);
}

int keeper_attach_begin(struct sbx_sandbox *sandbox, struct keeper_request *out,
			struct sbx_error *err)
{
	int r = take_start_lock(sandbox, out, err);
	if (r < 0)
		return r;

	out->socket = keeper_connect(sandbox->dir_fd);
	if (out->socket >= 0)
		closep(&out->start_lock);
	else if (out->socket == -ENOENT || out->socket == -ECONNREFUSED)
		r = start_as_policy_says(sandbox, out, err);
	else
		r = error_errno(err, out->socket, "cannot reach the keeper of %s",
				sandbox->spec.id);

	if (r >= 0)
		ask_to_attach(out);
	return r;
}

static int read_link(struct message *reply, struct keeper_link *out)
{
	json_int_t present = json_integer_value(json_object_get(reply->body, "namespaces"));
	size_t next = 0;

	if (reply->fds.count != 1u + (unsigned)__builtin_popcountll((unsigned long long)present))
		return -EBADMSG;

	out->root_fd = take_fd(&reply->fds.items[next++]);
	for (size_t i = 0; i < KEEPER_NS_COUNT; i++)
		if (present & (1 << i))
			out->namespaces[i] = take_fd(&reply->fds.items[next++]);

	out->pid = (pid_t)json_integer_value(json_object_get(reply->body, "pid"));
	out->host_visible = json_is_true(json_object_get(reply->body, "host_visible"));
	return json_read_bytes(json_object_get(reply->body, "mount_point"), &out->mount_point);
}

/* An owned sandbox's keeper lasts exactly as long as its owner. */
static void hold_for_owner(struct sbx_sandbox *sandbox, int socket)
{
	pthread_mutex_lock(&sandbox->mutex);
	if (sandbox->owned) {
		closep(&sandbox->keeper_hold);
		sandbox->keeper_hold = fcntl(socket, F_DUPFD_CLOEXEC, 3);
	}
	pthread_mutex_unlock(&sandbox->mutex);
}

static int receive_link(struct sbx_sandbox *sandbox, struct keeper_request *request,
			struct keeper_link *out, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };

	int r = message_receive(request->socket, &reply, err);
	if (r == -EPIPE)
		r = error_set(err, r, "the keeper of %s ended unexpectedly", sandbox->spec.id);
	else if (r >= 0 && (r = read_link(&reply, out)) < 0)
		r = error_errno(err, r, "cannot read the keeper's answer");

	/* The start lock is still ours, so no command runs before the ports are there. */
	const struct policy *policy = sandbox->spec.policy;
	if (r >= 0 && request->starter && policy->publish_count + policy->forward_count > 0)
		r = ports_start(sandbox, err);
	if (r < 0) {
		if (request->starter)
			keeper_stop(sandbox->dir_fd, NULL);
		return r;
	}

	out->socket = take_fd(&request->socket);
	hold_for_owner(sandbox, out->socket);
	return 0;
}

int keeper_attach_finish(struct sbx_sandbox *sandbox, struct keeper_request *request,
			 struct keeper_link *out, struct sbx_error *err)
{
	for (int tries = 1;; tries++) {
		bool ours = request->starter != 0;

		int r = receive_link(sandbox, request, out, err);
		keeper_request_clear(request);
		if (r != -EPIPE || ours || tries == ATTACH_TRIES)
			return r;

		sbx_error_clear(err);
		r = keeper_attach_begin(sandbox, request, err);
		if (r < 0)
			return r;
	}
}

void keeper_request_clear(struct keeper_request *request)
{
	closep(&request->socket);
	closep(&request->start_lock);
	if (request->starter)
		spawn_wait(request->starter);
	request->starter = 0;
}

int keeper_attach(struct sbx_sandbox *sandbox, struct keeper_link *out, struct sbx_error *err)
{
	_cleanup_(keeper_request_clear) struct keeper_request request = KEEPER_REQUEST_INIT;

	int r = keeper_attach_begin(sandbox, &request, err);
	return r < 0 ? r : keeper_attach_finish(sandbox, &request, out, err);
}

int keeper_mount_on_host(struct sbx_sandbox *sandbox, const char *dir, struct sbx_error *err)
{
	_cleanup_(keeper_request_clear) struct keeper_request request = KEEPER_REQUEST_INIT;
	_cleanup_(keeper_link_clear) struct keeper_link link = KEEPER_LINK_INIT;

	int r = take_start_lock(sandbox, &request, err);
	if (r >= 0)
		r = keeper_stop(sandbox->dir_fd, err);
	if (r >= 0)
		r = start(sandbox, dir, KEEPER_LINGER_FOREVER, &request, err);
	if (r < 0)
		return r;

	ask_to_attach(&request);
	return receive_link(sandbox, &request, &link, err);
}
