/*
 * How the tree works, and what the files of fs/tree share.
 *
 * The tree merges a read-only base with an upper layer, which holds inodes, their names, and
 * *originals*: records of what the base had at a path when the sandbox first changed it.
 *
 * Each file or directory may have a *base path*, where in the base it gets its contents. As a rule
 * that is the *implied path*: the parent's base path plus its own name. An inode can record another
 * one, which is how a rename moves a directory without copying it. A directory lists its own names
 * and those at its base path, except the *covered* ones. A base entry is covered, by a flag in its
 * original, once it is removed, renamed or copied up. There are no whiteout files.
 *
 * A base file has no inode until it is first modified. Even then a regular file *borrows* the
 * base's bytes until those are written to (*copy-up*). The host can edit a live base at any time;
 * its edits show wherever the sandbox has no copy.
 *
 * An operation fills a struct path_info for each path, checks the rules, takes the steps that are
 * harmless to repeat (making inodes, saving originals), and then commits one frame to the log.
 */
#pragma once

#include <string.h>

#include "common/platform.h"
#include "fs/layer/upper.h"
#include "fs/tree/node.h"
#include "fs/tree/node_stack.h"
#include "fs/tree/notice.h"

enum {
	HANDLE_COUNT = 32,
	LISTING_COUNT = 8,
	RECENT_READ_COUNT = 4096,
	NAME_SIZE_MAX = 255,
	/* A file up to this size is copied when renamed or linked, to be safe from host edits. */
	MOVE_COPY_MAX = 256 << 10,
};

enum node_flag {
	NODE_STALE = 1 << 0,	 /* its name now leads to another file */
	NODE_READ_ONLY = 1 << 1, /* a rule forbids modifying it */
	NODE_WRITABLE = 1 << 2,	 /* no rule does, under any of its names */
	NODE_POLLED = 1 << 3,	 /* no watch reports host edits of it */
	NODE_UNWATCHED = 1 << 4, /* a base directory without a watch */
	NODE_GIT = 1 << 5,	 /* it lies in a git directory */
	NODE_BASE_GONE = 1 << 6, /* the host removed the base file that its inode needs */
	/* On a network, where a file that is held open keeps the host from removing its parent. */
	NODE_REMOTE = 1 << 7,
	NODE_LINKABLE = 1 << 8,	   /* it was made without a name, and may get one */
	NODE_UNREPORTED = 1 << 9,  /* the host has edited it, and nothing reported that */
	NODE_ON_CURSOR = 1 << 10,  /* it has no inode, and is a step of the cursor */
	NODE_NOTICED = 1 << 11,	   /* a notice has told that it lost its name */
	NODE_OVERFLOWED = 1 << 12, /* one waiting notice stands for all changes in it */
	NODE_SWITCHED = 1 << 13,   /* the rollback under way has made it another directory */
};

/* There is one node for each file that the kernel knows of, so keep it small. */
struct node {
	struct table_link link;
	/* A node has either an @inode, or a @parent and a @name by which the base has it. */
	struct inode *inode;
	struct node *parent;
	uint64_t references; /* the client's, and one for each child without an inode */
	uint64_t base_ino;   /* 0 if the base has nothing there */
	struct hold *hold;   /* its base file, kept open; may be NULL */
	struct table_link number_link;
	uint64_t own_number; /* the inode number that the base or the upper layer gives it */
	uint64_t number;     /* the one that the client has; 0 for none */
	uint32_t stamp;	     /* a hash of the base's size and times, as the client has them */
	int watch;	     /* 0 for none */
	uint16_t type;	     /* the S_IFMT bits */
	uint16_t flags;
	uint16_t recent_slot; /* in the watcher's @recent_reads, if that still has it */
	char *name;	      /* @first_name, or allocated by node_rebind() */
	char first_name[];
};

/* An entry in the cache of open files. Any of them can be closed and opened again. */
struct handle {
	struct node *node; /* NULL if unused */
	struct blob blob;
	bool writable;
	uint64_t last_use;
};

/* How much a node needs its base file kept open, least first. */
enum hold_need {
	HOLD_CACHED, /* the client has read all of it */
	HOLD_UNREAD,
	HOLD_PARTLY_READ,
	HOLD_NEED_COUNT,
	HOLD_NOT_NEEDED, /* no client will get the node */
};

struct holds {
	struct hold *oldest[HOLD_NEED_COUNT];
	struct hold *newest[HOLD_NEED_COUNT];
	size_t count;
	size_t limit;
};

