/*
 * What the files of fs/tree share.
 *
 * A directory shows the entries that the upper layer gave it, and those of its *source*: a
 * directory of the base, most often the one at the same path. A renamed directory keeps its source.
 * A base entry that was removed, renamed or copied up is *covered*, by a record under its base path
 * that also says what it was: its original. So there are no whiteouts among the names.
 *
 * A file of the base gets an inode in the upper layer at its first change (*promotion*). A regular
 * file goes on *borrowing* the base's bytes until they have to change too (*copy-up*).
 */
#pragma once

#include <string.h>

#include "common/platform.h"
#include "fs/layer/upper.h"
#include "fs/tree/node.h"

enum {
	HANDLE_COUNT = 32,
	LISTING_COUNT = 8,
	NAME_SIZE_MAX = 255,
	/* Up to this a file is copied when it gets a new name, so no host edit can take it away. */
	MOVE_COPY_MAX = 256 << 10,
};

enum node_flag {
	NODE_STALE = 1 << 0,	 /* its name has come to mean another file */
	NODE_READ_ONLY = 1 << 1, /* a rule forbids changes */
	NODE_WRITABLE = 1 << 2,	 /* no rule does, under any of its names */
	NODE_POLLED = 1 << 3,	 /* no watch reports its changes */
	NODE_UNWATCHED = 1 << 4, /* nor those of its entries */
	NODE_GIT = 1 << 5,	 /* it lies in a git directory */
	NODE_WITHDRAWN = 1 << 6, /* its inode ceased to show, and will if the host puts it back */
};

/* There is one for each file that the kernel knows of, so it is small. */
struct node {
	struct table_link link;
	/* Either the inode knows where the node is, or the node is the base's @name in @parent. */
	struct inode *inode;
	struct node *parent;
	uint64_t references; /* its user's, and one for each node whose @parent it is */
	uint64_t base_ino;   /* 0 if the base has nothing there */
	uint32_t stamp;	     /* of the base's size and times, when caches were last known good */
	int watch;	     /* 0 for none */
	uint16_t type;	     /* the S_IFMT bits */
	uint16_t flags;
	char name[];
};

/* An open file. A few are kept, and no node needs one. */
struct handle {
	struct node *node; /* NULL if unused */
	struct blob blob;
	bool writable;
	uint64_t last_use;
};

/* A slow copy that was made while other threads had the tree. */
struct finished_copy {
	uint64_t content; /* 0 for none */
	struct stat from;
};

enum rescan {
	RESCAN_NONE,
	RESCAN_CHANGED, /* compare every node with the base */
	RESCAN_ALL,	/* take every node for changed */
};

struct follower {
	bool active;
	bool has_polled;
	bool saw_link; /* the host has given some file a second name */
	size_t unwatched_count;
	int fd;
	enum rescan rescan;
	struct table watches;
	struct notices notices;
};

struct tree {
	struct base *base;
	struct rules *rules;
	struct upper *upper;
	struct tree_hooks hooks;
	struct tree_quota quota;
	bool unruled;  /* the owner is at work: rules hide, but forbid nothing */
	bool detached; /* nothing borrows from another path */

	struct table nodes;
	struct node *root;
	struct handle handles[HANDLE_COUNT];
	uint64_t handle_uses;
	struct listing *listings[LISTING_COUNT]; /* the latest first */
	struct finished_copy finished_copy;
	struct follower follower;
};

/* For a step after which the operation has to start over: other threads have had the tree. */
#define START_OVER (-EINPROGRESS)
#define UNTIL_DONE(call)                                                                           \
	({                                                                                         \
		int result_;                                                                       \
		do                                                                                 \
			result_ = (call);                                                          \
		while (result_ == START_OVER);                                                     \
		result_;                                                                           \
	})

static inline struct timespec time_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now;
}

static inline bool inode_has(const struct inode *inode, enum inode_flag flag)
{
	return inode && (inode->is.flags & flag);
}

/* Whether the node is a file that takes nothing from the base. */
static inline bool node_is_self_contained(const struct node *node)
{
	return node->inode && !S_ISDIR(node->type) && !inode_has(node->inode, INODE_BORROWED);
}

/* False for a record that only notes a mode, or was made for a change that never came. */
static inline bool original_is_binding(const struct original_record *original)
{
	return original && (original->flags & (ORIGINAL_COVERED | ORIGINAL_SAVED));
}

/* Makes the next look at the base see its present state. */
static inline void tree_rest_base(struct tree *tree)
{
	if (base_is_live(tree->base))
		tree->base->ops->refresh(tree->base);
}

/* source.c: the base, with the credentials taken out of git's configs */

int source_stat(struct tree *tree, const char *path, struct stat *ret);
int source_open(struct tree *tree, const char *path, struct blob *ret);
/* Adds the names in the directory to @out. A missing one has none. */
int source_list(struct tree *tree, const char *path, struct strv *out);

