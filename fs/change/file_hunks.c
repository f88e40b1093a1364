#include "fs/change/file_hunks.h"

#include "common/text.h"

enum {
	CONTEXT_LINES = 3,
	MAX_LINES = 2000000, /* each takes 40 bytes, however short it is */
};

static int add_hunk(void *data, const char *header, size_t size)
{
	struct file_hunks *file = data;

	if (array_grow(&file->hunks, file->hunk_count, sizeof(*file->hunks)) < 0 ||
	    strv_add_owned(&file->texts, strndup(header, size)) < 0)
		return -ENOMEM;
	file->hunks[file->hunk_count++] = (struct sbx_hunk){
		.header = file->texts.items[file->texts.count - 1],
		.first = file->line_count,
	};
	return 0;
}

static int add_line(void *data, const struct sbx_line *line)
{
	struct file_hunks *file = data;

	if (file->line_count == MAX_LINES)
		return -E2BIG;
	if (array_grow(&file->lines, file->line_count, sizeof(*line)) < 0)
		return -ENOMEM;
	file->lines[file->line_count++] = *line;
	file->hunks[file->hunk_count - 1].count++;
	return 0;
}

/* Takes @text. */
static int add_note(struct file_hunks *file, size_t *ret_line, char *text)
{
	*ret_line = file->line_count;
	if (strv_add_owned(&file->texts, text) < 0 || add_hunk(file, "", 0) < 0)
		return -ENOMEM;
	return add_line(file,
			&(struct sbx_line){ SBX_LINE_NOTE, .text = text, .size = strlen(text) });
}

/* What a reader of the lines alone would miss about the type of the file, or NULL. */
static const char *describe_type(const struct file_change *change)
{
	mode_t before = change->before.mode, after = change->after.mode;

	if (S_ISLNK(after))
		return S_ISREG(before) ? "the file becomes a symlink" : "a symlink";
	if (S_ISLNK(before))
		return !after		 ? "a symlink"
		       : after & S_IXUSR ? "the symlink becomes an executable file"
					 : "the symlink becomes a file";
	if (change->before.size + change->after.size == 0 && !(before && after))
		return "an empty file";
	return NULL;
}

static int add_notes(struct file_hunks *file)
{
	const struct file_change *change = &file->pair.change;
	mode_t before = change->before.mode, after = change->after.mode;
	const char *type = describe_type(change);
	size_t line;
	int r = 0;

	if (change->old_path)
		r = add_note(file, &file->rename_note,
			     text_format("renamed from %s", change->old_path));
	if (r >= 0 && S_ISREG(before) && S_ISREG(after) && ((before ^ after) & S_IXUSR))
		r = add_note(
			file, &file->mode_note,
			strdup(after & S_IXUSR ? "becomes executable" : "is no longer executable"));
	file->indivisible = type != NULL;
	return r >= 0 && type ? add_note(file, &line, strdup(type)) : r;
}

static int add_lines(struct file_hunks *file, const struct git_module *git, struct sbx_error *err)
{
	const struct file_change *change = &file->pair.change;
	const struct hunk_visitor visitor = { add_hunk, add_line, file };
	size_t notes = file->line_count;

	int r = git->visit_hunks(change, CONTEXT_LINES, &visitor, err);
	if (r == 0 || (r < 0 && r != -E2BIG))
		return r;

	file->hunk_count = file->line_count = notes;
	char *text =
		text_format("%s: %zu -> %zu bytes", r > 0 ? "binary" : "too many lines to show",
			    change->before.size, change->after.size);
	return add_note(file, &file->bytes_note, text) < 0 ? error_oom(err) : 0;
}

