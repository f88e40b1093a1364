/*
 * Attaching to a sandbox's keeper, and starting one if there is none. SANDBOX_LOCK_START makes sure
 * that only one caller starts it; that caller holds the lock until the keeper and the ports are up.
 */
#include "launcher/api/workspace/attach.h"

#include "common/clock.h"
#include "common/lock.h"
#include "common/path.h"
#include "common/platform.h"
#include "launcher/api/workspace/callers.h"
#include "launcher/ipc/proxy.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/policy/engine.h"
#include "launcher/state/description.h"
#include "launcher/state/host_mount.h"

enum {
	/* An idle keeper may end just as we connect to it. */
	ATTACH_TRIES = 5,
};

int writer_lock_take(int locks, struct sbx_error *err)
{
	struct keeper_progress progress = { 0 };
	int r;

	for (unsigned pause_ms = 1; (r = lock_take(locks, SANDBOX_LOCK_WRITER, 0)) == -EBUSY;
	     pause_ms += pause_ms < MAX_LOCK_PAUSE_MS) {
		r = keeper_check_progress(&progress, locks, err);
		if (r < 0)
			return r;
		sleep_ms(pause_ms);
	}
	return r < 0 ? error_errno(err, r, "cannot lock the sandbox") : 0;
}

/* The caller holds SANDBOX_LOCK_START, and has found no keeper. */
static int start(struct sbx_sandbox *sandbox, struct keeper_attachment *request,
		 struct sbx_error *err)
{
	int linger_ms = sandbox->owned ? 0 : KEEPER_LINGER_MS;
	_cleanup_free_ char *host_mount = NULL;

	if (provider_needs_host_mount(sandbox->spec.policy, OS_NATIVE) &&
	    !(host_mount = path_join(sandbox->spec.dir, SANDBOX_MOUNT_POINT)))
		return error_oom(err);

	_cleanup_close_ int lock = sandbox_open_locks(sandbox, err);

	int r = lock < 0 ? lock : container_check_mount(sandbox->spec.policy, err);
	if (r >= 0)
		r = writer_lock_take(lock, err);
	if (r >= 0)
		r = host_mount_remove(sandbox->dir_fd, err);
	if (r >= 0 && host_mount)
		r = host_mount_note(sandbox->dir_fd, host_mount, err);
	if (r < 0)
		return r;

	/* The policy may have changed since the handle was made, though not under our lock. */
	_cleanup_sandbox_ struct sbx_sandbox *stored = NULL;
	r = sandbox_load(sandbox->sbx, sandbox->spec.id, &stored, err);
	if (r >= 0 && stored->spec.policy->base)
		r = sandbox_spec_masks(&sandbox->spec, &request->masks, err);
	if (r < 0)
		return r;

	unlinkat(sandbox->dir_fd, SANDBOX_PROXY_SOCKET, 0);
	request->socket = keeper_spawn(stored, &request->masks, lock, host_mount, linger_ms, err);
	request->started = request->socket >= 0;
	return request->socket < 0 ? request->socket : 0;
}

static int connect_or_start(struct sbx_sandbox *sandbox, struct keeper_attachment *out,
			    struct sbx_error *err)
{
	int r = 0;

	out->start_lock = sandbox_lock(sandbox, SANDBOX_LOCK_START, 0, err);
	if (out->start_lock < 0)
		return out->start_lock;
	caller_show(out->start_lock);

	out->socket = keeper_connect(sandbox->dir_fd);
	if (out->socket >= 0)
		closep(&out->start_lock);
	else if (out->socket == -ENOENT || out->socket == -ECONNREFUSED)
		r = start(sandbox, out, err);
	else
		r = error_errno(err, out->socket, "cannot reach the keeper of %s",
				sandbox_label(&sandbox->spec));
	return r;
}

int keeper_attach_begin(struct sbx_sandbox *sandbox, struct keeper_attachment *out,
			struct sbx_error *err)
{
	int r = connect_or_start(sandbox, out, err);

	if (r >= 0)
		keeper_ask_to_attach(out->socket);
	return r;
}

static int receive_link(struct sbx_sandbox *sandbox, struct keeper_attachment *request,
			struct keeper_link *out, struct sbx_error *err)
{
	int r = keeper_receive_link(sandbox->dir_fd, request->socket, out, err);
	if (r == -EPIPE)
		r = error_set(err, r, "the keeper of %s ended unexpectedly",
			      sandbox_label(&sandbox->spec));

	/* The start lock is still ours, so no command runs before the ports are there. */
	_cleanup_close_ int proxy = -1;
	if (r >= 0 && request->started && policy_has_ports(sandbox->spec.policy))
		r = proxy = proxy_open(sandbox, out, err);
	if (r < 0) {
		if (request->started && r != -ETIMEDOUT)
			keeper_stop(sandbox->dir_fd, NULL);
		return r;
	}

	out->socket = take_fd(&request->socket);
	/* An owned sandbox's keeper lasts exactly as long as its owner. */
	if (sandbox->owned)
		sandbox_replace_fd(sandbox, &sandbox->keeper_fd,
				   fcntl(out->socket, F_DUPFD_CLOEXEC, 3));
	return 0;
}

int keeper_attach_finish(struct sbx_sandbox *sandbox, struct keeper_attachment *request,
			 struct keeper_link *out, struct sbx_error *err)
{
	for (int tries = 1;; tries++) {
		bool ours = request->started;

		int r = receive_link(sandbox, request, out, err);
		keeper_attachment_clear(request);
		if (r != -EPIPE || ours || tries == ATTACH_TRIES)
			return r;

		sbx_error_clear(err);
		r = keeper_attach_begin(sandbox, request, err);
		if (r < 0)
			return r;
	}
}

void keeper_attachment_clear(struct keeper_attachment *request)
{
	closep(&request->socket);
	closep(&request->start_lock);
	request->started = false;
	strv_clear(&request->masks);
}

void keeper_start_early(struct sbx_sandbox *sandbox)
{
	_cleanup_(keeper_attachment_clear) struct keeper_attachment request =
		KEEPER_ATTACHMENT_INIT;

	/* Ports and mounts on the host are left to a caller that waits, and can undo them. */
	if (!policy_has_ports(sandbox->spec.policy) &&
	    !provider_needs_host_mount(sandbox->spec.policy, OS_NATIVE))
		connect_or_start(sandbox, &request, NULL);
}

int keeper_attach(struct sbx_sandbox *sandbox, struct keeper_link *out, struct sbx_error *err)
{
	_cleanup_(keeper_attachment_clear) struct keeper_attachment request =
		KEEPER_ATTACHMENT_INIT;

	int r = keeper_attach_begin(sandbox, &request, err);
	return r < 0 ? r : keeper_attach_finish(sandbox, &request, out, err);
}

int proxy_attach(struct sbx_sandbox *sandbox, const struct keeper_link *keeper,
		 struct sbx_error *err)
{
	_cleanup_close_ int lock = sandbox_lock(sandbox, SANDBOX_LOCK_START, 0, err);

	return lock < 0 ? lock : proxy_open(sandbox, keeper, err);
}
