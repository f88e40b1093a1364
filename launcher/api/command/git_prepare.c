/*
 * What is checked and built for git before each command. The git directory of a --rev or --git
 * private sandbox is built out of the sandbox's reach and then renamed over the empty mount source,
 * so the host never writes where a command could have.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/api/command/command.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/run.h"
#include "launcher/plan/git/git_mounts.h"

static const char *const empty_directories[] = {
	"hooks",
	"objects/pack",
	"refs/heads",
	"refs/tags",
};

/* Later lines of a config outrank earlier ones, so these follow the user's preferences. */
static void append_own_settings(const struct sandbox_spec *spec, const struct settings *settings,
				struct buffer *config)
{
	const struct checkout_settings *checkout = &spec->repository->checkout;
	const char *hash = settings_get(settings, "extensions.objectFormat");
	bool is_sha256 = hash && streq(hash, "sha256");

	buffer_printf(config, "[core]\n\trepositoryformatversion = %d\n\tbare = false\n",
		      is_sha256);
	if (spec->policy->base_kind == BASE_REVISION)
		buffer_printf(config,
			      "\tfileMode = true\n"
			      "\tsymlinks = true\n\tignoreCase = false\n\tsparseCheckout = false\n"
			      "\tautocrlf = %s\n\teol = %s\n",
			      autocrlf_name(checkout->autocrlf),
			      checkout->eol_crlf ? "crlf" : "lf");
	if (is_sha256)
		buffer_append_string(config, "[extensions]\n\tobjectFormat = sha256\n");
	/* Work in the background would be killed with its command, and leave its locks. */
	buffer_append_string(config, "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n");
}

static int write_text(const struct staging *staging, const char *name, const struct buffer *text,
		      struct sbx_error *err)
{
	int r = text->failed ? -ENOMEM : staging_write(staging, name, text->data, text->size);

	return r < 0 ? error_errno(err, r, "cannot write '%s/%s'", staging->path, name) : 0;
}

static int write_config(const struct sandbox_spec *spec, const struct staging *staging,
			struct sbx_error *err)
{
	_cleanup_settings_ struct settings settings = { 0 };
	_cleanup_buffer_ struct buffer config = { 0 };

	int r = settings_load(spec->repository, SETTINGS_REPOSITORY, &settings, err);
	if (r < 0)
		return r;
	if (preferences_write(&settings, &config) < 0)
		return error_oom(err);

	append_own_settings(spec, &settings, &config);
	return write_text(staging, "config", &config, err);
}

static int write_alternates(const struct sandbox_spec *spec, const struct staging *staging,
			    struct sbx_error *err)
{
	_cleanup_strv_ struct strv objects = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = repository_object_dirs(spec->repository, &objects, NULL, err);
	if (r < 0)
		return r;
	for (size_t i = 0; i < objects.count; i++)
		buffer_printf(&text, GIT_INSIDE_OBJECTS "\n", i);
	return write_text(staging, "objects/info/alternates", &text, err);
}

/* @name may be HEAD. @target is an object id, or the name of another ref. */
static int write_ref(const struct staging *staging, const char *name, const char *target,
		     struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	buffer_printf(&text, "%s%s\n", text_after(target, "refs/") ? "ref: " : "", target);
	return write_text(staging, name, &text, err);
}

/* Takes a line "ID NAME SYMBOLIC-TARGET". The sandbox's branch is not the host's to move. */
static int copy_ref(const struct repository *repository, char *line, const struct staging *staging,
		    struct buffer *packed, struct sbx_error *err)
{
	const char *id = strsep(&line, " ");
	const char *name = strsep(&line, " ");

	if (!line || (repository->branch && path_overlaps(name, repository->branch)))
		return 0;
	if (*line)
		return write_ref(staging, name, line, err);
	buffer_printf(packed, "%s %s\n", id, name);
	return 0;
}