/* place.c: what is at a path */

enum source_kind {
	SOURCE_NONE,
	SOURCE_BELOW,
	SOURCE_OF_INODE,
};

struct place {
	struct inode *inode; /* NULL if the upper layer has no entry here */
	struct buffer path;
	struct buffer below; /* the base path under this name: the parent's source, and the name */
	bool has_below;
	bool removed; /* it has no name, and so no @path */
	enum source_kind source;

	/* place_look() fills these. */
	struct verdict verdict;
	struct stat status;
	struct stat base; /* of the source, if @in_base */
	bool in_base;
};

void place_clear(struct place *place);
#define _cleanup_place_ _cleanup_(place_clear)

/* These fill a zeroed place, from memory alone. Whether anything is there is not known yet. */
int place_of_node(struct tree *tree, const struct node *node, struct place *out);
int place_of_entry(struct tree *tree, const struct entry *entry, struct place *out);
int place_of_child(struct tree *tree, const struct place *directory, const char *name,
		   struct place *out);

/* Asks the base and the rules. -ENOENT if nothing shows there. */
int place_look(struct tree *tree, struct place *place);
/* These fill a zeroed @out and call place_look(). A node gives -ESTALE unless it still shows. */
int place_look_at_path(struct tree *tree, const char *path, struct place *out);
int place_look_at_child(struct tree *tree, const struct place *directory, const char *name,
			struct place *out);
int place_look_at_node(struct tree *tree, const struct node *node, struct place *out);
/* What the rules say of a file of that kind at the place. */
struct verdict place_judge(const struct tree *tree, const struct place *place, bool is_directory);

/* The base path that shows at the place or was copied to it, or NULL. */
const char *place_source(const struct place *place);
/* Whether that is another path than its own. */
bool place_is_displaced(const struct place *place);
/* Whether it can be edited through a name that no watch covers. Git never edits what it links. */
bool place_is_linked(const struct place *place);
/* Whether the base has something under this name that is not covered. */
bool place_hides_base(struct tree *tree, const struct place *place, struct stat *ret);

void inode_stat(const struct tree *tree, const struct inode *inode, struct stat *ret);

/* tree.c */

int version_of_base(const char *path, const struct stat *status, struct version *ret);
int version_of_place(const struct place *place, struct version *ret);

/* candidates.c */

/* Adds the path of each name in the upper layer, and of all that shows in a renamed directory. */
int tree_own_paths(struct tree *tree, struct strv *out);

/* edit.c */

/* Makes what shows at @path the sandbox's own, bytes and all. */
int tree_take_over(struct tree *tree, const char *path);

/* detach.c */

/* For one renamed @directory. -E2BIG if it holds too much. What is not copied goes on borrowing. */
int tree_detach_small(struct tree *tree, const char *directory);

/* listing.c */

/* Calls @visit for all that shows below @path, parents first. It returns above 0 to go down. */
typedef int place_visit_fn(struct tree *tree, const struct place *place, void *data);
int place_walk(struct tree *tree, const char *path, place_visit_fn *visit, void *data);
/* A visitor that adds every path to a struct strv. */
place_visit_fn place_add_path;
/* The same for one directory, until @visit returns anything but 0, which is then the result. */
int place_each_child(struct tree *tree, const struct place *directory, place_visit_fn *visit,
		     void *data);
/* Forgets the listing of @directory, or with NULL all of them. */
void listings_drop(struct tree *tree, const struct node *directory);

/* node.c */

struct node *node_new_root(struct tree *tree);
/* The node of the name, if it has one, without a reference. */
struct node *node_find(const struct tree *tree, const struct node *directory, const char *name);
/* The node for a place that was looked at, with a reference. */
int node_get(struct tree *tree, struct node *directory, const char *name, struct place *place,
	     struct found *ret);
/* place_of_child(), place_look() and node_get(). */
int node_get_child(struct tree *tree, struct node *directory, const struct place *place,
		   const char *name, struct found *ret);
/* The node of the directory that holds @node, and its name there. NULL if there is none. */
struct node *node_parent(const struct node *node, const char **ret_name);
void node_attach(struct tree *tree, struct node *node, struct inode *inode);
void node_make_stale(struct tree *tree, struct node *node);
/* -EACCES after a denial, if @verdict forbids a change. */
int tree_permit(struct tree *tree, struct verdict verdict, const char *op, const char *path);
/* The same for what only a symlink may not do: come to @path. Passes any other @mode. */
int tree_permit_symlink(struct tree *tree, mode_t mode, const char *op, const char *path);
/* -ENOSPC if @bytes more would pass the limit. */
int tree_charge(struct tree *tree, uint64_t bytes);

/* original.c */

