/* Applying records to the index, and looking things up in it. */
#include "fs/layer/index.h"

#include <string.h>
#include <sys/stat.h>

#include "common/text.h"

static const char no_string[] = "";

static const char *copy_string(const char *text)
{
	return *text ? strdup(text) : no_string;
}

static void free_string(const char *text)
{
	if (text != no_string)
		free((char *)text);
}

/* The keep_*() give the open step an image of what is about to change. */
static int keep_inode(struct index *index, uint64_t id)
{
	const struct inode *inode = index_inode(index, id);

	if (!inode || (!inode->names && id != INODE_ROOT))
		return steps_keep(&index->steps,
				  &(struct record){ RECORD_NO_INODE, .inode.id = id }, NULL);

	struct record record = { RECORD_INODE, .inode = inode->record };
	record.inode.flags &= ~(uint32_t)INODE_WRITING;
	return steps_keep(&index->steps, &record, &inode->xattrs);
}

static int keep_name(struct index *index, const struct inode *directory, const char *name,
		     const struct entry *entry)
{
	struct name_record was = { directory->record.id, entry ? entry->inode->record.id : 0,
				   .name = name };

	int r = entry ? keep_inode(index, was.inode) : 0;
	return r < 0 ? r
		     : steps_keep(&index->steps, &(struct record){ RECORD_NAME, .name = was },
				  NULL);
}

static int keep_original(struct index *index, const char *path)
{
	const struct original_record *old = index_original(index, path, strlen(path));
	struct record record = { RECORD_NO_ORIGINAL, .original.path = path };

	if (old)
		record = (struct record){ RECORD_ORIGINAL, .original = *old };
	return steps_keep(&index->steps, &record, NULL);
}

static void advance_counter(uint64_t *next, uint64_t used)
{
	if (used >= *next)
		*next = used + 1;
}

static uint64_t usage_of(const struct inode *inode)
{
	const struct inode_record *file = &inode->record;

	return inode->xattrs.size +
	       (file->content && !(file->flags & INODE_UNCHARGED) ? content_usage(file->size) : 0);
}

struct inode *index_inode(const struct index *index, uint64_t id)
{
	/* hash_number() is one-to-one, so the first match is the inode. */
	return table_find(&index->inodes, hash_number(id), NULL);
}

static uint64_t entry_hash(const struct inode *directory, const char *name)
{
	return hash_seeded(directory->record.id, name, strlen(name));
}

struct entry *index_entry(const struct index *index, const struct inode *directory,
			  const char *name)
{
	if (!directory || !directory->children)
		return NULL;

	uint64_t hash = entry_hash(directory, name);
	struct entry *entry = NULL;
	while ((entry = table_find(&index->entries, hash, entry)))
		if (entry->directory == directory && streq(entry->name, name))
			break;
	return entry;
}

static struct original *find_by_path(const struct hash_table *table, const char *path, size_t size)
{
	if (table->count == 0)
		return NULL;

	uint64_t hash = hash_seeded(0, path, size);
	struct original *original = NULL;
	while ((original = table_find(table, hash, original)))
		if (strncmp(original->record.path, path, size) == 0 && !original->record.path[size])
			break;
	return original;
}

const struct original_record *index_original(const struct index *index, const char *path,
					     size_t size)
{
	const struct original *original = find_by_path(&index->originals, path, size);

	return original ? &original->record : NULL;
}

const struct original_record *index_seen(const struct index *index, const char *path)
{
	const struct original *seen = find_by_path(&index->seen, path, strlen(path));

	return seen ? &seen->record : NULL;
}

char *index_path(const struct inode *directory, const char *name)
{
	size_t size = strlen(name), start = 0;

	for (const struct entry *at = directory->names; at; at = at->directory->names)
		start += strlen(at->name) + 1;

	char *path = malloc(start + size + 1);
	if (!path)
		return NULL;

	memcpy(path + start, name, size + 1);
	for (const struct entry *at = directory->names; at; at = at->directory->names) {
		size = strlen(at->name);
		path[--start] = '/';
		start -= size;
		memcpy(path + start, at->name, size);
	}
	return path;
}

