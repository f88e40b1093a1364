/* Asking, acting, and remembering how to take it back. */
#include "tools/review/acts.h"

#include <inttypes.h>

#include "common/text.h"
#include "tools/cli/handles.h"
#include "tools/review/dialog.h"
#include "tools/review/follow.h"
#include "tools/review/moves.h"
#include "tools/sbxctl/report.h"

#define _cleanup_changes_ _cleanup_(sbx_changes_freep)

static void list_paths(struct page *page, const struct sbx_changes *changes)
{
	for (size_t i = 0; i < sbx_changes_count(changes); i++)
		page_say(page, LOOK_PLAIN, "  %c %s", sbx_changes_kind(changes, i),
			 sbx_changes_path(changes, i));
}

static void list_chosen_file(struct page *page, const struct listing *listing, size_t index)
{
	const struct sbx_file *file = listing_file(listing, index);
	const struct sbx_line *line;
	size_t chosen = 0, changed = 0;

	for (size_t i = 0; (line = sbx_review_line(listing->review, index, i)); i++) {
		chosen += line->chosen;
		changed += line->kind != SBX_LINE_CONTEXT;
	}
	if (file->chosen == SBX_CHOSEN_SOME)
		page_say(page, LOOK_PLAIN, "  %c %s (%zu of %zu lines)", file->kind, file->path,
			 chosen, changed);
	else if (file->chosen == SBX_CHOSEN_ALL)
		page_say(page, LOOK_PLAIN, "  %c %s", file->kind, file->path);
}

/* What the reader has not read comes first, where no scrolling is needed. */
static void list_chosen(struct page *page, const struct listing *listing)
{
	size_t unread = 0;

	for (size_t i = 0; i < listing_count(listing); i++) {
		const struct sbx_file *file = listing_file(listing, i);

		if (file->chosen == SBX_CHOSEN_NONE)
			continue;
		unread += !listing->readings[i].digest && !file->only_renamed;
		if (listing->readings[i].changed)
			page_say(page, LOOK_WARNING, "changed since you read it: %s", file->path);
	}
	if (unread > 0)
		page_say(page, LOOK_WARNING, "you have not looked at %zu of them", unread);

	for (size_t i = 0; i < listing->entry_count; i++) {
		const struct entry *entry = &listing->entries[i];

		if (entry->members == 0) {
			list_chosen_file(page, listing, entry->file);
		} else if (listing_chosen(listing, entry) == SBX_CHOSEN_ALL) {
			_cleanup_free_ char *name = fold_name(listing, entry);

			page_say(page, LOOK_PLAIN, "  %zu files: %s", entry->members, name ?: "");
			i += entry->members;
		}
	}
}

/* The review keeps the bytes only of loaded files, and a file is unloaded once it has been read. */
static int load_what_was_read(struct listing *listing, struct sbx_error *err)
{
	for (size_t i = 0; i < listing_count(listing); i++) {
		const struct sbx_file *file = listing_file(listing, i);
		const struct reading *reading = &listing->readings[i];
		const bool known = reading->changed;

		if (file->chosen == SBX_CHOSEN_NONE || !reading->digest)
			continue;

		int r = listing_load(listing, i, err);
		if (r < 0)
			return r;
		if (reading->changed && !known) {
			sbx_review_choose_file(listing->review, i, false);
			return error_set(
				err, -EBUSY,
				"'%s' has just changed, and is no longer chosen; read it again",
				file->path);
		}
	}
	return 0;
}

/* Shows the result of an act, and what the library had to say of it. @written may be NULL. */
static int finish(struct screen *screen, const struct sbx_changes *written, struct sbx_error *err)
{
	_cleanup_page_ struct page page = { 0 };

	dialog_add_notices(screen, &page);
	if (written)
		browser_forget(&screen->changes, written);
	int r = follow_now(screen, err);
	if (r >= 0 && page.line_count > 0)
		dialog_show(screen, &page);
	return r;
}

static int make_room_for_act(struct screen *screen, struct sbx_error *err)
{
	strv_clear(&screen->notices);
	if (array_grow(&screen->acts, screen->act_count, sizeof(*screen->acts)) < 0)
		return error_oom(err);
	return 0;
}

