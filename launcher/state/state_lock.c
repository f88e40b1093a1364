/* Locks by key in the state directory's lock file. */
#include "launcher/state/guard.h"

#include <fcntl.h>
#include <string.h>

#include "common/lock.h"
#include "launcher/state/ids.h"

enum {
	KEY_BITS = 28,
};

static unsigned lock_number(enum state_lock_kind kind, const char *key)
{
	unsigned hash = (unsigned)hash_bytes(key, strlen(key));

	return (unsigned)kind << KEY_BITS | (hash & ((1U << KEY_BITS) - 1));
}

static int open_lock_file(const struct sbx *sbx)
{
	int fd = openat(sbx->state_fd, STATE_LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
			0600);

	return fd < 0 ? negative_errno() : fd;
}

static int take(const struct sbx *sbx, unsigned number, unsigned flags, struct sbx_error *err)
{
	_cleanup_close_ int fd = open_lock_file(sbx);

	int r = fd < 0 ? fd : lock_take(fd, number, flags);
	if (r < 0)
		return error_errno(err, r, "cannot lock '%s/" STATE_LOCK_FILE "'", sbx->state_dir);
	return take_fd(&fd);
}

int guard_take(const struct sbx *sbx, enum state_lock_kind kind, const char *key,
	       struct sbx_error *err)
{
	return take(sbx, lock_number(kind, key), LOCK_FLAG_WAIT, err);
}

int state_lock_try(const struct sbx *sbx, enum state_lock_kind kind, const char *key,
		   struct sbx_error *err)
{
	return take(sbx, lock_number(kind, key), 0, err);
}

bool state_lock_is_held(const struct sbx *sbx, enum state_lock_kind kind, const char *key)
{
	_cleanup_close_ int fd = open_lock_file(sbx);

	return fd < 0 || lock_is_held(fd, lock_number(kind, key)) != 0;
}