struct entry *index_walk(const struct inode *top, const struct entry *after)
{
	if (!after)
		return top->children;
	if (after->inode->children)
		return after->inode->children;
	while (!after->next_sibling && after->directory != top)
		after = after->directory->names;
	return after->next_sibling;
}

static void queue_if_unnamed(struct index *index, struct inode *inode)
{
	if (inode->queued || inode->names || inode->record.id == INODE_ROOT)
		return;
	inode->queued = true;
	inode->next_unnamed = index->unnamed;
	index->unnamed = inode;
}

static void free_inode(struct inode *inode)
{
	free_string(inode->record.base_path);
	free_string(inode->record.target);
	free((char *)inode->xattrs.data);
	free(inode);
}

static struct inode *add_inode(struct index *index, uint64_t id)
{
	struct inode *inode = malloc(sizeof(*inode));
	if (!inode)
		return NULL;

	*inode = (struct inode){ .record = {
					 .id = id, .base_path = no_string, .target = no_string } };
	if (table_add(&index->inodes, &inode->link, hash_number(id)) < 0) {
		free(inode);
		return NULL;
	}
	queue_if_unnamed(index, inode);
	return inode;
}

static int replace_string(const char **text, const char *with)
{
	if (streq(*text, with))
		return 0;

	const char *copy = copy_string(with);
	if (!copy)
		return -ENOMEM;
	free_string(*text);
	*text = copy;
	return 0;
}

static void report_entry(const struct index *index, const struct entry *entry)
{
	if (entry->cursor_depth > 0)
		index->observer.entry_changes(index->observer.data, entry);
}

static int apply_inode(struct index *index, const struct inode_record *record)
{
	struct inode *inode = index_inode(index, record->id);

	if (inode && ((inode->record.mode ^ record->mode) & S_IFMT))
		return -EBADMSG;
	if (record->id == INODE_ROOT && *record->base_path)
		return -EBADMSG;
	if (keep_inode(index, record->id) < 0)
		return -ENOMEM;
	if (!inode)
		inode = add_inode(index, record->id);
	else if (!streq(inode->record.base_path, record->base_path) ||
		 ((inode->record.flags ^ record->flags) & INODE_BORROWED))
		for (const struct entry *name = inode->names; name; name = name->next_name)
			report_entry(index, name);
	if (!inode || replace_string(&inode->record.base_path, record->base_path) < 0 ||
	    replace_string(&inode->record.target, record->target) < 0)
		return -ENOMEM;

	struct inode_record old = inode->record;
	if (steps_use_content(&index->steps, record->content, old.content) < 0)
		return -ENOMEM;
	index->content_bytes -= usage_of(inode);
	inode->record = *record;
	inode->record.base_path = old.base_path;
	inode->record.target = old.target;
	index->content_bytes += usage_of(inode);

	advance_counter(&index->counters.next_inode, record->id);
	advance_counter(&index->counters.next_content, record->content);
	return 0;
}

/* A set without data takes the inode back to having no record. */
static int apply_xattrs(struct index *index, const struct xattrs_record *record)
{
	struct inode *inode = index_inode(index, record->inode);
	if (!inode)
		return -EBADMSG;

	char *copy = NULL;
	if (keep_inode(index, record->inode) < 0 ||
	    (record->set.data && !(copy = malloc(record->set.size + 1))))
		return -ENOMEM;
	if (copy)
		memcpy(copy, record->set.data, record->set.size);

	index->content_bytes -= usage_of(inode);
	free((char *)inode->xattrs.data);
	inode->xattrs = (struct xattrs){ copy, record->set.size };
	index->content_bytes += usage_of(inode);
	return 0;
}

