/* Writing the page of a file or a fold. */
#include "tools/review/browser.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/review/carry.h"
#include "tools/review/glyph.h"
#include "tools/review/words.h"

enum {
	BOX_WIDTH = sizeof("[x] ") - 1,
	/* A version that was on the screen for less than this has not been read. */
	READING_MS = 1000,
	DEFAULT_WIDTH = 50,
};

/* Of the lines of one file's diff. */
struct summary {
	size_t added, removed;
	int gutter; /* its width: a mark, a line's number, a space and its sign */
	bool crlf;  /* all end that way, so the heading says it once */
};

char *fold_name(const struct listing *listing, const struct entry *fold)
{
	const struct sbx_file *file = listing_file(listing, fold->file);
	const char *old = file->old_path, *new = file->path, *arrow = symbol("→", "->");
	int shared = 0;

	if (!file->only_renamed)
		return text_format("%.*s", fold->new_size, new);
	for (int i = 0; i + 1 < fold->old_size && i + 1 < fold->new_size && old[i] == new[i]; i++)
		if (old[i] == '/')
			shared = i + 1;
	if (shared > 0)
		return text_format("%.*s{%.*s %s %.*s}/", shared, new, fold->old_size - shared - 1,
				   old + shared, arrow, fold->new_size - shared - 1, new + shared);
	return text_format("%.*s %s %.*s", fold->old_size ?: 2, fold->old_size ? old : "./", arrow,
			   fold->new_size ?: 2, fold->new_size ? new : "./");
}

static void write_fold(struct page *page, const struct listing *listing, const struct entry *fold)
{
	_cleanup_free_ char *name = fold_name(listing, fold);

	page->failed |= !name;
	page_say(page, LOOK_TITLE, "%s", name ?: "");
	page_say(page, LOOK_FAINT, "%zu files %s", fold->members,
		 listing_file(listing, fold->file)->only_renamed ? "moved, with no other change"
								 : "of ignored output");
	for (size_t i = 1; i <= fold->members; i++) {
		const struct sbx_file *file = listing_file(listing, fold[i].file);

		page_say(page, LOOK_PLAIN, "%c %s", file->kind, file->path + fold->new_size);
	}
}

static const char *kind_in_words(enum sbx_change_kind kind)
{
	switch (kind) {
	case SBX_ADDED:
		return "added";
	case SBX_DELETED:
		return "deleted";
	case SBX_RENAMED:
		return "renamed";
	case SBX_TYPE_CHANGED:
		return "of another type";
	default:
		return "modified";
	}
}

static enum look look_of(enum sbx_line_kind kind)
{
	switch (kind) {
	case SBX_LINE_ADDED:
		return LOOK_ADDED;
	case SBX_LINE_REMOVED:
		return LOOK_REMOVED;
	case SBX_LINE_NOTE:
		return LOOK_HUNK;
	default:
		return LOOK_PLAIN;
	}
}

static bool has_newline(const struct sbx_line *line)
{
	return line->kind != SBX_LINE_NOTE && !line->no_newline;
}

static struct summary summarize(const struct sbx_review *review, size_t file)
{
	struct summary summary = { 0 };
	const struct sbx_line *line;
	size_t highest = 0, ended = 0, with_return = 0;

	for (size_t i = 0; (line = sbx_review_line(review, file, i)); i++) {
		const size_t number = line->new_number ?: line->old_number;

		summary.added += line->kind == SBX_LINE_ADDED;
		summary.removed += line->kind == SBX_LINE_REMOVED;
		highest = number > highest ? number : highest;
		ended += has_newline(line);
		with_return +=
			has_newline(line) && line->size > 0 && line->text[line->size - 1] == '\r';
	}
	summary.gutter = snprintf(NULL, 0, "*%2zu +", highest);
	summary.crlf = ended > 0 && with_return == ended;
	return summary;
}

static void write_heading(struct page *page, const struct sbx_file *file,
			  const struct summary *summary)
{
	const bool executable = S_ISREG(file->new_mode) && (file->new_mode & S_IXUSR);
	char counts[64] = "";

	if (summary->added + summary->removed > 0)
		(void)snprintf(counts, sizeof(counts), ", +%zu -%zu", summary->added,
			       summary->removed);
	page_say(page, LOOK_TITLE, "%s", file->path);
	page_say(page, LOOK_FAINT, "%s%s%s%s%s", kind_in_words(file->kind), counts,
		 executable ? ", executable" : "", summary->crlf ? ", CRLF" : "",
		 file->ignored ? ", ignored" : "");
	if (file->run_by)
		page_say(page, LOOK_WARNING, "! Once applied, %s may run this unasked.",
			 file->run_by);
}

static void write_hunk(struct page *page, const struct sbx_review *review, size_t file,
		       size_t index, const struct summary *summary)
{
	static const char no_newline[] = "\\ no newline at the end";
	const struct sbx_hunk *hunk = sbx_review_hunk(review, file, index);
	const struct page_line blank = { .hunk = index,
					 .source = NO_INDEX,
					 .indent = summary->gutter };
	struct page_line line = blank;

	line.text = hunk->header;
	line.size = strlen(hunk->header);
	line.look = LOOK_HUNK;
	line.indent = BOX_WIDTH;
	if (line.size > 0)
		page_add(page, line);

	for (size_t i = hunk->first; i < hunk->first + hunk->count; i++) {
		const struct sbx_line *source = sbx_review_line(review, file, i);

		line.text = source->text;
		line.size = source->size - (summary->crlf && has_newline(source));
		line.look = look_of(source->kind);
		line.indent = source->kind == SBX_LINE_NOTE ? BOX_WIDTH : summary->gutter;
		line.source = i;
		page_add(page, line);
		if (!source->no_newline)
			continue;

		line = blank;
		line.text = no_newline;
		line.size = strlen(no_newline);
		line.look = LOOK_FAINT;
		page_add(page, line);
	}
}

