/* A sandbox's handle, and the locks in its directory. */
#include "launcher/state/sandbox.h"

#include "common/lock.h"
#include "common/platform.h"

struct sbx_sandbox *sandbox_new(struct sbx *sbx)
{
	struct sbx_sandbox *sandbox = malloc(sizeof(*sandbox));

	if (sandbox)
		*sandbox = (struct sbx_sandbox){
			.sbx = sbx,
			.dir_fd = -1,
			.mutex = PTHREAD_MUTEX_INITIALIZER,
			.state_lock = -1,
			.keeper_fd = -1,
			.owner_lock = -1,
		};
	return sandbox;
}

void sandbox_free(struct sbx_sandbox *sandbox)
{
	if (!sandbox)
		return;
	closep(&sandbox->keeper_fd);
	closep(&sandbox->owner_lock);
	closep(&sandbox->state_lock);
	closep(&sandbox->dir_fd);
	sandbox_spec_clear(&sandbox->spec);
	pthread_mutex_destroy(&sandbox->mutex);
	free(sandbox);
}

void sandbox_replace_fd(struct sbx_sandbox *sandbox, int *field, int fd)
{
	pthread_mutex_lock(&sandbox->mutex);
	closep(field);
	*field = fd;
	pthread_mutex_unlock(&sandbox->mutex);
}

bool sandbox_is_gone(int dir_fd)
{
	return faccessat(dir_fd, SANDBOX_DESCRIPTION, F_OK, 0) < 0 && errno == ENOENT;
}

bool sandbox_has_left(const struct sbx_sandbox *sandbox)
{
	return !sandbox->in_trash &&
	       faccessat(sandbox->sbx->sandboxes_fd, sandbox->spec.id, F_OK, 0) < 0 &&
	       errno == ENOENT;
}

int sandbox_open_locks_at(int dir_fd)
{
	const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;

	int fd = openat(dir_fd, SANDBOX_LOCK_FILE, flags);
	if (fd < 0 && errno == ENOENT && !sandbox_is_gone(dir_fd))
		fd = openat(dir_fd, SANDBOX_LOCK_FILE, flags | O_CREAT, 0600);
	return fd < 0 ? negative_errno() : fd;
}

int error_sandbox_gone(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	return error_set(err, -ENOENT, "sandbox %s has been removed",
			 sandbox_label(&sandbox->spec));
}

int sandbox_open_locks(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	int fd = sandbox_has_left(sandbox) ? -ENOENT : sandbox_open_locks_at(sandbox->dir_fd);

	if (fd == -ENOENT)
		return error_sandbox_gone(sandbox, err);
	if (fd < 0)
		return error_errno(err, fd, "cannot open the locks of sandbox %s",
				   sandbox_label(&sandbox->spec));
	return fd;
}

int sandbox_lock(const struct sbx_sandbox *sandbox, enum sandbox_lock lock, unsigned flags,
		 struct sbx_error *err)
{
	_cleanup_close_ int locks = sandbox_open_locks(sandbox, err);
	if (locks < 0)
		return locks;

	int r = lock_take(locks, lock, flags | LOCK_FLAG_WAIT);
	if (r < 0)
		return error_errno(err, r, "cannot lock sandbox %s", sandbox_label(&sandbox->spec));
	return take_fd(&locks);
}

/* The description's mtime is the last use: that costs one call, and outlives the database. */
void sandbox_touch(struct sbx_sandbox *sandbox)
{
	utimensat(sandbox->dir_fd, SANDBOX_DESCRIPTION, NULL, AT_SYMLINK_NOFOLLOW);
}
