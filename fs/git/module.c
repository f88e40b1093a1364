/* The entry point of sbx-git.so, and libgit2's settings for the process that loads it. */
#include <git2.h>

#include "fs/git/internal.h"

enum {
	PACK_WINDOW_SIZE = 32 << 20,
	PACK_MAPPED_LIMIT = 256 << 20,
	PACK_FILE_LIMIT = 64,
};

static int file_hash(const struct file_version *file, char ret[static REVISION_ID_SIZE + 1],
		     struct sbx_error *err)
{
	git_oid id;

	if (git_odb_hash(&id, file->data ? file->data : "", file->size, GIT_OBJECT_BLOB) < 0)
		return error_set(err, libgit2_errno(), "cannot hash a file: %s", libgit2_reason());
	git_oid_tostr(ret, REVISION_ID_SIZE + 1, &id);
	return 0;
}

static const struct git_module module = {
	.version = SBX_VERSION,
	.write_patch = file_write_patch,
	.count_lines = file_count_lines,
	.visit_hunks = file_visit_hunks,
	.signature_new = signature_new,
	.signature_free = signature_free,
	.similarity = signature_similarity,
	.hash = file_hash,
	.merge = file_merge,
	.open_revision = revision_open,
	.write_index = index_write,
	.digest = digest_compute,
};

int libgit2_errno(void)
{
	const git_error *error = git_error_last();

	return error && error->klass == GIT_ERROR_NOMEMORY ? -ENOMEM : -EIO;
}

const char *libgit2_reason(void)
{
	const git_error *error = git_error_last();

	return error && error->message ? error->message : "libgit2 gave no reason";
}

const struct git_module *sbx_git_module(void)
{
	int users = git_libgit2_init();

	if (users < 0)
		return NULL;
	/* The settings are process-wide, so leave them if the program already uses libgit2. */
	if (users == 1) {
		git_libgit2_opts(GIT_OPT_ENABLE_CACHING, 0);
		git_libgit2_opts(GIT_OPT_SET_MWINDOW_SIZE, (size_t)PACK_WINDOW_SIZE);
		git_libgit2_opts(GIT_OPT_SET_MWINDOW_MAPPED_LIMIT, (size_t)PACK_MAPPED_LIMIT);
		git_libgit2_opts(GIT_OPT_SET_MWINDOW_FILE_LIMIT, (size_t)PACK_FILE_LIMIT);
	}
	return &module;
}
