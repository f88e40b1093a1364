/* Going back to a checkpoint: a writer by new records, and a reader in its memory alone. */
#include "common/text.h"
#include "fs/tree/steps.h"

/* @rejoin is NULL for a reader. */
static int go_back(struct tree *tree, size_t position, struct rejoin *rejoin, struct strv *left_out)
{
	_cleanup_(past_clear) struct past past = { 0 };
	_cleanup_buffer_ struct buffer deliveries = { 0 };
	const struct steps *steps = &tree->upper->index.steps;

	tree_release_paths(tree);

	int r = strv_extend(left_out, strv_items(&steps->items[position].left_out));
	if (r == 0)
		r = past_gather(steps, position, &past);
	if (r == 0)
		r = deliveries_gather(steps, position, &past, &deliveries);
	if (r == 0 && rejoin)
		r = rejoin_prepare(tree, &past, rejoin);
	if (r < 0)
		return r;

	upper_put_past(tree->upper, &past);
	r = upper_commit(tree->upper);
	if (r < 0)
		return r;

	index_free_unnamed(&tree->upper->index);
	tree->moved_are_copied = false;
	r = deliveries_take_back(tree, &deliveries, left_out);
	if (rejoin)
		rejoin_finish(rejoin, position);
	return r;
}

int tree_show_checkpoint(struct tree *tree, int64_t number, struct sbx_error *err)
{
	_cleanup_strv_ struct strv left_out = { 0 };

	long position = checkpoint_find(tree, number, err);
	if (position < 0)
		return (int)position;

	tree->upper->in_memory = true;
	int r = go_back(tree, (size_t)position, NULL, &left_out);
	tree->upper->in_memory = false;
	index_free_unnamed(&tree->upper->index);
	return r < 0 ? error_errno(err, r, "cannot read checkpoint %lld", (long long)number) : 0;
}

/* The position of the checkpoint before the last step that touched a path. */
static long find_last_step(struct tree *tree, struct sbx_error *err)
{
	const struct step *items = tree->upper->index.steps.items;
	size_t position = checkpoint_latest(tree);

	long touched = touched_since_latest(tree);
	if (touched < 0)
		return error_oom(err);

	for (bool found = touched > 0; !found || items[position].mark.kind == MARK_INSTANT;) {
		if (position == 0)
			return error_set(err, -ENOENT,
					 "the sandbox has no step to roll back: "
					 "nothing has changed its workspace");
		found = found || items[position].mark.files > 0;
		position--;
	}
	return (long)position;
}

void rollback_clear(struct rollback *rollback)
{
	strv_clear(&rollback->left_out);
	strv_clear(&rollback->changes);
}

static int roll_back(struct tree *tree, struct rollback *rollback)
{
	_cleanup_(rejoin_clear) struct rejoin rejoin = { 0 };
	_cleanup_(candidates_clear) struct candidates touched = { 0 };
	uint64_t saved = 0;

	_cleanup_free_ char *label =
		text_format("before rollback to %lld", (long long)rollback->to);
	int r = label ? checkpoint_take(tree, CHECKPOINT_AUTOMATIC, label, &saved) : -ENOMEM;
	if (r < 0)
		return r;
	rollback->saved = (int64_t)saved;

	/* Others may have used the tree while that caught up. */
	long position = steps_find(&tree->upper->index.steps, (uint64_t)rollback->to);
	if (position < 0)
		return (int)position;

	tree_refresh_base(tree);
	tree_note_program(tree, ROLLBACK_PROGRAM);
	bool is_small = rollback_list_begin(tree, (size_t)position, &touched) == 0;
	r = go_back(tree, (size_t)position, &rejoin, &rollback->left_out);
	rollback->is_listed =
		r == 0 && is_small && rollback_list_finish(tree, &touched, &rollback->changes) == 0;
	return r;
}

int tree_rollback(struct tree *tree, int64_t number, struct rollback *ret, struct sbx_error *err)
{
	long position = number < 0 ? find_last_step(tree, err) : checkpoint_find(tree, number, err);
	if (position < 0)
		return (int)position;

	struct rollback rollback = {
		.to = (int64_t)tree->upper->index.steps.items[position].mark.number
	};
	int r = roll_back(tree, &rollback);
	tree_end_operation(tree);
	if (r < 0) {
		rollback_clear(&rollback);
		return error_errno(err, r, "cannot roll back to checkpoint %lld",
				   (long long)rollback.to);
	}
	*ret = rollback;
	return 0;
}
