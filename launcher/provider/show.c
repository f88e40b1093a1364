#include "launcher/provider/show.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/provider/masks.h"

enum {
	MAX_SYMLINKS = 40,
};

struct showing {
	struct mount_list *mounts;
	const struct strv *masks;
	enum mount_kind kind;
	const char *source;
	const char *dest;
	struct strv rebuilt;
};

static void add_at(struct showing *showing, enum mount_kind kind, const char *source,
		   const char *path)
{
	_cleanup_free_ char *dest = path_join(showing->dest, path_below(path, showing->source));

	mount_list_add(showing->mounts, kind, source, dest);
}

/* The deepest directory that exists on the way to @mask. What is missing there stays missing. */
static void note_rebuilt(struct showing *showing, const char *mask)
{
	_cleanup_free_ char *directory = path_dirname(mask);
	struct stat status;

	while (directory && path_below(directory, showing->source)) {
		if (strv_contains(&showing->rebuilt, directory))
			return;
		if (lstat(directory, &status) == 0 && S_ISDIR(status.st_mode)) {
			if (!masks_cover(showing->masks, directory))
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

	if (masks_cover(showing->masks, path) || strv_contains(&showing->rebuilt, path) ||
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
	showing->mounts->failed |= list_names_at(AT_FDCWD, directory, &names) == -ENOMEM;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *path = path_join(directory, name);

		if (path)
			add_entry(showing, path);
		else
			showing->mounts->failed = true;
	}
}

void show_masked(struct mount_list *mounts, const struct strv *masks, const char *state_dir,
		 enum mount_kind kind, const char *source, const char *dest)
{
	struct showing showing = { mounts, masks, kind, source, dest, { 0 } };

	if (masks_cover(masks, source))
		return;

	STRV_FOREACH(mask, masks)
		if (path_below(mask, source) && !(state_dir && streq(mask, state_dir)))
			note_rebuilt(&showing, mask);

	if (!strv_contains(&showing.rebuilt, source))
		mount_list_add(mounts, kind, source, dest);
	STRV_FOREACH(directory, &showing.rebuilt)
		rebuild(&showing, directory);
	if (state_dir && path_below(state_dir, source))
		add_at(&showing, MOUNT_EMPTY, NULL, state_dir);

	mounts->failed |= showing.rebuilt.failed;
	strv_clear(&showing.rebuilt);
}

bool view_shows(const struct view *view, const char *path)
{
	const struct mount_entry *holder = mount_list_holder(view->mounts, path);

	if (!holder || holder->kind == MOUNT_EMPTY)
		return false;
	/* The private home and /tmp have room for more. */
	return holder->kind != MOUNT_WRITE || !path_below(holder->source, view->spec->state_dir) ||
	       path_below(path, policy_workspace_path(view->spec->policy));
}

bool view_distrusts(const struct view *view, const char *path)
{
	const struct policy *policy = view->spec->policy;

	STRV_FOREACH(writable, &policy->writes)
		if (path_below(path, writable))
			return true;
	return policy->base && path_below(path, policy->base);
}

/* Appends one name to @done, or if that is a symlink gives what is to be walked in its place. */
static int follow_name(struct view *view, struct buffer *done, const char *name, char **ret_target)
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
	if (r < 0)
		return r;
	if (masks_cover(&view->masks, done->data))
		return -EPERM;

	r = read_link_at(AT_FDCWD, done->data, ret_target);
	if (r < 0)
		return r == -EINVAL ? 0 : r;
	if (view_distrusts(view, done->data))
		return -EPERM;

	if (!view_shows(view, done->data))
		mount_list_add(view->mounts, MOUNT_SYMLINK, *ret_target, done->data);
	buffer_truncate(done, (*ret_target)[0] == '/' ? 0 : parent);
	return 0;
}

char *view_follow(struct view *view, const char *path)
{
	_cleanup_buffer_ struct buffer done = { 0 };
	_cleanup_free_ char *text = strdup(path);
	int r = text ? 0 : -ENOMEM, symlinks = 0;

	for (char *rest = text; r == 0 && rest;) {
		_cleanup_free_ char *target = NULL;
		const char *name = strsep(&rest, "/");

		r = *name ? follow_name(view, &done, name, &target) : 0;
		if (r < 0 || !target)
			continue;

		rest = path_join(target, rest ? rest : "");
		free(text);
		text = rest;
		r = !text ? -ENOMEM : ++symlinks > MAX_SYMLINKS ? -ELOOP : 0;
	}

	if (r == 0 && done.size == 0)
		r = buffer_append_string(&done, "/");
	view->mounts->failed |= r == -ENOMEM;
	return r < 0 ? NULL : buffer_take(&done);
}

void view_show(struct view *view, const char *path)
{
	if (!path_below(view->home, path) && !view_shows(view, path))
		show_masked(view->mounts, &view->masks, view->spec->state_dir, MOUNT_READ, path,
			    path);
}
