#include "fs/layer/directory_cursor.h"

#include <string.h>
#include <sys/stat.h>

#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/walk.h"
#include "fs/layer/watch.h"

enum {
	/* The kernel walks this many names in about the time that the cursor takes for one. */
	WALK_MAX = 64,
};

struct directory_cursor {
	int root_fd;
	int fd; /* of @path; -1 at the root */
	int watch_fd;
	struct buffer path;
	int *watches; /* one for each name in @path */
	size_t depth;
};

struct directory_cursor *directory_cursor_new(int root_fd)
{
	struct directory_cursor *cursor = malloc(sizeof(*cursor));

	if (cursor)
		*cursor = (struct directory_cursor){ root_fd, .fd = -1, .watch_fd = -1 };
	return cursor;
}

/* It keeps @watch_fd open, since closing that takes milliseconds. */
static void go_to_root(struct directory_cursor *cursor)
{
	closep(&cursor->fd);
	buffer_clear(&cursor->path);
	while (cursor->depth > 0)
		watch_remove(cursor->watch_fd, cursor->watches[--cursor->depth]);
}

void directory_cursor_free(struct directory_cursor *cursor)
{
	if (!cursor)
		return;
	closep(&cursor->fd);
	closep(&cursor->watch_fd);
	buffer_clear(&cursor->path);
	free(cursor->watches);
	free(cursor);
}

static int present_fd(const struct directory_cursor *cursor)
{
	return cursor->depth > 0 ? cursor->fd : cursor->root_fd;
}

/* What follows the cursor's own path in @path, which lies below it. */
static const char *rest_of(const struct directory_cursor *cursor, const char *path)
{
	return path + cursor->path.size + (cursor->depth > 0);
}

static size_t count_slashes(const char *path, size_t limit)
{
	size_t count = 0;

	for (; count < limit && (path = strchr(path, '/')); path++)
		count++;
	return count;
}

static bool is_long(const char *path)
{
	return count_slashes(path, WALK_MAX) == WALK_MAX;
}

static bool leads_to(int dir_fd, const char *name, int fd)
{
	struct stat named, held;

	return fstatat(dir_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(fd, &held) == 0 &&
	       named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

/* To the first directory of @rest. False if the cursor stays where it is. */
static bool step_down(struct directory_cursor *cursor, const char *rest)
{
	_cleanup_free_ char *name = strndup(rest, strcspn(rest, "/"));
	_cleanup_close_ int fd = name ? open_beneath(present_fd(cursor), name, O_LOOKUP) : -ENOMEM;

	if (fd >= 0 && cursor->watch_fd < 0)
		cursor->watch_fd = watch_open();
	if (fd < 0 || cursor->watch_fd < 0 ||
	    array_grow(&cursor->watches, cursor->depth, sizeof(int)) < 0)
		return false;

	int watch = watch_add_moves(cursor->watch_fd, fd);
	if (watch < 0)
		return false;
	/* A move before the start of the watch has no report. */
	if (!leads_to(present_fd(cursor), name, fd) || path_append(&cursor->path, name) < 0) {
		watch_remove(cursor->watch_fd, watch);
		go_to_root(cursor);
		return false;
	}
	closep(&cursor->fd);
	cursor->fd = take_fd(&fd);
	cursor->watches[cursor->depth++] = watch;
	return true;
}

/* Until its path has at most @size bytes. Ask has_moved() whether ".." led back the same way. */
static void go_up(struct directory_cursor *cursor, size_t size)
{
	while (cursor->path.size > size) {
		int fd = cursor->depth > 1 ? openat(cursor->fd, "..", O_LOOKUP | O_CLOEXEC) : -1;
		if (fd < 0) {
			go_to_root(cursor);
			return;
		}
		close(cursor->fd);
		cursor->fd = fd;
		watch_remove(cursor->watch_fd, cursor->watches[--cursor->depth]);
		buffer_truncate(&cursor->path,
				(size_t)(strrchr(cursor->path.data, '/') - cursor->path.data));
	}
}

static void note_move(void *moved, const struct watch_event *event)
{
	if (event->kind != WATCH_ENDED)
		*(bool *)moved = true;
}

static bool has_moved(const struct directory_cursor *cursor)
{
	bool moved = false;

	return cursor->depth > 0 && (watch_drain(cursor->watch_fd, note_move, &moved) < 0 || moved);
}

/* The removal of a directory that is held open has no report. */
static bool was_removed(const struct directory_cursor *cursor)
{
	if (cursor->depth == 0)
		return false;

	_cleanup_free_ char *name = path_join("..", path_basename(cursor->path.data));
	return !name || !leads_to(cursor->fd, name, cursor->fd);
}

/*
 * Steps down towards @path: once, and once more for each WALK_MAX names that are left. So scattered
 * paths cost little more than without a cursor, and a run of nearby paths soon brings it close.
 */
static void approach(struct directory_cursor *cursor, const char *path)
{
	if (!is_long(rest_of(cursor, path)) || !step_down(cursor, rest_of(cursor, path)))
		return;

	size_t steps = count_slashes(rest_of(cursor, path), SIZE_MAX) / WALK_MAX;
	while (steps > 0 && step_down(cursor, rest_of(cursor, path)))
		steps--;
}

int directory_cursor_open(struct directory_cursor *cursor, const char *path, int flags)
{
	if (!is_long(path))
		return open_beneath(cursor->root_fd, path, flags);

	size_t shared = path_shared_parent(path, cursor->path.data, cursor->path.size);

	/* It does not leave its place for a distant path that is missing. */
	if (shared < cursor->path.size &&
	    (is_long(cursor->path.data + shared) || is_long(path + shared))) {
		int fd = open_beneath(cursor->root_fd, path, flags);
		if (fd >= 0)
			go_up(cursor, shared);
		return fd;
	}

	go_up(cursor, shared);
	approach(cursor, path);
	int fd = open_beneath(present_fd(cursor), rest_of(cursor, path), flags);
	if (!has_moved(cursor) && (fd >= 0 || !was_removed(cursor)))
		return fd;

	closep(&fd);
	go_to_root(cursor);
	return open_beneath(cursor->root_fd, path, flags);
}
