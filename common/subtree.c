/*
 * The walk keeps one directory open, and the unvisited names of each level in memory. It returns to
 * a parent through "..", and checks that this is still the directory that it came from, so a
 * rename meanwhile cannot lead it out of the tree.
 */
#include "common/subtree.h"

#include "common/file.h"
#include "common/platform.h"

struct subtree_level {
	const char *name;
	struct stat status;
	struct strv entries;
	size_t next;
};

enum {
	DESCEND = 1,
};

struct subtree_visitor {
	/* Returns DESCEND to go into the directory @name. */
	int (*visit)(void *context, int dir_fd, const char *name);
	/* Called for such a directory after its entries. May be NULL. */
	int (*leave)(void *context, int dir_fd, const char *name, const struct stat *status);
	/* Whether a directory is made accessible to its owner before it is entered. */
	bool force;
	void *context;
};

struct subtree_walk {
	int fd;
	struct subtree_level *levels;
	size_t depth;
};

static void walk_clear(struct subtree_walk *walk)
{
	while (walk->depth > 0)
		strv_clear(&walk->levels[--walk->depth].entries);
	free(walk->levels);
	closep(&walk->fd);
}

static int descend(struct subtree_walk *walk, int dir_fd, const char *name, bool force)
{
	struct subtree_level level = { .name = name };

	if (fstatat(dir_fd, name, &level.status, AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	if (force && (level.status.st_mode & S_IRWXU) != S_IRWXU)
		chmod_directory_at(dir_fd, name, (level.status.st_mode & 07777) | S_IRWXU);

	_cleanup_close_ int fd = open_directory_at(dir_fd, name);
	if (fd < 0)
		return fd;

	int r = list_names_at(fd, ".", &level.entries);
	if (r >= 0)
		r = array_grow(&walk->levels, walk->depth, sizeof(level));
	if (r < 0) {
		strv_clear(&level.entries);
		return r;
	}

	walk->levels[walk->depth++] = level;
	closep(&walk->fd);
	walk->fd = take_fd(&fd);
	return 0;
}

static int ascend(struct subtree_walk *walk)
{
	struct stat status;

	strv_clear(&walk->levels[--walk->depth].entries);
	if (walk->depth == 0)
		return 0;

	_cleanup_close_ int fd = open_directory_at(walk->fd, "..");
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return negative_errno();

	const struct stat *expected = &walk->levels[walk->depth - 1].status;
	if (status.st_dev != expected->st_dev || status.st_ino != expected->st_ino)
		return -ESTALE;

	closep(&walk->fd);
	walk->fd = take_fd(&fd);
	return 0;
}

static int step(struct subtree_walk *walk, int dir_fd, const char *name,
		const struct subtree_visitor *visitor)
{
	int r = visitor->visit(visitor->context, dir_fd, name);
	if (r != DESCEND)
		return r;

	r = descend(walk, dir_fd, name, visitor->force);
	return visitor->force || r == -ENOMEM ? r : 0;
}

static int walk_subtree(int top_fd, const char *name, const struct subtree_visitor *visitor)
{
	_cleanup_(walk_clear) struct subtree_walk walk = { .fd = -1 };

	int r = step(&walk, top_fd, name, visitor);
	while (r >= 0 && walk.depth > 0) {
		struct subtree_level *level = &walk.levels[walk.depth - 1];

		if (level->next < level->entries.count) {
			r = step(&walk, walk.fd, level->entries.items[level->next++], visitor);
			continue;
		}

		r = ascend(&walk);
		if (r >= 0 && visitor->leave)
			r = visitor->leave(visitor->context, walk.depth > 0 ? walk.fd : top_fd,
					   level->name, &level->status);
	}
	return r;
}

struct removal {
	const struct reporter *reporter;
	uint64_t count;
};

static int remove_entry(void *context, int dir_fd, const char *name)
{
	struct removal *removal = context;

	if (++removal->count % 1024 == 0)
		report_progress(removal->reporter, "removing files", removal->count, 0);

	if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR && errno != EPERM)
		return negative_errno();

	/* A mount point answers EBUSY, and so is never entered. */
	if (unlinkat(dir_fd, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
		return 0;
	return errno == ENOTEMPTY || errno == EEXIST ? DESCEND : negative_errno();
}

static int remove_emptied(void *context, int dir_fd, const char *name, const struct stat *status)
{
	(void)context, (void)status;
	return unlinkat(dir_fd, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : negative_errno();
}

int subtree_remove(int dir_fd, const char *name, const struct reporter *reporter)
{
	struct removal removal = { .reporter = reporter };
	const struct subtree_visitor visitor = { remove_entry, remove_emptied, true, &removal };
	int r, tries = 8;

	/* These errors mean that another process is changing the tree, or removing it too. */
	do
		r = walk_subtree(dir_fd, name, &visitor);
	while ((r == -ENOENT || r == -ESTALE || r == -ENOTEMPTY || r == -ENOTDIR) && --tries > 0);
	return r;
}

struct measure {
	uint64_t bytes;
	dev_t device;
	bool started;
};

static int measure_entry(void *context, int dir_fd, const char *name)
{
	struct measure *measure = context;
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (!measure->started)
		measure->device = status.st_dev;
	measure->started = true;

	bool directory = S_ISDIR(status.st_mode);
	if (directory && status.st_dev != measure->device)
		return 0;

	/* A hard-linked file's size is divided among its names. */
	nlink_t sharers = directory || status.st_nlink == 0 ? 1 : status.st_nlink;
	measure->bytes += (uint64_t)status.st_blocks * 512 / sharers;
	return directory ? DESCEND : 0;
}

int subtree_size(int dir_fd, const char *name, uint64_t *bytes)
{
	struct measure measure = { 0 };

	int r = walk_subtree(dir_fd, name,
			     &(struct subtree_visitor){ measure_entry, NULL, false, &measure });
	*bytes += measure.bytes;
	return r == -ENOMEM ? r : 0;
}

struct copy {
	int fd; /* where the present entry goes */
	size_t depth;
	const char *top_name;
};

static int copy_attributes(int dir_fd, const char *name, const struct stat *status)
{
	const struct timespec times[] = { status->st_atim, status->st_mtim };

	if (!S_ISLNK(status->st_mode) && fchmodat(dir_fd, name, status->st_mode & 01777, 0) < 0)
		return negative_errno();
	return utimensat(dir_fd, name, times, AT_SYMLINK_NOFOLLOW) < 0 ? negative_errno() : 0;
}

static int copy_file(int dir_fd, const char *name, mode_t mode, int to_dir_fd)
{
	const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

	_cleanup_close_ int from = openat(dir_fd, name, flags);
	if (from < 0 && errno == EACCES &&
	    fchmodat(dir_fd, name, S_IRUSR, AT_SYMLINK_NOFOLLOW) == 0) {
		from = openat(dir_fd, name, flags);
		if (fchmodat(dir_fd, name, mode & 07777, AT_SYMLINK_NOFOLLOW) < 0)
			return negative_errno();
	}
	if (from < 0)
		return negative_errno();

	_cleanup_close_ int to =
		openat(to_dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int r = to < 0 ? negative_errno() : copy_contents(from, to);
	return r < 0 || !(mode & S_IRUSR) ? r : copy_user_attributes(from, to);
}

static int copy_link(int dir_fd, const char *name, int to_dir_fd)
{
	_cleanup_free_ char *target = NULL;

	int r = read_link_at(dir_fd, name, &target);
	if (r < 0)
		return r;
	return symlinkat(target, to_dir_fd, name) < 0 ? negative_errno() : 0;
}

static int enter_destination(struct copy *copy, const char *name)
{
	int fd = open_directory_at(copy->fd, name);

	closep(&copy->fd);
	copy->fd = fd;
	return fd;
}

static int copy_entry(void *context, int dir_fd, const char *name)
{
	struct copy *copy = context;
	struct stat status;
	int r;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT && copy->depth > 0 ? 0 : negative_errno();

	if (S_ISDIR(status.st_mode)) {
		const char *to_name = copy->depth++ == 0 ? copy->top_name : name;

		r = mkdirat(copy->fd, to_name, 0700) < 0 ? negative_errno()
							 : enter_destination(copy, to_name);
		return r < 0 ? r : DESCEND;
	}

	if (copy->depth == 0)
		return -ENOTDIR;
	if (S_ISREG(status.st_mode))
		r = copy_file(dir_fd, name, status.st_mode, copy->fd);
	else if (S_ISLNK(status.st_mode))
		r = copy_link(dir_fd, name, copy->fd);
	else if (S_ISFIFO(status.st_mode))
		r = mkfifoat(copy->fd, name, 0600) < 0 ? negative_errno() : 0;
	else if (S_ISCHR(status.st_mode) && status.st_rdev == 0)
		return mknodat(copy->fd, name, S_IFCHR, 0) < 0 ? negative_errno() : 0;
	else
		return 0;
	if (r == -ENOENT)
		return 0;
	return r < 0 ? r : copy_attributes(copy->fd, name, &status);
}

static int finish_copy(void *context, int dir_fd, const char *name, const struct stat *status)
{
	struct copy *copy = context;

	_cleanup_close_ int from = open_directory_at(dir_fd, name);
	int r = from < 0 ? from : copy_user_attributes(from, copy->fd);
	if ((status->st_mode & S_IRWXU) != S_IRWXU)
		chmod_directory_at(dir_fd, name, status->st_mode & 07777);

	if (r >= 0)
		r = enter_destination(copy, "..");
	if (r < 0)
		return r;
	return copy_attributes(copy->fd, --copy->depth == 0 ? copy->top_name : name, status);
}

int subtree_copy(int dir_fd, const char *name, int to_dir_fd, const char *to_name)
{
	struct copy copy = { .fd = open_directory_at(to_dir_fd, "."), .top_name = to_name };

	if (copy.fd < 0)
		return copy.fd;

	int r = walk_subtree(dir_fd, name,
			     &(struct subtree_visitor){ copy_entry, finish_copy, true, &copy });
	closep(&copy.fd);
	return r;
}