/* A large copy that was made with the tree unlocked, for the restarted operation to use. */
struct finished_copy {
	uint64_t content; /* 0 for none */
	struct stat from;
};

enum rescan {
	RESCAN_NONE,
	RESCAN_CHANGED, /* compare every node with the base */
	RESCAN_ALL,	/* invalidate every node */
};

struct watcher {
	bool active;
	bool has_polled;
	bool saw_link; /* the host has given some file a second name */
	size_t unwatched_count;
	int fd;
	enum rescan rescan;
	struct hash_table watches;
	struct invalidations invalidations;
	struct node *recent_reads[RECENT_READ_COUNT]; /* a ring, with gaps */
	size_t read_count;
	bool wants_notices;
	struct notices notices;
	size_t notice_count; /* of all that are not yet freed */
};

struct tree {
	struct base *base;
	struct rules *rules;
	struct upper *upper;
	struct tree_hooks hooks;
	struct tree_quota quota;
	bool ignores_rules;    /* for edits by path: rules hide, but forbid nothing */
	bool edits_are_served; /* between tree_begin_edits() and tree_end_edits() */
	bool moved_are_copied; /* tree_copy_moved() has run */

	struct hash_table nodes;
	struct hash_table numbers; /* the nodes again, by @number */
	struct node *root;
	struct cursor *cursor;
	struct node_stack last_parents; /* the directories of the last lookup of a node by path */
	struct node_stack last_edited;	/* see edited_path.h */
	struct holds holds;
	struct handle handles[HANDLE_COUNT];
	uint64_t handle_uses;
	struct listing *listings[LISTING_COUNT]; /* the latest first */
	struct finished_copy finished_copy;
	struct late_read *late_read; /* see reads_finish(); may be NULL */
	struct watcher watcher;
};

/* Returned after a step that unlocked the tree: all that was looked up may be out of date. */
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
	return inode && (inode->record.flags & flag);
}

/* Whether the node is a file that takes nothing from the base. */
static inline bool node_is_self_contained(const struct node *node)
{
	return node->inode && !S_ISDIR(node->type) && !inode_has(node->inode, INODE_BORROWED);
}

/* False for a record that only notes a mode, or was made for an operation that then failed. */
static inline bool original_counts(const struct original_record *original)
{
	return original && (original->flags & (ORIGINAL_COVERED | ORIGINAL_SAVED));
}

/* Makes the next access to the base see its present state. */
static inline void tree_refresh_base(struct tree *tree)
{
	if (base_is_live(tree->base))
		tree->base->ops->refresh(tree->base);
}

/* base_access.c: the base, less the credentials in git's files and in tools' settings */

int tree_base_stat(struct tree *tree, const char *path, struct stat *ret);
int tree_base_open(struct tree *tree, const char *path, struct blob *ret);
/* Turns the base's own bytes of @path into those that tree_base_open() gives. */
int tree_base_filter(struct tree *tree, const char *path, struct blob *blob);
/* Adds the names in the directory to @out. A missing one has none. */
int tree_base_list(struct tree *tree, const char *path, struct strv *out);

/* path_info.c: what is at a path */

enum base_path_kind {
	BASE_PATH_NONE,
	BASE_PATH_IMPLIED,
	BASE_PATH_RECORDED,
};

struct path_info {
	struct inode *inode; /* NULL if the upper layer has no entry here */
	struct buffer path;
	struct buffer implied; /* valid if @has_implied */
	struct prefix_hash implied_hash;
	bool has_implied;
	bool removed; /* an open file that has no name, and so no @path */
	enum base_path_kind kind;

	/* info_stat() fills these. */
	struct verdict verdict;
	struct stat status;
	struct stat base; /* of the base path, if @in_base */
	bool in_base;
};

void info_clear(struct path_info *info);
#define _cleanup_info_ _cleanup_(info_clear)

/* These fill a zeroed @out from memory alone. They do not tell whether the file exists. */
int info_of_node(struct tree *tree, const struct node *node, struct path_info *out);
int info_of_entry(struct tree *tree, const struct entry *entry, struct path_info *out);
int info_of_child(struct tree *tree, const struct path_info *directory, const char *name,
		  struct path_info *out);

/* Asks the base and the rules. -ENOENT if nothing shows there. */
int info_stat(struct tree *tree, struct path_info *info);
/* These fill a zeroed @out and call info_stat(). A node gives -ESTALE unless it still shows. */
int info_stat_path(struct tree *tree, const char *path, struct path_info *out);
int info_stat_child(struct tree *tree, const struct path_info *directory, const char *name,
		    struct path_info *out);
