/* Which index a command finds in the real git directory: the real one, or a copy made for it. */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/plan/git/git_mounts.h"

#define GIT_PENDING_INDEX "pending-index"

/*
 * `git commit -a` and `git commit PATH` stage into a file beside the index, and name it to their
 * hooks. A file anywhere else is another repository's, whose hook has changed directory.
 */
int git_pending_index(const struct repository *repository, char **ret_name)
{
	const char *value = getenv("GIT_INDEX_FILE");

	if (!value || !repository->work_tree)
		return 0;

	_cleanup_free_ char *path = git_real_path_from(repository->work_tree, value);
	if (!path)
		return errno == ENOMEM ? -ENOMEM : 0;

	const char *name = path_below(path, repository->git_dir);
	if (!name || strchr(name, '/') || streq(name, "index") ||
	    git_file_type(repository->git_dir, name, GIT_FILE_NO_LINKS) != S_IFREG)
		return 0;
	return (*ret_name = strdup(name)) ? 1 : -ENOMEM;
}

/* Also true if that cannot be told. */
static bool index_may_be_split(const char *git_dir)
{
	_cleanup_strv_ struct strv names = { 0 };

	if (list_names_at(AT_FDCWD, git_dir, &names) < 0)
		return true;
	STRV_FOREACH(name, &names)
		if (text_after(name, "sharedindex."))
			return true;
	return false;
}

int git_index_copy_path(const struct sandbox_spec *spec, char **ret_path)
{
	const struct policy *policy = spec->policy;
	_cleanup_free_ char *name = NULL;

	int pending = git_pending_index(spec->repository, &name);
	if (pending < 0)
		return pending;

	/* The workspace marks hidden files only in a whole index that it serves itself. */
	const char *git_dir = spec->repository->git_dir;
	bool lacks_marks = policy->hide.count > 0 &&
			   (!path_below(git_dir, policy->base) || index_may_be_split(git_dir));
	if (!pending && !lacks_marks && !git_base_is_partial(spec))
		return 0;

	*ret_path = git_state_path(spec, pending ? GIT_PENDING_INDEX : GIT_PARTIAL_INDEX);
	return *ret_path ? 1 : -ENOMEM;
}

int git_pass_pending_index(const struct sandbox_spec *spec, struct strv *env)
{
	_cleanup_free_ char *name = NULL;

	int r = git_layout_of(spec) == LAYOUT_REAL ? git_pending_index(spec->repository, &name) : 0;
	if (r <= 0)
		return r;

	const char *inside = path_below(spec->repository->git_dir, spec->policy->base);
	_cleanup_free_ char *path = path_join(inside ? inside : spec->repository->git_dir, name);
	return path ? strv_env_set(env, "GIT_INDEX_FILE", path) : -ENOMEM;
}
