/*
 * Removing the mount points that commands leave in a lasting home.
 *
 * Before one is made, a note of it is written in STATE_MOUNT_POINTS: a file that holds its path
 * from the state directory. Each command that mounts there holds a shared lock on the note, since
 * removing a mount point would detach that command's mount. Whoever finds a note unlocked removes
 * the mount point, unless something has been put into it. So a crash only delays that.
 */
#include <sys/file.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/helpers/supervisor/supervisor.h"

#define STATE_MOUNT_POINTS "mount-points"

enum {
	LONGEST_NOTE = 64 << 10,
};

/* The notes, which one supervisor at a time may look at. */
struct mount_point_notes {
	int state_fd;
	int dir_fd;
	struct strv names;
	struct strv paths; /* one for each name */
};

static void notes_clear(struct mount_point_notes *notes)
{
	closep(&notes->state_fd);
	closep(&notes->dir_fd);
	strv_clear(&notes->names);
	strv_clear(&notes->paths);
}

static bool has_lasting_home(const struct sandbox_spec *spec)
{
	return spec->home_dir && !path_below(spec->home_dir, spec->dir);
}

static int notes_open(const struct sandbox_spec *spec, struct mount_point_notes *out)
{
	int r = out->state_fd = open_directory_at(AT_FDCWD, spec->state_dir);
	if (r >= 0)
		r = out->dir_fd = ensure_directory_at(out->state_fd, STATE_MOUNT_POINTS, 0700);
	if (r >= 0)
		r = flock(out->dir_fd, LOCK_EX) < 0 ? negative_errno()
						    : list_names_at(out->dir_fd, ".", &out->names);

	for (size_t i = 0; r >= 0 && i < out->names.count; i++) {
		_cleanup_buffer_ struct buffer path = { 0 };

		r = read_file_at(out->dir_fd, out->names.items[i], LONGEST_NOTE, &path);
		if (r >= 0)
			r = strv_add(&out->paths, path.data ? path.data : "");
	}
	return r;
}

static int open_parent(const struct mount_point_notes *notes, const char *path)
{
	_cleanup_free_ char *parent = path_dirname(path);

	return parent ? open_beneath(notes->state_fd, parent, O_LOOKUP) : -ENOMEM;
}

static void remove_if_empty(const struct mount_point_notes *notes, const char *path)
{
	_cleanup_close_ int parent = open_parent(notes, path);
	const char *name = path_basename(path);
	struct stat status;

	if (parent < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	if (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size == 0))
		unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}