static int write_refs(const struct sandbox_spec *spec, const struct staging *staging,
		      struct sbx_error *err)
{
	const struct repository *repository = spec->repository;
	_cleanup_buffer_ struct buffer listing = { 0 };
	_cleanup_buffer_ struct buffer packed = { 0 };

	int r = host_git_ask(repository, &listing, err, "for-each-ref",
			     "--format=%(objectname) %(refname) %(symref)", "refs/heads",
			     "refs/remotes", "refs/tags");
	for (char *rest = listing.data; r >= 0 && rest;)
		r = copy_ref(repository, strsep(&rest, "\n"), staging, &packed, err);
	if (r < 0)
		return r;

	if (repository->branch && repository->commit)
		buffer_printf(&packed, "%s %s\n", repository->commit, repository->branch);
	r = write_text(staging, "packed-refs", &packed, err);
	if (r < 0)
		return r;
	return write_ref(staging, "HEAD",
			 repository->branch ? repository->branch : repository->commit, err);
}

static int copy_file(const char *directory, const char *name, const struct staging *staging,
		     struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = git_file_read(directory, name, GIT_FILE_NO_LINKS, &text);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s/%s'", directory, name);
	return r > 0 ? write_text(staging, name, &text, err) : 0;
}

static int copy_files(const struct sandbox_spec *spec, const struct staging *staging,
		      struct sbx_error *err)
{
	static const char *const shared[] = { "shallow", "info/exclude", "info/attributes" };
	int r = copy_file(spec->repository->git_dir, "info/sparse-checkout", staging, err);

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(shared); i++)
		r = copy_file(spec->repository->common_dir, shared[i], staging, err);
	return r;
}

static int make_directory(const struct staging *staging, const char *name, struct sbx_error *err)
{
	_cleanup_free_ char *path = path_join(staging->path, name);
	int r = path ? make_directories(path, 0777) : -ENOMEM;

	return r < 0 ? error_errno(err, r, "cannot create '%s/%s'", staging->path, name) : 0;
}

static int make_skeleton(const struct sandbox_spec *spec, const struct staging *staging,
			 struct sbx_error *err)
{
	int r = git_has_submodules(spec) ? make_directory(staging, "modules", err) : 0;

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(empty_directories); i++)
		r = make_directory(staging, empty_directories[i], err);
	return r;
}

static bool is_empty(const char *directory)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry = NULL;

	return open_listing_at(AT_FDCWD, directory, &listing) >= 0 &&
	       listing_next(listing, &entry) == 0;
}

/* Fills GIT_OWN_DIR if it is empty. */
static int own_dir_build(const struct sandbox_spec *spec, struct sbx_error *err)
{
	static int (*const steps[])(const struct sandbox_spec *, const struct staging *,
				    struct sbx_error *) = {
		make_skeleton, write_config, write_alternates, write_refs, copy_files, index_build,
	};
	_cleanup_(staging_clear) struct staging staging = { 0 };
	_cleanup_free_ char *own = git_state_path(spec, GIT_OWN_DIR);

	if (!own)
		return error_oom(err);
	if (!is_empty(own))
		return 0;

	int r = staging_open(spec, &staging, err);
	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(steps); i++)
		r = steps[i](spec, &staging, err);
	if (r < 0)
		return r;

	/* Of commands that start together, the first one's stays. */
	if (rename(staging.path, own) < 0 && errno != ENOTEMPTY && errno != EEXIST)
		return error_errno(err, negative_errno(), "cannot create '%s'", own);
	return 0;
}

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
	int r = spec->policy->base_kind == BASE_REVISION ? check_not_pruned(spec, err) : 0;
	if (r < 0)
		return r;
	if (git_layout_of(spec) == LAYOUT_OWN)
		return own_dir_build(spec, err);

	r = git_shows_real_dir(spec, err);
	return r > 0 ? index_refresh_copy(spec, err) : r;
}
