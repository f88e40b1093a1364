/* Where a repository keeps its objects, and opening a commit from them. */
#include <sys/stat.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/settings.h"

enum {
	MAX_OBJECT_DIRS = 64,
};

/* A sandbox gets to read these, so a repository must not be able to name just any directory. */
static bool holds_objects(const char *directory)
{
	return streq(path_basename(directory), "objects") ||
	       (git_file_type(directory, "pack", GIT_FILE_NO_LINKS) == S_IFDIR &&
		git_file_type(directory, "info", GIT_FILE_NO_LINKS) == S_IFDIR);
}

/* Leaves out what is missing or listed already, as git does. 0 or -ENOMEM. */
static int add_object_dir(const char *from, const char *path, struct strv *real,
			  struct strv *spellings)
{
	_cleanup_free_ char *resolved = git_real_path_from(from, path);

	if (!resolved)
		return errno == ENOMEM ? -ENOMEM : 0;
	if (!holds_objects(resolved) || strv_contains(real, resolved))
		return 0;
	if (strv_add(real, resolved) < 0)
		return -ENOMEM;
	return strv_add_owned(spellings, git_path_from(from, path));
}

static int add_alternates(const char *directory, struct strv *real, struct strv *spellings)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_strv_ struct strv lines = { 0 };

	int r = git_file_read(directory, "info/alternates", GIT_FILE_FOLLOW, &text);
	if (r <= 0)
		return r;

	r = strv_split(&lines, text.data, '\n');
	STRV_FOREACH(line, &lines)
		if (r >= 0 && line[0] != '#' && real->count <= MAX_OBJECT_DIRS)
			r = add_object_dir(directory, line, real, spellings);
	return r;
}

int repository_object_dirs(const struct repository *repository, struct strv *out,
			   struct strv *spellings, struct sbx_error *err)
{
	_cleanup_strv_ struct strv real = { 0 };
	_cleanup_strv_ struct strv spelled = { 0 };

	int r = add_object_dir(repository->common_dir, "objects", &real, &spelled);
	for (size_t i = 0; r >= 0 && i < real.count; i++)
		r = add_alternates(real.items[i], &real, &spelled);
	if (r < 0)
		return error_errno(err, r, "cannot list the objects of '%s'",
				   repository->common_dir);
	if (real.count == 0)
		return error_set(err, -ENOENT,
				 "the repository '%s' is gone, or has no objects; put it back",
				 repository->common_dir);
	if (real.count > MAX_OBJECT_DIRS)
		return error_set(err, -E2BIG,
				 "'%s' has more than %d object directories; run git repack -a",
				 repository->common_dir, MAX_OBJECT_DIRS);

	if (strv_extend(out, strv_items(&real)) < 0 ||
	    (spellings && strv_extend(spellings, strv_items(&spelled)) < 0))
		return error_oom(err);
	return 0;
}

static int find_lfs_dir(const struct repository *repository, char **ret, struct sbx_error *err)
{
	_cleanup_settings_ struct settings settings = { 0 };
	_cleanup_free_ char *storage = NULL;

	int r = settings_load(repository, SETTINGS_ALL, &settings, err);
	if (r < 0)
		return r;
	if (settings_path(&settings, "lfs.storage", NULL, &storage) < 0)
		return error_oom(err);

	_cleanup_free_ char *objects = path_join(storage ? storage : "lfs", "objects");
	char *path = objects ? git_path_from(repository->common_dir, objects) : NULL;
	if (!path)
		return error_oom(err);
	*ret = path;
	return 0;
}

int repository_revision_dirs(const struct repository *repository, struct strv *out,
			     struct sbx_error *err)
{
	_cleanup_free_ char *lfs_dir = NULL;

	int r = repository_object_dirs(repository, out, NULL, err);
	if (r >= 0)
		r = find_lfs_dir(repository, &lfs_dir, err);
	if (r < 0)
		return r;
	if (git_file_type(lfs_dir, ".", GIT_FILE_FOLLOW) == S_IFDIR && strv_add(out, lfs_dir) < 0)
		return error_oom(err);
	return 0;
}

int repository_describe_revision(const struct repository *repository, const char *base,
				 const char *commit, struct revision *out, struct sbx_error *err)
{
	if (!repository || (!commit && !repository->commit))
		return error_set(err, -EINVAL, "'%s' has no revision to open", base);

	int r = repository_object_dirs(repository, &out->object_dirs, NULL, err);
	if (r >= 0)
		r = find_lfs_dir(repository, &out->lfs_dir, err);
	if (r >= 0 && commit)
		r = repository_checkout_settings(repository, &out->checkout, err);
	if (r < 0)
		return r;

	out->source = (struct revision_source){
		.commit = commit ? commit : repository->commit,
		.directory = repository_prefix(repository, base),
		.object_dirs = &out->object_dirs,
		.lfs_dir = out->lfs_dir,
		.checkout = commit ? &out->checkout : &repository->checkout,
	};
	return 0;
}

void revision_clear(struct revision *revision)
{
	strv_clear(&revision->object_dirs);
	free(revision->lfs_dir);
	free(revision->checkout.global_attributes);
	free(revision->checkout.local_attributes);
	*revision = (struct revision){ 0 };
}

int repository_open_revision(const struct repository *repository, const char *base,
			     const char *commit, struct base **ret, struct sbx_error *err)
{
	_cleanup_(revision_clear) struct revision revision = { 0 };
	const struct git_module *module = NULL;

	int r = repository_describe_revision(repository, base, commit, &revision, err);
	if (r >= 0)
		r = git_module_load(&module, err);
	return r < 0 ? r : module->open_revision(&revision.source, ret, err);
}
