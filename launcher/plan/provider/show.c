#include "launcher/plan/provider/show.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/masks.h"

enum {
	MAX_SYMLINKS = 40,
};

/* The state of one show_masked(). */
struct masked_mount {
	const struct mount_planner *planner;
	enum mount_kind kind;
	const char *source;
	const char *dest;
	struct strv rebuilt;
};

static void add_at(struct masked_mount *masked, enum mount_kind kind, const char *source,
		   const char *path)
{
	_cleanup_free_ char *dest = path_join(masked->dest, path_below(path, masked->source));

	mount_list_add(masked->planner->mounts, kind, source, dest);
}

/* Whether the host's @path would show below a reserved path, and so be covered anyway. */
static bool is_replaced(struct masked_mount *masked, const char *path)
{
	_cleanup_free_ char *inside = path_join(masked->dest, path_below(path, masked->source));

	masked->rebuilt.failed |= !inside;
	STRV_FOREACH(reserved, &masked->planner->reserved)
		if (inside && !streq(reserved, masked->dest) &&
		    path_below(reserved, masked->dest) && !streq(reserved, inside) &&
		    path_below(inside, reserved))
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
static bool is_closed_to_root(const struct masked_mount *masked, const char *directory)
{
	if (masked->kind != MOUNT_PUBLIC || geteuid() != 0)
		return false;

	_cleanup_free_ char *path = strdup(directory);
	struct stat status;

	masked->planner->mounts->failed |= !path;
	for (; path && path_below(path, masked->source); *strrchr(path, '/') = '\0')
		if (lstat(path, &status) == 0 && !(status.st_mode & S_IXOTH))
			return true;
	return false;
}

static bool needs_rebuilding(const struct masked_mount *masked, const char *directory)
{
	const struct strv *masks = &masked->planner->masks;

	return !masks_cover(masks, directory) && !is_closed_to_root(masked, directory) &&
	       (masked->kind != MOUNT_WRITE || holds_masked_name(masks, directory));
}

/* Marks for rebuilding the deepest directory that exists on the way to @mask. */
static void mark_for_rebuilding(struct masked_mount *masked, const char *mask)
{
	if (!path_below(mask, masked->source) || is_replaced(masked, mask))
		return;

	_cleanup_free_ char *directory = path_dirname(mask);
	struct stat status;

	while (directory && path_below(directory, masked->source)) {
		if (strv_contains(&masked->rebuilt, directory))
			return;
		if (lstat(directory, &status) == 0 && S_ISDIR(status.st_mode)) {
			if (needs_rebuilding(masked, directory))
				strv_add(&masked->rebuilt, directory);
			return;
		}

		char *parent = path_dirname(directory);
		free(directory);
		directory = parent;
	}
	masked->rebuilt.failed |= !directory;
}

static bool is_overlaid(const struct masked_mount *masked, const char *path)
{
	const struct mount_entry *mount = mount_list_innermost(masked->planner->mounts, path);

	return mount && mount_is_overlay(mount) && streq(mount->dest, path) &&
	       streq(masked->source, masked->dest);
}

static void add_entry(struct masked_mount *masked, const char *path)
{
	_cleanup_free_ char *target = NULL;
	struct stat status;

	if (masks_cover(&masked->planner->masks, path) || strv_contains(&masked->rebuilt, path) ||
	    is_overlaid(masked, path) || lstat(path, &status) < 0)
		return;

	if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
		add_at(masked, masked->kind, path, path);
	else if (S_ISLNK(status.st_mode) && read_link_at(AT_FDCWD, path, &target) == 0)
		add_at(masked, MOUNT_SYMLINK, target, path);
}

static void rebuild(struct masked_mount *masked, const char *directory)
{
	_cleanup_strv_ struct strv names = { 0 };

	add_at(masked, MOUNT_EMPTY, NULL, directory);
	masked->planner->mounts->failed |= list_names_at(AT_FDCWD, directory, &names) == -ENOMEM;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *path = path_join(directory, name);

		if (path)
			add_entry(masked, path);
		else
			masked->planner->mounts->failed = true;
	}
}

