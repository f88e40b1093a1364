/* The frame that takes an index back to a checkpoint. */
#include <string.h>

#include "fs/layer/upper.h"

static bool is_left_out(const struct record *record)
{
	return record && record->type == RECORD_INODE && (record->inode.flags & INODE_LEFT_OUT);
}

/* The id that the name is to have. A writer cannot bring back a removed file that is left out. */
static uint64_t wanted_inode(const struct upper *upper, const struct past *past,
			     const struct name_record *name)
{
	const struct inode *inode = index_inode(&upper->index, name->inode);
	const struct record key = { RECORD_INODE, .inode.id = name->inode };

	return upper->writable && is_left_out(past_find(past, &key)) && !(inode && inode->names)
		       ? 0
		       : name->inode;
}

/* Adds the names that differ: with @adds those that are wanted, else the removals. */
static void put_names(struct upper *upper, const struct past *past, bool adds)
{
	TABLE_FOREACH(struct past_item, item, &past->table) {
		if (item->record.type != RECORD_NAME)
			continue;

		struct name_record name = item->record.name;
		const struct entry *entry = index_entry(
			&upper->index, index_inode(&upper->index, name.directory), name.name);
		uint64_t present = entry ? entry->inode->record.id : 0;
		uint64_t wanted = wanted_inode(upper, past, &name);

		name.inode = adds ? wanted : 0;
		if (present != wanted && (adds ? wanted : present))
			upper_put(upper, &(struct record){ RECORD_NAME, .name = name });
	}
}

static void put_inode(struct upper *upper, const struct past_item *item)
{
	uint64_t id = item->record.inode.id;
	const struct inode *inode = index_inode(&upper->index, id);

	if (upper->writable && is_left_out(&item->record))
		return;
	upper_put(upper, &item->record);
	if (item->xattrs.data)
		upper_put(upper, &(struct record){ RECORD_XATTRS, .xattrs = { id, item->xattrs } });
	else if (inode && inode->xattrs.data)
		upper_put(upper, &(struct record){ RECORD_NO_XATTRS, .xattrs.inode = id });
}

void upper_put_past(struct upper *upper, const struct past *past)
{
	/* What the removals leave is part of the earlier tree, so no directory gets two names. */
	put_names(upper, past, false);
	TABLE_FOREACH(struct past_item, item, &past->table) {
		if (item->record.type == RECORD_INODE)
			put_inode(upper, item);
		else if (item->record.type == RECORD_ORIGINAL ||
			 item->record.type == RECORD_NO_ORIGINAL)
			upper_put(upper, &item->record);
	}
	put_names(upper, past, true);
}
