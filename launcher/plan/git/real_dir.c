/*
 * Showing the real git directory where the workspace does not hold it: for a linked work tree, a
 * submodule, a base below the root, and alternates. It is put together from the entries that
 * reading needs, so hooks, other work trees and whatever else tools leave there stay out.
 */
#include <fcntl.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/git/credentials.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/query.h"
#include "launcher/plan/git/git_mounts.h"

enum {
	/* Of directories below "modules": a submodule's name may hold slashes, and they nest. */
	MAX_MODULE_DEPTH = 32,
	REFLOG_SIZE_MAX = 256 << 20,
};

enum entry_owner {
	OF_REPOSITORY = 1 << 0,
	OF_WORK_TREE = 1 << 1,
	OF_BOTH = OF_REPOSITORY | OF_WORK_TREE,
};

static const struct {
	const char *name; /* a "." at its end stands for any suffix */
	unsigned owner;
} shown_entries[] = {
	{ "HEAD", OF_BOTH },
	{ "logs", OF_BOTH },
	{ "refs", OF_BOTH },
	{ "reftable", OF_BOTH },
	{ "info", OF_BOTH },
	{ "config", OF_REPOSITORY },
	{ "objects", OF_REPOSITORY },
	{ "packed-refs", OF_REPOSITORY },
	{ "shallow", OF_REPOSITORY },
	{ "commondir", OF_WORK_TREE },
	{ "config.worktree", OF_WORK_TREE },
	{ "gitdir", OF_WORK_TREE },
	{ "index", OF_WORK_TREE },
	{ "sharedindex.", OF_WORK_TREE },
	{ "CHERRY_PICK_HEAD", OF_WORK_TREE },
	{ "MERGE_HEAD", OF_WORK_TREE },
	{ "ORIG_HEAD", OF_WORK_TREE },
	{ "REBASE_HEAD", OF_WORK_TREE },
	{ "REVERT_HEAD", OF_WORK_TREE },
	{ "rebase-apply", OF_WORK_TREE },
	{ "rebase-merge", OF_WORK_TREE },
};

static bool is_shown(const char *name, unsigned owners)
{
	for (size_t i = 0; i < ARRAY_SIZE(shown_entries); i++) {
		const char *rest = text_after(name, shown_entries[i].name);

		if (rest && (!*rest || rest[-1] == '.'))
			return shown_entries[i].owner & owners;
	}
	return false;
}

static int show_config(const char *git_dir, const char *name, const char *path,
		       struct mount_list *mounts)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_buffer_ struct buffer stripped = { 0 };

	int r = git_file_read(git_dir, name, GIT_FILE_NO_LINKS, &text);
	if (r <= 0)
		return r;

	r = credentials_strip(text.data, text.size, &stripped);
	return r < 0 ? r
		     : mount_list_add(mounts, MOUNT_TEXT, stripped.size ? stripped.data : "", path);
}

/* A directory that has gone, or is closed to us, has no names. */
static int list_directory(const char *directory, struct strv *out)
{
	int r = list_names_at(AT_FDCWD, directory, out);

	strv_sort(out);
	return r == -ENOENT || r == -ENOTDIR || r == -ELOOP || r == -EACCES ? 0 : r;
}

static int cover_reflog(const char *directory, const char *name, const char *path,
			struct mount_list *mounts)
{
	_cleanup_buffer_ struct buffer text = { 0 }, stripped = { 0 };
	_cleanup_close_ int fd = git_file_open(directory, name, GIT_FILE_NO_LINKS);

	if (fd < 0)
		return fd == -ENOENT || fd == -EACCES ? 0 : fd;

	int r = read_all(fd, REFLOG_SIZE_MAX, &text);
	if (r >= 0)
		r = credentials_strip_reflog(text.data, text.size, &stripped);
	if (r < 0 || stripped.size == text.size)
		return r;
	return mount_list_add(mounts, MOUNT_TEXT, stripped.size ? stripped.data : "", path);
}

/* Puts a stripped copy over each reflog at or below @name that holds a credential. */
static int cover_reflogs(const char *directory, const char *name, struct mount_list *mounts)
{
	_cleanup_free_ char *path = path_join(directory, name);
	_cleanup_strv_ struct strv names = { 0 };

	if (!path)
		return -ENOMEM;
	if (git_file_type(directory, name, GIT_FILE_NO_LINKS) != S_IFDIR)
		return cover_reflog(directory, name, path, mounts);

	int r = list_directory(path, &names);
	STRV_FOREACH(entry, &names)
		if (r >= 0)
			r = cover_reflogs(path, entry, mounts);
	return r;
}

