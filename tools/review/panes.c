/* The list of files, the pages and the tables. */
#include "tools/review/panes.h"

#include <time.h>

#include "common/text.h"
#include "tools/review/match.h"
#include "tools/sbxctl/report.h"

static void draw_box(struct pen *pen, enum sbx_chosen chosen)
{
	static const char *const boxes[] = {
		[SBX_CHOSEN_NONE] = "[ ]",
		[SBX_CHOSEN_SOME] = "[~]",
		[SBX_CHOSEN_ALL] = "[x]",
	};

	pen_text(pen, chosen == SBX_CHOSEN_NONE ? LOOK_FAINT : LOOK_CHOSEN, boxes[chosen]);
}

static struct pen pen_for_row(const struct scroll *scroll, struct area area, size_t row,
			      bool focused)
{
	struct pen pen = pen_at(area, (int)(row - scroll->top));

	if (row == scroll->cursor)
		pen.over = focused ? LOOK_CURSOR : LOOK_BAR;
	return pen;
}

static size_t end_of_view(const struct scroll *scroll, struct area area)
{
	const size_t end = scroll->top + (size_t)area.height;

	return end < scroll->count ? end : scroll->count;
}

static enum look look_of_kind(enum sbx_change_kind kind)
{
	if (kind == SBX_ADDED)
		return LOOK_ADDED;
	if (kind == SBX_DELETED)
		return LOOK_REMOVED;
	return kind == SBX_RENAMED ? LOOK_HUNK : LOOK_WARNING;
}

static void draw_fold(struct pen *pen, const struct listing *listing, const struct entry *fold)
{
	_cleanup_free_ char *name = fold_name(listing, fold);

	pen_printf(pen, LOOK_HUNK, " %s %zu ", fold->open ? symbol("▾", "v") : symbol("▸", ">"),
		   fold->members);
	pen_text(pen, listing_file(listing, fold->file)->ignored ? LOOK_FAINT : LOOK_PLAIN,
		 name ?: "");
}

static void draw_file(struct pen *pen, const struct listing *listing, const struct entry *entry)
{
	const struct sbx_file *file = listing_file(listing, entry->file);
	const bool folded = entry->fold != NO_INDEX;
	enum look look = file->ignored || file->only_renamed ? LOOK_FAINT : LOOK_PLAIN;

	pen_text(pen, LOOK_WARNING, listing->readings[entry->file].changed ? "*" : " ");
	pen_printf(pen, look_of_kind(file->kind), "%s%c", folded ? "  " : "", file->kind);
	pen_text(pen, LOOK_WARNING, file->run_by ? "!" : " ");
	pen_path(pen, file->run_by ? LOOK_WARNING : look,
		 file->path + (folded ? listing->entries[entry->fold].new_size : 0));
}

void draw_files(struct listing *listing, struct area area, bool focused)
{
	scroll_fit(&listing->scroll, (size_t)area.height);
	for (size_t row = listing->scroll.top; row < end_of_view(&listing->scroll, area); row++) {
		const struct entry *entry = &listing->entries[listing->rows[row]];
		struct pen pen = pen_for_row(&listing->scroll, area, row, focused);

		if (!listing->read_only)
			draw_box(&pen, listing_chosen(listing, entry));
		if (entry->members > 0)
			draw_fold(&pen, listing, entry);
		else
			draw_file(&pen, listing, entry);
		pen_fill(&pen, pen.end);
	}
}

static enum look look_at(const struct page_line *line, size_t at)
{
	for (size_t i = 0; i < line->word_count && line->words[i].start <= at; i++)
		if (at < line->words[i].end)
			return line->look == LOOK_ADDED ? LOOK_ADDED_WORD : LOOK_REMOVED_WORD;
	return at + line->blanks >= line->size ? LOOK_ADDED_WORD : line->look;
}

static void draw_row(struct pen *pen, const struct page_line *line, struct span bytes,
		     const char *search)
{
	const size_t length = strlen(search);
	const int start = pen->x;
	size_t match_end = 0, tried = bytes.start > length ? bytes.start - length : 0;

	for (size_t at = bytes.start; at < bytes.end;) {
		struct glyph glyph = glyph_at(line->text + at, line->size - at, pen->x - start);

		for (; length > 0 && tried <= at; tried++)
			if (match_at(line->text + tried, line->size - tried, search))
				match_end = tried + length;
		pen_glyph(pen, at < match_end ? LOOK_MATCH : look_at(line, at), &glyph);
		at += glyph.size;
	}
}

