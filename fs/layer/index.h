/*
 * The state that a log describes, in memory: inodes, their names, and the originals. Nothing here
 * touches a disk. The index is updated by applying a record, whether new or replayed.
 */
#pragma once

#include "fs/layer/steps.h"

enum {
	INODE_ROOT = 1,
};

struct inode {
	struct table_link link;
	struct inode_record record;
	struct xattrs xattrs; /* its @data is NULL unless a record has set them */
	uint32_t name_count;
	uint32_t subdirectory_count;
	bool queued;		/* is on the index's @unnamed list */
	struct entry *names;	/* the entries that lead to it */
	struct entry *children; /* of a directory */
	struct inode *next_unnamed;
	struct node *node; /* the tree's; an inode with a node outlives its last name */
};

/* One name of an inode in a directory. */
struct entry {
	struct table_link link;
	struct inode *directory;
	struct inode *inode;
	struct entry *next_name;
	struct entry *next_sibling;
	struct entry **to_self; /* the pointer to it in the list of siblings */
	uint32_t cursor_depth;	/* the tree's; unless it is 0, the observer hears of changes */
	char name[];
};

struct original {
	struct table_link link;
	struct original_record record;
	char strings[];
};

/* Hears of each change to what a path leads to, just before it is made. */
struct index_observer {
	void *data; /* NULL if there is none */
	/* It is removed, or its inode gets another base path, or starts or stops borrowing. */
	void (*entry_changes)(void *data, const struct entry *entry);
	void (*directory_gets_entry)(void *data, const struct inode *directory);
	/* @key is the hash of the @size bytes of @path. */
	void (*original_changes)(void *data, const char *path, size_t size, uint64_t key);
};

struct index {
	struct hash_table inodes;
	struct hash_table entries;
	struct hash_table originals;
	struct hash_table seen; /* of struct original: the host edits that were read */
	size_t moved_count;	/* of the originals that have ORIGINAL_MOVED */
	struct inode *root;
	struct inode *unnamed; /* a list of inodes that may have no name left */
	struct start_record counters;
	uint64_t content_bytes; /* of the inodes, each rounded up to a block */
	struct steps steps;
	struct index_observer observer;
};

/* Fills the zeroed @index with a root that only shows the base. */
int index_init(struct index *index);
void index_clear(struct index *index);

/* Applies a frame's records, and returns their count. Stops with -EBADMSG at an invalid one. */
long index_apply_all(struct index *index, const char *data, size_t size);

/* Frees the inodes that have neither a name nor a node. Call it between operations. */
void index_free_unnamed(struct index *index);
/* Call when the inode's node is freed. An inode without a name is then freed too. */
void index_clear_node(struct index *index, struct inode *inode);

/* Updates the size and times of an INODE_WRITING inode: the only update without a record. */
void index_note_write(struct index *index, struct inode *inode, uint64_t size,
		      struct timespec time);

/* These return NULL if there is none. @directory may be NULL. */
struct inode *index_inode(const struct index *index, uint64_t id);
struct entry *index_entry(const struct index *index, const struct inode *directory,
			  const char *name);
const struct original_record *index_original(const struct index *index, const char *path,
					     size_t size);
const struct original_record *index_seen(const struct index *index, const char *path);

/* The path of @name in @directory. NULL without memory. */
char *index_path(const struct inode *directory, const char *name);

/* Each name below @top, parents first: the first if @after is NULL, else the next. */
struct entry *index_walk(const struct inode *top, const struct entry *after);

/* What a content file of @size bytes counts as towards the disk limit. */
static inline uint64_t content_usage(uint64_t size)
{
	return (size + 4095) & ~UINT64_C(4095);
}
