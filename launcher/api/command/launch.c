/*
 * Starting a command. The keeper and the supervisor are spawned first, and load while the mounts
 * are planned. The rest is planned when the keeper has answered, and the launch is then sent.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/lock.h"
#include "common/platform.h"
#include "common/walk.h"
#include "launcher/api/command/command.h"
#include "launcher/api/workspace/attach.h"
#include "launcher/ipc/proxy.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/plan/provider/trust.h"
#include "launcher/state/agent_home.h"
#include "launcher/state/current_spec.h"

/* The launch borrows the descriptors of @link. */
static int use_keeper(struct launch *launch, const struct keeper_link *link, struct sbx_error *err)
{
	launch->user_ns_fd = link->namespaces[KEEPER_USER_NS];
	launch->mount_ns_fd = link->namespaces[KEEPER_MOUNT_NS];
	launch->net_ns_fd = link->namespaces[KEEPER_NET_NS];
	launch->network_pid = launch->net_ns_fd < 0 ? 0 : link->pid;
	launch->keeper_fd = link->socket;
	launch->workspace_fd = link->root_fd;
	launch->mount_point = strdup(link->mount_point);
	return launch->mount_point ? 0 : error_oom(err);
}

/* A missing --cwd is left for init to report: it may be in a mount that only the command has. */
static int check_cwd(struct launch *launch, const struct sbx_command *command,
		     struct sbx_error *err)
{
	const char *root = policy_workspace_path(launch->spec->policy);
	_cleanup_free_ char *name = NULL;
	_cleanup_close_ int fd = -1;

	/* The caller's own directory may be hidden or not in this revision. Then use the root. */
	if (*launch->cwd && !command->cwd) {
		fd = open_beneath(launch->workspace_fd, launch->cwd, O_LOOKUP);
		if (fd < 0)
			*launch->cwd = '\0';
		return 0;
	}
	if (*launch->cwd &&
	    walk_beneath(launch->workspace_fd, root, launch->cwd, 0, &fd, &name, NULL) == -EXDEV)
		return error_set(err, -EXDEV, "--cwd '%s' leads outside the workspace",
				 command->cwd);
	return 0;
}

/* Returns a connection to the proxy, which serves the command until that is closed. */
static int use_proxy(struct sbx_sandbox *sandbox, struct launch *launch,
		     const struct keeper_link *keeper, bool with_egress, struct strv *env,
		     struct sbx_error *err)
{
	_cleanup_close_ int proxy = proxy_attach(sandbox, keeper, err);
	_cleanup_free_ char *trust = NULL;

	if (proxy < 0 || !with_egress)
		return take_fd(&proxy);

	int port = egress_start(sandbox, keeper, proxy, env, &trust, err);
	int r = port >= 0 && trust ? launch_trust(launch, trust, err) : port;
	if (r < 0)
		return r;
	launch->proxy_port = (uint16_t)port;
	return launch->proxy_fd = take_fd(&proxy);
}

static int finish_and_send(struct sbx_sandbox *sandbox, const struct sbx_command *command,
			   struct launch *launch, const struct keeper_link *keeper, int socket,
			   struct sbx_error *err)
{
	_cleanup_strv_ struct strv proxy_env = { 0 };
	_cleanup_close_ int proxy = -1;
	uint64_t number = 0;

	int r = random_bytes(&number, sizeof(number));
	if (r < 0)
		return error_errno(err, r, "cannot get random bytes");
	snprintf(launch->token, sizeof(launch->token), "%016" PRIx64, number);

	bool with_egress = egress_is_needed(launch->spec->policy) && !command->is_internal;
	if (with_egress || policy_has_ports(launch->spec->policy)) {
		proxy = use_proxy(sandbox, launch, keeper, with_egress, &proxy_env, err);
		if (proxy < 0)
			return proxy;
	}

	r = plan_finish(launch, command, err);
	if (r < 0)
		return r;

	STRV_FOREACH(variable, &proxy_env)
		strv_env_put(&launch->env, variable);
	return supervisor_send_launch(sandbox->dir_fd, socket, launch, err);
}

static int start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		 struct launch *launch, pid_t *ret_pid, struct sbx_error *err)
{
	_cleanup_(keeper_attachment_clear) struct keeper_attachment request =
		KEEPER_ATTACHMENT_INIT;
	_cleanup_(keeper_link_clear) struct keeper_link link = KEEPER_LINK_INIT;
	pid_t pid = 0;

	if (sandbox->spec.policy->provider == PROVIDER_NONE)
		report_notice(&sandbox->sbx->reporter,
			      "warning: --provider none isolates nothing; the command can read and "
			      "change all that you can");

	int r = plan_command(launch, command, err);
	_cleanup_close_ int lock =
		r < 0 ? r : sandbox_lock(sandbox, SANDBOX_LOCK_COMMAND, LOCK_FLAG_SHARED, err);
	r = lock < 0 ? lock : keeper_attach_begin(sandbox, &request, err);
	_cleanup_close_ int socket = r < 0 ? r : supervisor_spawn(launch, lock, &pid, err);
	if (socket < 0)
		return socket;
	closep(&lock); /* the supervisor holds it now */

	launch->masks = request.masks;
	request.masks = (struct strv){ 0 };
	sandbox_touch(sandbox);
	r = git_prepare(launch->spec, err);
	if (r >= 0)
		r = agent_login_link(launch->spec, err);
	if (r >= 0)
		r = plan_mounts(launch, err);

	/* Even after a failure: a keeper that we started must not be left half set up. */
	int attached = keeper_attach_finish(sandbox, &request, &link, r < 0 ? NULL : err);
	if (r >= 0)
		r = attached < 0 ? attached : use_keeper(launch, &link, err);
	if (r >= 0)
		r = check_cwd(launch, command, err);
	if (r >= 0)
		r = finish_and_send(sandbox, command, launch, &link, socket, err);
	if (r == -ETIMEDOUT)
		supervisor_kill(pid);
	else if (r < 0)
		supervisor_abandon(socket, pid);
	if (r < 0)
		return r;

	*ret_pid = pid;
	return take_fd(&socket);
}

int launch_start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		 struct launch *launch, pid_t *ret_pid, struct sbx_error *err)
{
	_cleanup_(current_spec_clear) struct current_spec current = { 0 };
	_cleanup_close_ int stays_closed = -1;
	int r = 0;

	/* `allow` takes the caches from the commands that run, so none may be about to get them. */
	if (!policy_is_open(sandbox->spec.policy))
		r = stays_closed =
			sandbox_lock(sandbox, SANDBOX_LOCK_OPENING, LOCK_FLAG_SHARED, err);
	if (r >= 0)
		r = current_spec_load(sandbox, &current, err);
	if (r < 0)
		return r;

	launch->sandbox_lasts = !current.stored->lifetime.owner_pid;
	launch->spec = &current.spec;
	r = start(sandbox, command, launch, ret_pid, err);
	launch->spec = &sandbox->spec;
	return r;
}
