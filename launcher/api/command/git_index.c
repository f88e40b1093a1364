/*
 * The index that git finds inside. What the sandbox cannot see is marked skip-worktree, or it would
 * show as deleted and the first `git commit -a` would remove it. A directory base starts from a
 * copy of the real index, whose file stamps hold inside too.
 */
#include <stdio.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/tree/tree.h"
#include "launcher/api/command/command.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/run.h"
#include "launcher/plan/git/git_mounts.h"
#include "launcher/policy/boundary.h"
#include "launcher/state/workspace.h"

struct index_builder {
	const struct sandbox_spec *spec;
	struct tree *tree;
	char *path;
	char *variable;		  /* that leads git to @path */
	struct staging work_tree; /* empty, so that git reads no file and runs no filter on one */
};

static void index_builder_clear(struct index_builder *builder)
{
	tree_freep(&builder->tree);
	free(builder->path);
	free(builder->variable);
	staging_clear(&builder->work_tree);
}

static bool is_invisible(void *userdata, const char *path)
{
	const struct index_builder *builder = userdata;
	const struct sandbox_spec *spec = builder->spec;
	const char *inside =
		path_below(path, repository_prefix(spec->repository, spec->policy->base));

	if (!inside)
		return true;

	struct verdict verdict = rules_check(tree_rules(builder->tree), inside, false);
	return verdict_withholds(verdict) || (verdict.traits & PATH_MOUNT_POINT);
}

static int build_for_revision(struct index_builder *builder, struct sbx_error *err)
{
	_cleanup_(revision_clear) struct revision revision = { 0 };
	const struct git_module *module = NULL;
	bool remapped = provider_remaps_root(builder->spec->policy);
	const struct index_reader reader = {
		.uid = remapped ? NESTED_ROOT_ID : getuid(),
		.gid = remapped ? NESTED_ROOT_ID : getgid(),
		.skip = is_invisible,
		.userdata = builder,
	};

	int r = repository_describe_revision(builder->spec->repository, builder->spec->policy->base,
					     NULL, &revision, err);
	if (r >= 0)
		r = git_module_load(&module, err);
	return r < 0 ? r : module->write_index(&revision.source, builder->path, &reader, err);
}

static int run_git(const struct index_builder *builder, const char *const *arguments,
		   const struct buffer *input, struct buffer *out, struct sbx_error *err)
{
	const struct host_git call = {
		.repository = builder->spec->repository,
		.arguments = arguments,
		.env = GIT_WORDS(builder->variable),
		.work_tree = builder->work_tree.path,
		.input = input,
	};

	return host_git(&call, out, err);
}

