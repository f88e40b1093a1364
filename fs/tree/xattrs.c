/*
 * Extended attributes, of which only user.* exist. A file shows the base's until the sandbox sets
 * or removes one, or copies the file. From then on its inode has the whole set.
 */
#include "common/text.h"
#include "fs/tree/internal.h"

enum {
	/* Of one file, packed. They stay in memory, and ext4 has room for no more either. */
	XATTRS_SIZE_MAX = 4096,
};

static bool follows_base(const struct inode *inode)
{
	return !inode ||
	       (!inode->xattrs.data && inode_has(inode, INODE_BORROWED | INODE_INHERITED));
}

static int read_from_base(struct tree *tree, const struct path_info *info, struct buffer *out)
{
	if (!info->in_base || !tree->base->ops->read_xattrs ||
	    !(S_ISREG(info->base.st_mode) || S_ISDIR(info->base.st_mode)))
		return 0;
	return tree->base->ops->read_xattrs(tree->base, info_base_path(info), out);
}

void xattrs_keep(struct tree *tree, const struct path_info *info)
{
	_cleanup_buffer_ struct buffer set = { 0 };

	/* Attributes that cannot be read are no reason to fail a write or a rename. */
	if (follows_base(info->inode) && read_from_base(tree, info, &set) == 0 && set.size > 0)
		upper_put_xattrs(tree->upper, info->inode, (struct xattrs){ set.data, set.size });
}

/* *@ret points into the inode, or into @storage. */
static int load(struct tree *tree, const struct node *node, struct buffer *storage,
		struct xattrs *ret)
{
	_cleanup_info_ struct path_info info = { 0 };

	if (!follows_base(node->inode)) {
		*ret = node->inode->xattrs;
		return 0;
	}

	int r = info_stat_node(tree, node, &info);
	if (r == 0)
		r = read_from_base(tree, &info, storage);
	else if (r == -ESTALE && node->hold)
		r = xattrs_read(hold_fd(node), storage);
	*ret = (struct xattrs){ storage->data, storage->size };
	return r;
}

int node_get_xattr(struct tree *tree, struct node *node, const char *name, struct buffer *out)
{
	_cleanup_buffer_ struct buffer storage = { 0 };
	struct xattrs set;
	struct xattr each;

	int r = !name || text_after(name, XATTR_PREFIX) ? load(tree, node, &storage, &set)
							: -EOPNOTSUPP;
	if (r < 0)
		return r;

	while (xattrs_next(&set, &each))
		if (!name)
			buffer_append(out, each.name, strlen(each.name) + 1);
		else if (streq(each.name, name))
			return buffer_append(out, each.value, each.size);
	return name ? -ENODATA : out->failed ? -ENOMEM : 0;
}

/* Appends @set to @out, with @change made. */
static int edit_set(struct xattrs set, struct xattr change, unsigned flags, struct buffer *out)
{
	size_t old_size = set.size;
	bool exists = false;

	for (struct xattr each; xattrs_next(&set, &each);)
		if (streq(each.name, change.name))
			exists = true;
		else
			xattrs_append(out, each);
	if (flags & (exists ? XATTR_MUST_BE_NEW : XATTR_MUST_EXIST))
		return exists ? -EEXIST : -ENODATA;

	int r = change.value ? xattrs_append(out, change) : out->failed ? -ENOMEM : 0;
	return r == 0 && out->size > XATTRS_SIZE_MAX && out->size > old_size ? -ENOSPC : r;
}

int node_set_xattr(struct tree *tree, struct node *node, struct xattr change, unsigned flags)
{
	_cleanup_buffer_ struct buffer storage = { 0 }, edited = { 0 };
	const char *suffix = text_after(change.name, XATTR_PREFIX);
	struct xattrs set;

	if (!suffix || !*suffix)
		return suffix ? -EINVAL : -EOPNOTSUPP;

	int r = node_check_writable(tree, node, "setxattr");
	if (r == 0)
		r = load(tree, node, &storage, &set);
	if (r == 0)
		r = edit_set(set, change, flags, &edited);
	if (r == 0 && edited.size > set.size)
		r = tree_check_quota(tree, edited.size - set.size);
	/* Setting nothing gives it an inode and a new ctime. */
	if (r == 0)
		r = node_set_attributes(tree, node, 0, &(struct stat){ 0 });
	if (r != 0)
		return r;

	/* A replay has already freed an inode that has no name. */
	upper_put_inode(tree->upper, &node->inode->record);
	upper_put_xattrs(tree->upper, node->inode, (struct xattrs){ edited.data, edited.size });
	return upper_commit(tree->upper);
}
