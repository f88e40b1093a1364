/* sbx-review ID [--ignored]: the screen of `sbxctl review`, which has checked for a terminal. */
#include <locale.h>

#include "common/text.h"
#include "tools/review/dialog.h"
#include "tools/review/follow.h"
#include "tools/review/keys.h"
#include "tools/review/terminal.h"
#include "tools/sbxctl/report.h"

/* With more files than this, looking for renames takes long enough to notice. */
enum {
	MANY_FILES = 1000
};

static int open_sandbox(struct screen *screen, const char *ref, struct sbx_error *err)
{
	int r = sbx_open(NULL, &screen->sbx, err);
	if (r >= 0)
		r = sbx_find(screen->sbx, ref, &screen->sandbox, err);
	if (r < 0)
		return r;

	console_hold_notices(screen->sbx, &screen->notices);
	return follow_now(screen, err);
}

static void draw(struct screen *screen)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct hint hints[MAX_HINTS];

	if (follow_cursors(screen, &err) < 0)
		screen_say(screen, "%s", sbx_error_message(&err));
	keys_find_hints(screen, hints);
	draw_screen(screen, NULL, hints);
}

static int find_renames(struct screen *screen, struct sbx_error *err)
{
	if (!listing_may_have_renames(&screen->changes.listing))
		return 0;
	if (listing_count(&screen->changes.listing) > MANY_FILES) {
		draw(screen);
		draw_status_now("Looking for renames");
	}
	return browser_find_renames(&screen->changes, err);
}

static void take_turn(struct screen *screen)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	draw(screen);

	const int key = terminal_key();
	if (key == KEY_HANGUP) {
		screen->done = true;
	} else if (key == KEY_NONE) {
		follow_when_due(screen);
	} else if (key != KEY_RESIZE && (draw_has_room() || key == 'q')) {
		free(TAKE_PTR(screen->message));
		if (keys_press(screen, key, &err) < 0)
			dialog_show_error(screen, &err);
	}
}

/* The screen is gone by now, and this is all that stays of it. */
static void say_what_was_applied(const struct screen *screen, struct console *console)
{
	size_t applies = 0, files = 0;

	for (size_t i = 0; i < screen->act_count; i++) {
		if (screen->acts[i].kind == ACT_APPLY) {
			applies++;
			files += screen->acts[i].count;
		}
	}
	if (applies > 0)
		console_note(console, "applied %zu file%s; to take %s back: sbxctl undo %s", files,
			     plural(files), applies == 1 ? "that" : "the last apply",
			     sbx_sandbox_label(screen->sandbox));
}

int main(int argc, char **argv)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	_cleanup_(screen_clear) struct screen screen = {
		.step_number = SBX_NO_CHECKPOINT,
		.pane = PANE_FILES,
	};
	struct console console = { 0 };

	if (argc < 2 || console_reserve_stdio() < 0)
		return STATUS_USAGE;
	for (int i = 2; i < argc; i++) {
		screen.flags |= streq(argv[i], "--ignored") ? SBX_CHANGE_IGNORED : 0;
		console.quiet |= streq(argv[i], "--quiet");
	}

	(void)setlocale(LC_CTYPE, "");
	if (open_sandbox(&screen, argv[1], &err) < 0 || terminal_open(&err) < 0 ||
	    find_renames(&screen, &err) < 0) {
		terminal_close();
		console_error(&console, &err);
		return STATUS_FAILURE;
	}
	while (!screen.done)
		take_turn(&screen);
	terminal_close();
	say_what_was_applied(&screen, &console);
	return 0;
}
