#include "fs/change/content.h"

#include <string.h>

int content_of_version(struct tree *tree, const struct version *version, struct content *out)
{
	if (!mode_is_file(version->mode))
		return 0;
	out->mode = version->mode;
	return tree_open_version(tree, version, &out->bytes);
}

int content_in_tree(struct tree *tree, enum tree_side side, const char *path, struct content *out)
{
	_cleanup_(version_clear) struct version version = { 0 };

	int r = tree_find(tree, side, path, &version);
	return r < 0 ? r : content_of_version(tree, &version, out);
}

int mode_in_tree(struct tree *tree, enum tree_side side, const char *path, mode_t *ret)
{
	_cleanup_(version_clear) struct version version = { 0 };

	int r = tree_find(tree, side, path, &version);
	*ret = version.mode;
	return r;
}

void content_take_bytes(struct content *content, char *data, size_t size)
{
	blob_clear(&content->bytes);
	content->bytes = (struct blob){ .fd = -1, .data = data, .size = size };
}

int content_in_base(struct base *base, const char *path, struct content *out)
{
	struct stat status;
	char *target;

	int r = base->ops->stat(base, path, &status);
	if (r < 0 || !mode_is_file(status.st_mode))
		return r == -ENOENT ? 0 : r;

	out->mode = status.st_mode;
	if (S_ISREG(out->mode))
		return base->ops->open(base, path, &out->bytes);

	r = base->ops->read_link(base, path, &target);
	if (r >= 0)
		content_take_bytes(out, target, strlen(target));
	return r;
}

int content_of_bytes(const struct file_version *version, struct content *out)
{
	struct buffer copy = { 0 };

	if (version->size > 0 && buffer_append(&copy, version->data, version->size) < 0)
		return -ENOMEM;
	out->mode = version->mode;
	content_take_bytes(out, copy.data, copy.size);
	return 0;
}

int content_same(const struct content *a, const struct content *b)
{
	if (mode_tracked_bits(a->mode) != mode_tracked_bits(b->mode))
		return 0;
	return mode_is_file(a->mode) ? blob_equal(&a->bytes, &b->bytes) : 1;
}

int content_load(struct content *content, struct file_version *ret)
{
	struct blob *bytes = &content->bytes;

	if (bytes->size > CONTENT_LOAD_LIMIT)
		return -E2BIG;
	if (bytes->fd >= 0) {
		_cleanup_buffer_ struct buffer all = { 0 };

		int r = blob_read_all(bytes, CONTENT_LOAD_LIMIT, &all);
		if (r < 0)
			return r;
		content_take_bytes(content, TAKE_PTR(all.data), all.size);
	}
	*ret = (struct file_version){ content->mode, bytes->data, (size_t)bytes->size };
	return 0;
}

void content_clear(struct content *content)
{
	blob_clear(&content->bytes);
	*content = (struct content)CONTENT_INIT;
}
