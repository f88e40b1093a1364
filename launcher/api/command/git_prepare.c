/* What is checked and built for git before each command. */
#include "launcher/api/command/git_prepare.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/run.h"
#include "launcher/plan/git/git_mounts.h"

/* Returns 1 if @commit is a loose object. Else 0, with the pack directories' times in @out. */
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

/* Checked before each command, because a running keeper can report a pruned commit only as EIO. */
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

	/* If this fails, the next command just asks git again. */
	(void)write_file_at(AT_FDCWD, path, stamp.data, stamp.size, 0600, 0);
	return 0;
}

int git_prepare(const struct sandbox_spec *spec, struct sbx_error *err)
{
	if (!git_needs_state(spec))
		return 0;

	int r = spec->policy->base_kind == BASE_REVISION ? check_not_pruned(spec, err) : 0;
	if (r < 0)
		return r;
	if (git_layout_of(spec) == LAYOUT_OWN)
		return own_dir_build(spec, err);

	r = git_shows_real_dir(spec, err);
	return r > 0 ? index_refresh_partial(spec, err) : r;
}
