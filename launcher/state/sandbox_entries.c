/* Making the lock file and the directories that every sandbox has. */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/lock.h"
#include "common/path.h"
#include "common/subtree.h"
#include "launcher/state/overlays.h"
#include "launcher/state/sandbox.h"

static int ensure_directory(int dir_fd, const char *name, mode_t mode)
{
	return mkdirat(dir_fd, name, mode) < 0 && errno != EEXIST ? negative_errno() : 0;
}

/* Makes the directory @path: a copy of @from, or empty if that is NULL. */
static int make_directory(const char *path, mode_t mode, const char *from)
{
	if (from)
		return subtree_copy(AT_FDCWD, from, AT_FDCWD, path);
	return ensure_directory(AT_FDCWD, path, mode);
}

static bool has_own_home(const struct sandbox_spec *spec)
{
	return spec && (!spec->policy->home || spec->policy->agent);
}

/* @source, if not NULL, is the sandbox whose contents are copied. */
static int make_home(const struct sandbox_spec *spec, const struct sandbox_spec *source)
{
	int r = spec->policy->home ? make_directories(spec->home_dir, 0700) : 0;
	if (r < 0 || !has_own_home(spec))
		return r;

	_cleanup_free_ char *own = path_join(spec->dir, SANDBOX_HOME);
	_cleanup_free_ char *from =
		has_own_home(source) ? path_join(source->dir, SANDBOX_HOME) : NULL;
	return !own || (has_own_home(source) && !from) ? -ENOMEM : make_directory(own, 0700, from);
}

static int make_native(const struct sandbox_spec *spec, const struct sandbox_spec *source,
		       const char *path)
{
	bool copies = source && strv_contains(&source->policy->natives, path);
	_cleanup_free_ char *from = copies ? sandbox_native_dir(source, path) : NULL;
	_cleanup_free_ char *dir = sandbox_native_dir(spec, path);

	return !dir || (copies && !from) ? -ENOMEM : make_directory(dir, 0755, from);
}

static int make_lock_file(struct sbx_sandbox *sandbox)
{
	_cleanup_close_ int fd = openat(sandbox->dir_fd, SANDBOX_LOCK_FILE,
					O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return negative_errno();
	if (!sandbox->owned)
		return 0;

	sandbox->owner_lock = take_fd(&fd);
	return lock_take(sandbox->owner_lock, SANDBOX_LOCK_OWNER, 0);
}

int sandbox_make_entries(struct sbx_sandbox *sandbox, const struct sandbox_spec *source)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	const struct strv *natives = &spec->policy->natives;

	int r = make_lock_file(sandbox);
	if (r >= 0)
		r = ensure_directory(sandbox->dir_fd, SANDBOX_MOUNT_POINT, 0700);
	if (r >= 0)
		r = ensure_directory(sandbox->dir_fd, SANDBOX_TMP, 0777 | S_ISVTX);
	if (r >= 0 && natives->count > 0)
		r = ensure_directory(sandbox->dir_fd, SANDBOX_NATIVE, 0700);
	for (size_t i = 0; r >= 0 && i < natives->count; i++)
		r = make_native(spec, source, natives->items[i]);
	if (r >= 0 && source)
		r = overlays_copy(source, spec);
	return r < 0 ? r : make_home(spec, source);
}
