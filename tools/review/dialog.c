/* A loop of its own for each question. */
#include "tools/review/dialog.h"

#include "tools/review/terminal.h"

static ptrdiff_t scroll_distance(int key, const struct scroll *scroll)
{
	switch (key) {
	case 'j':
	case KEY_DOWN:
		return 1;
	case 'k':
	case KEY_UP:
		return -1;
	case ' ':
	case KEY_NPAGE:
		return (ptrdiff_t)scroll->height;
	case 'b':
	case KEY_PPAGE:
		return -(ptrdiff_t)scroll->height;
	default:
		return 0;
	}
}

int dialog_ask(struct screen *screen, struct page *page, const struct hint *answers)
{
	struct scroll *scroll = &page->scroll;

	flushinp();
	for (;;) {
		draw_screen(screen, page, answers);

		const int key = page->failed ? KEY_ESCAPE : terminal_key();
		const bool declines = key == KEY_ESCAPE || key == KEY_HANGUP || key == 'q' ||
				      key == 'n' || (key == '\n' && !answers[1].key);

		for (const struct hint *answer = answers; answer->key; answer++)
			if ((key == answer->key[0] && draw_has_room()) ||
			    (declines && !answer[1].key))
				return answer->key[0];
		scroll->top = index_moved(scroll->top, scroll_distance(key, scroll), scroll->count);
	}
}

bool dialog_confirm(struct screen *screen, struct page *page, const char *action)
{
	const struct hint answers[] = { { "y", action }, { "n", "cancel" }, { 0 } };

	return dialog_ask(screen, page, answers) == 'y';
}

void dialog_show(struct screen *screen, struct page *page)
{
	dialog_ask(screen, page, (const struct hint[]){ { "q", "close" }, { 0 } });
}

void dialog_show_error(struct screen *screen, const struct sbx_error *err)
{
	_cleanup_page_ struct page page = { 0 };

	page_say(&page, LOOK_REMOVED, "%s", sbx_error_message(err));
	dialog_show(screen, &page);
}

void dialog_add_notices(struct screen *screen, struct page *page)
{
	STRV_FOREACH(notice, &screen->notices)
		page_say(page, LOOK_WARNING, "%s", notice);
	strv_clear(&screen->notices);
}
