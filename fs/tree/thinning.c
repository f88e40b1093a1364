/* Bounding what the history costs: dropping checkpoints, and leaving large files out of them. */
#include "fs/tree/steps.h"

enum {
	AUTOMATIC_COUNT_MAX = 200,
	AUTOMATIC_BYTES_MAX = 1 << 30,
	/* The latest ones stay whatever they hold, so that the last step can be taken back. */
	AUTOMATIC_COUNT_MIN = 2,
	KEPT_SIZE_MAX = 32 << 20,
	INSTANT_LIFE_MS = 60 * 60 * 1000,
};

static int drop_mark(struct tree *tree, size_t position)
{
	uint64_t number = tree->upper->index.steps.items[position].mark.number;

	upper_put(tree->upper, &(struct record){ RECORD_NO_MARK, .mark.number = number });
	return upper_commit(tree->upper);
}

void tree_release_instant(struct tree *tree, int64_t number)
{
	const struct steps *steps = &tree->upper->index.steps;
	long position = steps_find(steps, (uint64_t)number);

	if (position > 0 && steps->items[position].mark.kind == MARK_INSTANT)
		drop_mark(tree, (size_t)position);
}

int tree_drop_history(struct tree *tree, struct sbx_error *err)
{
	int r = 0;

	while (r == 0 && tree->upper->index.steps.count > 2)
		r = drop_mark(tree, 1);
	return r < 0 ? error_errno(err, r, "cannot drop the checkpoints") : 0;
}

/* Returns how many there are, and the position of the oldest. */
static size_t count_automatic(const struct steps *steps, size_t *ret_oldest)
{
	size_t count = 0;

	for (size_t i = steps->count - 2; i > 0; i--)
		if (steps->items[i].mark.kind == MARK_AUTOMATIC) {
			*ret_oldest = i;
			count++;
		}
	return count;
}

/* Whether automatic checkpoints alone keep more than @limit bytes alive. */
static bool automatic_bytes_exceed(const struct steps *steps, uint64_t limit)
{
	uint64_t bytes = 0, first_unpinned = 0;

	if (steps->kept_bytes <= limit)
		return false;
	for (size_t i = 1; i < steps->count && bytes <= limit; i++) {
		const struct mark_record *before = &steps->items[i - 1].mark;

		if (before->kind != MARK_AUTOMATIC) {
			first_unpinned = before->next_content;
			continue;
		}
		TABLE_FOREACH(struct image, image, &steps->items[i].images) {
			const struct content_use *use = steps_content(steps, image->content);

			if (use && !use->live && use->content >= first_unpinned)
				bytes += use->usage / use->kept;
		}
	}
	return bytes > limit;
}

void checkpoints_thin(struct tree *tree)
{
	const struct steps *steps = &tree->upper->index.steps;
	size_t oldest = 0, count;

	for (size_t i = steps->count - 2; i > 0; i--)
		if (steps->items[i].mark.kind == MARK_INSTANT &&
		    steps->items[i].mark.at_ms + INSTANT_LIFE_MS < wall_ms())
			drop_mark(tree, i);

	while ((count = count_automatic(steps, &oldest)) > AUTOMATIC_COUNT_MIN &&
	       (count > AUTOMATIC_COUNT_MAX || automatic_bytes_exceed(steps, AUTOMATIC_BYTES_MAX)))
		if (drop_mark(tree, oldest) < 0)
			break;
}

bool checkpoints_make_room(struct tree *tree)
{
	const struct steps *steps = &tree->upper->index.steps;
	size_t oldest = 0;

	return tree->upper->frame.size == 0 && automatic_bytes_exceed(steps, 0) &&
	       count_automatic(steps, &oldest) > 0 && drop_mark(tree, oldest) == 0;
}

/* Whether a checkpoint was taken since @content was made. With @pinned, not an automatic one. */
static bool predates_checkpoint(const struct steps *steps, uint64_t content, bool pinned)
{
	for (size_t i = steps->count - 1; i-- > 0 && steps->items[i].mark.next_content > content;)
		if (!pinned || steps->items[i].mark.kind != MARK_AUTOMATIC)
			return true;
	return false;
}

bool content_has_checkpoint(const struct tree *tree, uint64_t content)
{
	return content && predates_checkpoint(&tree->upper->index.steps, content, true);
}

static int leave_out(struct tree *tree, const struct inode *inode)
{
	_cleanup_strv_ struct strv paths = { 0 };

	int r = add_paths_of_inode(tree, inode->record.id, &paths);
	if (r < 0 || paths.count == 0)
		return r < 0 ? r : 1;

	struct left_out_record file = { inode->record.id, inode->record.content, paths.items[0] };
	/* The inode's record gives the open step its image. */
	upper_put_inode(tree->upper, &inode->record);
	upper_put(tree->upper, &(struct record){ RECORD_LEFT_OUT, .left_out = file });
	return upper_commit(tree->upper);
}

int content_is_kept(struct tree *tree, const struct inode *inode)
{
	const struct steps *steps = &tree->upper->index.steps;
	const struct content_use *use = steps_content(steps, inode->record.content);

	if (!use)
		return 0;
	if (use->live > 1 || (use->delivered && use->kept))
		return 1;
	if (!predates_checkpoint(steps, use->content, false))
		return 0;
	if (inode->record.size <= KEPT_SIZE_MAX || predates_checkpoint(steps, use->content, true))
		return 1;
	return leave_out(tree, inode);
}