/* A missing mount point cannot be created in the host's directory, but can in a rebuilt one. */
static void make_room(struct masked_mount *masked, const char *reserved)
{
	const char *below = path_below(reserved, masked->dest);
	struct stat status;

	if (!below)
		return;

	_cleanup_free_ char *path = path_join(masked->source, below);
	if (!path)
		masked->rebuilt.failed = true;
	else if (lstat(path, &status) < 0)
		mark_for_rebuilding(masked, path);
}

/* Makes each ancestor a mount point, so that no rename moves a masked file out of its mask. */
static void pin_ancestors(struct masked_mount *masked, const char *directory, struct strv *pinned)
{
	_cleanup_free_ char *path = strdup(directory);
	size_t top = strlen(masked->source);

	pinned->failed |= !path;
	for (char *slash; path && (slash = strrchr(path, '/')) && (size_t)(slash - path) > top;) {
		*slash = '\0';
		if (strv_contains(&masked->rebuilt, path) || strv_contains(pinned, path))
			return;
		strv_add(pinned, path);
		add_at(masked, masked->kind, path, path);
	}
}

void show_masked(const struct mount_planner *planner, enum mount_kind kind, const char *source,
		 const char *dest)
{
	struct masked_mount masked = { planner, kind, source, dest, { 0 } };
	const char *state_dir = planner->spec->state_dir;
	_cleanup_strv_ struct strv pinned = { 0 };

	if (masks_cover(&planner->masks, source))
		return;

	STRV_FOREACH(mask, &planner->masks)
		if (path_below(mask, source) && !streq(mask, state_dir))
			mark_for_rebuilding(&masked, mask);
	if (kind != MOUNT_WRITE) {
		STRV_FOREACH(socket, &planner->sockets)
			mark_for_rebuilding(&masked, socket);
		STRV_FOREACH(reserved, &planner->reserved)
			make_room(&masked, reserved);
	}

	if (!strv_contains(&masked.rebuilt, source))
		mount_list_add(planner->mounts, kind, source, dest);
	STRV_FOREACH(directory, &masked.rebuilt) {
		rebuild(&masked, directory);
		if (kind == MOUNT_WRITE)
			pin_ancestors(&masked, directory, &pinned);
	}
	if (path_below(state_dir, source) && !is_replaced(&masked, state_dir))
		add_at(&masked, MOUNT_EMPTY, NULL, state_dir);

	planner->mounts->failed |= masked.rebuilt.failed || pinned.failed;
	strv_clear(&masked.rebuilt);
}

bool planner_shows(const struct mount_planner *planner, const char *path)
{
	const struct mount_entry *mount = mount_list_innermost(planner->mounts, path);

	if (!mount || mount->kind == MOUNT_EMPTY)
		return false;
	/* The private home and /tmp have room for more. */
	return !mount_is_private(mount, planner->spec->state_dir) ||
	       path_below(path, policy_workspace_path(planner->spec->policy));
}

bool sandbox_could_write(const struct mount_planner *planner, const char *path)
{
	const struct policy *policy = planner->spec->policy;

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
	struct mount_planner *planner = data;

	int r = read_link_at(AT_FDCWD, path, ret_target);
	if (r < 0)
		return r == -EINVAL ? 0 : r;
	if (masks_cover(&planner->masks, path) || sandbox_could_write(planner, path))
		return -EPERM;

	if (!planner_shows(planner, path))
		mount_list_add(planner->mounts, MOUNT_SYMLINK, *ret_target, path);
	return 0;
}

char *resolve_and_show_links(struct mount_planner *planner, const char *path)
{
	char *resolved = NULL;

	if (follow_symlinks(path, show_if_symlink, planner, &resolved) == -ENOMEM)
		planner->mounts->failed = true;
	/* A mask covers all that is below it, so the directories on the way need no check. */
	if (resolved && masks_cover(&planner->masks, resolved))
		free(TAKE_PTR(resolved));
	return resolved;
}

void show_read_only(struct mount_planner *planner, const char *path)
{
	if (!path_below(planner->home, path) && !planner_shows(planner, path))
		show_masked(planner, MOUNT_READ, path, path);
}
