/*
 * The keeper and the supervisor are started first, and load while the plan is worked out. The order
 * that carries the environment goes over a socket, so no value is ever on an argv or in a file.
 */
#include "launcher/api/command/launch.h"

#include <inttypes.h>

#include "common/lock.h"
#include "common/message.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/api/command/git_prepare.h"
#include "launcher/api/workspace/keeper_start.h"
#include "launcher/host/environment.h"
#include "launcher/ipc/net.h"
#include "launcher/plan/provider/provider.h"

struct starting {
	const struct launch *launch;
	struct launch_plan plan;
	struct keeper_request request;
	struct keeper_link link;
	char *cwd;
	int proxy;
	int socket;
	pid_t supervisor;
};

static void starting_clear(struct starting *starting)
{
	launch_plan_clear(&starting->plan);
	keeper_request_clear(&starting->request);
	keeper_link_clear(&starting->link);
	free(starting->cwd);
	closep(&starting->proxy);
	if (starting->socket >= 0)
		shutdown(starting->socket, SHUT_RDWR);
	closep(&starting->socket);
	if (starting->supervisor)
		spawn_wait(starting->supervisor);
}

static bool relays_terminal(const struct launch *launch)
{
	for (size_t i = 0; i < ARRAY_SIZE(launch->streams); i++)
		if (launch->modes[i] == STREAM_RELAY && isatty(launch->streams[i]))
			return true;
	return false;
}

static int spawn_supervisor(struct starting *starting, int lock, struct sbx_error *err)
{
	const int *streams = starting->launch->streams;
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

	_cleanup_close_ int theirs = pair[1];
	starting->socket = pair[0];
	const struct spawn spawn = {
		.argv = (const char *[]){ program, NULL },
		.envp = strv_items(&env),
		.fds = (const int[]){ streams[0], streams[1], streams[2], theirs, lock },
		.fd_count = SUPERVISOR_FD_COUNT,
		.cwd = "/",
		/* To use our terminal it must be part of our job. */
		.new_session = !relays_terminal(starting->launch),
	};
	return spawn_program(&spawn, &starting->supervisor, err);
}

static int start_helpers(struct starting *starting, struct sbx_error *err)
{
	struct sbx_sandbox *sandbox = starting->launch->sandbox;

	_cleanup_close_ int lock = sandbox_open_locks(sandbox, err);
	if (lock < 0)
		return lock;

	int r = lock_take(lock, SANDBOX_LOCK_COMMAND, LOCK_FLAG_SHARED | LOCK_FLAG_WAIT);
	if (r < 0)
		return error_errno(err, r, "cannot lock sandbox %s", sandbox->spec.id);

	r = keeper_attach_begin(sandbox, &starting->request, err);
	return r < 0 ? r : spawn_supervisor(starting, lock, err);
}

/* A directory that is missing here may be in a mount that only the command has. init will tell. */
static int check_cwd(struct starting *starting, struct sbx_error *err)
{
	const char *root = policy_workspace_path(starting->plan.spec->policy);
	_cleanup_free_ char *name = NULL;
	_cleanup_close_ int fd = -1;

	/* It is only preferred, and may be hidden or not in this revision. */
	if (*starting->cwd && !starting->launch->command->cwd) {
		fd = open_beneath(starting->link.root_fd, starting->cwd, O_LOOKUP);
		if (fd < 0)
			*starting->cwd = '\0';
		return 0;
	}
	if (*starting->cwd && walk_beneath(starting->link.root_fd, root, starting->cwd, 0, &fd,
					   &name, NULL) == -EXDEV)
		return error_set(err, -EXDEV, "--cwd '%s' leads outside the workspace",
				 starting->launch->command->cwd);
	return 0;
}

static int finish_plan(struct starting *starting, struct sbx_error *err)
{
	const struct launch *launch = starting->launch;
	_cleanup_strv_ struct strv proxy_env = { 0 };
	struct launch_plan *plan = &starting->plan;
	uint64_t number = 0;
	char token[17];

	int r = random_bytes(&number, sizeof(number));
	if (r < 0)
		return error_errno(err, r, "cannot get random bytes");
	snprintf(token, sizeof(token), "%016" PRIx64, number);

	struct launch_site site = {
		.mount_point = starting->link.mount_point,
		.network_pid =
			starting->link.namespaces[KEEPER_NET_NS] < 0 ? 0 : starting->link.pid,
		.token = token,
	};
	if (egress_is_needed(plan->spec->policy) && !launch->command->is_internal) {
		starting->proxy = egress_start(launch->sandbox, starting->link.socket, &proxy_env,
					       &site.proxy_port, err);
		if (starting->proxy < 0)
			return starting->proxy;
	}

	r = plan_runner(plan, &site, err);
	if (r >= 0)
		r = plan_environment(plan, launch->command, starting->cwd, err);
	if (r < 0)
		return r;

	STRV_FOREACH(variable, &proxy_env)
		strv_env_put(&plan->env, variable);
	return 0;
}

