/* The verbs that show a sandbox's changes, deliver them or drop them. */
#include "common/text.h"
#include "tools/cli/ignored.h"
#include "tools/sbxctl/patch_display.h"
#include "tools/sbxctl/pick.h"
#include "tools/sbxctl/report.h"
#include "tools/sbxctl/review.h"
#include "tools/sbxctl/verbs/table.h"

static int list_changes(struct invocation *call, struct sbx_changes **ret, struct sbx_error *err)
{
	return sbx_status_between(call->sandbox, flag_checkpoint(call, FLAG_SINCE),
				  flag_checkpoint(call, FLAG_UNTIL), pathspecs(call),
				  flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED), ret, err);
}

static int verb_review(struct invocation *call, struct sbx_error *err)
{
	if (!review_is_possible(STDOUT_FILENO))
		return error_set(err, -ENOTTY, "review needs a terminal; use `sbxctl diff %s` here",
				 sbx_sandbox_label(call->sandbox));
	return review_execute(call, has_flag(call, FLAG_IGNORED), err);
}

static int verb_status(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;

	int r = list_changes(call, &changes, err);
	return r < 0 ? r : changes_print(call, changes, err);
}

static int collect_patch(void *buffer, const void *data, size_t size)
{
	return buffer_append(buffer, data, size);
}

static int print_diff_as_json(struct invocation *call, unsigned flags, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	_cleanup_buffer_ struct buffer patch = { 0 };

	int left_out = patch_produce(call, pathspecs(call), flags, collect_patch, &patch, err);
	if (left_out < 0)
		return left_out;

	int r = list_changes(call, &changes, err);
	if (r < 0)
		return r;

	const char *text = patch.data ? patch.data : "";
	_cleanup_json_ json_t *report =
		json_pack("{s:o, s:b, s:i, s:o}", "patch", json_text_sized(text, patch.size),
			  "exact", utf8_is_valid(text, patch.size), "left_out", left_out,
			  "ignored_paths", ignored_to_json(changes));
	buffer_clear(&patch);
	return report_value(call, report, err);
}

static bool names_no_path(const struct invocation *call, const char *pathspec)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	_cleanup_close_ int fd = -1;

	return sbx_status(call->sandbox, (const char *const[]){ pathspec, NULL },
			  SBX_CHANGE_IGNORED, &changes, NULL) >= 0 &&
	       sbx_changes_count(changes) == 0 &&
	       sbx_open_read(call->sandbox, pathspec, &fd, NULL) == -ENOENT;
}

/* An empty patch from `diff a b` would say that the two attempts are the same. */
static int refuse_second_sandbox(const struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *other = NULL;

	if (call->pathspecs.count == 0 || sbx_find(call->sbx, operand(call, 1), &other, NULL) < 0 ||
	    !names_no_path(call, pathspecs(call)[0]))
		return 0;
	return error_set(err, -EINVAL,
			 "'%s' is a sandbox, and no path; to compare the two, use `sbxctl diff %s "
			 "--against %s`",
			 operand(call, 1), operand(call, 1), operand(call, 0));
}

static int verb_diff(struct invocation *call, struct sbx_error *err)
{
	unsigned flags = flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED) |
			 flag_bits(call, FLAG_STAT, SBX_DIFF_STAT) |
			 flag_bits(call, FLAG_RENAMES, SBX_DIFF_RENAMES) |
			 flag_bits(call, FLAG_IGNORE_SPACE, SBX_DIFF_IGNORE_SPACE);

	int r = refuse_second_sandbox(call, err);
	if (r < 0)
		return r;
	if (has_flag(call, FLAG_JSON))
		r = print_diff_as_json(call, flags, err);
	else if (call->out.terminal || patch_colour_is_forced(call))
		r = patch_display(call, STDOUT_FILENO, pathspecs(call), flags, err);
	else
		r = patch_produce(call, pathspecs(call), flags, output_untrusted, &call->out, err);
	if (r <= 0)
		return r;

	/* A script that goes on to destroy the sandbox would lose them. */
	console_loss(&call->console, "the patch lacks %d change%s; %s", r, plural((size_t)r),
		     call->console.quiet ? "without -q, diff says why"
					 : "use apply or read, or name the others");
	return 1;
}

static size_t count_conflicts(const struct sbx_changes *changes)
{
	size_t count = 0;

	for (size_t i = 0; i < sbx_changes_count(changes); i++)
		count += sbx_changes_kind(changes, i) == SBX_CONFLICTED;
	return count;
}

static int apply_picked(struct invocation *call, unsigned flags, struct sbx_changes **ret,
			struct sbx_error *err)
{
	_cleanup_(sbx_review_freep) struct sbx_review *review = NULL;

	int r = sbx_review_open(call->sandbox, SBX_NO_CHECKPOINT,
				flag_checkpoint(call, FLAG_CHECKPOINT), pathspecs(call),
				(flags & SBX_CHANGE_IGNORED) | SBX_DIFF_RENAMES, &review, err);
	if (r >= 0)
		r = pick_hunks(call, review, err);
	return r < 0 ? r
		     : sbx_review_apply(review, flags & ~(unsigned)SBX_CHANGE_IGNORED, ret, err);
}