int info_stat_node(struct tree *tree, const struct node *node, struct path_info *out);
/* What the rules say of such a file here, going by its path alone. */
struct verdict info_path_verdict(const struct tree *tree, const struct path_info *info,
				 bool is_directory);
/* What the rules say of such a file here, going by both its path and its base path. */
struct verdict info_verdict(const struct tree *tree, const struct path_info *info,
			    bool is_directory);

/* Where in the base the file gets its contents, or was copied from. NULL if nowhere. */
const char *info_base_path(const struct path_info *info);
/* Whether it has a base path that differs from its path. */
bool info_is_moved(const struct path_info *info);
/* Whether the host can edit it through another, unwatched name. Git never edits its links. */
bool info_is_hard_linked(const struct path_info *info);
/* Whether the base has something at the implied path that is not covered. */
bool info_has_uncovered_base(struct tree *tree, const struct path_info *info, struct stat *ret);

/* The upper layer's entry for the deepest part of @path that has one, and what is left of @path. */
int tree_find_deepest(struct tree *tree, const char *path, const struct entry **ret,
		      const char **ret_rest);

void inode_stat(const struct tree *tree, const struct inode *inode, struct stat *ret);

/* tree.c */

int version_of_base(const char *path, const struct stat *status, struct version *ret);
int version_of_info(const struct path_info *info, struct version *ret);

/* candidates.c */

/* Adds the path of each name in the upper layer, and of all that shows in a renamed directory. */
int tree_upper_paths(struct tree *tree, struct strv *out);

/* edit.c */

/* Gives what is at @path an inode, and its own copy of any bytes. */
int tree_copy_up_path(struct tree *tree, const char *path);
/* Lookups and edits by path keep nodes for the next one. Call this after a run of them. */
void tree_release_paths(struct tree *tree);

/* copy_moved.c */

/* tree_copy_moved() for one @directory. -E2BIG if it is large, and it goes on borrowing. */
int tree_copy_moved_directory(struct tree *tree, const char *directory);

/* listing.c */

/* Calls @visit for all that shows below @path, parents first. Return above 0 to descend. */
typedef int visit_fn(struct tree *tree, const struct path_info *info, void *data);
int tree_walk(struct tree *tree, const char *path, visit_fn *visit, void *data);
/* A visitor that adds every path to a struct strv. */
visit_fn visit_add_path;
/* The same for one directory, until @visit returns anything but 0, which is then the result. */
int tree_each_child(struct tree *tree, const struct path_info *directory, visit_fn *visit,
		    void *data);
/* Forgets the listing of @directory, or with NULL all of them. */
void listings_drop(struct tree *tree, const struct node *directory);

/* node.c */

struct node *node_new_root(struct tree *tree);
/* The node of the name, if it has one, without a reference. */
struct node *node_find(const struct tree *tree, const struct node *directory, const char *name);
/* A stale node that had the name, and that no notice has told of. */
struct node *node_find_former(const struct tree *tree, const struct node *directory,
			      const char *name);
/* A node that stands for nothing, without a reference. */
struct node *node_new_stale(struct tree *tree, mode_t type);
bool node_has_lost_name(const struct node *node);
/* Finds or makes the node for @info, which info_stat() has filled. Adds a reference. */
int node_get(struct tree *tree, struct node *directory, const char *name, struct path_info *info,
	     struct found *ret);
/* The same for a @name in the directory that @info describes. @displaces is for hold_take(). */
int node_get_child(struct tree *tree, struct node *directory, const struct path_info *info,
		   const char *name, enum hold_need displaces, struct found *ret);
/* Whether a node without an inode is still the base's file that @info describes. */
bool node_stands_for(const struct node *node, const struct path_info *info);
/* node_lookup() for the tree's own use, which leaves the base file closed. */
int node_lookup_unheld(struct tree *tree, struct node *directory, const char *name,
		       struct found *ret);
/* The node of the directory that holds @node, and its name there. NULL if there is none. */
struct node *node_parent(const struct node *node, const char **ret_name);
void node_attach(struct tree *tree, struct node *node, struct inode *inode);
/* Gives a node whose inode has no name another @inode, or with NULL the base's file at @name. */
int node_rebind(struct tree *tree, struct node *node, struct inode *inode, struct node *directory,
		const char *name);