/* The path of a note that is removed becomes "". */
static void remove_unused(struct mount_point_notes *notes)
{
	_cleanup_strv_ struct strv unused = { 0 };

	for (size_t i = 0; i < notes->names.count; i++) {
		_cleanup_close_ int fd =
			openat(notes->dir_fd, notes->names.items[i], O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			strv_add(&unused, notes->paths.items[i]);
	}

	/* Backwards, so that a directory comes after what it holds. */
	strv_sort(&unused);
	for (size_t i = unused.count; i-- > 0;) {
		if (text_after(unused.items[i], STATE_HOMES "/"))
			remove_if_empty(notes, unused.items[i]);
		for (size_t n = 0; n < notes->names.count; n++)
			if (streq(notes->paths.items[n], unused.items[i]) &&
			    unlinkat(notes->dir_fd, notes->names.items[n], 0) == 0)
				notes->paths.items[n][0] = '\0';
	}
}

/* Returns the index of the note of @path, or -EEXIST if that is the home's own and needs none. */
static int find_or_add_note(struct mount_point_notes *notes, const char *path, const char *token)
{
	struct stat status;

	for (size_t i = 0; i < notes->paths.count; i++)
		if (streq(notes->paths.items[i], path))
			return (int)i;

	_cleanup_close_ int parent = open_parent(notes, path);
	if (parent >= 0 && fstatat(parent, path_basename(path), &status, AT_SYMLINK_NOFOLLOW) == 0)
		return -EEXIST;

	size_t index = notes->names.count;
	if (strv_addf(&notes->names, "%s-%zu", token, index) < 0 ||
	    strv_add(&notes->paths, path) < 0)
		return -ENOMEM;

	int r = write_file_at(notes->dir_fd, notes->names.items[index], path, strlen(path), 0600,
			      0);
	return r < 0 ? r : (int)index;
}

static int hold(struct mount_points *held, struct mount_point_notes *notes, const char *path,
		const char *token)
{
	int index = find_or_add_note(notes, path, token);
	if (index < 0)
		return index == -EEXIST ? 0 : index;
	if (array_grow(&held->notes, held->count, sizeof(int)) < 0)
		return -ENOMEM;

	int fd = openat(notes->dir_fd, notes->names.items[index], O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();
	held->notes[held->count++] = fd;
	return flock(fd, LOCK_SH) < 0 ? negative_errno() : 0;
}

/* Lists, from the state directory, each path in the home that the mounts need. */
static void list_needed(const struct launch *launch, struct strv *out)
{
	const char *home = path_below(launch->spec->home_dir, launch->spec->state_dir);

	for (size_t i = 0; i < launch->mounts.count; i++) {
		const struct mount_entry *entry = &launch->mounts.entries[i];
		const struct mount_entry *parent = mount_list_parent(&launch->mounts, entry);

		if (!parent || parent->kind != MOUNT_WRITE ||
		    !streq(parent->source, launch->spec->home_dir))
			continue;

		const char *inner = path_below(entry->dest, parent->dest);
		for (size_t end = 1; end <= strlen(inner); end++)
			if (inner[end] == '/' || inner[end] == '\0')
				strv_addf(out, "%s/%.*s", home, (int)end, inner);
	}
}

int mount_points_hold(struct mount_points *held, const struct launch *launch, struct sbx_error *err)
{
	_cleanup_(notes_clear) struct mount_point_notes notes = { .state_fd = -1, .dir_fd = -1 };
	_cleanup_strv_ struct strv needed = { 0 };
	uint64_t number = 0;

	if (!has_lasting_home(launch->spec))
		return 0;

	list_needed(launch, &needed);
	int r = random_bytes(&number, sizeof(number));
	_cleanup_free_ char *token = text_format("%016llx", (unsigned long long)number);
	if (r >= 0)
		r = needed.failed || !token ? -ENOMEM : notes_open(launch->spec, &notes);
	if (r >= 0)
		remove_unused(&notes);
	for (size_t i = 0; r >= 0 && i < needed.count; i++)
		r = hold(held, &notes, needed.items[i], token);
	return r < 0 ? error_errno(err, r, "cannot note the mount points in '%s'",
				   launch->spec->home_dir)
		     : 0;
}

static void make_mount_point(const struct mount_entry *parent, const struct mount_entry *entry)
{
	_cleanup_close_ int root = open_directory_at(AT_FDCWD, parent->source), dir = -1;
	_cleanup_free_ char *name = NULL;
	struct stat source;

	if (root < 0 || walk_beneath(root, NULL, path_below(entry->dest, parent->dest),
				     WALK_MAKE_PARENTS, &dir, &name, NULL) < 0)
		return;
	if (entry->kind == MOUNT_TEXT ||
	    (entry->source && stat(entry->source, &source) == 0 && !S_ISDIR(source.st_mode)))
		mknodat(dir, name, S_IFREG | 0644, 0);
	else
		mkdirat(dir, name, 0755);
}

void mount_points_make(const struct launch *launch)
{
	for (size_t i = 0; i < launch->mounts.count; i++) {
		const struct mount_entry *entry = &launch->mounts.entries[i];
		const struct mount_entry *parent = mount_list_parent(&launch->mounts, entry);

		if (parent && mount_is_private(parent, launch->spec->state_dir) &&
		    entry->kind != MOUNT_SYMLINK)
			make_mount_point(parent, entry);
	}
}

void mount_points_release(struct mount_points *held, const struct launch *launch)
{
	_cleanup_(notes_clear) struct mount_point_notes notes = { .state_fd = -1, .dir_fd = -1 };
	bool any = held->count > 0;

	while (held->count > 0)
		close(held->notes[--held->count]);
	free(TAKE_PTR(held->notes));
	if (any && notes_open(launch->spec, &notes) >= 0)
		remove_unused(&notes);
}
