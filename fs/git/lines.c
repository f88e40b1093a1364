#include "fs/git/lines.h"

#include <git2.h>
#include <string.h>

#include "fs/git/internal.h"

enum {
	MAX_TEXT_SIZE = 512 << 20,
	MARGIN_LINES = 1000,
	/* Past this many lines, they must be this long on average. */
	MAX_SHORT_LINES = 1000000,
	LONG_LINE_SIZE = 32,
};

bool version_is_binary(const struct file_version *version)
{
	size_t size = version->size < BINARY_SCAN_SIZE ? version->size : BINARY_SCAN_SIZE;

	return version->size > MAX_TEXT_SIZE || memchr(bytes_of(version), '\0', size);
}

size_t lines_in(const char *data, size_t size)
{
	size_t count = size > 0 && data[size - 1] != '\n';

	for (size_t i = 0; i < size; i++)
		count += data[i] == '\n';
	return count;
}

/* Whether the last @tail bytes of each version start a line. */
static bool is_whole_lines(const struct file_version *versions, size_t count, size_t tail)
{
	for (size_t i = 0; i < count; i++)
		if (tail < versions[i].size &&
		    versions[i].data[versions[i].size - tail - 1] != '\n')
			return false;
	return true;
}

struct common_ends common_ends_of(const struct file_version *versions, size_t count)
{
	const char *first = bytes_of(&versions[0]);
	size_t head = versions[0].size, tail = versions[0].size;

	for (size_t i = 1; i < count; i++) {
		size_t same = 0;

		while (same < head && same < versions[i].size &&
		       first[same] == versions[i].data[same])
			same++;
		head = same;
	}
	while (head > 0 && first[head - 1] != '\n')
		head--;

	tail -= head;
	for (size_t i = 1; i < count; i++) {
		size_t size = versions[i].size, same = 0;

		while (same < tail && same < size - head &&
		       first[versions[0].size - same - 1] == versions[i].data[size - same - 1])
			same++;
		tail = same;
	}
	while (tail > 0 && !is_whole_lines(versions, count, tail))
		tail--;
	return (struct common_ends){ head, tail };
}

struct common_ends cut_common_ends(struct file_version *versions, size_t count)
{
	struct common_ends ends = common_ends_of(versions, count);
	const char *start = bytes_of(&versions[0]), *end = start + versions[0].size;

	for (size_t lines = 0; ends.head > 0 && lines < MARGIN_LINES;) {
		ends.head--;
		lines += ends.head > 0 && start[ends.head - 1] == '\n';
	}
	for (size_t lines = 0; ends.tail > 0 && lines < MARGIN_LINES; ends.tail--)
		lines += *(end - ends.tail) == '\n';

	for (size_t i = 0; i < count; i++) {
		versions[i].data = bytes_of(&versions[i]) + ends.head;
		versions[i].size -= ends.head + ends.tail;
	}
	return ends;
}

bool has_few_lines(const struct file_version *versions, size_t count)
{
	size_t lines = 0, size = 0;

	for (size_t i = 0; i < count; i++) {
		lines += lines_in(versions[i].data, versions[i].size);
		size += versions[i].size;
	}
	return lines <= MAX_SHORT_LINES || lines <= size / LONG_LINE_SIZE;
}

static int add_edit(struct line_edits *edits, struct line_edit edit)
{
	if (array_grow(&edits->items, edits->count, sizeof(edit)) < 0)
		return -ENOMEM;
	edits->items[edits->count++] = edit;
	return 0;
}

/* A hunk counts lines from 1, but an empty side names the line before it. */
static int add_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *edits)
{
	(void)delta;
	return add_edit(edits, (struct line_edit){
				       .before = (size_t)(hunk->old_start - (hunk->old_lines > 0)),
				       .removed = (size_t)hunk->old_lines,
				       .after = (size_t)(hunk->new_start - (hunk->new_lines > 0)),
				       .added = (size_t)hunk->new_lines,
			       });
}

static int add_one_replacement(const struct file_version *before, const struct file_version *after,
			       struct line_edits *out)
{
	struct common_ends ends = common_ends_of((struct file_version[]){ *before, *after }, 2);
	size_t start = lines_in(before->data, ends.head), common = ends.head + ends.tail;
	const struct line_edit edit = {
		.before = start,
		.removed = lines_in(bytes_of(before) + ends.head, before->size - common),
		.after = start,
		.added = lines_in(bytes_of(after) + ends.head, after->size - common),
	};

	return edit.removed + edit.added > 0 ? add_edit(out, edit) : 0;
}

int line_edits_find(const struct file_change *change, bool ignore_space, struct line_edits *out,
		    struct sbx_error *err)
{
	const struct file_version *before = &change->before, *after = &change->after;
	const git_diff_options options = {
		.version = GIT_DIFF_OPTIONS_VERSION,
		.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC |
			 (ignore_space ? GIT_DIFF_IGNORE_WHITESPACE : 0),
	};
	struct file_version parts[] = { *before, *after };
	struct common_ends cut = cut_common_ends(parts, ARRAY_SIZE(parts));

	if (before->size == 0 || after->size == 0 || !has_few_lines(parts, ARRAY_SIZE(parts)))
		return add_one_replacement(before, after, out) < 0 ? error_oom(err) : 0;

	errno = 0;
	int r = git_diff_buffers(parts[0].data, parts[0].size, NULL, parts[1].data, parts[1].size,
				 NULL, &options, NULL, NULL, add_hunk, NULL, out);
	/* libgit2 takes no notice when its diff engine runs out of memory, and leaves hunks out. */
	if (errno == ENOMEM)
		return error_oom(err);
	if (r < 0)
		return error_set(err, libgit2_errno(), "cannot compare two versions: %s",
				 libgit2_reason());

	size_t start = lines_in(before->data, cut.head);
	for (size_t i = 0; i < out->count; i++) {
		out->items[i].before += start;
		out->items[i].after += start;
	}
	return 0;
}

void line_edits_clear(struct line_edits *edits)
{
	free(edits->items);
}