/* In a git hook, copies the one being committed. 1 with its status in *@ret, or 0 for none. */
static int copy_real_index(const struct index_builder *builder, struct stat *ret)
{
	const struct repository *repository = builder->spec->repository;
	_cleanup_free_ char *pending = NULL;

	if (git_pending_index(repository, &pending) < 0)
		return -ENOMEM;

	_cleanup_close_ int from =
		git_file_open(repository->git_dir, pending ? pending : "index", GIT_FILE_NO_LINKS);
	if (from < 0)
		return from == -ENOENT ? 0 : from;

	_cleanup_close_ int to = open(builder->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (to < 0 || fstat(from, ret) < 0)
		return negative_errno();

	int r = copy_contents(from, to);
	return r < 0 ? r : 1;
}

/* The sandbox's HEAD is the one at its creation, and the host may have committed since. */
static int rewind_to_commit(const struct index_builder *builder, bool copied, struct sbx_error *err)
{
	const char *commit = builder->spec->repository->commit;
	_cleanup_buffer_ struct buffer head = { 0 };

	int r = host_git_ask(builder->spec->repository, &head, NULL, "rev-parse", "--verify",
			     "HEAD");
	if (copied && (commit ? r >= 0 && text_after(head.data, commit) : r == HOST_GIT_FAILED))
		return 0;
	return run_git(builder,
		       commit ? GIT_WORDS("read-tree", "--reset", "-i", commit)
			      : GIT_WORDS("read-tree", "--empty"),
		       NULL, NULL, err);
}

/* Writing it again also turns a split index, whose other half is not copied, into a whole one. */
static int mark_invisible(struct index_builder *builder, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer listing = { 0 };
	_cleanup_buffer_ struct buffer paths = { 0 };

	int r = run_git(builder, GIT_WORDS("ls-files", "-z", "--stage"), NULL, &listing, err);
	if (r < 0)
		return r;

	/* "MODE ID STAGE\tPATH". An unmerged path has no stage 0, and cannot be marked. */
	for (size_t at = 0; at < listing.size; at += strlen(listing.data + at) + 1) {
		const char *tab = strchr(listing.data + at + 1, '\t');

		if (tab && tab[-1] == '0' && is_invisible(builder, tab + 1))
			buffer_append(&paths, tab + 1, strlen(tab + 1) + 1);
	}
	if (paths.failed)
		return error_oom(err);
	return run_git(builder, GIT_WORDS("update-index", "-z", "--skip-worktree", "--stdin"),
		       &paths, NULL, err);
}

static int build_for_directory(struct index_builder *builder, struct sbx_error *err)
{
	struct stat real = { 0 };

	int copied = copy_real_index(builder, &real);
	if (copied < 0)
		return error_errno(err, copied, "cannot copy the index of '%s'",
				   builder->spec->repository->git_dir);

	int r = staging_open(builder->spec, &builder->work_tree, err);
	if (r >= 0 && git_layout_of(builder->spec) == LAYOUT_OWN)
		r = rewind_to_commit(builder, copied, err);
	if (r >= 0)
		r = mark_invisible(builder, err);
	if (r < 0 || !copied)
		return r;

	/* git trusts a file's stamp only if it is older than the index. */
	const struct timespec times[] = { real.st_atim, real.st_mtim };
	if (utimensat(AT_FDCWD, builder->path, times, 0) < 0)
		return error_errno(err, negative_errno(), "cannot date '%s'", builder->path);
	return 0;
}

int index_build(const struct sandbox_spec *spec, const struct staging *staging,
		struct sbx_error *err)
{
	_cleanup_(index_builder_clear) struct index_builder builder = {
		.spec = spec,
		.path = path_join(staging->path, "index"),
		.variable = text_format("GIT_INDEX_FILE=%s/index", staging->path),
	};

	if (!builder.path || !builder.variable)
		return error_oom(err);

	int r = sandbox_open_tree(spec, false, &builder.tree, err);
	if (r < 0)
		return r;
	if (spec->policy->base_kind == BASE_REVISION)
		return build_for_revision(&builder, err);
	return build_for_directory(&builder, err);
}

/* A copy has the time of the index that it was made from. */
static bool needs_copying(const char *real_path, const char *copy_path)
{
	struct stat real;
	struct stat copy;

	if (lstat(real_path, &real) < 0 || !S_ISREG(real.st_mode))
		return false;
	return lstat(copy_path, &copy) < 0 || copy.st_mtim.tv_sec != real.st_mtim.tv_sec ||
	       copy.st_mtim.tv_nsec != real.st_mtim.tv_nsec;
}

int index_refresh_copy(const struct sandbox_spec *spec, struct sbx_error *err)
{
	_cleanup_(staging_clear) struct staging staging = { 0 };
	_cleanup_free_ char *path = NULL, *pending = NULL;

	int r = git_index_copy_path(spec, &path);
	if (r <= 0)
		return r < 0 ? error_oom(err) : 0;

	_cleanup_free_ char *real_path = path_join(spec->repository->git_dir, "index");
	_cleanup_free_ char *directory = path_dirname(path);
	if (!real_path || !directory || git_pending_index(spec->repository, &pending) < 0)
		return error_oom(err);
	if (!pending && !needs_copying(real_path, path))
		return 0;
	if (mkdir(directory, 0700) < 0 && errno != EEXIST)
		return error_errno(err, negative_errno(), "cannot create '%s'", directory);

	r = staging_open(spec, &staging, err);
	if (r >= 0)
		r = index_build(spec, &staging, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *built = path_join(staging.path, "index");
	if (!built)
		return error_oom(err);
	return rename(built, path) < 0
		       ? error_errno(err, negative_errno(), "cannot write '%s'", path)
		       : 0;
}
