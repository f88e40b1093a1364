/* Taking checkpoints, and listing them. */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/steps.h"

enum {
	PROGRAM_COUNT_MAX = 64,
	LABEL_SIZE_MAX = 256,
};

static const struct steps *steps_of(const struct tree *tree)
{
	return &tree->upper->index.steps;
}

size_t checkpoint_latest(const struct tree *tree)
{
	size_t position = steps_of(tree)->count - 2;

	while (steps_of(tree)->items[position].mark.kind == MARK_INSTANT)
		position--;
	return position;
}

long checkpoint_find(const struct tree *tree, int64_t number, struct sbx_error *err)
{
	long position = steps_find(steps_of(tree), (uint64_t)number);

	if (position >= 0)
		return position;
	return error_set(err, -ENOENT, "%s checkpoint %lld; 'sbxctl history' lists those it has",
			 (uint64_t)number < steps_of(tree)->section.next_checkpoint
				 ? "the sandbox has thinned out"
				 : "the sandbox has no",
			 (long long)number);
}

int add_path_of_name(struct tree *tree, uint64_t id, const char *name, struct strv *out)
{
	const struct inode *directory = index_inode(&tree->upper->index, id);

	if (!directory || (!directory->names && id != INODE_ROOT))
		return 0;

	return strv_add_owned(out, index_path(directory, name)) < 0 ? -ENOMEM : 1;
}

int add_paths_of_inode(struct tree *tree, uint64_t id, struct strv *out)
{
	const struct inode *inode = index_inode(&tree->upper->index, id);

	for (const struct entry *name = inode ? inode->names : NULL; name; name = name->next_name)
		if (add_path_of_name(tree, name->directory->record.id, name->name, out) < 0)
			return -ENOMEM;
	return 0;
}

bool inode_is_scaffold(const struct inode_record *record)
{
	return (record->flags & (INODE_INHERITED | INODE_OWN_MODE)) == INODE_INHERITED &&
	       !*record->base_path;
}

static int add_touched_name(struct tree *tree, const struct past *past,
			    const struct name_record *name, struct strv *out)
{
	const struct index *index = &tree->upper->index;
	const struct entry *entry =
		index_entry(index, index_inode(index, name->directory), name->name);
	const struct record *was =
		past_find(past, &(struct record){ RECORD_INODE, .inode.id = name->inode });

	if ((entry ? entry->inode->record.id : 0) == name->inode ||
	    ((!entry || inode_is_scaffold(&entry->inode->record)) &&
	     (!was || was->type != RECORD_INODE || inode_is_scaffold(&was->inode))))
		return 0;

	/* Its directory is gone too. Any text will do that no path has. */
	int r = add_path_of_name(tree, name->directory, name->name, out);
	return r ? r : strv_addf(out, "/%llu/%s", (unsigned long long)name->directory, name->name);
}

/* False for an inode that was only copied, or for a directory whose names changed. */
static bool inode_differs(const struct inode *inode, const struct past_item *item)
{
	const struct inode_record *now = &inode->record, *was = &item->record.inode;

	return now->mode != was->mode || inode->xattrs.size != item->xattrs.size ||
	       (item->xattrs.size &&
		memcmp(inode->xattrs.data, item->xattrs.data, item->xattrs.size) != 0) ||
	       (!S_ISDIR(now->mode) && time_compare(now->ctime, was->ctime) != 0);
}

static int add_touched(struct tree *tree, const struct past *past, const struct past_item *item,
		       struct strv *out)
{
	const struct record *record = &item->record;

	if (record->type == RECORD_NAME)
		return add_touched_name(tree, past, &record->name, out);
	if (record->type == RECORD_INODE) {
		const struct inode *inode = index_inode(&tree->upper->index, record->inode.id);

		return inode && inode_differs(inode, item)
			       ? add_paths_of_inode(tree, record->inode.id, out)
			       : 0;
	}
	if (record->type != RECORD_ORIGINAL && record->type != RECORD_NO_ORIGINAL)
		return 0;

