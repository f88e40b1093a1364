/*
 * Inside the module: texts as lines. libgit2 takes about 100 bytes for each line that it compares,
 * so it is only given the part in which versions differ, and only if that has few enough lines.
 */
#pragma once

#include "fs/git/module.h"

enum {
	BINARY_SCAN_SIZE = 8000, /* how much of a file git looks at to tell binary from text */
};

/* How many bytes, in whole lines, some versions share at each end. The two never overlap. */
struct common_ends {
	size_t head;
	size_t tail;
};

/* Never NULL, which libgit2 takes for a file that is not there. */
static inline const char *bytes_of(const struct file_version *version)
{
	return version->size > 0 ? version->data : "";
}

/* As git decides it: by a NUL near the start, or by being too large to compare by lines. */
bool version_is_binary(const struct file_version *version);

/* A last line counts even without its newline. */
size_t lines_in(const char *data, size_t size);

struct common_ends common_ends_of(const struct file_version *versions, size_t count);

/*
 * Cuts @versions down to the part in which they differ, with a margin that lets libgit2 line the
 * changes up as it would in the whole. Returns what it cut.
 */
struct common_ends cut_common_ends(struct file_version *versions, size_t count);

/* Whether libgit2 can compare @versions in 100 MB, or else in about three times their size. */
bool has_few_lines(const struct file_version *versions, size_t count);

/* Replaces @removed lines at line @before by @added lines at line @after, counting from 0. */
struct line_edit {
	size_t before, removed;
	size_t after, added;
};

struct line_edits {
	struct line_edit *items;
	size_t count;
};

/* Fills the zeroed @out. With too many lines, one edit replaces all between the common ends. */
int line_edits_find(const struct file_change *change, bool ignore_space, struct line_edits *out,
		    struct sbx_error *err);
void line_edits_clear(struct line_edits *edits);

/* Groups @edits into hunks. Returns 0, -ENOMEM, or what the visitor failed with. */
int hunks_visit(const struct file_change *change, const struct line_edits *edits, unsigned context,
		const struct hunk_visitor *visitor);
/* The same, as the text of a patch. */
int hunks_write(const struct file_change *change, const struct line_edits *edits,
		const struct patch_target *target);
