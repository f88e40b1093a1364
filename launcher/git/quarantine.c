/* Checking a sandbox's commits with the host's git, before the real repository has them. */
#include "launcher/git/quarantine.h"

#include <fcntl.h>

#include "common/path.h"
#include "common/text.h"
#include "fs/tree/tree.h"
#include "launcher/git/host.h"
#include "launcher/git/query.h"
#include "launcher/sandbox/workspace.h"

static int run_git(const struct quarantine *quarantine, struct host_git call, struct buffer *out,
		   struct sbx_error *err)
{
	call.repository = quarantine->spec->repository;
	/* A small delta can claim a result of any size. */
	call.env = GIT_WORDS(quarantine->variable, "GIT_ALLOC_LIMIT=1g");
	return host_git(&call, out, err);
}

int quarantine_open(const struct sandbox_spec *spec, struct quarantine *out, struct sbx_error *err)
{
	_cleanup_free_ char *real = path_join(spec->repository->common_dir, "objects");
	_cleanup_free_ char *line = real ? text_quote(real) : NULL;

	out->spec = spec;
	int r = staging_open(spec, &out->directory, err);
	if (r < 0)
		return r;

	out->variable = text_format("GIT_OBJECT_DIRECTORY=%s", out->directory.path);
	if (!line || !out->variable)
		return error_oom(err);

	r = staging_write(&out->directory, "info/alternates", line, strlen(line));
	return r < 0 ? error_errno(err, r, "cannot prepare '%s'", out->directory.path) : 0;
}

int quarantine_create_file(const struct quarantine *quarantine, const char *name,
			   struct sbx_error *err)
{
	_cleanup_free_ char *path = path_join(quarantine->directory.path, name);

	if (!path)
		return error_oom(err);

	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd < 0 ? error_errno(err, negative_errno(), "cannot create '%s'", path) : fd;
}

static int rewind_pack(int fd, struct sbx_error *err)
{
	if (lseek(fd, 0, SEEK_SET) < 0)
		return error_errno(err, negative_errno(), "cannot read a pack back");
	return 0;
}

int quarantine_admit(const struct quarantine *quarantine, int pack_fd, struct sbx_error *err)
{
	const struct host_git call = {
		.arguments = GIT_WORDS("index-pack", "--stdin", "--strict", "--fix-thin"),
		.input_fd = &pack_fd,
	};

	int r = rewind_pack(pack_fd, err);
	if (r >= 0)
		r = run_git(quarantine, call, NULL, err);
	if (r == HOST_GIT_FAILED)
		return error_prefix(err, -EPERM, "refused objects that do not pass git's checks");
	return r;
}

/* Why the sandbox may not change @path, counted from the repository's root, or NULL if it may. */
static const char *objection(const struct sandbox_spec *spec, const struct rules *rules,
			     const char *path, mode_t mode, const char **ret_rule)
{
	const char *inside =
		path_below(path, repository_prefix(spec->repository, spec->policy->base));

	*ret_rule = NULL;
	if (path_has_dot_git(path))
		return "part of a .git";
	/* A directory changes with the files in it, and they are judged. */
	if (S_ISDIR(mode))
		return NULL;
	if (!inside || !*inside)
		return "outside the base";

	const struct verdict verdict = rules_check(rules, inside, !S_ISREG(mode) && !S_ISLNK(mode));
	*ret_rule = verdict.rule;
	if (verdict.traits & PATH_GIT)
		return "part of the git directory";
	if (verdict.traits & PATH_PROTECTED)
		return "protected";
	/* A native directory hides its files from the workspace, but not from git. */
	return (verdict.traits & PATH_HIDDEN) && !streq(verdict.rule, RULE_MOUNT_POINT) ? "hidden"
											: NULL;
}

/* @record is ":OLD-MODE NEW-MODE ...". A side that is absent has the mode 0. */
static int check_change(const struct sandbox_spec *spec, const struct rules *rules,
			const char *commit, const char *record, const char *path,
			struct sbx_error *err)
{
	char *rest = NULL;
	mode_t modes[2] = { (mode_t)strtoul(record + 1, &rest, 8) };