static int verb_apply(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	unsigned flags = flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED) |
			 flag_bits(call, FLAG_DRY_RUN, SBX_APPLY_DRY_RUN) |
			 flag_bits(call, FLAG_MARKERS, SBX_APPLY_MARKERS);

	int r = has_flag(call, FLAG_PICK)
			? apply_picked(call, flags, &changes, err)
			: sbx_apply_at(call->sandbox, flag_checkpoint(call, FLAG_CHECKPOINT),
				       pathspecs(call), flags, &changes, err);
	if (r >= 0)
		r = changes_print(call, changes, err);
	if (r < 0)
		return r;

	size_t conflicts = count_conflicts(changes);
	if (conflicts > 0)
		return error_set(
			err, -EEXIST,
			"%s conflict markers in %zu file%s, listed as U; resolve them by hand",
			flags & SBX_APPLY_DRY_RUN ? "would leave" : "left", conflicts,
			plural(conflicts));
	if (sbx_changes_count(changes) == 0)
		console_note(&call->console, "nothing %s",
			     has_flag(call, FLAG_PICK) ? "was applied" : "to apply");
	return 0;
}

static int verb_undo(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;

	int r = sbx_undo(call->sbx, sandbox_operand(call), &changes, err);
	return r < 0 ? r : changes_print(call, changes, err);
}

static int verb_restore(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	unsigned flags = flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED);

	int r = has_flag(call, FLAG_CHECKPOINT)
			? sbx_restore_at(call->sandbox, flag_checkpoint(call, FLAG_CHECKPOINT),
					 pathspecs(call), flags, &changes, err)
			: sbx_restore(call->sandbox, pathspecs(call), flag_value(call, FLAG_REV),
				      flags, &changes, err);
	return r < 0 ? r : changes_print(call, changes, err);
}

/* clang-format off */
const struct verb change_verbs[] = {
	{
		.heading = "Review changes",
		.name = "review",
		.summary = "read, choose and apply the changes, on the full screen",
		.description =
			"It shows the files beside their diff, the history and what was refused, "
			"and follows a command that is still running. Choose files, hunks or "
			"lines, and apply or drop them. The keys are on the screen; ? lists all.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(IGNORED),
		.run = verb_review, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "status",
		.summary = "list the paths that a sandbox changed",
		.description =
			"Each line is A (added), M (modified), D (deleted) or T (another type), a "
			"tab and the path. Edits made on the host are never listed.",
		.operands = { AT_MOST_ONE("ID"), ANY_NUMBER("PATHSPEC") },
		.flags = TAKES(NUL) | TAKES(RELATIVE) | TAKES(SINCE) | TAKES(UNTIL) |
			 TAKES(IGNORED) | TAKES(JSON),
		.exclusive = TAKES(NUL) | TAKES(JSON),
		.run = verb_status, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "diff",
		.summary = "show the changes as a git patch",
		.description =
			"On a terminal the patch shows renames, is coloured and paged, and has "
			"control and invisible characters escaped. Anywhere else it is exact, and "
			"fit for git apply.",
		.operands = { AT_MOST_ONE("ID"), ANY_NUMBER("PATHSPEC") },
		.flags = TAKES(STAT) | TAKES(RENAMES) | TAKES(NO_RENAMES) | TAKES(IGNORE_SPACE) |
			 TAKES(UNIFIED) | TAKES(COLOR) | TAKES(AGAINST) | TAKES(SINCE) |
			 TAKES(UNTIL) | TAKES(IGNORED) | TAKES(JSON),
		.exclusive = TAKES(RENAMES) | TAKES(NO_RENAMES),
		.run = verb_diff, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "apply",
		.summary = "write the changes to the base",
		.description =
			"It is all or nothing. Where the host changed the same file, the two are "
			"merged; on a conflict nothing is written. With --markers the conflicts "
			"are written into the files, listed as U, and the exit status is 1. "
			"While a command runs, a path that has changed since diff last showed it "
			"is refused.",
		.operands = { AT_MOST_ONE("ID"), ANY_NUMBER("PATHSPEC") },
		.flags = TAKES(PICK) | TAKES(DRY_RUN) | TAKES(MARKERS) | TAKES(CHECKPOINT) |
			 TAKES(IGNORED) | TAKES(JSON),
		.exclusive = TAKES(PICK) | TAKES(JSON),
		.run = verb_apply, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "undo",
		.summary = "take the last apply back",
		.description =
			"Each further undo takes back the apply before. It works for a day, and "
			"refuses to overwrite later edits. If the sandbox is gone, what it takes "
			"back goes to the trash.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(JSON),
		.run = verb_undo, .needs = NEEDS_STATE,
	},
	{
		.name = "restore",
		.summary = "drop the sandbox's changes to some paths",
		.description =
			"Matching files go back to the base's version, and new ones are removed. "
			"It prints the paths that it restored.",
		.operands = { ONE("ID"), AT_LEAST_ONE("PATHSPEC") },
		.flags = TAKES(REV) | TAKES(CHECKPOINT) | TAKES(IGNORED) | TAKES(JSON),
		.exclusive = TAKES(REV) | TAKES(CHECKPOINT),
		.run = verb_restore, .needs = NEEDS_SANDBOX,
	},
	{ 0 },
};
/* clang-format on */
