/* The paths of a sandbox's git files, on the host and inside, and making their directory. */
#include "launcher/state/git_layout.h"

#include <fcntl.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/host/git/query.h"

enum git_layout git_layout_of(const struct sandbox_spec *spec)
{
	const struct repository *repository = spec->repository;

	if (!repository || repository->foreign || spec->policy->git == GIT_NONE)
		return LAYOUT_NONE;
	if (spec->policy->base_kind == BASE_REVISION || spec->policy->git == GIT_PRIVATE)
		return LAYOUT_OWN;
	return repository->work_tree ? LAYOUT_REAL : LAYOUT_NONE;
}

bool git_is_private(const struct sandbox_spec *spec)
{
	return git_layout_of(spec) == LAYOUT_OWN && spec->policy->git == GIT_PRIVATE;
}

bool git_base_is_partial(const struct sandbox_spec *spec)
{
	return *repository_prefix(spec->repository, spec->policy->base) != '\0';
}

char *git_state_path(const struct sandbox_spec *spec, const char *name)
{
	return text_format("%s/" SANDBOX_GIT "/%s", spec->dir, name);
}

char *git_own_dir_inside(const struct sandbox_spec *spec)
{
	return path_join(git_base_is_partial(spec) ? spec->repository->work_tree
						   : spec->policy->base,
			 ".git");
}

int staging_open(const struct sandbox_spec *spec, struct staging *out, struct sbx_error *err)
{
	_cleanup_free_ char *path = git_state_path(spec, "staging-XXXXXX");

	if (!path)
		return error_oom(err);
	if (!mkdtemp(path))
		return error_errno(err, negative_errno(), "cannot create '%s'", path);
	out->path = TAKE_PTR(path);
	return 0;
}

int staging_create(const struct staging *staging, const char *name)
{
	_cleanup_free_ char *path = path_join(staging->path, name);
	_cleanup_free_ char *parent = path ? path_dirname(path) : NULL;

	int r = parent ? make_directories(parent, 0777) : -ENOMEM;
	if (r < 0)
		return r;

	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	return fd < 0 ? negative_errno() : fd;
}

int staging_write(const struct staging *staging, const char *name, const void *data, size_t size)
{
	_cleanup_close_ int fd = staging_create(staging, name);

	return fd < 0 ? fd : write_all(fd, data, size);
}

void staging_clear(struct staging *staging)
{
	if (staging->path)
		subtree_remove(AT_FDCWD, staging->path, NULL);
	free(TAKE_PTR(staging->path));
}

bool git_needs_state(const struct sandbox_spec *spec)
{
	enum git_layout layout = git_layout_of(spec);

	return spec->policy->base_kind == BASE_REVISION || layout == LAYOUT_OWN ||
	       (layout == LAYOUT_REAL && git_base_is_partial(spec));
}

int sandbox_git_create(const struct sandbox_spec *spec, const struct sandbox_spec *source,
		       struct sbx_error *err)
{
	if (!git_needs_state(spec))
		return 0;

	bool copies = source && git_is_private(source) && git_is_private(spec);
	_cleanup_free_ char *from = copies ? git_state_path(source, GIT_OWN_DIR) : NULL;
	_cleanup_free_ char *state = path_join(spec->dir, SANDBOX_GIT);
	if (!state || (copies && !from))
		return error_oom(err);

	_cleanup_close_ int state_fd = ensure_directory_at(AT_FDCWD, state, 0700);
	int r = state_fd;
	if (r >= 0 && from)
		r = subtree_copy(AT_FDCWD, from, state_fd, GIT_OWN_DIR);
	else if (r >= 0 && git_layout_of(spec) == LAYOUT_OWN)
		r = mkdirat(state_fd, GIT_OWN_DIR, 0700) < 0 ? negative_errno() : 0;
	return r < 0 ? error_errno(err, r, "cannot create '%s'", state) : 0;
}

bool sandbox_git_covers_dot_git(const struct sandbox_spec *spec)
{
	return git_layout_of(spec) == LAYOUT_OWN && !git_base_is_partial(spec);
}
