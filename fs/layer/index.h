/*
 * What the records of a log add up to, in memory: inodes, their names, and the originals. Nothing
 * here touches a disk. A change is made by applying a record, whether it is new or replayed.
 */
#pragma once

#include "fs/layer/record.h"
#include "fs/layer/table.h"

enum {
	INODE_ROOT = 1,
};

struct inode {
	struct table_link link;
	struct inode_record is;
	uint32_t name_count;
	uint32_t subdirectory_count;
	bool doomed;		/* is on the list that @next_doomed continues */
	struct entry *names;	/* that lead to it */
	struct entry *children; /* of a directory */
	struct inode *next_doomed;
	struct node *node; /* its user's; an inode that has one outlives its last name */
};

/* One name of an inode in a directory. */
struct entry {
	struct table_link link;
	struct inode *directory;
	struct inode *inode;
	struct entry *next_name;
	struct entry *next_sibling;
	struct entry **to_self; /* among its siblings */
	char name[];
};

struct original {
	struct table_link link;
	struct original_record is;
	char strings[];
};

struct index {
	struct table inodes;
	struct table entries;
	struct table originals;
	struct table seen; /* of struct original: the host edits that were read */
	struct inode *root;
	struct inode *doomed; /* those that may have no name left */
	struct start_record counters;
	uint64_t content_bytes; /* of the inodes, each rounded up to a block */

	/* Told of each content file that nothing refers to any more. May be NULL. */
	void (*release)(void *data, uint64_t content);
	void *release_data;
};

/* Fills the zeroed @index with a root that is just the base's. */
int index_init(struct index *index);
void index_clear(struct index *index);

/* -EBADMSG, with nothing changed, if @record does not fit what is there. */
int index_apply(struct index *index, const struct record *record);
/* The same for the records in a frame's payload. Returns how many there were. */
long index_apply_all(struct index *index, const char *data, size_t size);

/* Frees the inodes that have neither a name nor a node. Call it between operations. */
void index_reap(struct index *index);
/* Takes away an inode's node. */
void index_let_go(struct index *index, struct inode *inode);

/* The one change that needs no record, for an inode that is INODE_UNSETTLED. */
void index_note_write(struct index *index, struct inode *inode, uint64_t size,
		      struct timespec time);

/* These return NULL if there is none. @directory may be NULL. */
struct inode *index_inode(const struct index *index, uint64_t id);
struct entry *index_entry(const struct index *index, const struct inode *directory,
			  const char *name);
const struct original_record *index_original(const struct index *index, const char *path,
					     size_t size);
const struct original_record *index_seen(const struct index *index, const char *path);

/* Each name below @top, parents first: the first if @after is NULL, else the next. */
struct entry *index_walk(const struct inode *top, const struct entry *after);

/* What a content file of @size bytes counts as. */
static inline uint64_t content_charge(uint64_t size)
{
	return (size + 4095) & ~UINT64_C(4095);
}