static int find_digest(struct file_hunks *file, const struct git_module *git, struct sbx_error *err)
{
	const struct file_change *change = &file->pair.change;
	char before[REVISION_ID_SIZE + 1], after[REVISION_ID_SIZE + 1];
	_cleanup_buffer_ struct buffer all = { 0 };

	int r = git->hash(&change->before, before, err);
	if (r >= 0)
		r = git->hash(&change->after, after, err);
	if (r < 0)
		return r;
	if (buffer_printf(&all, "%o %s %o %s %s%c%s",
			  (unsigned)mode_tracked_bits(change->before.mode), before,
			  (unsigned)mode_tracked_bits(change->after.mode), after, change->path,
			  '\0', change->old_path ? change->old_path : "") < 0)
		return error_oom(err);
	return git->hash(&(struct file_version){ .data = all.data, .size = all.size }, file->digest,
			 err);
}

static int fill(struct file_hunks *file, struct tree *tree, const struct change_pair *pair,
		struct sbx_error *err)
{
	const struct git_module *git;

	int r = pair_load(tree, pair, &file->pair);
	if (pair_unreadable_reason(r)) {
		char *text = text_format("cannot be shown: %s", pair_unreadable_reason(r));

		loaded_pair_clear(&file->pair);
		file->unreadable = file->indivisible = true;
		return add_note(file, &file->bytes_note, text) < 0 ? error_oom(err) : 0;
	}
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", pair->to->path);

	r = add_notes(file) < 0 ? error_oom(err) : git_module_load(&git, err);
	if (r >= 0)
		r = add_lines(file, git, err);
	/* A command has put the bytes back since the file was listed. */
	if (r >= 0 && file->line_count == 0 &&
	    add_note(file, &file->bytes_note, strdup("no longer differs")) < 0)
		r = error_oom(err);
	return r < 0 ? r : find_digest(file, git, err);
}

int file_hunks_new(struct tree *tree, const struct change_pair *pair, struct file_hunks **ret,
		   struct sbx_error *err)
{
	_cleanup_(file_hunks_freep) struct file_hunks *file = calloc(1, sizeof(*file));

	if (!file)
		return error_oom(err);
	file->rename_note = file->mode_note = file->bytes_note = SIZE_MAX;

	int r = fill(file, tree, pair, err);
	if (r < 0)
		return r;
	for (size_t i = 0; i < file->line_count; i++)
		file->changed_count += file->lines[i].kind != SBX_LINE_CONTEXT;
	*ret = TAKE_PTR(file);
	return 0;
}

void file_hunks_free(struct file_hunks *file)
{
	if (!file)
		return;
	loaded_pair_clear(&file->pair);
	for (size_t i = 0; i < file->rewrite_count; i++)
		buffer_clear(&file->rewrites[i].text);
	free(file->rewrites);
	free(file->hunks);
	free(file->lines);
	strv_clear(&file->texts);
	free(file);
}

static void forget_rewrites(struct file_hunks *file, size_t first, size_t end)
{
	for (size_t i = file->rewrite_count; i-- > 0;) {
		struct rewrite *rewrite = &file->rewrites[i];

		if (rewrite->first >= end || rewrite->first + rewrite->count <= first)
			continue;
		buffer_clear(&rewrite->text);
		*rewrite = file->rewrites[--file->rewrite_count];
	}
}

void file_hunks_choose(struct file_hunks *file, size_t first, size_t count, bool chosen)
{
	if (first >= file->line_count || count == 0)
		return;

	size_t end = count < file->line_count - first ? first + count : file->line_count;
	if (file->indivisible) {
		first = 0;
		end = file->line_count;
	}
	forget_rewrites(file, first, end);
	for (struct sbx_line *line = &file->lines[first]; line < &file->lines[end]; line++) {
		if (line->kind == SBX_LINE_CONTEXT || line->chosen == chosen)
			continue;
		line->chosen = chosen;
		file->chosen_count = chosen ? file->chosen_count + 1 : file->chosen_count - 1;
	}
}

static bool is_text_of_one_hunk(const struct file_hunks *file, size_t first, size_t count)
{
	for (size_t i = 0; i < file->hunk_count; i++) {
		size_t end = file->hunks[i].first + file->hunks[i].count;

		if (first < end)
			return count > 0 && count <= end - first && *file->hunks[i].header;
	}
	return false;
}

