/*
 * The index that goes with a revision base. `git read-tree` would leave sizes and times out, and
 * the first `git status` would then read every file through FUSE.
 */
#include "fs/git/internal.h"
#include "fs/git/snapshot.h"

enum {
	/* A few small trees that name each other many times over would never end. */
	MAX_PATHS = 5000000,
};

struct indexer {
	struct snapshot snapshot;
	git_index *index;
	const struct index_reader *reader;
	struct buffer path; /* after a failure, where it happened */
	size_t path_count;
};

static int add_directory(struct indexer *indexer, const struct snapshot_path *found);

static int add_file(struct indexer *indexer, const struct snapshot_path *found)
{
	git_index_entry entry = {
		.path = found->path,
		.mode = found->entry->mode,
		.id = found->entry->id,
		.ino = (uint32_t)snapshot_inode_number(found->path),
		.uid = indexer->reader->uid,
		.gid = indexer->reader->gid,
		.mtime.seconds = (int32_t)indexer->snapshot.time,
		.ctime.seconds = (int32_t)indexer->snapshot.time,
	};

	if (indexer->reader->skip(indexer->reader->userdata, found->path)) {
		entry.flags_extended = GIT_INDEX_ENTRY_SKIP_WORKTREE;
	} else if (!snapshot_is_directory(found->entry)) {
		int r = snapshot_find_size(&indexer->snapshot, found);
		if (r < 0)
			return r;
		entry.file_size = (uint32_t)found->entry->size;
	}

	/* A name that libgit2 will not have in an index shows as untracked. */
	if (git_index_add(indexer->index, &entry) < 0 && libgit2_errno() == -ENOMEM)
		return -ENOMEM;
	return 0;
}

static int add_entry(struct indexer *indexer, struct snapshot_directory *parent,
		     struct snapshot_entry *entry)
{
	buffer_truncate(&indexer->path, parent->path_size);
	if (buffer_append_string(&indexer->path, entry->name) < 0)
		return -ENOMEM;
	if (++indexer->path_count > MAX_PATHS)
		return -E2BIG;

	const struct snapshot_path found = { indexer->path.data, parent, entry };
	return entry->mode == GIT_FILEMODE_TREE ? add_directory(indexer, &found)
						: add_file(indexer, &found);
}

static int add_directory(struct indexer *indexer, const struct snapshot_path *found)
{
	int r = snapshot_load(&indexer->snapshot, found);
	if (r < 0)
		return r;

	struct snapshot_directory *directory = found->entry->directory;
	r = buffer_append_string(&indexer->path, found->parent ? "/" : "");
	for (size_t i = 0; r >= 0 && i < directory->count; i++)
		r = add_entry(indexer, directory, &directory->entries[i]);
	snapshot_unload(found->entry);
	return r;
}

static void indexer_clear(struct indexer *indexer)
{
	snapshot_clear(&indexer->snapshot);
	git_index_free(indexer->index);
	buffer_clear(&indexer->path);
}

int index_write(const struct revision_source *source, const char *path,
		const struct index_reader *reader, struct sbx_error *err)
{
	_cleanup_(indexer_clear) struct indexer indexer = { .reader = reader };

	int r = snapshot_open(source, &indexer.snapshot, err);
	if (r < 0)
		return r;
	if (git_index_open(&indexer.index, path) < 0)
		return error_set(err, libgit2_errno(), "cannot make '%s': %s", path,
				 libgit2_reason());

	r = add_directory(&indexer, &(struct snapshot_path){ "", NULL, &indexer.snapshot.root });
	if (r == -E2BIG)
		return error_set(err, r, "commit %s has more than %d paths; use --git none",
				 source->commit, MAX_PATHS);
	if (r < 0)
		return snapshot_error(r, indexer.path.data ? indexer.path.data : "", err);
	if (git_index_write(indexer.index) < 0)
		return error_set(err, libgit2_errno(), "cannot write '%s': %s", path,
				 libgit2_reason());
	return 0;
}
