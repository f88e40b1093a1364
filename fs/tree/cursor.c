#include "fs/tree/cursor.h"

#include "common/path.h"

struct cursor_step {
	struct entry *entry;
	struct node *node;
	size_t path_size;
	size_t source; /* the last step above it with a recorded base path, or else the root */
	struct prefix_hash implied_hash;
	uint64_t implied_key; /* by which an original at its implied path is found */
	bool has_implied;
	enum base_path_kind kind;
};

struct cursor {
	struct index *index;
	struct buffer path;
	struct cursor_step *steps; /* the first is the root */
	size_t depth;		   /* the position of the last */
	size_t present;		   /* the position of the step that a lookup is at */
	size_t entry_depth;	   /* all down to this one have an entry, and none below it */

	struct buffer searched; /* for a parent with an original */
	size_t found_size;
};

static struct inode *inode_at_step(const struct cursor *cursor, size_t depth)
{
	const struct entry *entry = cursor->steps[depth].entry;

	return depth == 0 ? cursor->index->root : entry ? entry->inode : NULL;
}

static void cut_below(struct cursor *cursor, size_t depth)
{
	for (; cursor->depth > depth; cursor->depth--) {
		struct cursor_step *step = &cursor->steps[cursor->depth];

		if (step->entry)
			step->entry->cursor_depth = 0;
		if (step->node)
			step->node->flags &= (uint16_t)~NODE_ON_CURSOR;
	}
	if (cursor->entry_depth > depth)
		cursor->entry_depth = depth;
	if (cursor->present > depth)
		cursor->present = depth;
	buffer_truncate(&cursor->path, cursor->steps[cursor->depth].path_size);
}

const char *cursor_go_to_path(struct cursor *cursor, const char *path)
{
	size_t shared = cursor->depth > 0 && path_below(cursor->path.data, path)
				? strlen(path)
				: path_shared_parent(path, cursor->path.data, cursor->path.size);
	size_t low = 0, high = cursor->depth;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (cursor->steps[middle].path_size < shared)
			low = middle + 1;
		else
			high = middle;
	}
	cursor->present = low;
	return path + cursor->steps[low].path_size;
}

void cursor_go_to_entry(struct cursor *cursor, const struct entry *entry)
{
	cursor->present = entry ? entry->cursor_depth : 0;
}

void cursor_go_to_node(struct cursor *cursor, const struct node *node)
{
	while (cursor->steps[cursor->depth].node != node)
		cut_below(cursor, cursor->depth - 1);
	cursor->present = cursor->depth;
}

void cursor_forget_node(struct cursor *cursor, const struct node *node)
{
	const struct node *below = cursor->depth > cursor->entry_depth
					   ? cursor->steps[cursor->entry_depth + 1].node
					   : NULL;

	if (node->flags & NODE_ON_CURSOR) {
		cursor_go_to_node(cursor, node);
		cut_below(cursor, cursor->depth - 1);
	} else if (below && below->parent == node) {
		cut_below(cursor, cursor->entry_depth);
	}
}

static void entry_changes(void *cursor, const struct entry *entry)
{
	cut_below(cursor, entry->cursor_depth - 1);
}

static void directory_gets_entry(void *data, const struct inode *directory)
{
	struct cursor *cursor = data;

	if (directory == inode_at_step(cursor, cursor->entry_depth))
		cut_below(cursor, cursor->entry_depth);
}

static void original_changes(void *data, const char *path, size_t size, uint64_t key)
{
	struct cursor *cursor = data;

	for (size_t depth = 1; depth <= cursor->depth; depth++)
		if (cursor->steps[depth].implied_key == key)
			cut_below(cursor, depth - 1);

	if (size < cursor->found_size || size >= cursor->searched.size ||
	    memcmp(path, cursor->searched.data, size) != 0)
		return;
	if (size == cursor->found_size)
		size = cursor->found_size = 0;
	buffer_truncate(&cursor->searched, size);
}

struct cursor *cursor_new(struct index *index)
{
	struct cursor *cursor = calloc(1, sizeof(*cursor));

