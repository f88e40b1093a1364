/* Sharing out the screen, and the lines around the panes. */
#include "tools/review/draw.h"

#include "common/text.h"
#include "tools/cli/ignored.h"
#include "tools/review/panes.h"
#include "tools/review/terminal.h"
#include "tools/sbxctl/report.h"

enum {
	MIN_COLUMNS = 40,
	MIN_ROWS = 10,
	MIN_LIST_WIDTH = 20,
	FOOT_ROWS = 2,
};

static struct pen pen_across(int y, enum look over)
{
	return (struct pen){ .y = y, .end = COLS, .over = over };
}

static struct area take_rows(struct area *area, int count)
{
	struct area taken = *area;

	taken.height = count;
	area->top += count;
	area->height -= count;
	return taken;
}

static void draw_rule(struct pen pen)
{
	while (pen.x < pen.end)
		pen_text(&pen, LOOK_FAINT, symbol("─", "-"));
}

static void draw_tabs(const struct screen *screen)
{
	static const char *const names[TAB_COUNT] = { "Changes", "History", "Refused" };
	const size_t counts[TAB_COUNT] = {
		[TAB_CHANGES] = listing_count(&screen->changes.listing),
		[TAB_REFUSED] = screen->refused.scroll.count,
	};
	const char *name = sbx_sandbox_label(screen->sandbox);
	struct pen pen = pen_across(0, LOOK_PLAIN);

	for (enum tab tab = 0; tab < TAB_COUNT; tab++) {
		pen.over = tab == screen->tab ? LOOK_BAR : LOOK_PLAIN;
		pen_printf(&pen, LOOK_HUNK, " %d ", tab + 1);
		pen_printf(&pen, LOOK_PLAIN, counts[tab] ? "%s (%zu) " : "%s ", names[tab],
			   counts[tab]);
	}
	pen.over = LOOK_PLAIN;
	pen_fill(&pen, pen.end - glyphs_width(name) - 1);
	pen_text(&pen, LOOK_TITLE, name);
}

/* An alert starts with the key that leads to what it names, so that is never cut off. */
static struct pen start_alert(struct area *body, const char *key, const char *what, size_t count)
{
	struct pen pen = pen_at(take_rows(body, 1), 0);

	pen_printf(&pen, LOOK_HUNK, " %s ", key);
	pen_printf(&pen, LOOK_WARNING, "%s (%zu): ", what, count);
	return pen;
}

static void alert_run_unasked(const struct listing *listing, struct area *body)
{
	size_t count = 0, named = 0;

	for (size_t i = 0; i < listing_count(listing); i++)
		count += listing_file(listing, i)->run_by != NULL;
	if (count == 0)
		return;

	struct pen pen = start_alert(body, "!", "your tools may run unasked", count);
	for (size_t i = 0; i < listing_count(listing) && pen.x < pen.end; i++)
		if (listing_file(listing, i)->run_by)
			pen_printf(&pen, LOOK_PLAIN, "%s%s", named++ ? ", " : "",
				   listing_file(listing, i)->path);
}

static void alert_ignored(const struct listing *listing, struct area *body)
{
	const struct sbx_changes *left_out =
		listing->review ? sbx_review_left_out(listing->review) : NULL;

	if (!left_out || !sbx_changes_ignored_path(left_out, 0))
		return;

	_cleanup_free_ char *names = ignored_to_text(left_out);
	struct pen pen = start_alert(body, "i", "ignored output", sbx_changes_ignored(left_out));
	pen_text(&pen, LOOK_PLAIN, names ?: "");
}

static void alert_hosts(const struct screen *screen, struct area *body)
{
	_cleanup_buffer_ struct buffer names = { 0 };
	const json_t *refusal;
	size_t index, count = 0;

	json_array_foreach(screen->refused.rows, index, refusal)
		if (refusal_is_of_host(refusal) && !screen_has_allowed(screen, refusal))
			buffer_printf(&names, "%s%s", count++ ? ", " : "",
				      report_string(refusal, "target"));
	if (count == 0)
		return;

	struct pen pen = start_alert(body, "3", "refused hosts", count);
	pen_text(&pen, LOOK_PLAIN, names.data ?: "");
}

