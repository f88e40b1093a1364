/*
 * Comparing versions of one file by lines: its part of a git patch, its line counts, and a
 * three-way merge. libgit2 makes a patch's hunks. The header is written here, since a patch between
 * two buffers knows neither modes nor symlinks.
 */
#include <git2.h>
#include <sys/stat.h>

#include "common/text.h"
#include "fs/git/internal.h"

enum {
	BINARY_SCAN_SIZE = 8000,
	MAX_TEXT_SIZE = 512 << 20,
	SHORT_ID_SIZE = 7,
	CONTEXT_LINES = 3,
};

DEFINE_CLEANUP(git_patch *, git_patch_free)

struct patch_sink {
	sbx_write_fn *write;
	void *userdata;
	int failure;
};

static const struct file_version no_file = { 0 };

/* Never NULL, which libgit2 takes for a file that is not there. */
static const char *bytes_of(const struct file_version *version)
{
	return version->size > 0 ? version->data : "";
}

/* As git decides it: by a NUL near the start, or by being too large to compare by lines. */
static bool is_binary(const struct file_version *version)
{
	size_t size = version->size < BINARY_SCAN_SIZE ? version->size : BINARY_SCAN_SIZE;

	return version->size > MAX_TEXT_SIZE || memchr(bytes_of(version), '\0', size);
}

static bool is_binary_change(const struct file_version *before, const struct file_version *after)
{
	return is_binary(before) || is_binary(after);
}

static bool same_bytes(const struct file_version *a, const struct file_version *b)
{
	return a->size == b->size && memcmp(bytes_of(a), bytes_of(b), a->size) == 0;
}

static unsigned git_mode_of(const struct file_version *version)
{
	if (S_ISLNK(version->mode))
		return GIT_FILEMODE_LINK;
	return version->mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
}

static int compare(const struct file_version *before, const struct file_version *after,
		   git_patch **ret, struct sbx_error *err)
{
	const git_diff_options options = {
		.version = GIT_DIFF_OPTIONS_VERSION,
		.flags = is_binary_change(before, after)
				 ? GIT_DIFF_FORCE_BINARY | GIT_DIFF_SHOW_BINARY
				 : GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC,
		.context_lines = CONTEXT_LINES,
	};

	errno = 0;
	if (git_patch_from_buffers(ret, bytes_of(before), before->size, NULL, bytes_of(after),
				   after->size, NULL, &options) < 0)
		return error_set(err, libgit2_errno(), "cannot compare two versions: %s",
				 libgit2_reason());
	/* libgit2 takes no notice when its diff engine runs out of memory, and leaves hunks out. */
	return errno == ENOMEM ? error_oom(err) : 0;
}

static void append_name(struct buffer *out, const char *prefix, const char *path)
{
	_cleanup_free_ char *name = text_format("%s%s", prefix, path);

	if (name)
		text_append_quoted(out, name);
	else
		out->failed = true;
}

static void append_label(struct buffer *out, const char *mark, const char *prefix, const char *path,
			 const struct file_version *version)
{
	buffer_printf(out, "%s ", mark);
	if (version->mode == 0) {
		buffer_append_string(out, "/dev/null\n");
		return;
	}
	append_name(out, prefix, path);
	/* The tab tells patch(1) where a name with spaces ends. */
	buffer_append_string(out, strchr(path, ' ') ? "\t\n" : "\n");
}

static void append_modes(struct buffer *out, const struct file_version *before,
			 const struct file_version *after)
{
	if (before->mode == 0)
		buffer_printf(out, "new file mode %o\n", git_mode_of(after));
	else if (after->mode == 0)
		buffer_printf(out, "deleted file mode %o\n", git_mode_of(before));
	else if (git_mode_of(before) != git_mode_of(after))
		buffer_printf(out, "old mode %o\nnew mode %o\n", git_mode_of(before),
			      git_mode_of(after));
}

/* `git apply` checks a binary hunk against the full ids. */
static void append_ids(struct buffer *out, const git_diff_delta *delta,
		       const struct file_version *before, const struct file_version *after)
{
	static const git_oid no_id = { 0 };
	int size = is_binary_change(before, after) ? REVISION_ID_SIZE : SHORT_ID_SIZE;

	buffer_printf(out, "index %.*s", size,
		      git_oid_tostr_s(before->mode ? &delta->old_file.id : &no_id));
	buffer_printf(out, "..%.*s", size,
		      git_oid_tostr_s(after->mode ? &delta->new_file.id : &no_id));
	if (before->mode && after->mode && git_mode_of(before) == git_mode_of(after))
		buffer_printf(out, " %o", git_mode_of(after));
	buffer_append_string(out, "\n");
}