static void write_file(struct page *page, struct listing *listing, size_t file)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;

	if (listing_load(listing, file, &problem) < 0) {
		page_say(page, LOOK_TITLE, "%s", listing_file(listing, file)->path);
		page_say(page, LOOK_WARNING, "%s", sbx_error_message(&problem));
		return;
	}

	const struct summary summary = summarize(listing->review, file);
	write_heading(page, listing_file(listing, file), &summary);
	for (size_t i = 0; sbx_review_hunk(listing->review, file, i); i++)
		write_hunk(page, listing->review, file, i, &summary);
	words_mark(page);
	page->failed |= text_replace(&listing->readings[file].digest,
				     sbx_review_digest(listing->review, file) ?: "") < 0;
}

static void leave_page(struct browser *browser)
{
	const struct entry *entry = TAKE_PTR(browser->shown);

	page_clear(&browser->page);
	if (!entry || entry->members > 0)
		return;
	if (monotonic_ms() - browser->shown_at_ms >= READING_MS)
		browser->listing.readings[entry->file].changed = false;
	sbx_review_unload(browser->listing.review, entry->file);
}

int browser_show(struct browser *browser, struct sbx_error *err)
{
	const struct entry *entry = listing_cursor(&browser->listing);
	const bool is_new = entry != browser->shown;

	if (is_new) {
		leave_page(browser);
		browser->shown = entry;
		browser->shown_at_ms = monotonic_ms();
		if (entry && entry->members > 0)
			write_fold(&browser->page, &browser->listing, entry);
		else if (entry)
			write_file(&browser->page, &browser->listing, entry->file);
	}
	if (page_wrap(&browser->page, browser->width ?: DEFAULT_WIDTH) < 0)
		return error_oom(err);
	if (is_new)
		browser_go_to_hunk(browser, 0);
	return 0;
}

void browser_clear(struct browser *browser)
{
	page_clear(&browser->page);
	listing_clear(&browser->listing);
	*browser = (struct browser){ .width = browser->width };
}

int browser_replace(struct browser *browser, struct listing *newer, struct sbx_error *err)
{
	_cleanup_(browser_clear) struct browser other = { .listing = *newer,
							  .width = browser->width };

	*newer = (struct listing){ 0 };
	int lost = carry_listing(&browser->listing, &other.listing, err);
	int r = lost < 0 ? lost : browser_show(&other, err);
	if (r < 0)
		return r;

	if (browser->shown && other.shown &&
	    streq(listing_file(&browser->listing, browser->shown->file)->path,
		  listing_file(&other.listing, other.shown->file)->path)) {
		carry_place(&browser->page, &other.page);
		if (streq(browser->listing.readings[browser->shown->file].digest ?: "",
			  other.listing.readings[other.shown->file].digest ?: ""))
			other.shown_at_ms = browser->shown_at_ms;
	}

	const struct browser older = *browser;
	*browser = other;
	other = older;
	return lost;
}

int browser_find_renames(struct browser *browser, struct sbx_error *err)
{
	leave_page(browser);
	return listing_find_renames(&browser->listing, err);
}

void browser_forget(struct browser *browser, const struct sbx_changes *written)
{
	struct listing *listing = &browser->listing;

	for (size_t i = 0; i < sbx_changes_count(written); i++) {
		size_t file = listing_find(listing, sbx_changes_path(written, i));

		if (file == NO_INDEX)
			continue;
		free(listing->readings[file].digest);
		listing->readings[file] = (struct reading){ 0 };
	}
}

size_t browser_hunk(const struct browser *browser)
{
	const struct page_line *line = page_cursor_line(&browser->page);

	return line ? line->hunk : NO_INDEX;
}

size_t browser_hunk_count(const struct browser *browser)
{
	const struct page *page = &browser->page;
	const size_t last = page->line_count ? page->lines[page->line_count - 1].hunk : NO_INDEX;

	return last == NO_INDEX ? 0 : last + 1;
}

/* The view moves as little as shows the whole hunk, or else its start. */
bool browser_go_to_hunk(struct browser *browser, size_t hunk)
{
	struct page *page = &browser->page;
	struct scroll *scroll = &page->scroll;
	size_t first = 0, end;

	if (hunk >= browser_hunk_count(browser))
		return false;
	while (page->lines[first].hunk != hunk)
		first++;
	for (end = first; end < page->line_count && page->lines[end].hunk == hunk;)
		end++;

	const size_t last_row = page_row_of(page, end - 1, SIZE_MAX);
	scroll->cursor = page_row_of(page, first, 0);
	if (last_row >= scroll->top + scroll->height)
		scroll->top = last_row + 1 - scroll->height;
	if (hunk == 0 || scroll->top > scroll->cursor)
		scroll->top = hunk == 0 ? 0 : scroll->cursor;
	return true;
}
