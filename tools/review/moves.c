/* Moving the cursors, and choosing what is under them. */
#include "tools/review/moves.h"

#include "tools/review/follow.h"

/* A diff that is opened in less than this takes the whole width. */
enum {
	ROOMY_WIDTH = 80
};

static struct scroll *focused_scroll(struct screen *screen)
{
	if (screen->pane == PANE_TABLE)
		return &screen_table(screen)->scroll;

	struct browser *browser = screen_browser(screen);
	return screen->pane == PANE_FILES ? &browser->listing.scroll : &browser->page.scroll;
}

static void move_cursor(struct scroll *scroll, ptrdiff_t distance)
{
	scroll->cursor = index_moved(scroll->cursor, distance, scroll->count);
}

static void move_view(struct scroll *scroll, ptrdiff_t distance)
{
	scroll->top = index_moved(scroll->top, distance, scroll->count);
	move_cursor(scroll, distance);
}

int move_by_row(struct screen *screen, int how, _unused_ struct sbx_error *err)
{
	move_cursor(focused_scroll(screen), how);
	return 0;
}

int move_by_screen(struct screen *screen, int how, _unused_ struct sbx_error *err)
{
	struct scroll *scroll = focused_scroll(screen);

	move_view(scroll, how * (ptrdiff_t)(scroll->height > 1 ? scroll->height - 1 : 1));
	return 0;
}

int move_to_end(struct screen *screen, int how, _unused_ struct sbx_error *err)
{
	move_cursor(focused_scroll(screen), how * PTRDIFF_MAX);
	return 0;
}

int move_page(struct screen *screen, int how, _unused_ struct sbx_error *err)
{
	struct scroll *scroll = &screen_browser(screen)->page.scroll;

	/* From the middle, so that keeping the cursor in view does not move the text back. */
	scroll->cursor = index_moved(scroll->top, (ptrdiff_t)scroll->height / 2, scroll->count);
	move_view(scroll, how * (ptrdiff_t)(scroll->height + 1) / 2);
	return 0;
}

/* Past the last hunk of a file comes the first of the next row. A fold is one stop. */
int move_to_hunk(struct screen *screen, int how, struct sbx_error *err)
{
	struct browser *browser = screen_browser(screen);
	struct scroll *list = &browser->listing.scroll;
	const size_t hunk = browser_hunk(browser), row = list->cursor;
	const bool entering = screen->pane != PANE_PAGE && how > 0;

	if (list->count == 0)
		return 0;
	screen->pane = PANE_PAGE;
	if (entering || (hunk == NO_INDEX ? how > 0 && browser_go_to_hunk(browser, 0)
					  : browser_go_to_hunk(browser, hunk + (size_t)how)))
		return 0;

	move_cursor(list, how);
	if (list->cursor == row) {
		screen_say(screen, "That was the %s hunk", how > 0 ? "last" : "first");
		return 0;
	}

	int r = browser_show(browser, err);
	if (r >= 0 && how < 0)
		browser_go_to_hunk(browser, browser_hunk_count(browser) - 1);
	return r;
}

int move_to_step(struct screen *screen, int how, _unused_ struct sbx_error *err)
{
	move_cursor(&screen->steps.scroll, -how);
	return 0;
}

static enum pane first_pane(const struct screen *screen)
{
	return screen->tab == TAB_CHANGES ? PANE_FILES : PANE_TABLE;
}

static enum pane last_pane(struct screen *screen)
{
	const struct browser *browser = screen_browser(screen);

	return browser && browser->shown ? PANE_PAGE : first_pane(screen);
}

int move_sideways(struct screen *screen, int how, _unused_ struct sbx_error *err)
{
	if (how > 0 && screen->pane < last_pane(screen))
		screen->pane++;
	else if (how < 0 && screen->pane > first_pane(screen))
		screen->pane--;
	screen->wide &= screen->pane == PANE_PAGE;
	return 0;
}

int move_round(struct screen *screen, int how, struct sbx_error *err)
{
	if (screen->pane != (how > 0 ? last_pane(screen) : first_pane(screen)))
		return move_sideways(screen, how, err);
	screen->pane = how > 0 ? first_pane(screen) : last_pane(screen);
	screen->wide = false;
	return 0;
}