static void append_header(struct buffer *out, const char *path, const git_patch *patch,
			  const struct file_version *before, const struct file_version *after)
{
	bool same = same_bytes(before, after);

	buffer_append_string(out, "diff --git ");
	append_name(out, "a/", path);
	buffer_append_string(out, " ");
	append_name(out, "b/", path);
	buffer_append_string(out, "\n");
	append_modes(out, before, after);
	if (!same || before->mode == 0 || after->mode == 0)
		append_ids(out, git_patch_get_delta(patch), before, after);
	if (!same && !is_binary_change(before, after)) {
		append_label(out, "---", "a/", path, before);
		append_label(out, "+++", "b/", path, after);
	}
}

static int write_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
		      const git_diff_line *line, void *userdata)
{
	struct patch_sink *sink = userdata;

	(void)delta;
	(void)hunk;
	if (line->origin == GIT_DIFF_LINE_FILE_HDR)
		return 0;
	if (line->origin == GIT_DIFF_LINE_CONTEXT || line->origin == GIT_DIFF_LINE_ADDITION ||
	    line->origin == GIT_DIFF_LINE_DELETION)
		sink->failure = sink->write(sink->userdata, &line->origin, 1);
	if (sink->failure >= 0)
		sink->failure = sink->write(sink->userdata, line->content, line->content_len);
	return sink->failure < 0 ? GIT_EUSER : 0;
}

static int write_part(const char *path, const struct file_version *before,
		      const struct file_version *after, struct patch_sink *sink,
		      struct sbx_error *err)
{
	_cleanup_(git_patch_freep) git_patch *patch = NULL;
	_cleanup_buffer_ struct buffer header = { 0 };

	int r = compare(before, after, &patch, err);
	if (r < 0)
		return error_prefix(err, r, "'%s'", path);

	append_header(&header, path, patch, before, after);
	if (header.failed)
		return error_oom(err);

	sink->failure = sink->write(sink->userdata, header.data, header.size);
	if (sink->failure >= 0 && !same_bytes(before, after))
		r = git_patch_print(patch, write_line, sink);
	if (sink->failure < 0)
		return error_errno(err, sink->failure, "cannot write the patch");
	if (r < 0)
		return error_set(err, libgit2_errno(), "cannot make the patch of '%s': %s", path,
				 libgit2_reason());
	return 0;
}

int file_write_patch(const char *path, const struct file_version *before,
		     const struct file_version *after, sbx_write_fn *write, void *userdata,
		     struct sbx_error *err)
{
	struct patch_sink sink = { .write = write, .userdata = userdata };

	if (before->mode == 0 && after->mode == 0)
		return 0;
	if (before->mode == 0 || after->mode == 0)
		return write_part(path, before, after, &sink, err);
	if (git_mode_of(before) == git_mode_of(after) && same_bytes(before, after))
		return 0;
	if (S_ISLNK(before->mode) == S_ISLNK(after->mode))
		return write_part(path, before, after, &sink, err);

	int r = write_part(path, before, &no_file, &sink, err);
	return r < 0 ? r : write_part(path, &no_file, after, &sink, err);
}

int file_count_lines(const struct file_version *before, const struct file_version *after,
		     struct line_counts *ret, struct sbx_error *err)
{
	_cleanup_(git_patch_freep) git_patch *patch = NULL;
	struct line_counts counts = { .binary = is_binary_change(before, after) };

	if (!counts.binary) {
		int r = compare(before, after, &patch, err);
		if (r < 0)
			return r;
		git_patch_line_stats(NULL, &counts.added, &counts.removed, patch);
	}
	*ret = counts;
	return 0;
}

static git_merge_file_input merge_input_of(const struct file_version *version)
{
	return (git_merge_file_input){
		.version = GIT_MERGE_FILE_INPUT_VERSION,
		.ptr = bytes_of(version),
		.size = version->size,
	};
}

int file_merge(const struct merge_input *input, struct buffer *out, struct sbx_error *err)
{
	if (is_binary(&input->original) || is_binary(&input->host) || is_binary(&input->sandbox))
		return MERGE_IMPOSSIBLE;

	const git_merge_file_input original = merge_input_of(&input->original);
	const git_merge_file_input host = merge_input_of(&input->host);
	const git_merge_file_input sandbox = merge_input_of(&input->sandbox);
	const git_merge_file_options options = {
		.version = GIT_MERGE_FILE_OPTIONS_VERSION,
		.our_label = "host",
		.their_label = "sandbox",
	};
	_cleanup_(git_merge_file_result_free) git_merge_file_result result = { 0 };

	errno = 0;
	if (git_merge_file(&result, &original, &host, &sandbox, &options) < 0)
		return error_set(err, libgit2_errno(), "cannot merge: %s", libgit2_reason());
	/* As in compare(), libgit2 may not have noticed a failed allocation. */
	if (errno == ENOMEM || buffer_append(out, result.ptr, result.len) < 0)
		return error_oom(err);
	return result.automergeable ? MERGE_CLEAN : MERGE_MARKED;
}