/* Returns whether to go on. *@flags gains SBX_APPLY_MARKERS if that is the only way. */
static int ask_to_apply(struct screen *screen, size_t count, unsigned *flags, struct sbx_error *err)
{
	_cleanup_page_ struct page page = { 0 };
	_cleanup_changes_ struct sbx_changes *trial = NULL;
	struct listing *listing = &screen->changes.listing;

	draw_status_now("Checking");
	page_say(&page, LOOK_TITLE, "Apply %zu file%s to your project?", count, plural(count));
	int r = sbx_review_apply(listing->review, SBX_APPLY_DRY_RUN, &trial, err);
	if (r == -EEXIST) {
		*flags |= SBX_APPLY_MARKERS;
		strv_clear(&screen->notices);
		r = sbx_review_apply(listing->review, SBX_APPLY_DRY_RUN | *flags, &trial, err);
	}
	if (r < 0)
		return r;

	for (size_t i = 0; i < sbx_changes_count(trial); i++)
		if (sbx_changes_kind(trial, i) == SBX_CONFLICTED)
			page_say(&page, LOOK_REMOVED, "conflicts with your own edit: %s",
				 sbx_changes_path(trial, i));
	dialog_add_notices(screen, &page);
	list_chosen(&page, listing);
	if (!(*flags & SBX_APPLY_MARKERS))
		return dialog_confirm(screen, &page, "apply");

	const struct hint answers[] = { { "m", "apply with conflict markers" },
					{ "n", "cancel" },
					{ 0 } };
	return dialog_ask(screen, &page, answers) == 'm';
}

/* Returns 1 if it was done. */
static int apply_chosen(struct screen *screen, size_t count, struct sbx_changes **ret,
			struct sbx_error *err)
{
	unsigned flags = 0;

	int r = ask_to_apply(screen, count, &flags, err);
	if (r <= 0)
		return r;

	draw_status_now("Applying");
	r = sbx_review_apply(screen->changes.listing.review, flags, ret, err);
	if (r < 0)
		return r;

	/* The question has shown the same notices. */
	strv_clear(&screen->notices);
	if (sbx_changes_count(*ret) > 0)
		screen->acts[screen->act_count++] =
			(struct act){ .kind = ACT_APPLY, .count = count };
	screen_say(screen, "Applied %zu file%s%s; u takes that back", count, plural(count),
		   flags ? ", with conflict markers to resolve" : "");
	return 1;
}

/* Without a checkpoint after the act, undo takes the act itself for later work, and refuses. */
static void remember(struct screen *screen, struct act act, const struct sbx_changes *written)
{
	if (sbx_changes_count(written) == 0)
		return;
	for (size_t i = 0; i < sbx_changes_count(written); i++)
		strv_addf(&act.pathspecs, ":(literal)%s", sbx_changes_path(written, i));
	if (sbx_checkpoint(screen->sandbox, NULL, &act.after, NULL) < 0)
		act.after = act.before;
	screen->acts[screen->act_count++] = act;
}

static int drop_chosen(struct screen *screen, size_t count, struct sbx_changes **ret,
		       struct sbx_error *err)
{
	_cleanup_page_ struct page page = { 0 };
	struct act act = { .kind = ACT_DROP, .count = count };

	page_say(&page, LOOK_TITLE, "Drop the changes to %zu file%s from the sandbox?", count,
		 plural(count));
	list_chosen(&page, &screen->changes.listing);
	if (!dialog_confirm(screen, &page, "drop"))
		return 0;

	draw_status_now("Dropping");
	int r = sbx_checkpoint(screen->sandbox, NULL, &act.before, err);
	if (r >= 0)
		r = sbx_review_drop(screen->changes.listing.review, ret, err);
	if (r < 0)
		return r;

	remember(screen, act, *ret);
	screen_say(screen, "Dropped from %zu file%s; u takes that back", count, plural(count));
	return 1;
}

typedef int chosen_fn(struct screen *screen, size_t count, struct sbx_changes **ret,
		      struct sbx_error *err);

static int act_on_chosen(struct screen *screen, chosen_fn *act, struct sbx_error *err)
{
	_cleanup_changes_ struct sbx_changes *written = NULL;
	struct listing *listing = &screen->changes.listing;
	const bool by_cursor = listing_count_chosen(listing) == 0;

	if (listing_count(listing) == 0)
		return 0;
	if (by_cursor)
		choose_under_cursor(screen, true);

	int r = make_room_for_act(screen, err);
	if (r >= 0)
		r = load_what_was_read(listing, err);
	if (r >= 0)
		r = act(screen, listing_count_chosen(listing), &written, err);
	if (r > 0 || by_cursor)
		listing_choose_all(listing, false);
	return r > 0 ? finish(screen, written, err) : r;
}

int act_apply(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	return act_on_chosen(screen, apply_chosen, err);
}

int act_drop(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	return act_on_chosen(screen, drop_chosen, err);
}