int move_into(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	struct browser *browser = screen_browser(screen);
	const struct entry *entry = browser ? browser->shown : NULL;

	if (screen->pane == PANE_TABLE || !entry)
		return move_sideways(screen, 1, err);
	if (entry->members == 0) {
		screen->pane = PANE_PAGE;
		screen->wide |= browser->width < ROOMY_WIDTH;
		return 0;
	}
	listing_set_open(&browser->listing, (size_t)(entry - browser->listing.entries),
			 !entry->open);
	return 0;
}

int move_to_tab(struct screen *screen, int how, struct sbx_error *err)
{
	screen->tab = (enum tab)how;
	screen->pane = first_pane(screen);
	screen->wide = false;
	return how == TAB_HISTORY ? follow_history(screen, err) : 0;
}

int move_to_run_unasked(struct screen *screen, _unused_ int how, _unused_ struct sbx_error *err)
{
	struct browser *browser = screen_browser(screen);
	struct listing *listing = &browser->listing;

	for (size_t i = 1; i <= listing->entry_count; i++) {
		size_t index = (listing->rows[listing->scroll.cursor] + i) % listing->entry_count;

		if (listing_file(listing, listing->entries[index].file)->run_by) {
			listing_go_to(listing, index);
			return 0;
		}
	}
	screen_say(screen, "None of these files is one that your tools run unasked");
	return 0;
}

int toggle_wide(struct screen *screen, _unused_ int how, _unused_ struct sbx_error *err)
{
	screen->wide = !screen->wide && last_pane(screen) == PANE_PAGE;
	if (screen->wide)
		screen->pane = PANE_PAGE;
	return 0;
}

int toggle_ignored(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	struct listing *listing = &screen->changes.listing;

	for (size_t file = 0; file < listing_count(listing); file++)
		if (listing_file(listing, file)->ignored)
			sbx_review_choose_file(listing->review, file, false);
	screen->flags ^= SBX_CHANGE_IGNORED;
	screen->step_number = SBX_NO_CHECKPOINT;
	screen_say(screen, "Ignored output is %s", screen->flags ? "listed" : "left out");
	return follow_now(screen, err);
}

static size_t focused_hunk(const struct screen *screen)
{
	return screen->pane == PANE_PAGE ? browser_hunk(&screen->changes) : NO_INDEX;
}

void choose_under_cursor(struct screen *screen, bool chosen)
{
	struct listing *listing = &screen->changes.listing;
	const struct entry *entry = screen->changes.shown;

	if (entry && focused_hunk(screen) == NO_INDEX) {
		listing_choose(listing, entry, chosen);
	} else if (entry) {
		const struct sbx_hunk *hunk =
			sbx_review_hunk(listing->review, entry->file, focused_hunk(screen));

		sbx_review_choose_lines(listing->review, entry->file, hunk->first, hunk->count,
					chosen);
	}
}

int choose_here(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	const struct listing *listing = &screen->changes.listing;
	const struct entry *entry = screen->changes.shown;
	const size_t hunk = focused_hunk(screen);

	if (!entry)
		return 0;

	const enum sbx_chosen before = hunk == NO_INDEX
					       ? listing_chosen(listing, entry)
					       : listing_hunk_chosen(listing, entry->file, hunk);
	choose_under_cursor(screen, before != SBX_CHOSEN_ALL);
	if (screen->pane == PANE_FILES)
		return move_by_row(screen, 1, err);
	if (hunk != NO_INDEX)
		browser_go_to_hunk(&screen->changes, hunk + 1);
	return 0;
}

int choose_line(struct screen *screen, _unused_ int how, _unused_ struct sbx_error *err)
{
	struct browser *browser = &screen->changes;
	struct sbx_review *review = browser->listing.review;
	struct page *page = &browser->page;
	const struct page_line *line = page_cursor_line(page);

	if (screen->pane != PANE_PAGE || !line || line->source == NO_INDEX ||
	    line->look == LOOK_PLAIN) {
		screen_say(screen, "Move to an added or removed line of the diff first");
		return 0;
	}
	sbx_review_choose_lines(
		review, browser->shown->file, line->source, 1,
		!sbx_review_line(review, browser->shown->file, line->source)->chosen);
	page->scroll.cursor = page_row_of(page, (size_t)(line - page->lines) + 1, 0);
	return 0;
}

int choose_all(struct screen *screen, _unused_ int how, _unused_ struct sbx_error *err)
{
	struct listing *listing = &screen->changes.listing;

	listing_choose_all(listing, listing_count_chosen(listing) == 0);
	return 0;
}
