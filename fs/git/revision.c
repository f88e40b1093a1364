/* A commit as the base of a workspace. */
#include <string.h>

#include "common/platform.h"
#include "fs/git/internal.h"
#include "fs/git/snapshot.h"
#include "fs/layer/base.h"

enum {
	DIRECTORY_SIZE = 4096,
	SECTOR_SIZE = 512,
};

struct revision_base {
	struct base base;
	struct snapshot snapshot;
	struct buffer path; /* the served directory, then the rest of the last path asked for */
	size_t directory_size;
	uid_t uid;
	gid_t gid;
};

static struct revision_base *revision_of(struct base *base)
{
	return (struct revision_base *)base;
}

static int find(struct revision_base *revision, const char *path, struct snapshot_path *ret)
{
	struct buffer *full = &revision->path;

	buffer_truncate(full, revision->directory_size);
	full->failed = false;
	if (*path && full->size > 0)
		buffer_append_string(full, "/");
	if (buffer_append_string(full, path) < 0)
		return -ENOMEM;
	return snapshot_find(&revision->snapshot, full->data, ret);
}

static mode_t mode_of(const struct snapshot_entry *entry)
{
	if (snapshot_is_directory(entry))
		return S_IFDIR | 0755;
	if (entry->mode == GIT_FILEMODE_LINK)
		return S_IFLNK | 0777;
	return S_IFREG | (entry->mode == GIT_FILEMODE_BLOB_EXECUTABLE ? 0755 : 0644);
}

static int revision_stat(struct base *base, const char *path, struct stat *ret)
{
	struct revision_base *revision = revision_of(base);
	const struct timespec time = { .tv_sec = revision->snapshot.time };
	struct snapshot_path found;

	int r = find(revision, path, &found);
	if (r >= 0 && !snapshot_is_directory(found.entry))
		r = snapshot_find_size(&revision->snapshot, &found);
	if (r < 0)
		return r;

	uint64_t size = snapshot_is_directory(found.entry) ? DIRECTORY_SIZE : found.entry->size;
	*ret = (struct stat){
		.st_mode = mode_of(found.entry),
		.st_ino = snapshot_inode_number(found.path),
		/*
		 * For a directory, 1 tells tools such as find that it has no count of
		 * subdirectories.
		 */
		.st_nlink = 1,
		.st_uid = revision->uid,
		.st_gid = revision->gid,
		.st_size = (off_t)size,
		.st_blocks = (blkcnt_t)((size + SECTOR_SIZE - 1) / SECTOR_SIZE),
		.st_atim = time,
		.st_mtim = time,
		.st_ctim = time,
	};
	return 0;
}

static int revision_list(struct base *base, const char *path, struct strv *out)
{
	struct revision_base *revision = revision_of(base);
	struct snapshot_path found;

	int r = find(revision, path, &found);
	if (r >= 0)
		r = snapshot_load(&revision->snapshot, &found);
	if (r < 0)
		return r;

	const struct snapshot_directory *directory = found.entry->directory;
	for (size_t i = 0; r >= 0 && i < directory->count; i++)
		r = strv_add(out, directory->entries[i].name);
	return r;
}

static int revision_open_file(struct base *base, const char *path, struct blob *ret)
{
	struct revision_base *revision = revision_of(base);
	struct snapshot_path found;

	int r = find(revision, path, &found);
	if (r < 0)
		return r;
	if (found.entry->mode == GIT_FILEMODE_LINK)
		return -ELOOP;
	return snapshot_open_file(&revision->snapshot, &found, ret);
}

static int revision_read_link(struct base *base, const char *path, char **ret)
{
	struct revision_base *revision = revision_of(base);
	_cleanup_(git_odb_object_freep) git_odb_object *object = NULL;
	struct snapshot_path found;

	int r = find(revision, path, &found);
	if (r < 0)
		return r;
	if (found.entry->mode != GIT_FILEMODE_LINK)
		return -EINVAL;

	r = snapshot_read_blob(&revision->snapshot, found.entry, &object);
	if (r < 0)
		return r;

	char *target = strndup(git_odb_object_data(object), git_odb_object_size(object));
	if (!target)
		return -ENOMEM;
	*ret = target;
	return 0;
}

static void revision_free(struct base *base)
{
	struct revision_base *revision = revision_of(base);

	snapshot_clear(&revision->snapshot);
	buffer_clear(&revision->path);
	free(revision);
}

static const struct base_ops revision_ops = {
	.stat = revision_stat,
	.list = revision_list,
	.open = revision_open_file,
	.read_link = revision_read_link,
	.free = revision_free,
};

static int load_root(struct revision_base *revision, const struct revision_source *source,
		     struct sbx_error *err)
{
	struct snapshot_path found;

	if (buffer_append_string(&revision->path, source->directory) < 0)
		return error_oom(err);
	revision->directory_size = revision->path.size;

	int r = find(revision, "", &found);
	if (r >= 0)
		r = snapshot_load(&revision->snapshot, &found);
	if (r == -ENOENT)
		return error_set(err, -EINVAL,
				 "commit %s has no directory '%s'; choose another --base or --rev",
				 source->commit, source->directory);
	return r < 0 ? snapshot_error(r, source->directory, err) : 0;
}

int revision_open(const struct revision_source *source, struct base **ret, struct sbx_error *err)
{
	struct revision_base *revision = calloc(1, sizeof(*revision));

	if (!revision)
		return error_oom(err);
	revision->base.ops = &revision_ops;
	revision->uid = getuid();
	revision->gid = getgid();

	int r = snapshot_open(source, &revision->snapshot, err);
	if (r >= 0)
		r = load_root(revision, source, err);
	if (r < 0) {
		revision_free(&revision->base);
		return r;
	}
	*ret = &revision->base;
	return 0;
}
