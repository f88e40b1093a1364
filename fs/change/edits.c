/* Each edit of edits.h: the function that makes it, next to the one that runs it. */
#include "fs/change/edits.h"

#include "common/text.h"
#include "fs/change/drop.h"
#include "fs/change/restore.h"

struct running_edit {
	struct tree *tree;
	const json_t *json;
	int files_fd;
	json_t *answer;
};

static int64_t number_in(const struct running_edit *edit, const char *key)
{
	return json_integer_value(json_object_get(edit->json, key));
}

/* Takes @value. */
static int answer(const struct running_edit *edit, const char *key, json_t *value,
		  struct sbx_error *err)
{
	return json_object_set_new(edit->answer, key, value) < 0 ? error_oom(err) : 0;
}

json_t *edit_checkpoint(enum checkpoint_kind kind, const char *label)
{
	return json_pack("{s:s,s:i,s:o}", "do", "checkpoint", "kind", (int)kind, "label",
			 json_bytes(label));
}

static int run_checkpoint(const struct running_edit *edit, struct sbx_error *err)
{
	_cleanup_free_ char *label = NULL;
	int64_t number;

	int r = json_read_bytes(json_object_get(edit->json, "label"), &label);
	if (r < 0)
		return error_errno(err, r, "cannot read the label");

	r = tree_checkpoint(edit->tree, (enum checkpoint_kind)number_in(edit, "kind"), label,
			    &number, err);
	return r < 0 ? r : answer(edit, "number", json_integer(number), err);
}

json_t *edit_release_instant(int64_t number)
{
	return json_pack("{s:s,s:I}", "do", "release", "number", (json_int_t)number);
}

static int run_release(const struct running_edit *edit, struct sbx_error *err)
{
	(void)err;
	tree_release_instant(edit->tree, number_in(edit, "number"));
	return 0;
}

json_t *edit_rollback(int64_t number)
{
	return json_pack("{s:s,s:I}", "do", "rollback", "number", (json_int_t)number);
}

static int run_rollback(const struct running_edit *edit, struct sbx_error *err)
{
	_cleanup_(rollback_clear) struct rollback rollback = { 0 };
	int64_t instant = 0;

	int r = tree_rollback(edit->tree, number_in(edit, "number"), &rollback, err);
	if (r >= 0)
		r = rollback.is_listed
			    ? answer(edit, "changes", json_bytes_list(&rollback.changes), err)
			    : tree_checkpoint(edit->tree, CHECKPOINT_INSTANT, NULL, &instant, err);
	if (r >= 0)
		r = answer(edit, "saved", json_integer(rollback.saved), err);
	if (r >= 0 && !rollback.is_listed)
		r = answer(edit, "instant", json_integer(instant), err);
	return r < 0 ? r : answer(edit, "left_out", json_bytes_list(&rollback.left_out), err);
}

json_t *edit_copy_moved(void)
{
	return json_pack("{s:s}", "do", "copy");
}

static int run_copy_moved(const struct running_edit *edit, struct sbx_error *err)
{
	int r = tree_copy_moved(edit->tree, err);

	return r < 0 ? r : tree_sync(edit->tree, err);
}

json_t *edit_update(bool base_is_revision, enum host_outcome outcome)
{
	return json_pack("{s:s,s:i,s:i}", "do", "update", "revision", (int)base_is_revision,
			 "outcome", (int)outcome);
}

static int run_update(const struct running_edit *edit, struct sbx_error *err)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;
	enum host_outcome outcome = (enum host_outcome)number_in(edit, "outcome");
	const char *label = outcome == UNDO_STARTING || outcome == UNDO_DONE ? "undo" : "apply";

	int r = journal_load(&journal, edit->files_fd);
	if (r < 0)
		return error_errno(err, r, "cannot read the undo record");

	/* Delivered paths do not count in their step, so no command's write may share it. */
	tree_checkpoint(edit->tree, CHECKPOINT_AUTOMATIC, NULL, NULL, NULL);
	r = workspace_update(edit->tree, number_in(edit, "revision") != 0, &journal, outcome, err);
	if (r >= 0)
		tree_checkpoint(edit->tree, CHECKPOINT_AUTOMATIC, label, NULL, NULL);
	return r;
}

json_t *edit_restore(json_t *edits)
{
	return json_pack("{s:s,s:O}", "do", "restore", "edits", edits);
}

/* A restore is a step of its own. If a checkpoint fails, it only shares one with a command. */
static int run_restore(const struct running_edit *edit, struct sbx_error *err)
{
	const json_t *edits = json_object_get(edit->json, "edits");

	if (json_array_size(edits) == 0)
		return 0;

	tree_checkpoint(edit->tree, CHECKPOINT_AUTOMATIC, NULL, NULL, NULL);
	tree_note_program(edit->tree, "sbxctl restore");
	int r = restore_run(edit->tree, edits, edit->files_fd, err);
	tree_checkpoint(edit->tree, CHECKPOINT_AUTOMATIC, NULL, NULL, NULL);
	return r;
}

json_t *edit_drop(json_t *edits, json_t *expected)
{
	return json_pack("{s:s,s:O,s:O}", "do", "drop", "edits", edits, "expected", expected);
}

static int run_drop(const struct running_edit *edit, struct sbx_error *err)
{
	int r = drop_check(edit->tree, json_object_get(edit->json, "expected"), edit->files_fd,
			   err);

	return r < 0 ? r : run_restore(edit, err);
}

static const struct {
	const char *name;
	int (*run)(const struct running_edit *edit, struct sbx_error *err);
} kinds[] = {
	{ "checkpoint", run_checkpoint },
	{ "release", run_release },
	{ "rollback", run_rollback },
	{ "copy", run_copy_moved },
	{ "update", run_update },
	{ "restore", run_restore },
	{ "drop", run_drop },
};

int edit_run(struct tree *tree, const json_t *edit, int files_fd, json_t **ret_answer,
	     struct sbx_error *err)
{
	const char *name = json_string_value(json_object_get(edit, "do"));
	_cleanup_json_ json_t *result = json_object();

	if (!result)
		return error_oom(err);
	for (size_t i = 0; name && i < ARRAY_SIZE(kinds); i++) {
		if (!streq(name, kinds[i].name))
			continue;

		int r = kinds[i].run(&(struct running_edit){ tree, edit, files_fd, result }, err);
		if (r >= 0)
			*ret_answer = TAKE_PTR(result);
		return r;
	}
	return error_set(err, -EPROTO, "the running keeper is of another version of sbx");
}