	if (!cursor || array_grow(&cursor->steps, 0, sizeof(*cursor->steps)) < 0) {
		free(cursor);
		return NULL;
	}
	cursor->index = index;
	cursor->steps[0] = (struct cursor_step){ .has_implied = true, .kind = BASE_PATH_IMPLIED };
	index->observer = (struct index_observer){ cursor, entry_changes, directory_gets_entry,
						   original_changes };
	return cursor;
}

void cursor_free(struct cursor *cursor)
{
	if (!cursor)
		return;
	cut_below(cursor, 0);
	cursor->index->observer = (struct index_observer){ 0 };
	buffer_clear(&cursor->path);
	buffer_clear(&cursor->searched);
	free(cursor->steps);
	free(cursor);
}

void cursor_read(const struct cursor *cursor, struct path_info *out)
{
	const struct cursor_step *step = &cursor->steps[cursor->present];
	const char *path = cursor->depth > 0 ? cursor->path.data : "";
	size_t start = cursor->steps[step->source].path_size;

	out->inode = inode_at_step(cursor, cursor->present);
	out->kind = step->kind;
	out->has_implied = step->has_implied;
	out->implied_hash = step->implied_hash;
	buffer_append(&out->path, path, step->path_size);
	buffer_append_string(&out->implied, inode_at_step(cursor, step->source)->record.base_path);
	buffer_append(&out->implied, path + start, step->has_implied ? step->path_size - start : 0);
}

const struct entry *cursor_last_entry(const struct cursor *cursor, size_t *ret_size)
{
	size_t depth =
		cursor->present < cursor->entry_depth ? cursor->present : cursor->entry_depth;

	*ret_size = cursor->steps[depth].path_size;
	return cursor->steps[depth].entry;
}

bool cursor_add_step(struct cursor *cursor, const struct path_info *info, struct entry *entry,
		     struct node *node)
{
	size_t size = cursor->steps[cursor->present].path_size;

	cut_below(cursor, cursor->present);
	if (array_grow(&cursor->steps, cursor->depth + 1, sizeof(*cursor->steps)) < 0 ||
	    buffer_append(&cursor->path, info->path.data + size, info->path.size - size) < 0) {
		cut_below(cursor, 0);
		buffer_clear(&cursor->path);
		return false;
	}

	const struct cursor_step *parent = &cursor->steps[cursor->depth];
	struct cursor_step step = {
		.entry = entry,
		.node = node,
		.path_size = info->path.size,
		.source = parent->kind == BASE_PATH_RECORDED ? cursor->depth : parent->source,
		.has_implied = info->has_implied,
		.kind = info->kind,
	};
	if (info->has_implied) {
		step.implied_hash = info->implied_hash;
		step.implied_key = prefix_hash_finish(info->implied_hash, info->implied.data,
						      info->implied.size);
	}
	cursor->present = ++cursor->depth;
	cursor->steps[cursor->depth] = step;
	if (entry) {
		entry->cursor_depth = (uint32_t)cursor->depth;
		cursor->entry_depth = cursor->depth;
	}
	if (node)
		node->flags |= NODE_ON_CURSOR;
	return true;
}

size_t cursor_parent_with_original(const struct tree *tree, const char *path)
{
	struct cursor *cursor = tree->cursor;
	size_t parent = (size_t)(path_basename(path) - path);

	if (parent == 0 || cursor->index->originals.count == 0)
		return 0;
	if (table_find(&cursor->index->originals, hash_seeded(0, path, parent - 1), NULL))
		return parent - 1;

	/* The parents that were searched end before the last slash. */
	const char *searched = cursor->searched.size > 0 ? cursor->searched.data : "";
	const char *slash = strrchr(searched, '/');
	struct parent_search search = {
		.path = path,
		.size = path_shared_parent(path, searched, slash ? (size_t)(slash - searched) : 0),
	};
	if (search.size < cursor->found_size)
		search.size = cursor->found_size = 0;
	while (original_find_parent(tree, &search))
		cursor->found_size = search.size;

	buffer_clear(&cursor->searched);
	buffer_append_string(&cursor->searched, path);
	return cursor->found_size;
}
