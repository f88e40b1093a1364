#include "launcher/plan/provider/show.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/masks.h"

enum {
	MAX_SYMLINKS = 40,
};

struct showing {
	const struct view *view;
	enum mount_kind kind;
	const char *source;
	const char *dest;
	struct strv rebuilt;
};

static void add_at(struct showing *showing, enum mount_kind kind, const char *source,
		   const char *path)
{
	_cleanup_free_ char *dest = path_join(showing->dest, path_below(path, showing->source));

	mount_list_add(showing->view->mounts, kind, source, dest);
}

/* Whether another mount stands above where the host's @path would show. */
static bool is_replaced(struct showing *showing, const char *path)
{
	_cleanup_free_ char *inside = path_join(showing->dest, path_below(path, showing->source));

	showing->rebuilt.failed |= !inside;
	STRV_FOREACH(place, &showing->view->taken)
		if (inside && !streq(place, showing->dest) && path_below(place, showing->dest) &&
		    !streq(place, inside) && path_below(inside, place))
			return true;
	return false;
}

/* Also true if that cannot be told. */
static bool holds_masked_name(const struct strv *masks, const char *directory)
{
	_cleanup_strv_ struct strv names = { 0 };

	if (list_names_at(AT_FDCWD, directory, &names) < 0)
		return true;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *path = path_join(directory, name);

		if (!path || masks_cover(masks, path))
			return true;
	}
	return false;
}

/* Whether root is kept out of @directory already. Rebuilding it would open it up. */
static bool is_closed_to_root(const struct showing *showing, const char *directory)
{
	if (showing->kind != MOUNT_PUBLIC || geteuid() != 0)
		return false;

	_cleanup_free_ char *path = strdup(directory);
	struct stat status;

	showing->view->mounts->failed |= !path;
	for (; path && path_below(path, showing->source); *strrchr(path, '/') = '\0')
		if (lstat(path, &status) == 0 && !(status.st_mode & S_IXOTH))
			return true;
	return false;
}

static bool needs_rebuilding(const struct showing *showing, const char *directory)
{
	const struct strv *masks = &showing->view->masks;

	return !masks_cover(masks, directory) && !is_closed_to_root(showing, directory) &&
	       (showing->kind != MOUNT_WRITE || holds_masked_name(masks, directory));
}

/* The deepest directory that exists on the way to @mask. What is missing there stays missing. */
static void note_rebuilt(struct showing *showing, const char *mask)
{
	if (!path_below(mask, showing->source) || is_replaced(showing, mask))
		return;

	_cleanup_free_ char *directory = path_dirname(mask);
	struct stat status;

	while (directory && path_below(directory, showing->source)) {
		if (strv_contains(&showing->rebuilt, directory))
			return;
		if (lstat(directory, &status) == 0 && S_ISDIR(status.st_mode)) {
			if (needs_rebuilding(showing, directory))
				strv_add(&showing->rebuilt, directory);
			return;
		}

		char *parent = path_dirname(directory);
		free(directory);
		directory = parent;
	}
	showing->rebuilt.failed |= !directory;
}

static void add_entry(struct showing *showing, const char *path)
{
	_cleanup_free_ char *target = NULL;
	struct stat status;

	if (masks_cover(&showing->view->masks, path) || strv_contains(&showing->rebuilt, path) ||
	    lstat(path, &status) < 0)
		return;

	if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
		add_at(showing, showing->kind, path, path);
	else if (S_ISLNK(status.st_mode) && read_link_at(AT_FDCWD, path, &target) == 0)
		add_at(showing, MOUNT_SYMLINK, target, path);
}

static void rebuild(struct showing *showing, const char *directory)
{
	_cleanup_strv_ struct strv names = { 0 };

	add_at(showing, MOUNT_EMPTY, NULL, directory);
	showing->view->mounts->failed |= list_names_at(AT_FDCWD, directory, &names) == -ENOMEM;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *path = path_join(directory, name);

		if (path)
			add_entry(showing, path);
		else
			showing->view->mounts->failed = true;
	}
}

/* The host's directories cannot be given a mount point, but a rebuilt one can. */
static void make_room(struct showing *showing, const char *place)
{
	const char *below = path_below(place, showing->dest);
	struct stat status;

	if (!below)
		return;

	_cleanup_free_ char *path = path_join(showing->source, below);
	if (!path)
		showing->rebuilt.failed = true;
	else if (lstat(path, &status) < 0)
		note_rebuilt(showing, path);
}