static void draw_alerts(struct screen *screen, struct area *body)
{
	const struct browser *browser = screen_browser(screen);

	if (screen->trouble) {
		struct pen pen = pen_at(take_rows(body, 1), 0);

		pen_printf(&pen, LOOK_REMOVED, " %s", screen->trouble);
	}
	if (screen->tab != TAB_CHANGES)
		return;
	alert_run_unasked(&browser->listing, body);
	alert_ignored(&browser->listing, body);
	alert_hosts(screen, body);
}

/* As wide as its longest row needs, up to a third of the screen. */
static int list_width(const struct listing *listing, int available)
{
	const int most = available / 3 + 2;
	int width = MIN_LIST_WIDTH;

	for (size_t i = 0; i < listing->scroll.count && width < most; i++) {
		const struct entry *entry = &listing->entries[listing->rows[i]];
		const size_t size = entry->members
					    ? (size_t)(entry->old_size + entry->new_size) + 10
					    : strlen(listing_file(listing, entry->file)->path);
		const int needs = (int)(size + sizeof("[x] M "));

		width = needs > width ? needs : width;
	}
	return width < most ? width : most;
}

static const char *why_empty(const struct screen *screen, const struct listing *listing)
{
	if (!listing->review)
		return screen->step_number == 0 ? "Nothing had changed yet."
						: "This step cannot be read.";
	if (sbx_changes_ignored(sbx_review_left_out(listing->review)) > 0)
		return "No changes, but for ignored output: i lists it.";
	return "No changes.";
}

static void draw_browser(struct screen *screen, struct browser *browser, struct area area)
{
	struct pen pen = pen_at(area, 0);

	if (browser->listing.scroll.count == 0) {
		pen_printf(&pen, LOOK_FAINT, " %s", why_empty(screen, &browser->listing));
		return;
	}
	if (!screen->wide) {
		struct area list = area;

		list.width = list_width(&browser->listing, area.width);
		draw_files(&browser->listing, list, screen->pane == PANE_FILES);
		area.left += list.width;
		area.width -= list.width;
		for (int row = 0; row < area.height; row++) {
			pen = pen_at(area, row);
			pen_text(&pen, LOOK_FAINT, symbol("│", "|"));
		}
		area.left++;
		area.width--;
	}
	draw_diff(browser, screen->search.data ?: "", area, screen->pane == PANE_PAGE);
}

static void draw_panes(struct screen *screen, struct area body)
{
	struct browser *browser = screen_browser(screen);
	const struct table *table = screen_table(screen);

	if (table && table->scroll.count == 0) {
		struct pen pen = pen_at(body, 0);

		pen_text(&pen, LOOK_FAINT, browser ? " No history." : " Nothing was refused.");
		return;
	}
	if (table && !(browser && screen->wide)) {
		const int most = browser ? (body.height + 2) / 3 : body.height;
		const int count = (int)table->scroll.count;

		draw_table(screen, take_rows(&body, count < most ? count : most),
			   screen->pane == PANE_TABLE);
		if (browser)
			draw_rule(pen_at(take_rows(&body, 1), 0));
	}
	if (browser)
		draw_browser(screen, browser, body);
}

static void describe_position(struct buffer *text, const struct screen *screen,
			      const struct browser *browser)
{
	const struct scroll *list = &browser->listing.scroll, *page = &browser->page.scroll;
	const size_t chosen = listing_count_chosen(&browser->listing), hunk = browser_hunk(browser);

	if (chosen > 0)
		buffer_printf(text, "  %zu chosen", chosen);
	if (screen->pane == PANE_PAGE && hunk != NO_INDEX)
		buffer_printf(text, "  hunk %zu/%zu", hunk + 1, browser_hunk_count(browser));
	else
		buffer_printf(text, "  %zu/%zu", list->cursor + 1, list->count);
	if (page->count > page->height)
		buffer_printf(text, "  %zu%%", (page->top + page->height) * 100 / page->count);
}

