/* The base as the tree reads it: a git config comes without its credentials. */
#include "common/path.h"
#include "fs/git/credentials.h"
#include "fs/tree/internal.h"

enum {
	CONFIG_SIZE_MAX = 16 << 20,
};

static bool is_git_config(const struct tree *tree, const char *path)
{
	if (!credentials_may_be_in_name(path_basename(path)))
		return false;

	const char *inner = rules_in_git_dir(tree->rules, path);
	return inner && credentials_in_git_path(inner);
}

static int strip_config(struct blob *blob)
{
	_cleanup_buffer_ struct buffer text = { 0 }, stripped = { 0 };

	int r = blob_read_all(blob, CONFIG_SIZE_MAX, &text);
	if (r == 0)
		r = credentials_strip(text.data, text.size, &stripped);
	if (r < 0)
		return r == -E2BIG ? -EFBIG : r;

	blob_clear(blob);
	blob->size = stripped.size;
	blob->data = TAKE_PTR(stripped.data);
	return 0;
}

int tree_base_filter(struct tree *tree, const char *path, struct blob *blob)
{
	return is_git_config(tree, path) ? strip_config(blob) : 0;
}

int tree_base_open(struct tree *tree, const char *path, struct blob *ret)
{
	struct blob blob;

	int r = tree->base->ops->open(tree->base, path, &blob);
	if (r < 0)
		return r;
	r = tree_base_filter(tree, path, &blob);
	if (r < 0) {
		blob_clear(&blob);
		return r;
	}
	*ret = blob;
	return 0;
}

int tree_base_stat(struct tree *tree, const char *path, struct stat *ret)
{
	_cleanup_blob_ struct blob config = BLOB_INIT;

	int r = tree->base->ops->stat(tree->base, path, ret);
	if (r < 0 || !S_ISREG(ret->st_mode) || !is_git_config(tree, path))
		return r;

	/* An unreadable config fails when it is opened, and need not fail a listing. */
	r = tree_base_open(tree, path, &config);
	if (r == 0)
		ret->st_size = (off_t)config.size;
	return r == -EACCES || r == -EFBIG ? 0 : r;
}

int tree_base_list(struct tree *tree, const char *path, struct strv *out)
{
	int r = tree->base->ops->list(tree->base, path, out);

	return r == -ENOENT || r == -ENOTDIR ? 0 : r;
}