/* Frees only its memory. */
void node_free(struct node *node);
void node_make_stale(struct tree *tree, struct node *node);
/* Logs a denial and returns -EACCES if @verdict forbids modifying @path. */
int tree_permit(struct tree *tree, struct verdict verdict, const char *op, const char *path);
/* The same by rules_check_symlink(), if @mode is that of a symlink that is to be at @path. */
int tree_permit_symlink(struct tree *tree, mode_t mode, const char *op, const char *path);
/* -ENOSPC if @bytes more would pass the limit. */
int tree_check_quota(struct tree *tree, uint64_t bytes);

/* original.c */

const struct original_record *original_at(const struct tree *tree, const char *path);

/* Starts with only @path set. */
struct parent_search {
	const char *path;
	size_t size; /* of the parent that was found */
	struct prefix_hash hash;
};

/* Goes down to the next parent that, by its hash, has an original. False if there is none. */
bool original_find_parent(const struct tree *tree, struct parent_search *search);
/* The original of the renamed directory that holds the base's @path, or NULL. */
const struct original_record *original_moved_above(const struct tree *tree, const char *path);
bool original_matches(const struct original_record *original, const struct stat *status);
/* Saves the base's file, if any, before another version takes @path. Commits. */
int original_save(struct tree *tree, const char *path);
/* The same if the sandbox has removed or renamed the base's file. Otherwise does nothing. */
int original_save_if_removed(struct tree *tree, const char *path);
/* Adds to the frame the base's mode of a borrowed file that is getting a mode of its own. */
void original_note_mode(struct tree *tree, const struct path_info *info);
/* These two add to the frame. @status is the base's; with NULL only an existing record is set. */
void original_cover(struct tree *tree, const char *path, const struct stat *status, unsigned flags);
void original_cover_directory(struct tree *tree, const char *path, mode_t mode, bool moved);
/* Adds to the frame that the base's file shows again. With @notes_mode, its mode stays noted. */
void original_uncover(struct tree *tree, const char *path, bool notes_mode);
/* Whether the base file is a host edit that the sandbox has not read. */
bool original_is_unread(const struct tree *tree, const char *path, const struct stat *status);
/* Notes a read. Take @status first, so that a later edit is unread. A symlink has no @bytes. */
void original_note_read(struct tree *tree, const char *path, const struct stat *status,
			const struct blob *bytes);
/* Drops a copy that equals its original once the host has edited that. True if it did. */
bool original_drop_unchanged_copy(struct tree *tree, const struct path_info *info);

/* copy_up.c */

/* The inode's record, or one for a new inode, with the attributes that @info has. */
struct inode_record inode_record_of(struct tree *tree, const struct path_info *info);
/* Gives the node, and its parents, an inode. */
int node_ensure_inode(struct tree *tree, struct node *node);
/* Gives a regular file an inode and its own bytes: a copy if @keep, and otherwise none. */
int node_copy_up(struct tree *tree, struct node *node, bool keep);
/* Gives a node that is to get another name an inode, and copies it up if it is small. */
int node_prepare_move(struct tree *tree, struct node *node);
/* Copies @blob to a new content file. May return START_OVER. */
int content_from_blob(struct tree *tree, const struct blob *blob, uint64_t *ret_content,
		      uint64_t *ret_size);
/* upper_commit(), which on failure removes the new @content. */
int commit_with_content(struct tree *tree, uint64_t content);

/* file.c */

/* Closes the node's open file, or with NULL all of them. */
void handles_drop(struct tree *tree, const struct node *node);

/* hold.c */

/* Holds the node's base file, if there is room or a hold no more needed than @displaces. */
int hold_take(struct tree *tree, struct node *node, const struct path_info *info,
	      enum hold_need displaces);
void hold_release(struct tree *tree, struct node *node);
/* The bytes of the held file, or else of @base_path (or NULL) if that is still the node's file. */
int hold_open(struct tree *tree, struct node *node, const char *base_path, struct blob *ret);
/* The attributes of the held file. -ESTALE if there is none. */
int hold_stat(struct tree *tree, struct node *node, struct stat *ret);
/* A borrowed descriptor, or -1. */
int hold_fd(const struct node *node);

/* xattrs.c */

/* Adds to the frame the base's attributes, for an inode that is to stop showing the base. */
void xattrs_keep(struct tree *tree, const struct path_info *info);

/* number.c */

/* Replaces the node's own inode number in @status by one that no other file has. */
int number_assign(struct tree *tree, struct node *node, struct stat *status);
void number_release(struct tree *tree, struct node *node);