static json_t *describe_order(const struct starting *starting, int present_fds)
{
	const struct launch *launch = starting->launch;
	const struct sbx_command *command = launch->command;
	const struct launch_plan *plan = &starting->plan;

	/* clang-format off */
	return json_pack("{s:o, s:o,s:o,s:o,s:o,s:o, s:I,s:I,s:[iii],s:i, s:o,s:b,s:o, s:o,s:o,s:o,s:o}",
		"spec", sandbox_spec_to_json(plan->spec),
		"argv", json_bytes_list(&command->argv),
		"env", json_bytes_list(&plan->env),
		"workspace", json_bytes(plan->workspace),
		"cwd", json_bytes(starting->cwd),
		"step", json_text(command->step ? command->step : "exec"),
		"timeout_ms", (json_int_t)launch->timeout_ms,
		"max_output", (json_int_t)command->max_output,
		"modes", launch->modes[0], launch->modes[1], launch->modes[2],
		"fds", present_fds,
		"mounts", mount_list_to_json(&plan->mounts),
		"assemble_root", plan->assemble_root,
		"mount_point", json_bytes(starting->link.mount_point),
		"runner", json_bytes_list(&plan->runner),
		"runner_env", json_bytes_list(&plan->runner_env),
		"staged", mount_list_to_json(&plan->staged),
		"launch_dir", json_bytes(plan->launch_dir));
	/* clang-format on */
}

static int send_order(const struct starting *starting, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message reply = { 0 };
	const int *namespaces = starting->link.namespaces;
	int present = 0, fds[ORDER_FD_COUNT] = {
		[ORDER_FD_USER_NS] = namespaces[KEEPER_USER_NS],
		[ORDER_FD_MOUNT_NS] = namespaces[KEEPER_MOUNT_NS],
		[ORDER_FD_NET_NS] = namespaces[KEEPER_NET_NS],
		[ORDER_FD_KEEPER] = starting->link.socket,
		[ORDER_FD_WORKSPACE] = starting->link.root_fd,
		[ORDER_FD_PROXY] = starting->proxy,
		[ORDER_FD_DETACHED_DIR] = starting->launch->detached_dir,
		[ORDER_FD_DETACHED_LOCK] = starting->launch->detached_lock,
	};
	size_t count = 0;

	for (size_t i = 0; i < ORDER_FD_COUNT; i++)
		if (fds[i] >= 0) {
			fds[count++] = fds[i];
			present |= 1 << i;
		}

	_cleanup_json_ json_t *order = describe_order(starting, present);
	int r = message_send(starting->socket, order, fds, count);
	if (r < 0)
		return error_errno(err, r, "cannot hand the command to its supervisor");
	return message_receive(starting->socket, &reply, err);
}

int launch_supervisor(const struct launch *launch, int *ret_socket, pid_t *ret_pid,
		      struct sbx_error *err)
{
	struct sbx_sandbox *sandbox = launch->sandbox;
	_cleanup_(starting_clear) struct starting starting = {
		.launch = launch,
		.plan = { .spec = &sandbox->spec, .os = OS_NATIVE },
		.request = KEEPER_REQUEST_INIT,
		.link = KEEPER_LINK_INIT,
		.proxy = -1,
		.socket = -1,
	};

	if (sandbox->spec.policy->provider == PROVIDER_NONE)
		report_notice(&sandbox->sbx->reporter,
			      "warning: --provider none isolates nothing; the command can read and "
			      "change all that you can");

	int r = plan_cwd(&sandbox->spec, launch->command, &starting.cwd, err);
	if (r >= 0)
		r = start_helpers(&starting, err);
	if (r < 0)
		return r;

	sandbox_touch(sandbox);
	r = git_prepare(&sandbox->spec, err);
	if (r >= 0)
		r = plan_view(&starting.plan, err);

	/* Even after a failure: a keeper that we started must not be left half set up. */
	int attached = keeper_attach_finish(sandbox, &starting.request, &starting.link,
					    r < 0 ? NULL : err);
	if (r >= 0)
		r = attached;
	if (r >= 0)
		r = check_cwd(&starting, err);
	if (r >= 0)
		r = finish_plan(&starting, err);
	if (r >= 0)
		r = send_order(&starting, err);
	if (r < 0)
		return r;

	*ret_socket = take_fd(&starting.socket);
	*ret_pid = starting.supervisor;
	starting.supervisor = 0;
	return 0;
}

int launch_injected(const struct launch *launch, pid_t *ret_pid, struct sbx_error *err)
{
	const struct sbx_sandbox *sandbox = launch->sandbox;
	_cleanup_(launch_plan_clear) struct launch_plan plan = { &sandbox->spec, .os = OS_NATIVE };
	_cleanup_free_ char *report = NULL;

	int r = plan_preview(&plan, launch->command, &report, err);
	if (r < 0)
		return r;

	const struct sbx_spawn_request request = {
		.sandbox_id = sandbox->spec.id,
		.argv = strv_items(&launch->command->argv),
		.envp = strv_items(&plan.env),
		.cwd = strv_env_get(&plan.env, "PWD"),
		.plan_json = report,
		.stdio = { launch->streams[0], launch->streams[1], launch->streams[2] },
	};
	r = sandbox->sbx->spawner(sandbox->sbx->spawner_data, &request, ret_pid);
	return r < 0 ? error_errno(err, r, "the host's spawn step failed") : 0;
}
