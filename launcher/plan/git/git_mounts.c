/* Which git directory a command sees, and where. docs/git.md describes the layouts. */
#include "launcher/plan/git/git_mounts.h"

#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/query.h"
#include "launcher/host/masks.h"

/*
 * A repository above the base is not shown if its work tree holds the home directory: its history
 * would hold what the masks keep out.
 */
int git_shows_real_dir(const struct sandbox_spec *spec, struct sbx_error *err)
{
	const struct repository *repository = spec->repository;
	_cleanup_free_ char *home = NULL;

	if (git_layout_of(spec) != LAYOUT_REAL || !is_git_directory(repository->common_dir))
		return 0;
	if (!git_base_is_partial(spec))
		return 1;

	int r = host_home(&home, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *real_home = realpath(home, NULL);
	return !path_below(real_home ? real_home : home, repository->work_tree) &&
	       !path_below(spec->policy->base, repository->common_dir);
}

static bool is_off_limits(const struct sandbox_spec *spec, const struct strv *masks,
			  const char *source)
{
	if (path_overlaps(source, spec->state_dir))
		return !path_below(source, spec->dir);
	return masks_cover(masks, source);
}

/* The repository chose most of these sources, and could have named a password store's objects. */
static int check_sources(const struct sandbox_spec *spec, const struct strv *masks,
			 const struct mount_list *mounts, size_t first, struct sbx_error *err)
{
	for (size_t i = first; i < mounts->count; i++) {
		const struct mount_entry *entry = &mounts->entries[i];

		if (entry->kind == MOUNT_READ && is_off_limits(spec, masks, entry->source))
			return error_set(err, -EPERM,
					 "the repository uses '%s', which no sandbox may see; "
					 "use --git none",
					 entry->source);
	}
	return 0;
}

/* A submodule's checkout points into the real git directory. A revision has no such checkouts. */
bool git_has_submodules(const struct sandbox_spec *spec)
{
	return spec->policy->base_kind == BASE_DIRECTORY &&
	       git_file_type(spec->repository->git_dir, "modules", GIT_FILE_NO_LINKS) == S_IFDIR;
}

/* The host's "info/alternates" is blanked: it names host paths, and ours lists them all. */
static int plan_objects(const char *source, size_t number, struct mount_list *mounts)
{
	_cleanup_free_ char *dest = text_format(GIT_INSIDE_OBJECTS, number);
	_cleanup_free_ char *alternates = dest ? path_join(dest, "info/alternates") : NULL;

	if (!alternates)
		return -ENOMEM;

	int r = mount_list_add(mounts, MOUNT_READ, source, dest);
	if (git_file_type(source, "info/alternates", GIT_FILE_NO_LINKS) == S_IFREG)
		r = mount_list_add(mounts, MOUNT_TEXT, "", alternates);
	return r;
}

static int own_dir_plan(const struct sandbox_spec *spec, struct mount_list *mounts,
			struct sbx_error *err)
{
	_cleanup_free_ char *own = git_state_path(spec, GIT_OWN_DIR);
	_cleanup_free_ char *inside = git_own_dir_inside(spec);
	_cleanup_strv_ struct strv objects = { 0 };

	if (!own || !inside)
		return error_oom(err);
	mount_list_add(mounts, spec->policy->git == GIT_PRIVATE ? MOUNT_WRITE : MOUNT_READ, own,
		       inside);
	if (!is_git_directory(spec->repository->common_dir))
		return 0;

	int r = repository_object_dirs(spec->repository, &objects, NULL, err);
	if (r < 0)
		return r;
	for (size_t i = 0; r >= 0 && i < objects.count; i++)
		r = plan_objects(objects.items[i], i, mounts);

	if (r >= 0 && git_has_submodules(spec) &&
	    git_file_type(own, "modules", GIT_FILE_NO_LINKS) == S_IFDIR &&
	    (streq(spec->repository->git_dir, inside) ||
	     !path_below(spec->repository->git_dir, spec->policy->base)))
		r = real_dir_plan_modules(spec->repository, mounts);
	return r < 0 ? error_errno(err, r, "cannot read '%s'", spec->repository->git_dir) : 0;
}

int plan_git(const struct sandbox_spec *spec, const struct strv *masks, struct mount_list *mounts,
	     struct strv *env, struct sbx_error *err)
{
	bool own = git_layout_of(spec) == LAYOUT_OWN;

	int r = preferences_plan(spec->repository, mounts, env, err);
	if (r >= 0)
		r = git_shows_real_dir(spec, err);
	if (r < 0 || (r == 0 && !own))
		return r;

	size_t first = mounts->count;
	r = own ? own_dir_plan(spec, mounts, err) : real_dir_plan(spec, mounts, err);
	if (r >= 0)
		r = check_sources(spec, masks, mounts, first, err);
	if (r < 0)
		return r;
	if (git_base_is_partial(spec))
		strv_env_set(env, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
	return mounts->failed || env->failed ? error_oom(err) : 0;
}