const struct original_record *original_at(const struct tree *tree, const char *path);
/* The record of the renamed directory that took the base's @path along, or NULL. */
const struct original_record *original_moved_above(const struct tree *tree, const char *path);
bool original_matches(const struct original_record *original, const struct stat *status);
/* Before another version stands at @path: copies the base's, if it has one. Commits. */
int original_save(struct tree *tree, const char *path);
/* The same where the base's file is not what shows: only one that the sandbox took away counts. */
int original_save_unshown(struct tree *tree, const char *path);
/* Adds to the frame what mode the base gives a borrowed file that is getting one of its own. */
void original_note_mode(struct tree *tree, const struct place *place);
/* These two add to the frame. @status is the base's; NULL only adds @flags to a record. */
void original_cover(struct tree *tree, const char *path, const struct stat *status, unsigned flags);
void original_cover_directory(struct tree *tree, const char *path, mode_t mode, bool moved);
/* Whether the base file is a host edit that the sandbox has not read. */
bool original_is_unread(const struct tree *tree, const char *path, const struct stat *status);
/* @status is from before the read, so an edit between the two is one that was not read. */
void original_note_read(struct tree *tree, const char *path, const struct stat *status);
/* Removes a file that is the same as its original, if the host has changed that. True if it did. */
bool original_yield(struct tree *tree, const struct place *place);

/* promote.c */

/* A record for what shows at the place: the inode's with the present attributes, or a new one. */
struct inode_record record_for(struct tree *tree, const struct place *place);
/* Gives the node, and its parents, an inode. */
int node_promote(struct tree *tree, struct node *node);
/* Promotes a regular file and ends its borrowing: with a copy if @keep, else as an empty file. */
int node_copy_up(struct tree *tree, struct node *node, bool keep);
/* Promotes a node that is to get another name. */
int node_prepare_move(struct tree *tree, struct node *node);
/* A new content file with the bytes of @blob, and how many they were. May be START_OVER. */
int content_from_blob(struct tree *tree, const struct blob *blob, uint64_t *ret_content,
		      uint64_t *ret_size);
/* upper_commit(), which on failure removes the new @content. */
int commit_with_content(struct tree *tree, uint64_t content);

/* file.c */

/* Closes the node's open file, or with NULL all of them. */
void handles_drop(struct tree *tree, const struct node *node);

/* names.c */

/* A name in a directory that an operation is about to change. */
struct slot {
	struct node *directory;
	const char *name;
	struct place place;
	bool taken;
	struct node *destroyed; /* the node, if any, of what slot_vacate() did away with */
	uint64_t orphan;	/* the inode that it is to get */
	bool uncovers; /* the base has a file of that name, which the host made meanwhile */
};

void slot_clear(struct slot *slot);
int slot_open(struct tree *tree, struct node *directory, const char *name, struct slot *out);
/* Whether a file of that kind may come to the slot, or the one there may go. */
int slot_permit(struct tree *tree, const struct slot *slot, bool is_directory, const char *op);
int slot_check_removable(struct tree *tree, const struct slot *slot, bool is_directory);
/* These add to the frame: the name goes, and with @destroy so does what it led to. */
void slot_vacate(struct tree *tree, struct slot *slot, bool destroy, struct timespec now);
void slot_fill(struct tree *tree, struct slot *slot, uint64_t inode, struct timespec now);
/* After the commit: brings the nodes in line. */
void slot_settle(struct tree *tree, const struct slot *slot);

/* follow.c */

/* Starts following a new node. True if the place should be looked at again. */
bool follow_node(struct tree *tree, struct node *node, const struct node *directory,
		 const struct place *place);
/* Watches the node if it is a directory of the base's. False if it has to be polled instead. */
bool follow_directory(struct tree *tree, struct node *node, const struct place *place);
void follow_poll(struct tree *tree, struct node *node);
void follow_forget(struct tree *tree, struct node *node);
void follow_rescan(struct tree *tree, enum rescan rescan);
void follower_clear(struct follower *follower);
/* These tell the client what to forget: as struct notice has it; a name; all that a node holds. */
void follow_notify(struct tree *tree, const struct node *node, const struct node *directory,
		   const char *name);
void follow_name(struct tree *tree, const struct node *directory, const char *name);
void follow_contents(struct tree *tree, struct node *node);

/* recheck.c */

enum suspicion {
	SUSPECT_NOTHING,  /* it is watched, and nothing was reported */
	SUSPECT_ANYTHING, /* nothing was reported, or the reports were lost */
	SUSPECT_ITSELF,	  /* it has changed, and what happened to its entries is reported too */
	SUSPECT_ALL,	  /* it has changed, and so may its entries */
};

/* Notes what the base has at the moment when the client is told of the node. */
void node_stamp(struct node *node, const struct place *place);
void node_recheck(struct tree *tree, struct node *node, enum suspicion suspicion);