/* names.c */

/* A name in a directory, which an operation is about to add, remove or replace. */
struct slot {
	struct node *directory;
	const char *name;
	struct path_info info;
	bool taken;
	struct node *destroyed; /* the node, if any, of what slot_vacate() destroyed */
	uint64_t orphan;	/* the id of the nameless inode made for @destroyed */
	bool uncovers;		/* a file that the host has since made will show here */
};

void slot_clear(struct slot *slot);
int slot_open(struct tree *tree, struct node *directory, const char *name, struct slot *out);
/* 0 if the rules let such a file be put in the slot, or the one there be taken out. */
int slot_permit(struct tree *tree, const struct slot *slot, bool is_directory, const char *op);
int slot_check_removable(struct tree *tree, const struct slot *slot, bool is_directory);
/* These two add to the frame. With @destroy the file is deleted, and not just renamed. */
void slot_vacate(struct tree *tree, struct slot *slot, bool destroy, struct timespec now);
void slot_fill(struct tree *tree, struct slot *slot, uint64_t inode, struct timespec now);
/* Call after the commit. */
void slot_update_nodes(struct tree *tree, const struct slot *slot);

/* rename.c */

/*
 * For a file that @leaves its name, or whose directory was renamed. If it took a base file's place,
 * as after `sed -i`, adds to the frame that it comes from there, like one edited in place.
 */
void keep_replaced_path(struct tree *tree, const struct path_info *info, bool leaves);

/* watcher.c */

/* Starts to watch or poll a new node. True if it got a watch, and @info may be out of date. */
bool watcher_add_node(struct tree *tree, struct node *node, const struct node *directory,
		      const struct path_info *info);
/* Watches the node if it is a base directory. True if it got a watch. */
bool watcher_add_directory(struct tree *tree, struct node *node, const struct path_info *info);
/* Watches the held file of a stale node, which the host may still write under another name. */
void watcher_add_held(struct tree *tree, struct node *node);
/* Has polls check the node for edits without a report, until many others have been read. */
void watcher_note_read(struct tree *tree, struct node *node);
void watcher_poll_node(struct tree *tree, struct node *node);
void watcher_remove_node(struct tree *tree, struct node *node);
void watcher_rescan(struct tree *tree, enum rescan rescan);
void watcher_clear(struct watcher *watcher);
/* These queue what the client must forget: any invalidation; a name; a node's contents. */
void invalidate(struct tree *tree, const struct node *node, const struct node *directory,
		const char *name);
void invalidate_name(struct tree *tree, const struct node *directory, const char *name);
void invalidate_contents(struct tree *tree, struct node *node);

/* notice.c */

struct noticed_change {
	struct node *directory;
	const char *name;
	unsigned events; /* of enum notice_event; a rename is a removal and a creation */
	uint32_t cookie; /* the same in both halves of a rename, and otherwise 0 */
	bool is_directory;
	bool by_host;	     /* so the sandbox's own version may hide it */
	struct node *former; /* the node that has lost the name, or NULL */
};

void notice_add(struct tree *tree, const struct noticed_change *change);
/*
 * For a name that had a file of the type @before, and has one of @after; 0 for none. @former is the
 * node, if any, that has lost it.
 */
void notice_edit(struct tree *tree, struct node *directory, const char *name, mode_t before,
		 mode_t after, struct node *former);
/* For a file's bytes, or a directory's entries. */
void notice_node_changed(struct tree *tree, const struct node *node);

/* recheck.c */

enum recheck_reason {
	RECHECK_WATCHED,  /* it is watched, and nothing was reported */
	RECHECK_POLLED,	  /* it has no watch, or reports were lost */
	RECHECK_REPORTED, /* it was edited; its entries have reports of their own */
	RECHECK_ALL,	  /* it was edited, and its entries may have been too */
};

/* Remembers the base's state when the client is told of the node, for node_recheck(). */
void node_stamp(struct node *node, const struct path_info *info);
/* Whether @info, from the node's place, is of another file that the host has put there. */
bool node_is_replaced(const struct tree *tree, const struct node *node,
		      const struct path_info *info);
/* For a node whose base file the host has removed or replaced: it keeps the old file. */
void node_retire(struct tree *tree, struct node *node);
/* One system call: whether a held file's size or times differ from what the client has. */
bool node_held_has_changed(const struct node *node);
void node_recheck(struct tree *tree, struct node *node, enum recheck_reason reason);
