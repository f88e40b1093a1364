/* Finding the state directory, checking that it is ours alone, and taking its locks. */
#include "launcher/state/state_dir.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/lock.h"
#include "common/text.h"
#include "launcher/host/path.h"
#include "launcher/state/ids.h"
#include "launcher/state/sandbox_rows.h"

enum {
	KEY_BITS = 28,
};

#define CHOOSE_ANOTHER "set SBX_STATE_DIR to a directory of your own"

static int open_or_create(struct sbx *sbx, const char *path, struct sbx_error *err)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

	sbx->state_fd = open(path, flags);
	if (sbx->state_fd < 0 && errno == ENOENT) {
		int r = make_directories(path, 0700);
		if (r < 0)
			return error_errno(err, r, "cannot create the state directory '%s'", path);
		sbx->state_fd = open(path, flags);
	}
	if (sbx->state_fd >= 0)
		sbx->state_dir = realpath(path, NULL);
	if (sbx->state_dir)
		return 0;

	int r = negative_errno();
	if (r == -ENOTDIR)
		return error_set(err, r,
				 "the state directory '%s' is not a directory; " CHOOSE_ANOTHER,
				 path);
	return error_errno(err, r, "cannot open the state directory '%s'", path);
}

/* Returns its mode. Whoever else can write there can choose the policy of our sandboxes. */
static int check_ownership(const struct sbx *sbx, struct sbx_error *err)
{
	struct stat st;

	if (fstat(sbx->state_fd, &st) < 0)
		return error_errno(err, negative_errno(), "cannot look at '%s'", sbx->state_dir);
	if (st.st_uid != geteuid())
		return error_set(err, -EACCES,
				 "the state directory '%s' belongs to uid %u; " CHOOSE_ANOTHER,
				 sbx->state_dir, (unsigned)st.st_uid);
	if ((st.st_mode & S_ISVTX) || streq(sbx->state_dir, "/"))
		return error_set(
			err, -EACCES,
			"the state directory '%s' is one that all users need; " CHOOSE_ANOTHER,
			sbx->state_dir);
	return (int)(st.st_mode & 0777);
}

int state_dir_open(struct sbx *sbx, const char *path, struct sbx_error *err)
{
	_cleanup_free_ char *default_path = NULL;
	const char *named = getenv("SBX_STATE_DIR");

	if (!path && named && named[0])
		path = named;
	int r = path ? 0
		     : host_xdg_path("XDG_STATE_HOME", "~/.local/state", "sbx", &default_path, err);
	if (r >= 0)
		r = open_or_create(sbx, path ? path : default_path, err);

	int mode = r < 0 ? r : check_ownership(sbx, err);
	if (mode < 0)
		return mode;

	/* This refuses a newer version, so nothing is written before it. */
	r = store_open(sbx->state_dir, sandbox_rows_rebuild, sbx, &sbx->store, err);
	if (r < 0)
		return r;

	if (mode != 0700 && fchmod(sbx->state_fd, 0700) < 0)
		return error_errno(err, negative_errno(), "cannot make '%s' private",
				   sbx->state_dir);
	sbx->sandboxes_fd = ensure_directory_at(sbx->state_fd, STATE_SANDBOXES, 0700);
	if (sbx->sandboxes_fd < 0)
		return error_errno(err, sbx->sandboxes_fd, "cannot open '%s/" STATE_SANDBOXES "'",
				   sbx->state_dir);
	return 0;
}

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

int state_lock_take(const struct sbx *sbx, enum state_lock_kind kind, const char *key,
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