	const struct original_record *now = original_at(tree, record->original.path);
	return (record->original.flags ^ (now ? now->flags : 0)) & ORIGINAL_COVERED
		       ? strv_add(out, record->original.path)
		       : 0;
}

/* Whether there was an apply or an undo since the latest checkpoint. */
static bool has_delivered(const struct tree *tree)
{
	for (size_t i = checkpoint_latest(tree) + 1; i < steps_of(tree)->count; i++)
		if (steps_of(tree)->items[i].has_delivery)
			return true;
	return false;
}

/*
 * An apply changes the records of a path, but not what the workspace shows there. It also takes
 * away the inodes of their directories.
 */
static bool was_delivered(const struct tree *tree, const struct past *past, const char *path)
{
	return *path == '/' ? has_delivered(tree)
			    : past_find(past, &(struct record){ RECORD_DELIVERED,
								.original.path = path }) != NULL;
}

long touched_since_latest(struct tree *tree)
{
	_cleanup_(past_clear) struct past past = { 0 };
	_cleanup_strv_ struct strv paths = { 0 };
	long count = 0;

	if (past_gather(steps_of(tree), checkpoint_latest(tree), &past) < 0)
		return -ENOMEM;
	TABLE_FOREACH(struct past_item, item, &past.table)
		if (add_touched(tree, &past, item, &paths) < 0)
			return -ENOMEM;

	strv_sort_unique(&paths);
	STRV_FOREACH(path, &paths)
		count += !was_delivered(tree, &past, path);
	return count;
}

/* Only an inode that the open step has touched can be INODE_WRITING. */
static void put_finished_writes(struct tree *tree)
{
	TABLE_FOREACH(struct image, image, &steps_open(steps_of(tree))->images) {
		struct record was = image_decode(image, NULL);
		const struct inode *inode = was.type == RECORD_INODE || was.type == RECORD_NO_INODE
						    ? index_inode(&tree->upper->index, was.inode.id)
						    : NULL;

		if (inode_has(inode, INODE_WRITING) && inode->names) {
			struct inode_record record = inode->record;

			record.flags &= ~(uint32_t)INODE_WRITING;
			upper_put_inode(tree->upper, &record);
		}
	}
}

static int put_mark(struct tree *tree, enum checkpoint_kind kind, const char *label, long files,
		    uint64_t *ret_number)
{
	static const enum mark_kind kinds[] = {
		[CHECKPOINT_MANUAL] = MARK_MANUAL,
		[CHECKPOINT_AUTOMATIC] = MARK_AUTOMATIC,
		[CHECKPOINT_INSTANT] = MARK_INSTANT,
	};
	struct mark_record mark = {
		.number = kind == CHECKPOINT_INSTANT ? clock_ns(CLOCK_REALTIME) / 1000
						     : steps_of(tree)->section.next_checkpoint,
		.kind = kinds[kind],
		.at_ms = wall_ms(),
		.files = (uint64_t)files,
		.next_content = tree->upper->index.counters.next_content,
		.label = label,
	};

	if (files < 0)
		return (int)files;
	while (steps_find(steps_of(tree), mark.number) >= 0)
		mark.number++;

	/* The next write to any file must ask again whether its bytes are kept. */
	handles_drop(tree, NULL);
	put_finished_writes(tree);
	upper_put(tree->upper, &(struct record){ RECORD_MARK, .mark = mark });
	*ret_number = mark.number;
	return upper_commit(tree->upper);
}

/* A checkpoint must not borrow what a rename or removal has yet to copy from the base. */
static void prepare(struct tree *tree)
{
	tree_catch_up(tree, NULL, NULL);
	index_free_unnamed(&tree->upper->index);
}

int checkpoint_take(struct tree *tree, enum checkpoint_kind kind, const char *label,
		    uint64_t *ret_number)
{
	prepare(tree);
	return put_mark(tree, kind, label,
			kind == CHECKPOINT_INSTANT ? 0 : touched_since_latest(tree), ret_number);
}

