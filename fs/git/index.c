/*
 * The index that goes with a revision base. `git read-tree` would leave sizes and times out, and
 * the first `git status` would then read every file through FUSE.
 */
#include "fs/git/operations.h"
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

static int add_directory(struct indexer *indexer, const struct snapshot_place *place);

static int add_file(struct indexer *indexer, const struct snapshot_place *place)
{
	git_index_entry entry = {
		.path = place->path,
		.mode = place->entry->mode,
		.id = place->entry->id,
		.ino = (uint32_t)snapshot_inode_number(place->path),
		.uid = indexer->reader->uid,
		.gid = indexer->reader->gid,
		.mtime.seconds = (int32_t)indexer->snapshot.time,
		.ctime.seconds = (int32_t)indexer->snapshot.time,
	};

	if (indexer->reader->skip(indexer->reader->userdata, place->path)) {
		entry.flags_extended = GIT_INDEX_ENTRY_SKIP_WORKTREE;
	} else if (!snapshot_is_directory(place->entry)) {
		int r = snapshot_measure(&indexer->snapshot, place);
		if (r < 0)
			return r;
		entry.file_size = (uint32_t)place->entry->size;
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

	const struct snapshot_place place = { indexer->path.data, parent, entry };
	return entry->mode == GIT_FILEMODE_TREE ? add_directory(indexer, &place)
						: add_file(indexer, &place);
}

static int add_directory(struct indexer *indexer, const struct snapshot_place *place)
{
	int r = snapshot_load(&indexer->snapshot, place);
	if (r < 0)
		return r;

	struct snapshot_directory *directory = place->entry->directory;
	r = buffer_append_string(&indexer->path, place->parent ? "/" : "");
	for (size_t i = 0; r >= 0 && i < directory->count; i++)
		r = add_entry(indexer, directory, &directory->entries[i]);
	snapshot_unload(place->entry);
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

	r = add_directory(&indexer, &(struct snapshot_place){ "", NULL, &indexer.snapshot.root });
	if (r == -E2BIG)
		return error_set(err, r, "commit %s has more than %d paths; use --git none",
				 source->commit, MAX_PATHS);
	if (r < 0)
		return snapshot_explain(r, indexer.path.data ? indexer.path.data : "", err);
	if (git_index_write(indexer.index) < 0)
		return error_set(err, libgit2_errno(), "cannot write '%s': %s", path,
				 libgit2_reason());
	return 0;
}
