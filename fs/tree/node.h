/*
 * The merged tree by node, as a file system sees it. A node stands for one file for as long as
 * someone holds it, through renames and after its last name has gone.
 *
 * Functions return 0 or the negative errno that a plain directory would give. What the rules forbid
 * is -EACCES. A node whose base file the host has replaced can be read while that file is held, and
 * is otherwise -ESTALE. Modes and owners are the caller's to check. One thread at a time, and
 * tree_end_operation() after each call.
 */
#pragma once

#include <sys/statvfs.h>

#include "fs/layer/xattrs.h"
#include "fs/tree/tree.h"

struct node;

/* Callbacks into the server. Each may be NULL. */
struct tree_hooks {
	void (*denied)(void *data, const char *op, const char *path, const char *rule);
	/*
	 * pause() unlocks the tree before slow work on descriptors, and resume() locks it again. If
	 * pause() is false the tree stays locked, and resume() is not called. If resume() is false,
	 * the tree was closed meanwhile and the operation fails.
	 */
	bool (*pause)(void *data);
	bool (*resume)(void *data);
	void *data;
};

struct tree_quota {
	uint64_t limit;	   /* 0 for none */
	uint64_t outside;  /* bytes in use outside the workspace */
	uint64_t refusals; /* operations that the limit has refused */
};

void tree_set_hooks(struct tree *tree, const struct tree_hooks *hooks);
/* How many files of a live base may be kept open for their nodes. At first none. */
void tree_set_hold_limit(struct tree *tree, size_t limit);
struct tree_quota *tree_quota(struct tree *tree);
uint64_t tree_usage(const struct tree *tree);
int tree_statfs(struct tree *tree, struct statvfs *ret);

/* Call before serving: gives a new inode number to each file whose number may be taken. */
void tree_renumber(struct tree *tree);
/* Frees what the operation left without a name, and forgets what it saw of the base. */
void tree_end_operation(struct tree *tree);
/* Closes the file or frees the listing that is cached for @node, or with NULL all of them. */
void tree_drop_caches(struct tree *tree, const struct node *node);
/* Brings the log up to date with what is in memory, and refuses all writes from then on. */
void tree_close(struct tree *tree);

/* Around the use of tree.h's edits by path, which the rules and the disk limit do not bind. */
void tree_begin_edits(struct tree *tree);
void tree_end_edits(struct tree *tree);

/* A node with one more reference for the caller, and its attributes. */
struct found {
	struct node *node;
	struct stat status;
};

/* Never freed, so it needs no reference. */
struct node *tree_root(struct tree *tree);
void node_put(struct tree *tree, struct node *node, uint64_t references);

int node_lookup(struct tree *tree, struct node *directory, const char *name, struct found *ret);
int node_stat(struct tree *tree, struct node *node, struct stat *ret);
int node_path(struct tree *tree, const struct node *node, char **ret);
/* The parent of an unmodified base file outside git's directories. Otherwise NULL. */
const struct node *node_base_directory(const struct node *node);
/* Whether a new sandbox on the same base would have it too. */
bool node_is_of_base(const struct node *node);
/* Whether a rule made it read-only when it was looked up. */
bool node_is_read_only(const struct node *node);

/* Returns false to end the listing. The node is NULL for "." and "..", and otherwise lent. */
typedef bool node_entry_fn(void *data, const char *name, uint64_t cookie,
			   const struct found *found);
/* Lists from just after @cookie, 0 at first. A cookie stays good whatever changes meanwhile. */
int node_list(struct tree *tree, struct node *directory, uint64_t cookie, node_entry_fn *each,
	      void *data);
/* One more reference. */
void node_hold(struct node *node);

enum reader {
	READER_COMMAND,
	/*
	 * Gets -EAGAIN for all but unmodified base files that are older than the sandbox. A merge
	 * depends on whether a command has read a host edit, which a cache would keep from us.
	 */
	READER_PREFETCH,
};

int node_read_link(struct tree *tree, struct node *node, enum reader reader, char **ret);
/* Lends the bytes of a regular file until the next call, and notes that they were read. */
int node_read(struct tree *tree, struct node *node, enum reader reader, const struct blob **ret);
/* Notes that the client has cached @size more of those bytes. */
void node_note_served(struct tree *tree, struct node *node, size_t size);

