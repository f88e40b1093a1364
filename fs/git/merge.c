/* Merging the host's and the sandbox's edits of one file. */
#include <git2.h>

#include "fs/git/operations.h"

static git_merge_file_input side_of(const struct file_version *version)
{
	return (git_merge_file_input){
		.version = GIT_MERGE_FILE_INPUT_VERSION,
		.ptr = file_version_bytes(version),
		.size = version->size,
	};
}

int file_merge(const struct merge_input *input, struct buffer *out, struct sbx_error *err)
{
	if (file_version_is_binary(&input->original) || file_version_is_binary(&input->host) ||
	    file_version_is_binary(&input->sandbox))
		return MERGE_IMPOSSIBLE;

	const git_merge_file_input original = side_of(&input->original);
	const git_merge_file_input host = side_of(&input->host);
	const git_merge_file_input sandbox = side_of(&input->sandbox);
	const git_merge_file_options options = {
		.version = GIT_MERGE_FILE_OPTIONS_VERSION,
		.our_label = "host",
		.their_label = "sandbox",
	};
	_cleanup_(git_merge_file_result_free) git_merge_file_result result = { 0 };

	errno = 0;
	if (git_merge_file(&result, &original, &host, &sandbox, &options) < 0)
		return error_set(err, libgit2_errno(), "cannot merge: %s", libgit2_reason());
	/* As in a patch, a failed allocation may have gone unnoticed. */
	if (errno == ENOMEM || buffer_append(out, result.ptr, result.len) < 0)
		return error_oom(err);
	return result.automergeable ? MERGE_CLEAN : MERGE_MARKED;
}
