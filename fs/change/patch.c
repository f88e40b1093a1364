#include "fs/change/patch.h"

#include "common/text.h"
#include "fs/change/content.h"

enum {
	STAT_NAME_WIDTH = 50, /* longer names are not lined up */
	STAT_BAR_WIDTH = 40,
};

/* Both versions of one change, in memory. */
struct version_pair {
	struct content original, present;
	struct file_version before, after;
};

static void pair_clear(struct version_pair *pair)
{
	content_clear(&pair->original);
	content_clear(&pair->present);
}

static int pair_load(struct tree *tree, const struct candidate *candidate, struct version_pair *out)
{
	*out = (struct version_pair){ .original = CONTENT_INIT, .present = CONTENT_INIT };
	if (candidate->original_lost && mode_is_file(candidate->original.mode))
		return -ESTALE;

	int r = content_of_version(tree, &candidate->original, &out->original);
	if (r >= 0)
		r = content_of_version(tree, &candidate->present, &out->present);
	if (r >= 0)
		r = content_load(&out->original, &out->before);
	return r < 0 ? r : content_load(&out->present, &out->after);
}

static const char *reason_to_leave_out(int code)
{
	switch (code) {
	case -ESTALE:
		return "the file that it needs has changed since";
	case -E2BIG:
		return "it is over 512M; use apply or read";
	case -EACCES:
		return "you may not read the base's version";
	default:
		return NULL;
	}
}

typedef int pair_fn(const struct git_module *git, const char *path, const struct version_pair *pair,
		    void *data, struct sbx_error *err);

static int for_each_pair(struct tree *tree, const struct changes *changes,
			 const struct reporter *reporter, pair_fn *each, void *data,
			 struct sbx_error *err)
{
	const struct git_module *git = NULL;
	int left_out = 0;

	int r = changes->count > 0 ? git_module_load(&git, err) : 0;
	for (size_t i = 0; r >= 0 && i < changes->count; i++) {
		const struct change *change = &changes->items[i];
		_cleanup_(pair_clear) struct version_pair pair;

		r = pair_load(tree, change->candidate, &pair);
		if (r >= 0) {
			r = each(git, change->path, &pair, data, err);
		} else if (reason_to_leave_out(r)) {
			report_notice(reporter, "warning: '%s' is left out of the diff: %s",
				      change->path, reason_to_leave_out(r));
			left_out++;
			r = 0;
		} else {
			r = error_errno(err, r, "cannot read '%s'", change->path);
		}
	}
	return r < 0 ? r : left_out;
}

static int write_pair(const struct git_module *git, const char *path,
		      const struct version_pair *pair, void *data, struct sbx_error *err)
{
	const struct patch_output *output = data;

	int r = git->write_patch(path, &pair->before, &pair->after, &output->target, err);
	return r < 0 || !output->shown
		       ? r
		       : shown_add(output->shown, path, &pair->before, &pair->after, err);
}

int patch_write(struct tree *tree, const struct changes *changes, const struct patch_output *output,
		struct sbx_error *err)
{
	struct patch_output copy = *output;

	return for_each_pair(tree, changes, output->reporter, write_pair, &copy, err);
}

struct stat_row {
	char *name; /* quoted */
	struct line_counts lines;
	size_t size_before, size_after;
};

struct stat_table {
	struct stat_row *rows;
	size_t count;
	size_t name_width, most_lines;
	size_t added, removed;
};

static void stat_table_clear(struct stat_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		free(table->rows[i].name);
	free(table->rows);
}

static int count_pair(const struct git_module *git, const char *path,
		      const struct version_pair *pair, void *data, struct sbx_error *err)
{
	struct stat_row row = { .size_before = pair->before.size, .size_after = pair->after.size };
	struct stat_table *table = data;

	int r = git->count_lines(&pair->before, &pair->after, &row.lines, err);
	if (r < 0)
		return r;
	if (array_grow(&table->rows, table->count, sizeof(row)) < 0 ||
	    !(row.name = text_quote(path)))
		return error_oom(err);
	table->rows[table->count++] = row;

	size_t width = strlen(row.name), lines = row.lines.added + row.lines.removed;
	if (width > table->name_width && width <= STAT_NAME_WIDTH)
		table->name_width = width;
	if (lines > table->most_lines)
		table->most_lines = lines;
	table->added += row.lines.added;
	table->removed += row.lines.removed;
	return 0;
}

static void append_bar(struct buffer *out, const char *mark, size_t lines, size_t most_lines)
{
	if (most_lines > STAT_BAR_WIDTH)
		lines = (lines * STAT_BAR_WIDTH + most_lines - 1) / most_lines;
	while (lines-- > 0)
		buffer_append_string(out, mark);
}

static void append_row(struct buffer *out, const struct stat_table *table,
		       const struct stat_row *row)
{
	size_t lines = row->lines.added + row->lines.removed;
	int digits = 1;

	for (size_t rest = table->most_lines; rest >= 10; rest /= 10)
		digits++;

	buffer_printf(out, " %-*s | ", (int)table->name_width, row->name);
	if (row->lines.binary)
		buffer_printf(out, "Bin %zu -> %zu bytes", row->size_before, row->size_after);
	else
		buffer_printf(out, "%*zu%s", digits, lines, lines > 0 ? " " : "");
	append_bar(out, "+", row->lines.added, table->most_lines);
	append_bar(out, "-", row->lines.removed, table->most_lines);
	buffer_append_string(out, "\n");
}

static void append_total(struct buffer *out, const struct stat_table *table)
{
	buffer_printf(out, " %zu file%s changed", table->count, table->count == 1 ? "" : "s");
	if (table->added > 0)
		buffer_printf(out, ", %zu insertion%s(+)", table->added,
			      table->added == 1 ? "" : "s");
	if (table->removed > 0)
		buffer_printf(out, ", %zu deletion%s(-)", table->removed,
			      table->removed == 1 ? "" : "s");
	buffer_append_string(out, "\n");
}

int patch_write_stat(struct tree *tree, const struct changes *changes,
		     const struct patch_output *output, struct sbx_error *err)
{
	_cleanup_(stat_table_clear) struct stat_table table = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	int left_out = for_each_pair(tree, changes, output->reporter, count_pair, &table, err);
	if (left_out < 0 || table.count == 0)
		return left_out;

	for (size_t i = 0; i < table.count; i++)
		append_row(&text, &table, &table.rows[i]);
	append_total(&text, &table);
	if (text.failed)
		return error_oom(err);

	int r = output->target.write(output->target.userdata, text.data, text.size);
	return r < 0 ? error_errno(err, r, "cannot write the diff") : left_out;
}
