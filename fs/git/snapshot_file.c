/* The size and bytes of a commit's file: its blob, converted, or its content in the LFS store. */
#include <fcntl.h>

#include "common/text.h"
#include "fs/git/convert.h"
#include "fs/git/internal.h"
#include "fs/git/snapshot.h"

static unsigned conversion_at(const struct snapshot *snapshot, const struct snapshot_path *found)
{
	const struct macro_files macros = { {
		snapshot->local_attributes,
		snapshot->root.directory->attributes,
		snapshot->global_attributes,
	} };
	struct attributes attributes = { 0 };

	if (found->entry->mode == GIT_FILEMODE_LINK)
		return 0;

	attribute_file_apply(snapshot->local_attributes, found->path, &macros, &attributes);
	for (const struct snapshot_directory *at = found->parent; at; at = at->parent)
		attribute_file_apply(at->attributes, found->path + at->path_size, &macros,
				     &attributes);
	attribute_file_apply(snapshot->global_attributes, found->path, &macros, &attributes);
	return conversion_for(&attributes, &snapshot->checkout);
}

/* -ENOENT if @object is no pointer, or the store lacks its content. */
static int open_lfs_content(const struct snapshot *snapshot, git_odb_object *object,
			    struct blob *ret)
{
	struct lfs_pointer pointer;
	struct blob blob;

	if (!lfs_pointer_parse(git_odb_object_data(object), git_odb_object_size(object), &pointer))
		return -ENOENT;

	_cleanup_free_ char *path = text_format("%s/%.2s/%.2s/%s", snapshot->lfs_dir, pointer.id,
						pointer.id + 2, pointer.id);
	if (!path)
		return -ENOMEM;

	int r = blob_open(AT_FDCWD, path, O_RDONLY, &blob, NULL);
	if (r < 0)
		return r == -ENOTDIR || r == -ELOOP || r == -EACCES || r == -EINVAL ? -ENOENT : r;
	if (blob.size != pointer.size) {
		blob_clear(&blob);
		return -ENOENT;
	}
	*ret = blob;
	return 0;
}

static int open_converted(git_odb_object *object, unsigned conversion, struct blob *ret)
{
	_cleanup_buffer_ struct buffer bytes = { 0 };

	int r = convert_text(conversion, git_oid_tostr_s(git_odb_object_id(object)),
			     git_odb_object_data(object), git_odb_object_size(object), &bytes);
	if (r < 0)
		return r;

	*ret = (struct blob){ .fd = -1, .size = bytes.size };
	ret->data = buffer_take(&bytes);
	return 0;
}

/*
 * An entry's size must never change, so it sticks to the source that it was first read from, even
 * if the LFS store gains or loses the file later.
 */
static int open_content(struct snapshot *snapshot, struct snapshot_entry *entry,
			unsigned conversion, struct blob *ret)
{
	_cleanup_(git_odb_object_freep) git_odb_object *object = NULL;
	enum entry_content content = CONTENT_LFS;

	int r = snapshot_read_blob(snapshot, entry, &object);
	if (r < 0)
		return r;

	r = (conversion & CONVERT_LFS) && entry->content != CONTENT_BLOB
		    ? open_lfs_content(snapshot, object, ret)
		    : -ENOENT;
	if (r == -ENOENT && entry->content == CONTENT_LFS)
		return -EIO;
	if (r == -ENOENT) {
		content = CONTENT_BLOB;
		r = open_converted(object, conversion, ret);
	}
	if (r < 0)
		return r;

	entry->content = content;
	entry->size = ret->size;
	return 0;
}

int snapshot_open_file(struct snapshot *snapshot, const struct snapshot_path *found,
		       struct blob *ret)
{
	if (snapshot_is_directory(found->entry))
		return -EISDIR;
	return open_content(snapshot, found->entry, conversion_at(snapshot, found), ret);
}

int snapshot_find_size(struct snapshot *snapshot, const struct snapshot_path *found)
{
	struct snapshot_entry *entry = found->entry;
	_cleanup_blob_ struct blob bytes = BLOB_INIT;
	git_object_t type = GIT_OBJECT_INVALID;
	size_t size = 0;

	if (entry->content != CONTENT_UNKNOWN)
		return 0;

	unsigned conversion = conversion_at(snapshot, found);
	if (conversion != 0)
		return open_content(snapshot, entry, conversion, &bytes);

	if (git_odb_read_header(&size, &type, snapshot->odb, &entry->id) < 0)
		return libgit2_errno();
	if (type != GIT_OBJECT_BLOB)
		return -EIO;
	entry->content = CONTENT_BLOB;
	entry->size = size;
	return 0;
}
