/* git's part in making a sandbox, and in starting a command in it. docs/git.md has the layouts. */
#include "launcher/plan/git/sandbox_git.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/run.h"
#include "launcher/host/masks.h"
#include "launcher/plan/git/inside.h"

/*
 * The real git directory shows while it is there, and is not one that the base merely happens to
 * lie below: the history of a home directory holds what the masks keep out.
 */
static int shows_real_dir(const struct sandbox_spec *spec, struct sbx_error *err)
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

/* Below a masked place, a base that the user named has its own repository there too. */
static bool is_off_limits(const struct sandbox_spec *spec, const struct strv *masks,
			  const char *source)
{
	if (path_overlaps(source, spec->state_dir))
		return !path_below(source, spec->dir);
	return masks_cover(masks, source) && !masks_cover(masks, spec->policy->base);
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

int sandbox_git_plan(const struct sandbox_spec *spec, const struct strv *masks,
		     struct mount_list *mounts, struct strv *env, struct sbx_error *err)
{
	bool own = git_layout_of(spec) == LAYOUT_OWN;

	int r = preferences_plan(spec->repository, mounts, env, err);
	if (r >= 0)
		r = shows_real_dir(spec, err);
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

/* 1 if the commit is a loose object. Else 0, with what changes when a pack comes or goes. */
static int stamp_packs(const struct strv *object_dirs, const char *commit, struct buffer *out)
{
	STRV_FOREACH(directory, object_dirs) {
		_cleanup_free_ char *loose =
			text_format("%s/%.2s/%s", directory, commit, commit + 2);
		_cleanup_free_ char *packs = path_join(directory, "pack");
		struct stat status;

		if (!loose || !packs)
			return -ENOMEM;
		if (access(loose, F_OK) == 0)
			return 1;
		if (stat(packs, &status) == 0)
			buffer_printf(out, "%jd.%09ld\n", (intmax_t)status.st_ctim.tv_sec,
				      status.st_ctim.tv_nsec);
	}
	return buffer_append(out, "", 0);
}

/* A keeper that is already up could only answer EIO, so each command is preceded by this. */
static int check_not_pruned(const struct sandbox_spec *spec, struct sbx_error *err)
{
	const char *commit = spec->repository->commit;
	_cleanup_free_ char *path = git_state_path(spec, GIT_VERIFIED);
	_cleanup_strv_ struct strv object_dirs = { 0 };
	_cleanup_buffer_ struct buffer stamp = { 0 };
	_cleanup_buffer_ struct buffer verified = { 0 };

	int r = repository_object_dirs(spec->repository, &object_dirs, NULL, err);
	if (r < 0)
		return r;

	r = path ? stamp_packs(&object_dirs, commit, &stamp) : -ENOMEM;
	if (r != 0)
		return r < 0 ? error_oom(err) : 0;
	if (git_file_read(NULL, path, GIT_FILE_FOLLOW, &verified) > 0 &&
	    streq(verified.data, stamp.data))
		return 0;

	r = host_git_ask(spec->repository, NULL, err, "cat-file", "-e", commit);
	if (r == HOST_GIT_FAILED)
		return error_set(err, -ESTALE, COMMIT_GONE_FORMAT, commit);
	if (r < 0)
		return r;

	/* Without the note, the next command only asks again. */
	(void)write_file_at(AT_FDCWD, path, stamp.data, stamp.size, 0600, 0);
	return 0;
}

int sandbox_git_prepare(const struct sandbox_spec *spec, struct sbx_error *err)
{
	if (!git_needs_state(spec))
		return 0;

	int r = spec->policy->base_kind == BASE_REVISION ? check_not_pruned(spec, err) : 0;
	if (r < 0)
		return r;
	if (git_layout_of(spec) == LAYOUT_OWN)
		return own_dir_build(spec, err);

	r = shows_real_dir(spec, err);
	return r > 0 ? index_refresh_partial(spec, err) : r;
}