/* A box for the start of a hunk; else whether the line is chosen, its number and its sign. */
static void draw_gutter(struct pen *pen, const struct browser *browser, const struct page_row *row)
{
	const struct listing *listing = &browser->listing;
	const struct page_line *line = &browser->page.lines[row->line];
	const size_t file = browser->shown->file;

	if (line->look == LOOK_HUNK && row->bytes.start == 0 && !listing->read_only)
		draw_box(pen, listing_hunk_chosen(listing, file, line->hunk));
	if (line->look == LOOK_HUNK || line->source == NO_INDEX)
		return;

	const struct sbx_line *source = sbx_review_line(listing->review, file, line->source);
	const int digits = line->indent - 3;

	pen_text(pen, LOOK_CHOSEN, source->chosen ? symbol("✓", "x") : " ");
	if (row->bytes.start == 0)
		pen_printf(pen, LOOK_FAINT, "%*zu ", digits,
			   source->new_number ?: source->old_number);
	else
		pen_printf(pen, LOOK_FAINT, "%*s%s ", digits - 1, "", symbol("↪", ">"));
	pen_printf(pen, line->look, "%c", source->kind);
}

void draw_diff(struct browser *browser, const char *search, struct area area, bool focused)
{
	struct page *page = &browser->page;
	const size_t hunk = focused ? browser_hunk(browser) : NO_INDEX;

	browser->width = area.width - 1;
	if (page_wrap(page, browser->width) < 0)
		return;
	scroll_fit(&page->scroll, (size_t)area.height);
	for (size_t i = page->scroll.top; i < end_of_view(&page->scroll, area); i++) {
		const struct page_row *row = &page->rows[i];
		const struct page_line *line = &page->lines[row->line];
		struct pen pen = pen_at(area, (int)(i - page->scroll.top));

		if (focused && i == page->scroll.cursor) {
			pen.over = LOOK_CURSOR;
			pen_text(&pen, LOOK_PLAIN, ">");
		} else {
			pen_text(&pen, LOOK_HUNK,
				 hunk != NO_INDEX && line->hunk == hunk ? symbol("▌", "|") : " ");
		}
		draw_gutter(&pen, browser, row);
		pen_fill(&pen, area.left + 1 + line->indent);
		pen.over = LOOK_PLAIN;
		draw_row(&pen, line, row->bytes, search);
	}
}

void draw_text(const struct page *page, struct area area)
{
	for (size_t i = page->scroll.top; i < end_of_view(&page->scroll, area); i++) {
		struct pen pen = pen_at(area, (int)(i - page->scroll.top));

		draw_row(&pen, &page->lines[page->rows[i].line], page->rows[i].bytes, "");
	}
}

static void draw_time(struct pen *pen, json_int_t epoch_ms)
{
	const time_t seconds = (time_t)(epoch_ms / 1000);
	char text[32] = "";
	struct tm local;

	if (epoch_ms > 0 && localtime_r(&seconds, &local))
		(void)strftime(text, sizeof(text), "%b %e %T", &local);
	pen_printf(pen, LOOK_FAINT, "%-15s  ", text);
}

static void draw_step(struct pen *pen, const json_t *step)
{
	const json_int_t number = report_integer(step, "number");
	const json_int_t files = report_integer(step, "files");
	const json_t *program;
	size_t index;

	pen_printf(pen, LOOK_WARNING, "%4" JSON_INTEGER_FORMAT "  ", number);
	draw_time(pen, report_integer(step, "at_ms"));
	if (number == 0) {
		pen_text(pen, LOOK_FAINT, "the start");
		return;
	}
	pen_printf(pen, LOOK_PLAIN, "%5" JSON_INTEGER_FORMAT " file%-1s  ", files,
		   plural((size_t)files));
	if (*report_string(step, "label"))
		pen_printf(pen, LOOK_TITLE, "%s  ", report_string(step, "label"));
	json_array_foreach(json_object_get(step, "programs"), index, program)
		pen_printf(pen, LOOK_HUNK, "%s%s", index > 0 ? ", " : "by ",
			   json_string_value(program));
}

static void draw_refusal(struct pen *pen, const struct screen *screen, const json_t *refusal)
{
	pen_text(pen, LOOK_PLAIN, " ");
	draw_time(pen, report_integer(refusal, "last_ms"));
	pen_printf(pen, LOOK_FAINT, "%5" JSON_INTEGER_FORMAT "%s  ",
		   report_integer(refusal, "count"), symbol("×", "x"));
	pen_printf(pen, LOOK_PLAIN, "%-8s ", report_string(refusal, "op"));
	pen_text(pen, refusal_is_of_host(refusal) ? LOOK_WARNING : LOOK_PLAIN,
		 report_string(refusal, "target"));
	if (screen_has_allowed(screen, refusal))
		pen_text(pen, LOOK_CHOSEN, "  allowed now");
	else if (!screen_can_allow(screen, refusal))
		pen_printf(pen, LOOK_FAINT, "  (rule: %s)", report_string(refusal, "rule"));
}

void draw_table(struct screen *screen, struct area area, bool focused)
{
	struct table *table = screen_table(screen);

	scroll_fit(&table->scroll, (size_t)area.height);
	for (size_t row = table->scroll.top; row < end_of_view(&table->scroll, area); row++) {
		struct pen pen = pen_for_row(&table->scroll, area, row, focused);

		if (screen->tab == TAB_HISTORY)
			draw_step(&pen, json_array_get(table->rows, row));
		else
			draw_refusal(&pen, screen, json_array_get(table->rows, row));
		pen_fill(&pen, pen.end);
	}
}
