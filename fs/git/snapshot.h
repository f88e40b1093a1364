/*
 * Inside the module: one commit as a checkout would give it, read from the objects on demand.
 * Paths count from the repository's root. Functions without @err return 0 or a negative errno, of
 * which -EIO means an object that is missing or damaged. One thread at a time.
 */
#pragma once

#include <git2.h>
#include <time.h>

#include "fs/git/attributes.h"
#include "fs/git/module.h"
#include "fs/layer/blob.h"

enum entry_content {
	CONTENT_UNKNOWN,
	CONTENT_BLOB,
	CONTENT_LFS,
};

struct snapshot_entry {
	const char *name;
	git_oid id;
	git_filemode_t mode;
	struct snapshot_directory *directory; /* what it holds, once that is loaded */
	enum entry_content content;
	uint64_t size; /* once @content is known */
};

struct snapshot_directory {
	struct snapshot_directory *parent;
	size_t path_size; /* of its path and the slash after it; 0 for the root */
	unsigned depth;
	git_tree *tree; /* holds the names; NULL for a submodule */
	struct attribute_file *attributes;
	struct snapshot_entry *entries; /* sorted by name */
	size_t count;
};

struct snapshot {
	git_odb *odb;
	git_repository *repository; /* of @odb alone: it has no config, refs or work tree */
	time_t time;		    /* the commit's */
	struct snapshot_entry root;
	size_t loaded; /* entries loaded since directories were last evicted */

	char *lfs_dir;
	struct checkout_settings checkout; /* without its texts */
	struct attribute_file *global_attributes;
	struct attribute_file *local_attributes;
};

/* A path and the entry that it leads to. The pointers last until the next snapshot_find(). */
struct snapshot_path {
	const char *path;
	struct snapshot_directory *parent; /* NULL for the root */
	struct snapshot_entry *entry;
};

/* Fills the zeroed @out, which needs snapshot_clear() even after a failure. */
int snapshot_open(const struct revision_source *source, struct snapshot *out,
		  struct sbx_error *err);
void snapshot_clear(struct snapshot *snapshot);

int snapshot_find(struct snapshot *snapshot, const char *path, struct snapshot_path *ret);

/* Loads found->entry->directory. -ENOENT if the entry is no directory. */
int snapshot_load(struct snapshot *snapshot, const struct snapshot_path *found);
void snapshot_unload(struct snapshot_entry *entry);

/* A submodule counts as an empty directory. */
bool snapshot_is_directory(const struct snapshot_entry *entry);

uint64_t snapshot_inode_number(const char *path);
/* The blob of a file or symlink, as it is stored. */
int snapshot_read_blob(struct snapshot *snapshot, const struct snapshot_entry *entry,
		       git_odb_object **ret);
DEFINE_CLEANUP(git_odb_object *, git_odb_object_free)

/* Says why @path could not be read, and returns @code. */
int snapshot_error(int code, const char *path, struct sbx_error *err);

/* snapshot_file.c: a file or symlink as it is checked out. */

/* Sets found->entry->size. It inflates the blob only if a conversion applies. */
int snapshot_find_size(struct snapshot *snapshot, const struct snapshot_path *found);
int snapshot_open_file(struct snapshot *snapshot, const struct snapshot_path *found,
		       struct blob *ret);
