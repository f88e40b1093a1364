/* Checking a sandbox's commits with the host's git, before the real repository has them. */
#include "launcher/api/fetch/quarantine.h"

#include "common/path.h"
#include "common/text.h"

int quarantine_git(const struct quarantine *quarantine, struct host_git call, struct buffer *out,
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
	int fd = staging_create(&quarantine->directory, name);

	return fd < 0 ? error_errno(err, fd, "cannot create '%s/%s'", quarantine->directory.path,
				    name)
		      : fd;
}

static int rewind_pack(int fd, struct sbx_error *err)
{
	if (lseek(fd, 0, SEEK_SET) < 0)
		return error_errno(err, negative_errno(), "cannot read a pack back");
	return 0;
}

int quarantine_add_pack(const struct quarantine *quarantine, int pack_fd, struct sbx_error *err)
{
	const struct host_git call = {
		.arguments = GIT_WORDS("index-pack", "--stdin", "--strict", "--fix-thin"),
		.input_fd = &pack_fd,
	};

	int r = rewind_pack(pack_fd, err);
	if (r >= 0)
		r = quarantine_git(quarantine, call, NULL, err);
	if (r == HOST_GIT_FAILED)
		return error_prefix(err, -EPERM, "refused objects that do not pass git's checks");
	return r;
}

static int check_is_commit(const struct quarantine *quarantine, const char *commit,
			   struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer type = { 0 };
	const struct host_git call = { .arguments = GIT_WORDS("cat-file", "-t", commit) };

	int r = quarantine_git(quarantine, call, &type, err);
	if (r == HOST_GIT_FAILED || (r >= 0 && !streq(type.data, "commit\n")))
		return error_set(err, -EPERM,
				 "the sandbox did not deliver commit %.12s; if a command is still "
				 "committing there, try again",
				 commit);
	return r;
}

int quarantine_check(struct quarantine *quarantine, const char *commit,
		     const struct buffer *exclusions, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer commits = { 0 };
	const struct host_git list_commits = {
		.arguments = GIT_WORDS("rev-list", commit, "--stdin"),
		.input = exclusions,
	};
	/* This fails unless every object that the commits need is there. */
	const struct host_git list_objects = {
		.arguments =
			GIT_WORDS("rev-list", "--objects", "--no-object-names", commit, "--stdin"),
		.input = exclusions,
	};

	int r = check_is_commit(quarantine, commit, err);
	if (r >= 0)
		r = quarantine_git(quarantine, list_objects, &quarantine->objects, err);
	if (r >= 0)
		r = quarantine_git(quarantine, list_commits, &commits, err);
	if (r >= 0)
		r = audit_commits(quarantine, &commits, err);
	return r < 0 ? r : (int)(commits.size / (strlen(commit) + 1));
}

int quarantine_import(const struct quarantine *quarantine, struct sbx_error *err)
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

	int r = quarantine_git(quarantine, pack, NULL, err);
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