int act_roll_back(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	_cleanup_page_ struct page page = { 0 };
	_cleanup_changes_ struct sbx_changes *later = NULL, *written = NULL;
	const int64_t number = screen->step_number;
	struct act act = { .kind = ACT_ROLLBACK };

	int r = make_room_for_act(screen, err);
	if (r < 0 || number == SBX_NO_CHECKPOINT)
		return r;
	r = sbx_status_between(screen->sandbox, number, SBX_NO_CHECKPOINT, NULL, SBX_CHANGE_IGNORED,
			       &later, err);
	if (r < 0)
		return r;
	if (sbx_changes_count(later) == 0) {
		screen_say(screen,
			   "That is the present; to take a step back, go to the one before");
		return 0;
	}

	page_say(&page, LOOK_TITLE, "Roll the sandbox back to checkpoint %" PRId64 "?", number);
	page_say(&page, LOOK_PLAIN, "That takes back what came after it:");
	list_paths(&page, later);
	if (!dialog_confirm(screen, &page, "roll back"))
		return 0;

	r = sbx_checkpoint(screen->sandbox, NULL, &act.before, err);
	if (r >= 0)
		r = sbx_rollback(screen->sandbox, number, &written, err);
	if (r < 0)
		return r;

	act.count = sbx_changes_count(written);
	remember(screen, act, written);
	screen_say(screen, "Rolled back to checkpoint %" PRId64 "; u takes that back", number);
	return finish(screen, written, err);
}

/* Puts back the paths that @act wrote, unless a command has written one of them since. */
static int restore_before(struct screen *screen, const struct act *act, struct sbx_changes **ret,
			  struct sbx_error *err)
{
	_cleanup_changes_ struct sbx_changes *later = NULL;
	const char *const *pathspecs = strv_items(&act->pathspecs);

	if (act->pathspecs.failed)
		return error_oom(err);

	int r = sbx_status_between(screen->sandbox, act->after, SBX_NO_CHECKPOINT, pathspecs,
				   SBX_CHANGE_IGNORED, &later, err);
	if (r >= 0 && sbx_changes_count(later) > 0)
		return error_set(
			err, -EBUSY,
			"nothing was taken back: '%s' has changed since; the history still "
			"has the earlier version, in checkpoint %" PRId64,
			sbx_changes_path(later, 0), act->before);
	return r < 0 ? r
		     : sbx_restore_at(screen->sandbox, act->before, pathspecs, SBX_CHANGE_IGNORED,
				      ret, err);
}

/* Once this screen's own acts are taken back, it goes on to applies that were made elsewhere. */
int act_undo(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	static const char *const names[] = {
		[ACT_APPLY] = "apply",
		[ACT_DROP] = "drop",
		[ACT_ROLLBACK] = "rollback",
	};
	_cleanup_page_ struct page page = { 0 };
	_cleanup_changes_ struct sbx_changes *written = NULL;
	const struct act act = screen->act_count ? screen->acts[screen->act_count - 1]
						 : (struct act){ .kind = ACT_APPLY };

	if (screen->act_count > 0)
		page_say(&page, LOOK_TITLE, "Take back your %s of %zu file%s?", names[act.kind],
			 act.count, plural(act.count));
	else
		page_say(&page, LOOK_TITLE, "Take back the last apply from before this review?");
	if (!dialog_confirm(screen, &page, "undo"))
		return 0;

	strv_clear(&screen->notices);
	int r = act.kind == ACT_APPLY
			? sbx_undo(screen->sbx, sbx_sandbox_id(screen->sandbox), &written, err)
			: restore_before(screen, &act, &written, err);
	/* A drop that cannot be taken back must not stand in the way of the applies before it. */
	if (screen->act_count > 0 && (r >= 0 || (r == -EBUSY && act.kind != ACT_APPLY)))
		strv_clear(&screen->acts[--screen->act_count].pathspecs);
	if (r < 0)
		return r;

	screen_say(screen, "Took back the %s", names[act.kind]);
	return finish(screen, written, err);
}

int act_allow(struct screen *screen, _unused_ int how, struct sbx_error *err)
{
	_cleanup_page_ struct page page = { 0 };
	const json_t *refusal = table_cursor(&screen->refused);
	const char *host = report_string(refusal, "target");

	if (!screen_can_allow(screen, refusal)) {
		screen_say(screen, "Only a host that no rule allows yet can be allowed from here");
		return 0;
	}

	page_say(&page, LOOK_TITLE, "Let the sandbox reach %s?", host);
	page_say(&page, LOOK_PLAIN,
		 "It could send whatever it can read there. This holds at once, and lasts until "
		 "`sbxctl allow --remove`.");
	if (!dialog_confirm(screen, &page, "allow"))
		return 0;

	strv_clear(&screen->notices);
	int r = sbx_allow(screen->sandbox, (const char *const[]){ host, NULL }, 0, err);
	if (r < 0)
		return r;

	screen_say(screen, "Allowed %s", host);
	return finish(screen, NULL, err);
}
