/*
 * Comparing versions of one file by lines: its part of a git patch, and its line counts. libgit2
 * finds the edits (lines.c) and makes binary hunks. The header is written here, since libgit2's
 * patch between two buffers knows no modes, symlinks or SHA-256.
 */
#include <git2.h>
#include <openssl/evp.h>
#include <sys/stat.h>

#include "common/text.h"
#include "fs/git/internal.h"
#include "fs/git/lines.h"

enum {
	MAX_ESCAPED_SIZE = 1 << 20,
	BYTES_PER_STRAY_BYTE = 8,
	SHORT_ID_SIZE = 7,
};

DEFINE_CLEANUP(struct signature *, signature_free)
DEFINE_CLEANUP(git_patch *, git_patch_free)
DEFINE_CLEANUP(EVP_MD_CTX *, EVP_MD_CTX_free)

struct patch_sink {
	const struct patch_target *target;
	int failure;
};

/* Whether its start is that of a script, or has only a few bytes that belong in no text. */
static bool looks_like_text(const struct file_version *version)
{
	size_t size = version->size < BINARY_SCAN_SIZE ? version->size : BINARY_SCAN_SIZE;
	size_t stray = 0;

	if (size >= 2 && memcmp(version->data, "#!", 2) == 0)
		return true;
	for (size_t at = 0; at < size;) {
		uint32_t point = 0;
		size_t length = utf8_decode(version->data + at, size - at, &point);

		stray += length == 0 || (point < ' ' && (point < '\t' || point > '\r'));
		at += length ? length : 1;
	}
	return stray * BYTES_PER_STRAY_BYTE < size;
}

/* Interpreters run on past a NUL, so one must not hide a script, or what became of a text. */
static bool has_readable_lines(const struct file_version *version, const struct file_version *other)
{
	return !version_is_binary(version) ||
	       (version->size <= MAX_ESCAPED_SIZE &&
		(looks_like_text(version) || looks_like_text(other)));
}

/* @readable: for a person, who is shown more than git would compare by lines. */
static bool is_binary_change(const struct file_change *change, bool readable)
{
	const struct file_version *before = &change->before, *after = &change->after;

	if (readable)
		return !has_readable_lines(before, after) || !has_readable_lines(after, before);
	return version_is_binary(before) || version_is_binary(after);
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

/* The id of @version as a blob, or zeros for no file. */
static void append_id(struct buffer *out, const struct file_version *version, const EVP_MD *hash,
		      bool full)
{
	_cleanup_(EVP_MD_CTX_freep) EVP_MD_CTX *context = EVP_MD_CTX_new();
	_cleanup_free_ char *header = text_format("blob %zu", version->size);
	unsigned char id[EVP_MAX_MD_SIZE] = { 0 };
	int digits = full ? 2 * EVP_MD_get_size(hash) : SHORT_ID_SIZE;

	if (version->mode && !(context && header && EVP_DigestInit(context, hash) &&
			       EVP_DigestUpdate(context, header, strlen(header) + 1) &&
			       EVP_DigestUpdate(context, bytes_of(version), version->size) &&
			       EVP_DigestFinal(context, id, NULL)))
		out->failed = true;
	for (int i = 0; i < digits; i++)
		buffer_printf(out, "%x", i % 2 ? id[i / 2] & 0xfU : id[i / 2] / 16U);
}

/* `git apply` checks a binary hunk against the full ids. */
static void append_ids(struct buffer *out, const EVP_MD *hash, const struct file_version *before,
		       const struct file_version *after, bool full)
{
	buffer_append_string(out, "index ");
	append_id(out, before, hash, full);
	buffer_append_string(out, "..");
	append_id(out, after, hash, full);
	if (before->mode && after->mode && git_mode_of(before) == git_mode_of(after))
		buffer_printf(out, " %o", git_mode_of(after));
	buffer_append_string(out, "\n");
}

static void append_rename(struct buffer *out, const struct file_change *change)
{
	int percent = 100;

	if (!same_bytes(&change->before, &change->after)) {
		_cleanup_(signature_freep) struct signature *before =
			signature_new(&change->before);
		_cleanup_(signature_freep) struct signature *after = signature_new(&change->after);

		out->failed |= !before || !after;
		percent = out->failed ? 0 : signature_similarity(before, after);
		percent -= percent == 100;
	}
	buffer_printf(out, "similarity index %d%%\nrename from ", percent);
	text_append_quoted(out, change->old_path);
	buffer_append_string(out, "\nrename to ");
	text_append_quoted(out, change->path);
	buffer_append_string(out, "\n");
}

static void append_header(struct buffer *out, const struct file_change *change,
			  const struct patch_target *target, bool has_hunks)
{
	const bool binary = is_binary_change(change, target->readable);
	const struct file_version *before = &change->before, *after = &change->after;
	const char *old_path = change->old_path ? change->old_path : change->path;

	buffer_append_string(out, "diff --git ");
	append_name(out, "a/", old_path);
	buffer_append_string(out, " ");
	append_name(out, "b/", change->path);
	buffer_append_string(out, "\n");
	append_modes(out, before, after);
	if (change->old_path)
		append_rename(out, change);
	if (has_hunks || before->mode == 0 || after->mode == 0)
		append_ids(out, target->sha256 ? EVP_sha256() : EVP_sha1(), before, after,
			   binary && !target->readable);
	if (has_hunks && binary && target->readable)
		buffer_printf(out, "Binary file: %zu -> %zu bytes\n", before->size, after->size);
	if (has_hunks && !binary) {
		append_label(out, "---", "a/", old_path, before);
		append_label(out, "+++", "b/", change->path, after);
	}
}

static int write_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
		      const git_diff_line *line, void *userdata)
{
	struct patch_sink *sink = userdata;

	(void)delta;
	(void)hunk;
	if (line->origin == GIT_DIFF_LINE_BINARY)
		sink->failure = sink->target->write(sink->target->userdata, line->content,
						    line->content_len);
	return sink->failure < 0 ? GIT_EUSER : 0;
}