int file_hunks_rewrite(struct file_hunks *file, size_t first, size_t count, const char *text,
		       size_t size, struct sbx_error *err)
{
	struct rewrite rewrite = { .first = first, .count = count };

	if (file->indivisible || !is_text_of_one_hunk(file, first, count))
		return error_set(err, -EINVAL,
				 "only the lines of one hunk of a regular file can be rewritten");

	file_hunks_choose(file, first, count, true);
	if (array_grow(&file->rewrites, file->rewrite_count, sizeof(rewrite)) < 0 ||
	    (size > 0 && buffer_append(&rewrite.text, text, size) < 0)) {
		file_hunks_choose(file, first, count, false);
		return error_oom(err);
	}
	file->rewrites[file->rewrite_count++] = rewrite;
	return 0;
}

enum sbx_chosen file_hunks_chosen(const struct file_hunks *file)
{
	if (file->rewrite_count > 0)
		return SBX_CHOSEN_SOME;
	if (file->chosen_count == 0)
		return SBX_CHOSEN_NONE;
	return file->chosen_count == file->changed_count ? SBX_CHOSEN_ALL : SBX_CHOSEN_SOME;
}

/* A line that ended its version without a newline gets one if another follows it now. */
static void append_lines(struct buffer *out, const char *text, size_t size)
{
	if (size == 0)
		return;
	if (out->size > 0 && out->data[out->size - 1] != '\n')
		buffer_append_string(out, "\n");
	buffer_append(out, text, size);
}

static const struct rewrite *rewrite_at(const struct file_hunks *file, size_t line)
{
	for (size_t i = 0; i < file->rewrite_count; i++)
		if (line - file->rewrites[i].first < file->rewrites[i].count)
			return &file->rewrites[i];
	return NULL;
}

static void compose_lines(const struct file_hunks *file, bool chosen, struct buffer *out)
{
	const struct file_version *before = &file->pair.change.before;
	size_t done = 0; /* bytes of @before */

	for (size_t i = 0; i < file->line_count; i++) {
		const struct sbx_line *line = &file->lines[i];
		const struct rewrite *rewrite = chosen ? rewrite_at(file, i) : NULL;
		size_t size = line->size + !line->no_newline;
		bool taken = line->chosen == chosen;

		if (line->old_number > 0) {
			size_t start = (size_t)(line->text - before->data);

			append_lines(out, before->data + done, start - done);
			done = start + size;
		}
		if (rewrite && rewrite->first == i)
			append_lines(out, rewrite->text.data, rewrite->text.size);
		if (!rewrite && (line->kind == SBX_LINE_CONTEXT ||
				 line->kind == (taken ? SBX_LINE_ADDED : SBX_LINE_REMOVED)))
			append_lines(out, line->text, size);
	}
	if (done < before->size)
		append_lines(out, before->data + done, before->size - done);
}

static bool takes_note(const struct file_hunks *file, size_t note, bool chosen)
{
	return note != SIZE_MAX && file->lines[note].chosen == chosen;
}

int file_hunks_compose(const struct file_hunks *file, bool chosen, struct content *out)
{
	const struct file_version *before = &file->pair.change.before;
	const struct file_version *after = &file->pair.change.after;
	size_t taken = chosen ? file->chosen_count : file->changed_count - file->chosen_count;
	bool rewritten = chosen && file->rewrite_count > 0;
	_cleanup_buffer_ struct buffer text = { 0 };

	if (!rewritten && (taken == 0 || taken == file->changed_count)) {
		int r = content_of_bytes(taken ? after : before, out);
		return r < 0 ? r : takes_note(file, file->rename_note, chosen);
	}

	if (takes_note(file, file->bytes_note, chosen))
		append_lines(&text, after->data, after->size);
	else
		compose_lines(file, chosen, &text);
	if (text.failed)
		return -ENOMEM;

	out->mode = after->mode ? after->mode : before->mode;
	if (takes_note(file, file->mode_note, !chosen))
		out->mode = mode_with_executable(out->mode, before->mode & S_IXUSR);
	content_take_bytes(out, TAKE_PTR(text.data), text.size);
	return takes_note(file, file->rename_note, chosen);
}
