/* Finding the repository that holds a directory. Every run comes through here. */
#include <sys/stat.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/repository.h"

static bool has_head(const char *git_dir)
{
	mode_t type = git_file_type(git_dir, "HEAD", GIT_FILE_NO_LINKS);

	return type == S_IFREG || type == S_IFLNK;
}

static bool has_objects_and_refs(const char *common_dir)
{
	return git_file_type(common_dir, "objects", GIT_FILE_FOLLOW) == S_IFDIR &&
	       git_file_type(common_dir, "refs", GIT_FILE_FOLLOW) == S_IFDIR;
}

bool is_git_directory(const char *directory)
{
	return has_head(directory) && has_objects_and_refs(directory);
}

/* 1 with *@ret set, 0 if @git_dir is no git directory, or a negative errno. */
static int try_git_dir(const char *git_dir, const char *work_tree, struct repository **ret)
{
	if (!has_head(git_dir))
		return 0;

	_cleanup_(repository_freep) struct repository *repository = calloc(1, sizeof(*repository));
	if (!repository)
		return -ENOMEM;

	_cleanup_free_ char *line = NULL;
	int r = git_file_read_line(git_dir, "commondir", &line);
	if (r < 0)
		return r == -ENOMEM ? r : 0;

	repository->common_dir = line ? git_real_path_from(git_dir, line) : strdup(git_dir);
	if (!repository->common_dir)
		return errno == ENOMEM ? -ENOMEM : 0;
	if (!has_objects_and_refs(repository->common_dir))
		return 0;

	repository->git_dir = strdup(git_dir);
	repository->work_tree = work_tree ? strdup(work_tree) : NULL;
	if (!repository->git_dir || (work_tree && !repository->work_tree))
		return -ENOMEM;

	*ret = TAKE_PTR(repository);
	return 1;
}

/* @dot_git is a directory, a symlink to one, or a file that names one. */
static int try_work_tree(const char *directory, const char *dot_git, struct repository **ret)
{
	_cleanup_free_ char *line = NULL;

	int r = git_file_read_line(NULL, dot_git, &line);
	if (r < 0)
		return r;

	const char *target = line ? text_after(line, "gitdir: ") : dot_git;
	if (!target)
		return 0;

	_cleanup_free_ char *git_dir = git_real_path_from(directory, target);
	if (!git_dir)
		return errno == ENOMEM ? -ENOMEM : 0;
	return try_git_dir(git_dir, directory, ret);
}

/* Anyone can leave a .git in /tmp. It must not count for directories that others make there. */
static bool is_trusted_owner(const struct stat *found, const struct stat *start)
{
	return found->st_uid == start->st_uid || found->st_uid == geteuid() || found->st_uid == 0;
}

static int try_directory(const char *directory, bool is_start, const struct stat *start,
			 struct repository **ret)
{
	_cleanup_free_ char *dot_git = path_join(directory, ".git");
	_cleanup_free_ char *head = path_join(directory, "HEAD");
	struct stat found;

	if (!dot_git || !head)
		return -ENOMEM;
	if (lstat(dot_git, &found) == 0 && (is_start || is_trusted_owner(&found, start))) {
		int r = try_work_tree(directory, dot_git, ret);
		if (r != 0)
			return r;
	}

	/* A .git is found from its work tree, one step further up. */
	if (streq(path_basename(directory), ".git") || lstat(head, &found) < 0)
		return 0;
	return is_start || is_trusted_owner(&found, start) ? try_git_dir(directory, NULL, ret) : 0;
}

int repository_discover(const char *directory, struct repository **ret, struct sbx_error *err)
{
	_cleanup_free_ char *current = realpath(directory, NULL);
	struct stat start;
	struct stat status;

	if (!current || stat(current, &start) < 0)
		return error_errno(err, negative_errno(), "cannot open '%s'", directory);

	for (bool is_start = true;; is_start = false) {
		int r = try_directory(current, is_start, &start, ret);
		if (r < 0)
			return error_errno(err, r, "cannot look for a repository in '%s'", current);
		if (r > 0)
			return 0;
		if (streq(current, "/"))
			break;

		char *slash = strrchr(current, '/');
		slash[slash == current] = '\0';
		/* As git does, stay on one file system. */
		if (stat(current, &status) < 0 || status.st_dev != start.st_dev)
			break;
	}

	*ret = NULL;
	return 0;
}