/* @index, unless NULL, is the host file to show as the index. */
static int show_entry(const char *git_dir, const char *name, const char *index,
		      struct mount_list *mounts)
{
	mode_t type = git_file_type(git_dir, name, GIT_FILE_NO_LINKS);
	_cleanup_free_ char *path = path_join(git_dir, name);

	if (!path)
		return -ENOMEM;
	if (type != S_IFREG && type != S_IFDIR)
		return 0;
	if (credentials_in_git_path(name))
		return show_config(git_dir, name, path, mounts);

	int r = mount_list_add(mounts, MOUNT_READ, index && streq(name, "index") ? index : path,
			       path);
	return r >= 0 && streq(name, "logs") ? cover_reflogs(git_dir, name, mounts) : r;
}

static int show_git_dir(const char *git_dir, unsigned owners, const char *index,
			struct mount_list *mounts)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = list_directory(git_dir, &names);
	STRV_FOREACH(name, &names)
		if (r >= 0 && is_shown(name, owners))
			r = show_entry(git_dir, name, index, mounts);
	return r;
}

static int show_modules(const char *parent, const char *name, unsigned depth,
			struct mount_list *mounts)
{
	_cleanup_free_ char *directory = path_join(parent, name);
	_cleanup_strv_ struct strv names = { 0 };

	if (!directory)
		return -ENOMEM;
	if (depth == MAX_MODULE_DEPTH || git_file_type(parent, name, GIT_FILE_NO_LINKS) != S_IFDIR)
		return 0;
	if (depth == 0)
		mount_list_add(mounts, MOUNT_EMPTY, NULL, directory);

	if (is_git_directory(directory)) {
		int r = show_git_dir(directory, OF_BOTH, NULL, mounts);

		return r < 0 ? r : show_modules(directory, "modules", depth + 1, mounts);
	}

	int r = list_directory(directory, &names);
	STRV_FOREACH(entry, &names)
		if (r >= 0)
			r = show_modules(directory, entry, depth + 1, mounts);
	return r;
}

int real_dir_plan_modules(const struct repository *repository, struct mount_list *mounts)
{
	return show_modules(repository->git_dir, "modules", 0, mounts);
}

/* Above a partial base, the workspace does not hold the .git that leads to the git directory. */
static int show_dot_git(const struct repository *repository, struct mount_list *mounts)
{
	_cleanup_free_ char *path = path_join(repository->work_tree, ".git");
	_cleanup_free_ char *text = text_format("gitdir: %s\n", repository->git_dir);

	if (!path || !text)
		return -ENOMEM;
	return streq(path, repository->git_dir) ? 0
						: mount_list_add(mounts, MOUNT_TEXT, text, path);
}

static int show_repository(const struct sandbox_spec *spec, const char *index,
			   struct mount_list *mounts)
{
	const struct repository *repository = spec->repository;
	bool linked = !streq(repository->git_dir, repository->common_dir);
	int r = git_base_is_partial(spec) ? show_dot_git(repository, mounts) : 0;

	mount_list_add(mounts, MOUNT_EMPTY, NULL, repository->common_dir);
	if (r >= 0 && linked)
		r = show_git_dir(repository->common_dir, OF_REPOSITORY, NULL, mounts);
	if (r >= 0)
		r = show_git_dir(repository->git_dir, linked ? OF_WORK_TREE : OF_BOTH, index,
				 mounts);
	return r < 0 ? r : real_dir_plan_modules(repository, mounts);
}

static void show_objects_at(const char *source, const char *dest, const char *workspace,
			    struct mount_list *mounts)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (streq(mounts->entries[i].dest, dest))
			return;
	if (!path_overlaps(dest, workspace))
		mount_list_add(mounts, MOUNT_READ, source, dest);
}

int real_dir_plan(const struct sandbox_spec *spec, struct mount_list *mounts, struct sbx_error *err)
{
	const char *workspace = spec->policy->base;
	const char *common_dir = spec->repository->common_dir;
	_cleanup_strv_ struct strv objects = { 0 };
	_cleanup_strv_ struct strv spellings = { 0 };
	_cleanup_free_ char *index = NULL;

	int r = git_index_copy_path(spec, &index);
	if (r >= 0 && !path_below(common_dir, workspace))
		r = show_repository(spec, index, mounts);
	else if (r > 0)
		r = show_entry(spec->repository->git_dir, "index", index, mounts);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", common_dir);

	r = repository_object_dirs(spec->repository, &objects, &spellings, err);
	for (size_t i = 0; r >= 0 && i < objects.count; i++) {
		show_objects_at(objects.items[i], objects.items[i], workspace, mounts);
		show_objects_at(objects.items[i], spellings.items[i], workspace, mounts);
	}
	return r;
}