/* A mount point cannot be renamed, and so cannot take a masked name to where it is not masked. */
static void pin_ancestors(struct showing *showing, const char *directory, struct strv *pinned)
{
	_cleanup_free_ char *path = strdup(directory);
	size_t top = strlen(showing->source);

	pinned->failed |= !path;
	for (char *slash; path && (slash = strrchr(path, '/')) && (size_t)(slash - path) > top;) {
		*slash = '\0';
		if (strv_contains(&showing->rebuilt, path) || strv_contains(pinned, path))
			return;
		strv_add(pinned, path);
		add_at(showing, showing->kind, path, path);
	}
}

void show_masked(const struct view *view, enum mount_kind kind, const char *source,
		 const char *dest)
{
	struct showing showing = { view, kind, source, dest, { 0 } };
	const char *state_dir = view->spec->state_dir;
	_cleanup_strv_ struct strv pinned = { 0 };

	if (masks_cover(&view->masks, source))
		return;

	STRV_FOREACH(mask, &view->masks)
		if (!streq(mask, state_dir))
			note_rebuilt(&showing, mask);
	if (kind != MOUNT_WRITE) {
		STRV_FOREACH(socket, &view->sockets)
			note_rebuilt(&showing, socket);
		STRV_FOREACH(place, &view->taken)
			make_room(&showing, place);
	}

	if (!strv_contains(&showing.rebuilt, source))
		mount_list_add(view->mounts, kind, source, dest);
	STRV_FOREACH(directory, &showing.rebuilt) {
		rebuild(&showing, directory);
		if (kind == MOUNT_WRITE)
			pin_ancestors(&showing, directory, &pinned);
	}
	if (path_below(state_dir, source) && !is_replaced(&showing, state_dir))
		add_at(&showing, MOUNT_EMPTY, NULL, state_dir);

	view->mounts->failed |= showing.rebuilt.failed || pinned.failed;
	strv_clear(&showing.rebuilt);
}

bool view_shows(const struct view *view, const char *path)
{
	const struct mount_entry *holder = mount_list_holder(view->mounts, path);

	if (!holder || holder->kind == MOUNT_EMPTY)
		return false;
	/* The private home and /tmp have room for more. */
	return !mount_is_private(holder, view->spec->state_dir) ||
	       path_below(path, policy_workspace_path(view->spec->policy));
}

bool view_distrusts(const struct view *view, const char *path)
{
	const struct policy *policy = view->spec->policy;

	return path_below_any(path, &policy->writes) ||
	       (policy->base && path_below(path, policy->base));
}

static int follow_name(struct buffer *done, const char *name, symlink_reader *reader, void *data,
		       char **ret_target)
{
	size_t parent = done->size;

	if (streq(name, "."))
		return 0;
	if (streq(name, "..")) {
		const char *slash = parent > 0 ? strrchr(done->data, '/') : NULL;

		buffer_truncate(done, slash ? (size_t)(slash - done->data) : 0);
		return 0;
	}

	int r = buffer_printf(done, "/%s", name);
	if (r == 0)
		r = reader(data, done->data, ret_target);
	if (r == 0 && *ret_target)
		buffer_truncate(done, (*ret_target)[0] == '/' ? 0 : parent);
	return r;
}

int follow_symlinks(const char *path, symlink_reader *reader, void *data, char **ret)
{
	_cleanup_buffer_ struct buffer done = { 0 };
	_cleanup_free_ char *text = strdup(path);
	int r = text ? 0 : -ENOMEM, symlinks = 0;

	for (char *rest = text; r == 0 && rest;) {
		_cleanup_free_ char *target = NULL;
		const char *name = strsep(&rest, "/");

		r = *name ? follow_name(&done, name, reader, data, &target) : 0;
		if (r < 0 || !target)
			continue;

		rest = path_join(target, rest ? rest : "");
		free(text);
		text = rest;
		r = !text ? -ENOMEM : ++symlinks > MAX_SYMLINKS ? -ELOOP : 0;
	}

	if (r == 0 && done.size == 0)
		r = buffer_append_string(&done, "/");
	if (r == 0)
		*ret = buffer_take(&done);
	return r;
}

static int show_if_symlink(void *data, const char *path, char **ret_target)
{
	struct view *view = data;

	if (masks_cover(&view->masks, path))
		return -EPERM;

	int r = read_link_at(AT_FDCWD, path, ret_target);
	if (r < 0)
		return r == -EINVAL ? 0 : r;
	if (view_distrusts(view, path))
		return -EPERM;

	if (!view_shows(view, path))
		mount_list_add(view->mounts, MOUNT_SYMLINK, *ret_target, path);
	return 0;
}

char *view_follow(struct view *view, const char *path)
{
	char *resolved = NULL;

	if (follow_symlinks(path, show_if_symlink, view, &resolved) == -ENOMEM)
		view->mounts->failed = true;
	return resolved;
}

void view_show(struct view *view, const char *path)
{
	if (!path_below(view->home, path) && !view_shows(view, path))
		show_masked(view, MOUNT_READ, path, path);
}