	modes[1] = (mode_t)strtoul(rest, NULL, 8);
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		const char *rule = NULL;
		const char *reason =
			modes[i] ? objection(spec, rules, path, modes[i], &rule) : NULL;

		if (reason)
			return error_set(err, -EPERM,
					 "refused commit %.12s: it touches '%s', which is %s%s%s; "
					 "take that out of the sandbox's history",
					 commit, path, reason, rule ? " by " : "",
					 rule ? rule : "");
	}
	return 0;
}

/* A merge is compared with each parent, since it can take an old version from either. */
static int check_paths(const struct quarantine *quarantine, const struct buffer *commits,
		       struct sbx_error *err)
{
	_cleanup_(tree_freep) struct tree *tree = NULL;
	_cleanup_buffer_ struct buffer changes = { 0 };
	const struct host_git call = {
		.arguments = GIT_WORDS("diff-tree", "--stdin", "--raw", "-z", "-r", "-t", "-m",
				       "--root", "--no-renames", "--ignore-submodules=none"),
		.input = commits,
	};

	int r = sandbox_open_tree(quarantine->spec, false, &tree, err);
	if (r >= 0)
		r = run_git(quarantine, call, &changes, err);

	/* A commit's id, then a record and a path for each change, all ended by NULs. */
	const char *commit = "";
	for (size_t at = 0; r >= 0 && at < changes.size;) {
		const char *field = changes.data + at;

		at += strlen(field) + 1;
		if (field[0] != ':') {
			commit = field;
		} else if (at < changes.size) {
			r = check_change(quarantine->spec, tree_rules(tree), commit, field,
					 changes.data + at, err);
			at += strlen(changes.data + at) + 1;
		}
	}
	return r;
}

static int check_is_commit(const struct quarantine *quarantine, const char *tip,
			   struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer type = { 0 };
	const struct host_git call = { .arguments = GIT_WORDS("cat-file", "-t", tip) };

	int r = run_git(quarantine, call, &type, err);
	if (r == HOST_GIT_FAILED || (r >= 0 && !streq(type.data, "commit\n")))
		return error_set(err, -EPERM,
				 "the sandbox did not deliver commit %.12s; if a command is still "
				 "committing there, try again",
				 tip);
	return r;
}

int quarantine_inspect(struct quarantine *quarantine, const char *tip,
		       const struct buffer *exclusions, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer commits = { 0 };
	const struct host_git list_commits = {
		.arguments = GIT_WORDS("rev-list", tip, "--stdin"),
		.input = exclusions,
	};
	/* This fails unless every object that the commits need is there. */
	const struct host_git list_objects = {
		.arguments =
			GIT_WORDS("rev-list", "--objects", "--no-object-names", tip, "--stdin"),
		.input = exclusions,
	};

	int r = check_is_commit(quarantine, tip, err);
	if (r >= 0)
		r = run_git(quarantine, list_objects, &quarantine->objects, err);
	if (r >= 0)
		r = run_git(quarantine, list_commits, &commits, err);
	if (r >= 0)
		r = check_paths(quarantine, &commits, err);
	return r < 0 ? r : (int)(commits.size / (strlen(tip) + 1));
}

int quarantine_release(const struct quarantine *quarantine, struct sbx_error *err)
{
	_cleanup_close_ int fd = quarantine_create_file(quarantine, "checked", err);
	if (fd < 0)
		return fd;

	const struct host_git pack = {
		.arguments = GIT_WORDS("pack-objects", "--stdout", "--quiet", "--local",
				       "--delta-base-offset"),
		.input = &quarantine->objects,
		.output_fd = &fd,
	};
	const struct host_git import = {
		.repository = quarantine->spec->repository,
		.arguments = GIT_WORDS("index-pack", "--stdin", "--strict"),
		.input_fd = &fd,
	};

	int r = run_git(quarantine, pack, NULL, err);
	if (r >= 0)
		r = rewind_pack(fd, err);
	return r < 0 ? r : host_git(&import, NULL, err);
}

void quarantine_clear(struct quarantine *quarantine)
{
	staging_clear(&quarantine->directory);
	free(quarantine->variable);
	buffer_clear(&quarantine->objects);
}
