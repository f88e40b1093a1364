/* A base that is one empty directory. */
#include "fs/layer/base.h"

static int empty_stat(struct base *base, const char *path, struct stat *ret)
{
	(void)base;
	if (*path)
		return -ENOENT;
	*ret = (struct stat){
		.st_mode = S_IFDIR | 0755,
		.st_ino = 1,
		.st_nlink = 2,
		.st_uid = getuid(),
		.st_gid = getgid(),
	};
	return 0;
}

static int empty_list(struct base *base, const char *path, struct strv *out)
{
	(void)base, (void)out;
	return *path ? -ENOENT : 0;
}

static int empty_open(struct base *base, const char *path, struct blob *ret)
{
	(void)base, (void)path, (void)ret;
	return -ENOENT;
}

static int empty_read_link(struct base *base, const char *path, char **ret)
{
	(void)base, (void)path, (void)ret;
	return -ENOENT;
}

static void empty_free(struct base *base)
{
	free(base);
}

static const struct base_ops empty_ops = {
	.stat = empty_stat,
	.list = empty_list,
	.open = empty_open,
	.read_link = empty_read_link,
	.free = empty_free,
};

int base_open_empty(struct base **ret, struct sbx_error *err)
{
	struct base *base = malloc(sizeof(*base));
	if (!base)
		return error_oom(err);

	base->ops = &empty_ops;
	*ret = base;
	return 0;
}
