/* Extended attributes, and watching with inotify. */
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/xattr.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "tools/files/files.h"

enum {
	EVENTS_BYTES = 64 << 10,
	WATCHED = IN_CREATE | IN_MOVED_TO | IN_MODIFY | IN_DELETE | IN_MOVED_FROM | IN_ATTRIB,
};

ssize_t attributes_list(const char *path, char *names, size_t size)
{
	return llistxattr(path, names, size);
}

ssize_t attribute_get(const char *path, const char *name, void *value, size_t size)
{
	return lgetxattr(path, name, value, size);
}

int attribute_set(const char *path, const char *name, const char *value)
{
	return lsetxattr(path, name, value, strlen(value), 0);
}

int attribute_remove(const char *path, const char *name)
{
	return lremovexattr(path, name);
}

struct watch {
	const char *root;
	bool recursive, with_entries;
	int fd;
	/* By watch descriptor, which the kernel counts up: the path from @root, or NULL. */
	char **directories;
	size_t directory_count;
	struct owner_names names;
	struct buffer lines;
};

static void watch_clear(struct watch *watch)
{
	for (size_t i = 0; i < watch->directory_count; i++)
		free(watch->directories[i]);
	free(watch->directories);
	closep(&watch->fd);
	owner_names_clear(&watch->names);
	buffer_clear(&watch->lines);
}

static const char *type_of(uint32_t mask)
{
	if (mask & (IN_CREATE | IN_MOVED_TO))
		return "CREATE";
	if (mask & (IN_DELETE | IN_MOVED_FROM))
		return mask & IN_DELETE ? "REMOVE" : "RENAME";
	return mask & IN_MODIFY ? "WRITE" : "CHMOD";
}

static void append_event(struct watch *watch, const char *name, uint32_t mask)
{
	_cleanup_free_ char *path = path_join(watch->root, name);
	struct buffer *lines = &watch->lines;

	buffer_printf(lines, "{\"type\":\"EVENT_TYPE_%s\",\"name\":", type_of(mask));
	append_string(lines, name);
	if (watch->with_entries && path && !(mask & (IN_DELETE | IN_MOVED_FROM))) {
		size_t before = lines->size;

		buffer_append_string(lines, ",\"entry\":");
		if (append_entry(lines, path, &watch->names) < 0)
			buffer_truncate(lines, before);
	}
	buffer_append_string(lines, "}\n");
}

static int remember(struct watch *watch, size_t descriptor, const char *name)
{
	while (watch->directory_count <= descriptor) {
		if (array_grow(&watch->directories, watch->directory_count, sizeof(char *)) < 0)
			return -ENOMEM;
		watch->directories[watch->directory_count++] = NULL;
	}
	return text_replace(&watch->directories[descriptor], name);
}

/* What was put in a directory that @is_new before its watch began is reported as created. */
static int add_directory(struct watch *watch, const char *name, bool is_new)
{
	_cleanup_free_ char *path = path_join(watch->root, name);
	_cleanup_strv_ struct strv children = { 0 };
	uint32_t mask = WATCHED | IN_ONLYDIR | IN_EXCL_UNLINK | (*name ? IN_DONT_FOLLOW : 0);

	int r = path ? inotify_add_watch(watch->fd, path, mask) : -1;
	if (r < 0)
		return *name && errno != ENOSPC && errno != ENOMEM ? 0 : negative_errno();

	r = remember(watch, (size_t)r, name);
	if (r < 0 || !watch->recursive)
		return r;

	_cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0 && list_names_at(fd, ".", &children) == -ENOMEM)
		return -ENOMEM;
	closep(&fd);

	for (size_t i = 0; r >= 0 && i < children.count; i++) {
		_cleanup_free_ char *child = path_join(name, children.items[i]);

		if (child && is_new)
			append_event(watch, child, IN_CREATE);
		r = child ? add_directory(watch, child, is_new) : -ENOMEM;
	}
	return r;
}

static void drop_directories(struct watch *watch, const char *name)
{
	for (size_t i = 0; i < watch->directory_count; i++) {
		if (watch->directories[i] && path_below(watch->directories[i], name)) {
			inotify_rm_watch(watch->fd, (int)i);
			free(TAKE_PTR(watch->directories[i]));
		}
	}
}

static int handle(struct watch *watch, const struct inotify_event *event, struct sbx_error *err)
{
	if (event->mask & IN_Q_OVERFLOW)
		return error_set(err, -EAGAIN,
				 "events were lost, since they came faster than they were taken");

	char **directory = &watch->directories[event->wd];
	if (*directory && !**directory && event->mask & IN_IGNORED)
		return error_set(err, -ENOENT, "'%s' was removed", watch->root);
	if (event->mask & IN_IGNORED)
		free(TAKE_PTR(*directory));
	if (!*directory || event->len == 0)
		return 0;

	_cleanup_free_ char *name = path_join(*directory, event->name);
	if (!name)
		return error_oom(err);
	append_event(watch, name, event->mask);
	if (!watch->recursive || !(event->mask & IN_ISDIR))
		return 0;

	if (event->mask & IN_MOVED_FROM)
		drop_directories(watch, name);

	int r = event->mask & (IN_CREATE | IN_MOVED_TO)
			? add_directory(watch, name, event->mask & IN_CREATE)
			: 0;
	return r < 0 ? error_errno(err, r, "cannot watch '%s'", name) : 0;
}

static int handle_next_events(struct watch *watch, struct sbx_error *err)
{
	_Alignas(struct inotify_event) char events[EVENTS_BYTES];
	int r = 0;

	ssize_t size = read(watch->fd, events, sizeof(events));
	if (size < 0 && errno != EINTR)
		return error_errno(err, negative_errno(), "cannot watch '%s'", watch->root);

	for (ssize_t at = 0; r >= 0 && at < size;) {
		const struct inotify_event *event = (const void *)(events + at);

		r = handle(watch, event, err);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return r;
}

int watch_directory(const char *path, bool recursive, bool with_entries, struct sbx_error *err)
{
	_cleanup_(watch_clear) struct watch watch = { path, recursive, with_entries,
						      .fd = inotify_init1(IN_CLOEXEC) };

	int r = watch.fd < 0 ? negative_errno() : add_directory(&watch, "", false);
	if (r == -ENOSPC || r == -EMFILE)
		return error_set(err, -EAGAIN,
				 "cannot watch '%s': the system's limits are reached; raise "
				 "fs.inotify.max_user_watches and max_user_instances",
				 path);
	if (r < 0)
		return error_errno(err, r, "cannot watch '%s'", path);

	buffer_append_string(&watch.lines, "\n");
	while (r >= 0 && (r = print(&watch.lines, err)) >= 0)
		r = handle_next_events(&watch, err);
	print(&watch.lines, NULL);
	return r;
}