static void remove_entry(struct index *index, struct entry *entry)
{
	struct inode *inode = entry->inode;
	struct entry **at = &inode->names;

	report_entry(index, entry);
	while (*at != entry)
		at = &(*at)->next_name;
	*at = entry->next_name;
	inode->name_count--;
	entry->directory->subdirectory_count -= S_ISDIR(inode->record.mode);

	*entry->to_self = entry->next_sibling;
	if (entry->next_sibling)
		entry->next_sibling->to_self = entry->to_self;

	table_remove(&index->entries, &entry->link);
	free(entry);
	queue_if_unnamed(index, inode);
}

static int add_entry(struct index *index, struct inode *directory, const char *name,
		     struct inode *inode)
{
	size_t size = strlen(name) + 1;

	struct entry *entry = malloc(sizeof(*entry) + size);
	if (!entry)
		return -ENOMEM;

	*entry = (struct entry){
		.directory = directory,
		.inode = inode,
		.next_name = inode->names,
		.next_sibling = directory->children,
		.to_self = &directory->children,
	};
	memcpy(entry->name, name, size);
	if (table_add(&index->entries, &entry->link, entry_hash(directory, name)) < 0) {
		free(entry);
		return -ENOMEM;
	}

	if (index->observer.data)
		index->observer.directory_gets_entry(index->observer.data, directory);
	if (entry->next_sibling)
		entry->next_sibling->to_self = &entry->next_sibling;
	directory->children = inode->names = entry;
	inode->name_count++;
	directory->subdirectory_count += S_ISDIR(inode->record.mode);
	return 0;
}

/* A directory has one name, and is never below itself. */
static bool may_name(const struct inode *directory, const struct inode *inode)
{
	if (!S_ISDIR(inode->record.mode))
		return true;
	if (inode->names || inode->record.id == INODE_ROOT)
		return false;
	while (inode->children && directory != inode && directory->names)
		directory = directory->names->directory;
	return directory != inode;
}

static int apply_name(struct index *index, const struct name_record *record)
{
	struct inode *directory = index_inode(index, record->directory);
	struct inode *inode = index_inode(index, record->inode);
	bool touch = !time_is_zero(record->time);

	if (!directory || !S_ISDIR(directory->record.mode))
		return -EBADMSG;
	if (record->inode && (!inode || !may_name(directory, inode)))
		return -EBADMSG;

	struct entry *old = index_entry(index, directory, record->name);
	if (keep_name(index, directory, record->name, old) < 0 ||
	    (touch && keep_inode(index, record->directory) < 0) ||
	    (inode && keep_inode(index, record->inode) < 0))
		return -ENOMEM;
	if (!inode)
		steps_forget_absent(&index->steps,
				    &(struct record){ RECORD_NAME, .name = *record });
	if (old && touch)
		old->inode->record.ctime = record->time;
	if (old)
		remove_entry(index, old);
	if (touch)
		directory->record.mtime = directory->record.ctime = record->time;
	if (inode && touch)
		inode->record.ctime = record->time;
	return inode ? add_entry(index, directory, record->name, inode) : 0;
}

/* Replaces the record for a path in @table. With @keep false it only removes the old one. */
static int apply_by_path(struct index *index, struct hash_table *table,
			 const struct original_record *record, bool keep)
{
	size_t size = strlen(record->path);
	uint64_t hash = hash_seeded(0, record->path, size);
	struct original *old = find_by_path(table, record->path, size);

	if (table == &index->originals && index->observer.data)
		index->observer.original_changes(index->observer.data, record->path, size, hash);
	if (table == &index->originals && keep_original(index, record->path) < 0)
		return -ENOMEM;
	if (steps_use_content(&index->steps, record->content, old ? old->record.content : 0) < 0)
		return -ENOMEM;
	if (keep) {
		const char *target = record->target ? record->target : "";
		size_t target_size = strlen(target) + 1;

		struct original *original = malloc(sizeof(*original) + size + 1 + target_size);
		if (!original)
			return -ENOMEM;

		original->record = *record;
		original->record.path = memcpy(original->strings, record->path, size + 1);
		original->record.target = memcpy(original->strings + size + 1, target, target_size);
		if (table_add(table, &original->link, hash) < 0) {
			free(original);
			return -ENOMEM;
		}
		advance_counter(&index->counters.next_content, record->content);
		index->moved_count += (record->flags & ORIGINAL_MOVED) != 0;
	}

	if (old) {
		index->moved_count -= (old->record.flags & ORIGINAL_MOVED) != 0;
		table_remove(table, &old->link);
		free(old);
	}
	return 0;
}