static void draw_status(struct screen *screen)
{
	_cleanup_buffer_ struct buffer position = { 0 };
	const struct browser *browser = screen_browser(screen);
	const struct entry *entry = browser ? browser->shown : NULL;
	struct pen pen = pen_across(LINES - FOOT_ROWS, LOOK_BAR);

	pen_text(&pen, LOOK_PLAIN, " ");
	if (screen->message) {
		pen_text(&pen, LOOK_PLAIN, screen->message);
	} else if (entry) {
		describe_position(&position, screen, browser);
		pen.end -= (int)position.size + 1;
		if (entry->members == 0 && browser->listing.readings[entry->file].changed)
			pen_text(&pen, LOOK_PLAIN, "* changed since you read it: ");
		if (entry->members == 0)
			pen_path(&pen, LOOK_PLAIN,
				 listing_file(&browser->listing, entry->file)->path);
		else
			pen_text(&pen, LOOK_PLAIN, entry->open ? "enter folds" : "enter unfolds");
		pen_fill(&pen, pen.end);
		pen.end = COLS;
		pen_text(&pen, LOOK_PLAIN, position.data ?: "");
	}
	pen_fill(&pen, COLS);
}

static int hint_width(const struct hint *hint)
{
	return glyphs_width(hint->key) + glyphs_width(hint->action) + 3;
}

static void draw_hints(const struct hint *hints)
{
	struct pen pen = pen_across(LINES - 1, LOOK_PLAIN);
	size_t count = 0;
	int reserved = 0;

	while (hints[count].key)
		count++;
	for (size_t i = count > 2 ? count - 2 : 0; i < count; i++)
		reserved += hint_width(&hints[i]);
	for (size_t i = 0; i < count; i++) {
		if (i + 2 < count && pen.x + hint_width(&hints[i]) + reserved > pen.end + 1)
			continue;
		pen_printf(&pen, LOOK_HUNK, "%s%s", i > 0 ? "  " : " ", hints[i].key);
		pen_printf(&pen, LOOK_PLAIN, " %s", hints[i].action);
	}
}

static void draw_sheet(struct page *sheet)
{
	struct scroll *scroll = &sheet->scroll;
	const size_t most = (size_t)(LINES - FOOT_ROWS - 2);
	struct pen status = pen_across(LINES - FOOT_ROWS, LOOK_BAR);

	if (page_wrap(sheet, COLS - 2) < 0)
		return;
	scroll->height = scroll->count < most ? scroll->count : most;
	scroll->top = index_moved(scroll->top, 0, scroll->count - scroll->height + 1);

	const struct area area = { status.y - (int)scroll->height, 1, (int)scroll->height,
				   COLS - 2 };
	move(area.top - 1, 0);
	clrtobot();
	draw_rule(pen_across(area.top - 1, LOOK_PLAIN));
	draw_text(sheet, area);
	if (scroll->top + scroll->height < scroll->count)
		pen_printf(&status, LOOK_PLAIN, " %zu more rows: j and k scroll",
			   scroll->count - scroll->top - scroll->height);
	pen_fill(&status, COLS);
}

bool draw_has_room(void)
{
	return COLS >= MIN_COLUMNS && LINES >= MIN_ROWS;
}

void draw_screen(struct screen *screen, struct page *sheet, const struct hint *hints)
{
	struct area body = { 1, 0, LINES - 1 - FOOT_ROWS, COLS };

	erase();
	if (!draw_has_room()) {
		struct pen pen = pen_across(0, LOOK_PLAIN);

		pen_printf(&pen, LOOK_PLAIN, "Needs %dx%d; q quits", MIN_COLUMNS, MIN_ROWS);
		refresh();
		return;
	}

	draw_tabs(screen);
	draw_alerts(screen, &body);
	draw_rule(pen_at(take_rows(&body, 1), 0));
	draw_panes(screen, body);
	if (sheet)
		draw_sheet(sheet);
	else
		draw_status(screen);
	draw_hints(hints);
	refresh();
}

void draw_status_now(const char *text)
{
	struct pen pen = pen_across(LINES - FOOT_ROWS, LOOK_BAR);

	pen_printf(&pen, LOOK_PLAIN, " %s", text);
	pen_fill(&pen, COLS);
	refresh();
}
