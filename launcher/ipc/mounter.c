/* Both ends of the exchange of mounter.h. */
#include "launcher/ipc/mounter.h"

#include "common/file.h"
#include "common/lock.h"
#include "common/message.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/host/environment.h"

/* Returns a connection to it. */
static int spawn_mounter(const struct sbx_sandbox *sandbox, const struct keeper_link *link,
			 bool read_only, struct sbx_error *err)
{
	int pair[2] = { -1, -1 };
	pid_t pid;

	_cleanup_close_ int lock =
		sandbox_lock(sandbox, SANDBOX_LOCK_MOUNTER, LOCK_FLAG_SHARED, err);
	_cleanup_close_ int unmount_lock =
		lock < 0 ? lock
			 : sandbox_lock(sandbox, SANDBOX_LOCK_MOUNTER_UNMOUNT, LOCK_FLAG_SHARED,
					err);
	if (unmount_lock < 0)
		return unmount_lock;

	int r = read_only ? lock_take(lock, SANDBOX_LOCK_MOUNTER_READ_ONLY, LOCK_FLAG_SHARED) : 0;
	if (r >= 0)
		r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot start the mounter");

	_cleanup_close_ int ours = pair[0], theirs = pair[1];
	const int fds[MOUNTER_FD_COUNT] = {
		-1, -1, -1, theirs, link->socket, link->root_fd, lock, unmount_lock,
	};

	r = helper_spawn("sbx-mounter", NULL, fds, MOUNTER_FD_COUNT, &pid, err);
	if (r < 0)
		return r;
	spawn_wait(pid);
	return take_fd(&ours);
}

int mounter_start(const struct sbx_sandbox *sandbox, const struct keeper_link *link,
		  const char *dir, bool read_only, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message answer = { 0 };
	_cleanup_json_ json_t *request =
		json_pack("{s:o,s:b}", "dir", json_bytes(dir), "read_only", read_only);

	_cleanup_close_ int mounter = spawn_mounter(sandbox, link, read_only, err);
	if (mounter < 0)
		return mounter;

	int r = message_send(mounter, request, NULL, 0);
	if (r < 0)
		return error_errno(err, r, "cannot start the mounter");
	r = message_receive(mounter, &answer, err);
	if (r == -EPIPE)
		return error_set(err, r, "the mounter ended unexpectedly; see `sbxctl doctor`");
	return r;
}

int mounter_receive_request(char **ret_dir, bool *ret_read_only, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message request = { 0 };

	int r = message_receive(MOUNTER_FD_CALLER, &request, err);
	if (r < 0)
		return r;
	if (json_read_bytes(json_object_get(request.body, "dir"), ret_dir) < 0)
		return error_oom(err);
	*ret_read_only = json_is_true(json_object_get(request.body, "read_only"));
	return 0;
}

void mounter_answer(const struct sbx_error *failure)
{
	if (failure)
		message_send_error(MOUNTER_FD_CALLER, failure);
	else
		frame_send(MOUNTER_FD_CALLER, "{}", 2, NULL, 0);
	close(MOUNTER_FD_CALLER);
}
