#include "fs/change/patch.h"

#include "common/text.h"

enum {
	STAT_NAME_WIDTH = 50, /* longer names are not lined up */
	STAT_BAR_WIDTH = 40,
};

/* Returns 1 if it left out changes of white space. */
typedef int change_fn(const struct git_module *git, const struct file_change *change,
		      const struct patch_output *output, void *data, struct sbx_error *err);

static void name_hidden(const struct reporter *reporter, const struct strv *paths)
{
	_cleanup_free_ char *names = paths->count > 0 ? paths_summary(paths) : NULL;

	if (paths->count > 0)
		report_notice(reporter,
			      "left out changes of white space, which apply takes too: %s",
			      names ? names : "");
}

static int for_each_change(struct tree *tree, const struct change_pairs *pairs,
			   const struct patch_output *output, change_fn *each, void *data,
			   struct sbx_error *err)
{
	_cleanup_strv_ struct strv hidden = { 0 };
	const struct git_module *git = NULL;
	int left_out = 0;

	int r = pairs->count > 0 ? git_module_load(&git, err) : 0;
	for (size_t i = 0; r >= 0 && i < pairs->count; i++) {
		const char *path = pairs->items[i].to->path;
		_cleanup_(loaded_pair_clear) struct loaded_pair loaded;

		r = pair_load(tree, &pairs->items[i], &loaded);
		if (r >= 0) {
			r = each(git, &loaded.change, output, data, err);
		} else if (pair_unreadable_reason(r)) {
			report_notice(output->reporter, "warning: '%s' is left out of the diff: %s",
				      path, pair_unreadable_reason(r));
			left_out++;
			r = 0;
		} else {
			r = error_errno(err, r, "cannot read '%s'", path);
		}
		if (r > 0 && strv_add(&hidden, path) < 0)
			r = error_oom(err);
	}
	name_hidden(output->reporter, &hidden);
	return r < 0 ? r : left_out;
}

static int write_change(const struct git_module *git, const struct file_change *change,
			const struct patch_output *output, void *data, struct sbx_error *err)
{
	int r = git->write_patch(change, &output->target, err);

	(void)data;
	return r != 0 || !output->shown ? r : shown_add(output->shown, change, err);
}

int patch_write(struct tree *tree, const struct change_pairs *pairs,
		const struct patch_output *output, struct sbx_error *err)
{
	return for_each_change(tree, pairs, output, write_change, NULL, err);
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

static char *row_name(const struct file_change *change)
{
	struct buffer name = { 0 };

	if (change->old_path) {
		text_append_quoted(&name, change->old_path);
		buffer_append_string(&name, " => ");
	}
	text_append_quoted(&name, change->path);
	return buffer_take(&name);
}

static int count_change(const struct git_module *git, const struct file_change *change,
			const struct patch_output *output, void *data, struct sbx_error *err)
{
	struct stat_row row = { .size_before = change->before.size,
				.size_after = change->after.size };
	struct stat_table *table = data;

	int r = git->count_lines(change, output->target.ignore_space, &row.lines, err);
	if (r < 0)
		return r;
	if (array_grow(&table->rows, table->count, sizeof(row)) < 0 ||
	    !(row.name = row_name(change)))
		return error_oom(err);
	table->rows[table->count++] = row;

	size_t width = strlen(row.name), lines = row.lines.added + row.lines.removed;
	if (width > table->name_width && width <= STAT_NAME_WIDTH)
		table->name_width = width;
	if (lines > table->most_lines)
		table->most_lines = lines;
	table->added += row.lines.added;
	table->removed += row.lines.removed;
	return row.lines.hides_space;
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

int patch_write_stat(struct tree *tree, const struct change_pairs *pairs,
		     const struct patch_output *output, struct sbx_error *err)
{
	_cleanup_(stat_table_clear) struct stat_table table = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	int left_out = for_each_change(tree, pairs, output, count_change, &table, err);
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
