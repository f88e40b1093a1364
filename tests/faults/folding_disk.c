/*
 * folding-disk DIR: serves the current directory at DIR as a disk that keeps the letter case of
 * names and ignores it, as those of macOS do. It knows directories and regular files.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct stored {
	char path[PATH_MAX];
};

/* Rewrites the last name of @path, which starts at @name, as its directory lists it. */
static void respell(char *path, char *name)
{
	name[-1] = '\0';
	DIR *listing = opendir(path);
	name[-1] = '/';
	if (!listing)
		return;

	for (const struct dirent *entry; (entry = readdir(listing));)
		if (strcasecmp(entry->d_name, name) == 0)
			memcpy(name, entry->d_name, strlen(name));
	closedir(listing);
}

static struct stored stored(const char *path)
{
	struct stored found;

	snprintf(found.path, sizeof(found.path), ".%s", path);
	for (char *slash = found.path + 1; slash;) {
		char *name = slash + 1;

		slash = strchr(name, '/');
		if (slash)
			*slash = '\0';
		respell(found.path, name);
		if (slash)
			*slash = '/';
	}
	return found;
}

static int result(ssize_t r)
{
	return r < 0 ? -errno : (int)r;
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	(void)connection;
	config->use_ino = config->hard_remove = 1;
	config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
	return NULL;
}

static int on_getattr(const char *path, struct stat *ret, struct fuse_file_info *file)
{
	return result(file ? fstat((int)file->fh, ret) : lstat(stored(path).path, ret));
}

static int on_readdir(const char *path, void *out, fuse_fill_dir_t fill, off_t offset,
		      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
	(void)offset, (void)file, (void)flags;
	DIR *listing = opendir(stored(path).path);
	if (!listing)
		return -errno;

	for (const struct dirent *entry; (entry = readdir(listing));)
		fill(out, entry->d_name, &(struct stat){ .st_ino = entry->d_ino }, 0, 0);
	return result(closedir(listing));
}

static int on_mkdir(const char *path, mode_t mode)
{
	return result(mkdir(stored(path).path, mode));
}

static int on_remove(const char *path)
{
	return result(remove(stored(path).path));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
	return flags ? -EINVAL : result(rename(stored(from).path, stored(to).path));
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	int fd = open(stored(path).path, file->flags | O_CLOEXEC, mode);

	file->fh = (uint64_t)fd;
	return fd < 0 ? -errno : 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
	return on_create(path, 0, file);
}

static int on_read(const char *path, char *data, size_t size, off_t at, struct fuse_file_info *file)
{
	(void)path;
	return result(pread((int)file->fh, data, size, at));
}

static int on_write(const char *path, const char *data, size_t size, off_t at,
		    struct fuse_file_info *file)
{
	(void)path;
	return result(pwrite((int)file->fh, data, size, at));
}

static int on_release(const char *path, struct fuse_file_info *file)
{
	(void)path;
	return result(close((int)file->fh));
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
	(void)file;
	return result(chmod(stored(path).path, mode));
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.init = on_init,
		.getattr = on_getattr,
		.readdir = on_readdir,
		.mkdir = on_mkdir,
		.unlink = on_remove,
		.rmdir = on_remove,
		.rename = on_rename,
		.create = on_create,
		.open = on_open,
		.read = on_read,
		.write = on_write,
		.release = on_release,
		.chmod = on_chmod,
	};
	struct fuse_args args = FUSE_ARGS_INIT(1, argv);

	struct fuse *fuse = fuse_new(&args, &operations, sizeof(operations), NULL);
	if (argc != 2 || !fuse || fuse_mount(fuse, argv[1]) != 0)
		return 1;
	_exit(fuse_loop(fuse) != 0);
}