/* 0 if the rules let @node be modified. @op names the act in a denial. */
int node_check_writable(struct tree *tree, struct node *node, const char *op);
int node_write(struct tree *tree, struct node *node, const void *data, size_t size,
	       uint64_t offset);

enum allocation_flag {
	ALLOCATE_RESERVE = 1 << 0, /* sets blocks aside for the range */
	ALLOCATE_EXTEND = 1 << 1,  /* the file grows to hold it */
	ALLOCATE_CLEAR = 1 << 2,   /* it becomes a hole first */
};

int node_allocate(struct tree *tree, struct node *node, unsigned flags, uint64_t offset,
		  uint64_t size);
/* Puts the node's bytes, and all names, on the disk. */
int node_sync(struct tree *tree, struct node *node);

enum node_attribute {
	SET_MODE = 1 << 0,
	SET_UID = 1 << 1,
	SET_GID = 1 << 2,
	SET_SIZE = 1 << 3,
	SET_ATIME = 1 << 4, /* a tv_nsec of UTIME_NOW is the present */
	SET_MTIME = 1 << 5,
};

int node_set_attributes(struct tree *tree, struct node *node, unsigned which,
			const struct stat *to);

enum xattr_flag {
	XATTR_MUST_BE_NEW = 1 << 0,
	XATTR_MUST_EXIST = 1 << 1,
};

/* Appends an extended attribute's value to @out, or with a NULL @name each name and a NUL. */
int node_get_xattr(struct tree *tree, struct node *node, const char *name, struct buffer *out);
/* A NULL value removes it. */
int node_set_xattr(struct tree *tree, struct node *node, struct xattr change, unsigned flags);

struct new_file {
	mode_t mode; /* any type but a device */
	uid_t uid;
	gid_t gid;
	const char *target; /* a symlink's */
};

int node_create(struct tree *tree, struct node *directory, const char *name,
		const struct new_file *file, struct found *ret);
/* A regular file with no name, until node_link() gives it one. */
int node_create_nameless(struct tree *tree, struct node *directory, const struct new_file *file,
			 struct found *ret);
int node_link(struct tree *tree, struct node *node, struct node *directory, const char *name,
	      struct found *ret);
int node_remove(struct tree *tree, struct node *directory, const char *name, bool is_directory);

enum rename_mode {
	RENAME_MODE_REPLACE,
	RENAME_MODE_KEEP, /* -EEXIST if the new name is taken */
	RENAME_MODE_SWAP,
};

int node_rename(struct tree *tree, struct node *directory, const char *name,
		struct node *to_directory, const char *to_name, enum rename_mode mode);

/*
 * As rules_set_check(), while the tree is served. The nodes of the files that @check withholds
 * become stale and cannot be read any more, and the client is made to forget them.
 */
void tree_set_check(struct tree *tree, struct path_check check);

/* Host edits: for a client that caches what nodes told it. */

/* What the client must forget. The pointers serve only as ids: the nodes may be gone. */
struct invalidation {
	const struct node *node;      /* its attributes and contents; if NULL, the name instead */
	const struct node *directory; /* with @name, what leads to it; may be NULL */
	char *name;
};

struct invalidations {
	struct invalidation *items;
	size_t count;
};

void invalidations_clear(struct invalidations *invalidations);

/*
 * Starts to watch for host edits. False if the base is frozen. *@ret_fd, which stays the tree's, is
 * readable when reports are waiting, or -1 if nothing can be watched.
 */
bool tree_watch_base(struct tree *tree, int *ret_fd);
/* Whether invalidations are waiting that the descriptor does not signal. */
bool tree_has_invalidations(const struct tree *tree);
/* Whether some directory has no watch, so that only polling finds the edits in it. */
bool tree_is_partly_unwatched(const struct tree *tree);

/* Hands over the invalidations; @poll looks for unreported edits too. A failure loses none. */
int tree_take_invalidations(struct tree *tree, bool poll, struct invalidations *ret);