static int write_binary_hunk(const struct file_version *before, const struct file_version *after,
			     const struct patch_target *target, struct sbx_error *err)
{
	const git_diff_options options = {
		.version = GIT_DIFF_OPTIONS_VERSION,
		.flags = GIT_DIFF_FORCE_BINARY | GIT_DIFF_SHOW_BINARY,
	};
	_cleanup_(git_patch_freep) git_patch *patch = NULL;
	struct patch_sink sink = { .target = target };

	errno = 0;
	int r = git_patch_from_buffers(&patch, bytes_of(before), before->size, NULL,
				       bytes_of(after), after->size, NULL, &options);
	/* libgit2 does not notice every failed allocation. */
	if (errno == ENOMEM)
		return error_oom(err);
	if (r >= 0)
		r = git_patch_print(patch, write_line, &sink);
	if (sink.failure < 0)
		return error_errno(err, sink.failure, "cannot write the patch");
	if (r < 0)
		return error_set(err, libgit2_errno(), "cannot make the patch: %s",
				 libgit2_reason());
	return 0;
}

/* Returns 1 if @ignore_space made a difference. It makes none to the target of a symlink. */
static int find_edits(const struct file_change *change, bool ignore_space, struct line_edits *out,
		      struct sbx_error *err)
{
	_cleanup_(line_edits_clear) struct line_edits all = { 0 };

	if (!ignore_space || !S_ISREG(change->before.mode) || !S_ISREG(change->after.mode))
		return line_edits_find(change, false, out, err);

	int r = line_edits_find(change, false, &all, err);
	if (r >= 0)
		r = line_edits_find(change, true, out, err);
	if (r < 0)
		return r;
	return all.count != out->count ||
	       (all.count > 0 &&
		memcmp(all.items, out->items, all.count * sizeof(*all.items)) != 0);
}

static int write_part(const struct file_change *change, const struct patch_target *target,
		      struct sbx_error *err)
{
	const struct file_version *before = &change->before, *after = &change->after;
	_cleanup_(line_edits_clear) struct line_edits edits = { 0 };
	_cleanup_buffer_ struct buffer header = { 0 };
	bool same = same_bytes(before, after);
	bool binary = !same && is_binary_change(change, target->readable);

	int hidden = same || binary ? 0 : find_edits(change, target->ignore_space, &edits, err);
	if (hidden < 0)
		return error_prefix(err, hidden, "'%s'", change->path);

	bool has_hunks = binary || edits.count > 0;
	if (!has_hunks && !change->old_path && before->mode && after->mode &&
	    git_mode_of(before) == git_mode_of(after))
		return hidden;

	append_header(&header, change, target, has_hunks);
	if (header.failed)
		return error_oom(err);

	int r = target->write(target->userdata, header.data, header.size);
	if (r >= 0 && edits.count > 0)
		r = hunks_write(change, &edits, target);
	if (r < 0)
		return error_errno(err, r, "cannot write the patch");

	r = binary && !target->readable ? write_binary_hunk(before, after, target, err) : 0;
	return r < 0 ? error_prefix(err, r, "'%s'", change->path) : hidden;
}

int file_write_patch(const struct file_change *change, const struct patch_target *target,
		     struct sbx_error *err)
{
	mode_t before = change->before.mode, after = change->after.mode;

	if (before == 0 && after == 0)
		return 0;
	if (before == 0 || after == 0 || S_ISLNK(before) == S_ISLNK(after))
		return write_part(change, target, err);

	const struct file_change removal = { .path = change->path, .before = change->before };
	const struct file_change addition = { .path = change->path, .after = change->after };
	int r = write_part(&removal, target, err);
	return r < 0 ? r : write_part(&addition, target, err);
}

int file_visit_hunks(const struct file_change *change, unsigned context,
		     const struct hunk_visitor *visitor, struct sbx_error *err)
{
	_cleanup_(line_edits_clear) struct line_edits edits = { 0 };

	if (same_bytes(&change->before, &change->after))
		return 0;
	if (is_binary_change(change, true))
		return 1;

	int r = line_edits_find(change, false, &edits, err);
	if (r < 0)
		return r;
	r = hunks_visit(change, &edits, context, visitor);
	return r < 0 ? error_errno(err, r, "cannot list the lines of '%s'", change->path) : 0;
}

int file_count_lines(const struct file_change *change, bool ignore_space, struct line_counts *ret,
		     struct sbx_error *err)
{
	_cleanup_(line_edits_clear) struct line_edits edits = { 0 };
	struct line_counts counts = { .binary = is_binary_change(change, false) };

	int r = counts.binary ? 0 : find_edits(change, ignore_space, &edits, err);
	counts.hides_space = r > 0;
	if (r < 0)
		return r;
	for (size_t i = 0; i < edits.count; i++) {
		counts.added += edits.items[i].added;
		counts.removed += edits.items[i].removed;
	}
	*ret = counts;
	return 0;
}
