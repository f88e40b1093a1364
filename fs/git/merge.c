/* The three-way merge of one file, by lines. */
#include <git2.h>

#include "fs/git/internal.h"
#include "fs/git/lines.h"

static git_merge_file_input merge_input_of(const struct file_version *version)
{
	return (git_merge_file_input){
		.version = GIT_MERGE_FILE_INPUT_VERSION,
		.ptr = bytes_of(version),
		.size = version->size,
	};
}

/*
 * Needs no comparison by lines: it merges only if all of @upper's changes end at least one line
 * above the first of @lower's. Returns whether they do.
 */
static bool merge_apart(const struct file_version *original, const struct file_version *upper,
			const struct file_version *lower, struct buffer *out)
{
	size_t tail = common_ends_of((struct file_version[]){ *original, *upper }, 2).tail;
	size_t head = common_ends_of((struct file_version[]){ *original, *lower }, 2).head;
	size_t upper_end = original->size - tail;

	if (upper_end >= head)
		return false;
	buffer_append(out, bytes_of(upper), upper->size - tail);
	buffer_append(out, bytes_of(lower) + upper_end, lower->size - upper_end);
	return true;
}

int file_merge(const struct merge_input *input, struct buffer *out, struct sbx_error *err)
{
	if (version_is_binary(&input->original) || version_is_binary(&input->host) ||
	    version_is_binary(&input->sandbox))
		return MERGE_IMPOSSIBLE;

	struct file_version parts[] = { input->original, input->host, input->sandbox };
	struct common_ends cut = cut_common_ends(parts, ARRAY_SIZE(parts));
	if (!has_few_lines(parts, ARRAY_SIZE(parts))) {
		if (!merge_apart(&input->original, &input->host, &input->sandbox, out) &&
		    !merge_apart(&input->original, &input->sandbox, &input->host, out))
			return MERGE_IMPOSSIBLE;
		return out->failed ? error_oom(err) : MERGE_CLEAN;
	}

	const git_merge_file_input original = merge_input_of(&parts[0]);
	const git_merge_file_input host = merge_input_of(&parts[1]);
	const git_merge_file_input sandbox = merge_input_of(&parts[2]);
	const git_merge_file_options options = {
		.version = GIT_MERGE_FILE_OPTIONS_VERSION,
		.our_label = "host",
		.their_label = "sandbox",
	};
	_cleanup_(git_merge_file_result_free) git_merge_file_result result = { 0 };

	errno = 0;
	if (git_merge_file(&result, &original, &host, &sandbox, &options) < 0)
		return error_set(err, libgit2_errno(), "cannot merge: %s", libgit2_reason());
	/* libgit2 does not notice every failed allocation. */
	if (errno == ENOMEM)
		return error_oom(err);

	buffer_append(out, bytes_of(&input->host), cut.head);
	buffer_append(out, result.ptr, result.len);
	if (buffer_append(out, parts[1].data + parts[1].size, cut.tail) < 0)
		return error_oom(err);
	return result.automergeable ? MERGE_CLEAN : MERGE_MARKED;
}
