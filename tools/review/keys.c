/* Which key does what, and where. */
#include "tools/review/keys.h"

#include "tools/review/acts.h"
#include "tools/review/dialog.h"
#include "tools/review/moves.h"
#include "tools/review/terminal.h"

enum {
	CHANGES = 1 << TAB_CHANGES,
	HISTORY = 1 << TAB_HISTORY,
	REFUSED = 1 << TAB_REFUSED,
	DIFFS = CHANGES | HISTORY,
	ALL = DIFFS | REFUSED,
};

static key_fn show_keys, quit;

/* clang-format off */
static const struct binding {
	int keys[3];
	unsigned tabs;
	key_fn *run;
	int how;
	const char *name; /* NULL if the row before speaks for both */
	const char *help;
	const char *hint; /* NULL if only the help has it */
} bindings[] = {
	{ { ' ' }, CHANGES, choose_here, 0, "space", "choose the file, or in the diff the hunk", "choose" },
	{ { 'x' }, CHANGES, choose_line, 0, "x", "choose one line of the diff", NULL },
	{ { 'A' }, CHANGES, choose_all, 0, "A", "choose everything, or nothing", NULL },
	{ { 'a' }, CHANGES, act_apply, 0, "a", "apply what is chosen, or else what is under the cursor", "apply" },
	{ { 'd' }, CHANGES, act_drop, 0, "d", "drop it from the sandbox instead", "drop" },
	{ { 'r' }, HISTORY, act_roll_back, 0, "r", "roll the sandbox back to the end of this step", "roll back to here" },
	{ { 'a' }, REFUSED, act_allow, 0, "a", "allow the host", "allow host" },
	{ { 'u' }, DIFFS, act_undo, 0, "u", "undo the last apply, drop or rollback", "undo" },
	{ { '\t' }, DIFFS, move_round, 1, "tab", "go to the next pane; h and l go left and right", "pane" },
	{ { KEY_BTAB }, DIFFS, move_round, -1, NULL, NULL, NULL },
	{ { 'h', KEY_LEFT, KEY_ESCAPE }, DIFFS, move_sideways, -1, NULL, NULL, NULL },
	{ { 'l', KEY_RIGHT }, DIFFS, move_sideways, 1, NULL, NULL, NULL },
	{ { '/' }, DIFFS, search_start, 0, "/", "search all paths and diffs; n and N go on", "search" },
	{ { 'n' }, DIFFS, search_again, 1, NULL, NULL, NULL },
	{ { 'N' }, DIFFS, search_again, -1, NULL, NULL, NULL },
	{ { ']' }, DIFFS, move_to_hunk, 1, "] [", "go to the next hunk, or the one before, across files", "hunk" },
	{ { '[' }, DIFFS, move_to_hunk, -1, NULL, NULL, NULL },
	{ { '>', '.' }, HISTORY, move_to_step, 1, "> <", "go to the next step, or the one before", "step" },
	{ { '<', ',' }, HISTORY, move_to_step, -1, NULL, NULL, NULL },
	{ { 'j', KEY_DOWN }, ALL, move_by_row, 1, "j k", "move down and up; so do the arrows, PgDn and PgUp", NULL },
	{ { 'k', KEY_UP }, ALL, move_by_row, -1, NULL, NULL, NULL },
	{ { KEY_NPAGE, CONTROL('f'), CONTROL('d') }, ALL, move_by_screen, 1, NULL, NULL, NULL },
	{ { KEY_PPAGE, CONTROL('b'), CONTROL('u') }, ALL, move_by_screen, -1, NULL, NULL, NULL },
	{ { 'g', KEY_HOME }, ALL, move_to_end, -1, "g G", "go to the top, or the bottom", NULL },
	{ { 'G', KEY_END }, ALL, move_to_end, 1, NULL, NULL, NULL },
	{ { 'J' }, DIFFS, move_page, 1, "J K", "scroll the diff, from any pane", NULL },
	{ { 'K' }, DIFFS, move_page, -1, NULL, NULL, NULL },
	{ { '\n' }, DIFFS, move_into, 0, "enter", "open the diff, or open or close a fold", NULL },
	{ { 'f' }, DIFFS, toggle_wide, 0, "f", "give the diff the full width", "full width" },
	{ { '!' }, DIFFS, move_to_run_unasked, 0, "!", "go to the next file that your tools may run unasked", NULL },
	{ { 'i' }, DIFFS, toggle_ignored, 0, "i", "list ignored output too", NULL },
	{ { '1' }, ALL, move_to_tab, TAB_CHANGES, "1 2 3", "show the changes, the history, or what was refused", NULL },
	{ { '2' }, ALL, move_to_tab, TAB_HISTORY, NULL, NULL, NULL },
	{ { '3' }, ALL, move_to_tab, TAB_REFUSED, NULL, NULL, NULL },
	{ { '?', KEY_F(1) }, ALL, show_keys, 0, "?", "show this list", "keys" },
	{ { 'q' }, ALL, quit, 0, "q", "quit", "quit" },
};
/* clang-format on */

static bool applies(const struct binding *binding, const struct screen *screen)
{
	return binding->tabs & 1u << screen->tab;
}

static int show_keys(struct screen *screen, _unused_ int how, _unused_ struct sbx_error *err)
{
	_cleanup_page_ struct page page = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		if (applies(&bindings[i], screen) && bindings[i].name)
			page_say(&page, LOOK_PLAIN, "%-7s%s", bindings[i].name, bindings[i].help);
	dialog_show(screen, &page);
	return 0;
}

/* Choices are work, and one key must not lose them. */
static int quit(struct screen *screen, _unused_ int how, _unused_ struct sbx_error *err)
{
	_cleanup_page_ struct page page = { 0 };

	page_say(&page, LOOK_TITLE,
		 "Quit without applying what you chose? It stays in the sandbox.");
	screen->done = listing_count_chosen(&screen->changes.listing) == 0 || !draw_has_room() ||
		       dialog_confirm(screen, &page, "quit");
	return 0;
}

int keys_press(struct screen *screen, int key, struct sbx_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		for (size_t j = 0; j < ARRAY_SIZE(bindings[i].keys); j++)
			if (bindings[i].keys[j] == key && applies(&bindings[i], screen))
				return bindings[i].run(screen, bindings[i].how, err);
	return 0;
}

void keys_find_hints(const struct screen *screen, struct hint out[MAX_HINTS])
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bindings) && count < MAX_HINTS - 1; i++)
		if (applies(&bindings[i], screen) && bindings[i].hint)
			out[count++] = (struct hint){ bindings[i].name, bindings[i].hint };
	out[count] = (struct hint){ 0 };
}