static int apply_start(struct index *index, const struct start_record *record)
{
	if (record->next_inode < index->counters.next_inode ||
	    record->next_content < index->counters.next_content)
		return -EBADMSG;
	index->counters = *record;
	return 0;
}

static int apply_record(struct index *index, const struct record *record)
{
	if (index->steps.section.section == SECTION_PAST)
		return steps_apply(&index->steps, record);

	switch (record->type) {
	case RECORD_START:
		return apply_start(index, &record->start);
	case RECORD_INODE:
		return apply_inode(index, &record->inode);
	case RECORD_NAME:
		return apply_name(index, &record->name);
	case RECORD_ORIGINAL:
		return apply_by_path(index, &index->originals, &record->original, true);
	case RECORD_NO_ORIGINAL:
		return apply_by_path(index, &index->originals, &record->original, false);
	case RECORD_XATTRS:
	case RECORD_NO_XATTRS:
		return apply_xattrs(index, &record->xattrs);
	case RECORD_SEEN:
		return apply_by_path(index, &index->seen, &record->original, true);
	default:
		return steps_apply(&index->steps, record);
	}
}

long index_apply_all(struct index *index, const char *data, size_t size)
{
	long count = 0;

	for (const char *end = data + size; data < end; count++) {
		struct record record;

		int r = record_decode(&data, end, &record);
		if (r == 0)
			r = apply_record(index, &record);
		if (r < 0)
			return r;
	}
	return count;
}

void index_free_unnamed(struct index *index)
{
	while (index->unnamed) {
		struct inode *inode = index->unnamed;

		index->unnamed = inode->next_unnamed;
		inode->queued = false;
		if (inode->names)
			continue;
		while (inode->children) {
			if (keep_name(index, inode, inode->children->name, inode->children) < 0)
				index->steps.incomplete = true;
			remove_entry(index, inode->children);
		}
		if (inode->node)
			continue;

		index->content_bytes -= usage_of(inode);
		steps_use_content(&index->steps, 0, inode->record.content);
		steps_forget_absent(&index->steps,
				    &(struct record){ RECORD_INODE, .inode.id = inode->record.id });
		table_remove(&index->inodes, &inode->link);
		free_inode(inode);
	}
}

void index_clear_node(struct index *index, struct inode *inode)
{
	inode->node = NULL;
	queue_if_unnamed(index, inode);
}

void index_note_write(struct index *index, struct inode *inode, uint64_t size, struct timespec time)
{
	index->content_bytes -= usage_of(inode);
	inode->record.size = size;
	inode->record.mtime = inode->record.ctime = time;
	index->content_bytes += usage_of(inode);
}

int index_init(struct index *index)
{
	index->counters = (struct start_record){ .next_inode = INODE_ROOT + 1, .next_content = 1 };
	index->root = add_inode(index, INODE_ROOT);
	if (!index->root || steps_init(&index->steps) < 0)
		return -ENOMEM;

	index->root->record.mode = S_IFDIR | 0755;
	index->root->record.flags = INODE_INHERITED;
	return 0;
}

static void free_items(struct hash_table *table)
{
	TABLE_FOREACH(struct table_link, link, table)
		free(link);
	table_clear(table);
}

void index_clear(struct index *index)
{
	TABLE_FOREACH(struct inode, inode, &index->inodes)
		free_inode(inode);
	table_clear(&index->inodes);
	free_items(&index->entries);
	free_items(&index->originals);
	free_items(&index->seen);
	steps_clear(&index->steps);
	*index = (struct index){ 0 };
}
