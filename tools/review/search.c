/* Searching the paths and diffs of all files, from the cursor on and round again. */
#include "common/text.h"
#include "tools/review/draw.h"
#include "tools/review/match.h"
#include "tools/review/moves.h"
#include "tools/review/terminal.h"

static bool holds(const char *text, const char *search)
{
	return text && match_within(text, strlen(text), search);
}

/* It reads the file without making its page, which costs several times more. */
static bool file_matches(struct browser *browser, size_t index, const char *search)
{
	struct listing *listing = &browser->listing;
	const struct sbx_file *file = listing_file(listing, index);
	const struct sbx_line *line;
	bool found = holds(file->path, search) || holds(file->old_path, search);

	if (found || file->only_renamed || listing_load(listing, index, NULL) < 0)
		return found;
	for (size_t i = 0; !found && (line = sbx_review_line(listing->review, index, i)); i++)
		found = match_within(line->text, line->size, search);
	if (!found && (browser->shown->members > 0 || browser->shown->file != index))
		sbx_review_unload(listing->review, index);
	return found;
}

/* Moves to the first row from @row on in which a match starts. */
static bool find_in_page(struct page *page, size_t row, const char *search, int direction)
{
	for (; row < page->scroll.count; row += (size_t)direction) {
		const struct page_line *line = &page->lines[page->rows[row].line];
		const struct span bytes = page->rows[row].bytes;

		for (size_t at = bytes.start; at < bytes.end; at++) {
			if (!match_at(line->text + at, line->size - at, search))
				continue;
			page->scroll.cursor = row;
			if (row < page->scroll.top || row >= page->scroll.top + page->scroll.height)
				page->scroll.top =
					index_moved(row, -(ptrdiff_t)page->scroll.height / 2,
						    page->scroll.count);
			return true;
		}
	}
	return false;
}

static int search_other_files(struct screen *screen, int direction, struct sbx_error *err)
{
	struct browser *browser = screen_browser(screen);
	struct listing *listing = &browser->listing;
	const size_t count = listing->entry_count, start = listing->rows[listing->scroll.cursor];
	const char *search = screen->search.data;

	draw_status_now("Searching; any key stops");
	for (size_t i = 1; i <= count; i++) {
		const size_t index = (direction > 0 ? start + i : start + count - i) % count;
		const struct entry *entry = &listing->entries[index];

		if (i % 64 == 0 && terminal_has_input()) {
			flushinp();
			screen_say(screen, "The search was stopped");
			return 0;
		}
		if (entry->members > 0 || !file_matches(browser, entry->file, search))
			continue;

		listing_go_to(listing, index);
		int r = browser_show(browser, err);
		if (r < 0)
			return r;
		find_in_page(&browser->page, direction > 0 ? 0 : browser->page.scroll.count - 1,
			     search, direction);
		screen->pane = PANE_PAGE;
		if (direction > 0 ? index <= start : index >= start)
			screen_say(screen, "Went round to the %s",
				   direction > 0 ? "top" : "bottom");
		return 0;
	}
	screen_say(screen, "Not found: %s", search);
	return 0;
}

static int search_from(struct screen *screen, int offset, int direction, struct sbx_error *err)
{
	struct browser *browser = screen_browser(screen);
	struct page *page = &browser->page;

	if (screen->search.size == 0 || !browser->shown)
		return 0;
	if (browser->shown->members > 0 || !find_in_page(page, page->scroll.cursor + (size_t)offset,
							 screen->search.data, direction))
		return search_other_files(screen, direction, err);
	screen->pane = PANE_PAGE;
	return 0;
}

int search_again(struct screen *screen, int how, struct sbx_error *err)
{
	return search_from(screen, how, how, err);
}

static void remove_last_character(struct buffer *text)
{
	size_t size = text->size;

	while (size > 0 && (text->data[--size] & 0xc0) == 0x80)
		continue;
	buffer_truncate(text, size);
}

/* Matches on the screen light up while the text is typed. */
int search_start(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	static const struct hint hints[] = { { "enter", "search" }, { "esc", "cancel" }, { 0 } };
	struct buffer *text = &screen->search;
	int key = KEY_NONE;

	for (buffer_clear(text); key != '\n'; key = terminal_key()) {
		if (key == KEY_ESCAPE || key == KEY_HANGUP || text->failed) {
			buffer_clear(text);
			break;
		}
		if (key == KEY_BACKSPACE)
			remove_last_character(text);
		else if (key == CONTROL('u'))
			buffer_clear(text);
		else if (key >= ' ' && key <= UINT8_MAX)
			buffer_append(text, &(char){ (char)key }, 1);
		screen_say(screen, "/%s_", text->data ?: "");
		draw_screen(screen, NULL, hints);
	}
	free(TAKE_PTR(screen->message));
	return search_from(screen, 0, 1, err);
}