/* The benchmark makes this file, to see what automatic checkpoints cost. */
static bool automatic_are_off(const struct tree *tree)
{
	return faccessat(tree->upper->parent_fd, "no-automatic-checkpoints", F_OK, 0) == 0;
}

static int take_if_touched(struct tree *tree, const char *label, uint64_t *ret_number)
{
	*ret_number = steps_of(tree)->items[checkpoint_latest(tree)].mark.number;
	if (automatic_are_off(tree))
		return 0;

	long files = touched_since_latest(tree);
	return files || has_delivered(tree)
		       ? put_mark(tree, CHECKPOINT_AUTOMATIC, label, files, ret_number)
		       : 0;
}

int tree_checkpoint(struct tree *tree, enum checkpoint_kind kind, const char *label,
		    int64_t *ret_number, struct sbx_error *err)
{
	uint64_t number = 0;

	if (label && strlen(label) > LABEL_SIZE_MAX)
		return error_set(err, -E2BIG, "the label is too long; use up to %d bytes",
				 LABEL_SIZE_MAX);

	prepare(tree);
	int r = kind == CHECKPOINT_AUTOMATIC ? take_if_touched(tree, label, &number)
					     : checkpoint_take(tree, kind, label, &number);
	if (r < 0)
		return error_errno(err, r, "cannot take a checkpoint");

	checkpoints_thin(tree);
	if (ret_number)
		*ret_number = (int64_t)number;
	return 0;
}

void tree_note_program(struct tree *tree, const char *name)
{
	const struct strv *programs = &steps_open(steps_of(tree))->programs;
	uint64_t number;

	if (!*name || programs->count >= PROGRAM_COUNT_MAX || strv_contains(programs, name))
		return;

	/* A rollback is a step of its own. A failure here is no reason to fail a write. */
	if (strv_contains(programs, ROLLBACK_PROGRAM))
		take_if_touched(tree, NULL, &number);
	upper_put(tree->upper, &(struct record){ RECORD_PROGRAM, .program = name });
	upper_commit(tree->upper);
}

static void checkpoint_clear(struct checkpoint *checkpoint)
{
	free(checkpoint->label);
	strv_clear(&checkpoint->programs);
	strv_clear(&checkpoint->left_out);
}

void checkpoints_clear(struct checkpoints *checkpoints)
{
	for (size_t i = 0; i < checkpoints->count; i++)
		checkpoint_clear(&checkpoints->items[i]);
	free(checkpoints->items);
	*checkpoints = (struct checkpoints){ 0 };
}

/* @out may already have the programs of instants before it. */
static int describe(const struct tree *tree, const struct step *step, struct checkpoint *out)
{
	const struct mark_record *mark = &step->mark;

	STRV_FOREACH(program, &step->programs)
		if (strv_add_unique(&out->programs, program) < 0)
			return -ENOMEM;
	if (mark->kind == MARK_INSTANT)
		return 0;

	strv_sort(&out->programs);
	out->number = (int64_t)mark->number;
	out->at_ms = mark->at_ms ? mark->at_ms : timespec_ms(tree->upper->index.counters.born);
	out->automatic = mark->kind == MARK_AUTOMATIC || mark->number == 0;
	out->files = mark->files;
	if (mark->label && !(out->label = strdup(mark->label)))
		return -ENOMEM;
	return strv_extend(&out->left_out, strv_items(&step->left_out));
}

int tree_history(struct tree *tree, struct checkpoints *ret, struct sbx_error *err)
{
	size_t latest = checkpoint_latest(tree);
	struct checkpoints list = { calloc(latest + 1, sizeof(*list.items)), 0 };

	if (!list.items)
		return error_oom(err);
	for (size_t i = 0; i <= latest; i++) {
		const struct step *step = &steps_of(tree)->items[i];

		if (describe(tree, step, &list.items[list.count]) < 0) {
			list.count++;
			checkpoints_clear(&list);
			return error_oom(err);
		}
		list.count += step->mark.kind != MARK_INSTANT;
	}
	*ret = list;
	return 0;
}
