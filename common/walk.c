/*
 * The kernel is only ever asked for one plain name in a directory that is already open, with
 * O_NOFOLLOW. Symlinks and ".." are resolved here, as text: ".." shortens the path walked so far,
 * which is then opened again from the root.
 */
#include "common/walk.h"

#include <limits.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"

enum {
	MAX_SYMLINKS = 40,
};

static int open_plain(int dir_fd, const char *name, int flags)
{
	struct stat status;

	int fd = openat(dir_fd, name, flags | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (fd >= 0)
		return fd;

	int r = negative_errno();
	if (r == -ENOTDIR && fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISLNK(status.st_mode))
		return -ELOOP;
	return r;
}

static int open_by_components(int root_fd, const char *path, int flags)
{
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_close_ int fd = -1;

	if (path[0] == '/')
		return -EXDEV;
	if (strv_split(&names, path, '/') < 0)
		return -ENOMEM;
	if (strv_contains(&names, ".."))
		return -EXDEV;

	for (size_t i = 0; i < names.count; i++) {
		int next = open_plain(i == 0 ? root_fd : fd, names.items[i],
				      i + 1 == names.count ? flags : O_LOOKUP);
		if (next < 0)
			return next;
		closep(&fd);
		fd = next;
	}
	return take_fd(&fd);
}

static int open_piece(int root_fd, const char *path, int flags)
{
	int fd = open_beneath_native(root_fd, path, flags);

	return fd == -ENOSYS ? open_by_components(root_fd, path, flags) : fd;
}

int open_beneath(int root_fd, const char *path, int flags)
{
	_cleanup_close_ int above = -1;

	/* A long path is opened in pieces that the kernel can take. */
	for (const char *cut;
	     strnlen(path, PATH_MAX) == PATH_MAX && (cut = strchr(path + PATH_MAX / 2, '/'));
	     path = cut + strspn(cut, "/")) {
		_cleanup_free_ char *piece = strndup(path, (size_t)(cut - path));

		root_fd = piece ? open_piece(root_fd, piece, O_LOOKUP) : -ENOMEM;
		if (root_fd < 0)
			return root_fd;
		closep(&above);
		above = root_fd;
	}
	return open_piece(root_fd, *path ? path : ".", flags);
}

struct path_walk {
	int root_fd;
	const char *root_path;
	const struct graft *grafts;
	int fd;		    /* the directory reached */
	struct buffer done; /* its path from the root */
	char *text;	    /* owns @rest */
	char *rest;	    /* what is still to walk */
	unsigned symlinks;
};

static void walk_clear(struct path_walk *walk)
{
	closep(&walk->fd);
	buffer_clear(&walk->done);
	free(walk->text);
}

/* The innermost graft that holds the path walked so far, or else the root. */
static struct graft find_graft(const struct path_walk *walk)
{
	struct graft found = { "", walk->root_fd };

	for (const struct graft *graft = walk->grafts; graft && graft->path; graft++)
		if (walk->done.size > 0 && path_below(walk->done.data, graft->path) &&
		    path_below(graft->path, found.path))
			found = *graft;
	return found;
}

static int reopen(struct path_walk *walk, size_t length)
{
	buffer_truncate(&walk->done, length);
	closep(&walk->fd);

	struct graft graft = find_graft(walk);
	walk->fd = open_beneath(
		graft.fd, length > 0 ? path_below(walk->done.data, graft.path) : ".", O_LOOKUP);
	return walk->fd < 0 ? walk->fd : 0;
}

/* Puts @path before what is still to walk. */
static int push(struct path_walk *walk, const char *path)
{
	bool absolute = path[0] == '/';

	if (absolute) {
		path = walk->root_path ? path_below(path, walk->root_path) : NULL;
		if (!path)
			return -EXDEV;
	}

	char *text = path_join(path, walk->rest ? walk->rest : "");
	if (!text)
		return -ENOMEM;
	free(walk->text);
	walk->text = walk->rest = text;
	return absolute || walk->fd < 0 ? reopen(walk, 0) : 0;
}

static int go_up(struct path_walk *walk)
{
	if (walk->done.size == 0)
		return -EXDEV;

	const char *slash = strrchr(walk->done.data, '/');
	return reopen(walk, slash ? (size_t)(slash - walk->done.data) : 0);
}

static int go_down(struct path_walk *walk, const char *name, unsigned flags)
{
	if (path_append(&walk->done, name) < 0)
		return -ENOMEM;
	if (streq(find_graft(walk).path, walk->done.data))
		return reopen(walk, walk->done.size);

	int fd = open_plain(walk->fd, name, O_LOOKUP);

	/* Nothing is made on the way to a "..", which may yet lead out. */
	if (fd == -ENOENT && (flags & WALK_MAKE_PARENTS) && !text_after(walk->rest, "../") &&
	    !strstr(walk->rest, "/../")) {
		if (mkdirat(walk->fd, name, 0777) < 0 && errno != EEXIST)
			return negative_errno();
		fd = open_plain(walk->fd, name, O_LOOKUP);
	}
	if (fd < 0)
		return fd;

	closep(&walk->fd);
	walk->fd = fd;
	return 0;
}

/* Returns 1 if @name was a symlink, which is then the next thing to walk. */
static int follow(struct path_walk *walk, const char *name)
{
	_cleanup_free_ char *target = NULL;

	int r = read_link_at(walk->fd, name, &target);
	if (r < 0)
		return r == -EINVAL || r == -ENOENT ? 0 : r;
	if (++walk->symlinks > MAX_SYMLINKS)
		return -ELOOP;

	r = push(walk, target);
	return r < 0 ? r : 1;
}

/* Walks up to the last name, and sets *@ret_name to it unless the path ends in a directory. */
static int walk_to_last(struct path_walk *walk, unsigned flags, const char **ret_name)
{
	while (*walk->rest) {
		char *name = walk->rest;
		size_t size = strcspn(name, "/");
		bool last = name[size] == '\0';
		int r = 0;

		name[size] = '\0';
		walk->rest += size + !last;

		if (streq(name, "..")) {
			r = go_up(walk);
		} else if (size > 0 && !streq(name, ".") && (r = follow(walk, name)) == 0) {
			if (last) {
				*ret_name = name;
				return 0;
			}
			r = go_down(walk, name, flags);
		}
		if (r < 0)
			return r;
	}
	return 0;
}

int walk_beneath(int root_fd, const char *root_path, const char *path, unsigned flags,
		 int *ret_dir_fd, char **ret_name, char **ret_path)
{
	return walk_grafted(root_fd, root_path, NULL, path, flags, ret_dir_fd, ret_name, ret_path);
}

int walk_grafted(int root_fd, const char *root_path, const struct graft *grafts, const char *path,
		 unsigned flags, int *ret_dir_fd, char **ret_name, char **ret_path)
{
	_cleanup_(walk_clear) struct path_walk walk = { root_fd, root_path, grafts, .fd = -1 };
	const char *last = NULL;

	int r = push(&walk, path);
	if (r >= 0)
		r = walk_to_last(&walk, flags, &last);
	if (r < 0)
		return r;

	if (last)
		path_append(&walk.done, last);
	_cleanup_free_ char *name = strdup(last ? last : ".");
	_cleanup_free_ char *resolved = buffer_take(&walk.done);
	if (!name || !resolved)
		return -ENOMEM;

	*ret_dir_fd = take_fd(&walk.fd);
	*ret_name = TAKE_PTR(name);
	if (ret_path)
		*ret_path = TAKE_PTR(resolved);
	return 0;
}
