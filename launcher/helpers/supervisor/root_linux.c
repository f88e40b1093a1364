/*
 * Builds a command's root from its list of mounts. Another command of the same sandbox may be at
 * work in the home, /tmp or the workspace meanwhile, so every destination is reached one name at a
 * time, through descriptors, and never through a symlink.
 */
#include "launcher/helpers/supervisor/root_linux.h"

#include <inttypes.h>

#include <stdio.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/helpers/supervisor/mount_api_linux.h"
#include "launcher/plan/provider/show.h"

#define WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define READ_ONLY (WRITABLE | MOUNT_ATTR_RDONLY)
/* On a read-only mount a device can be written, but its node cannot be changed. */
#define DEVICE (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)

/* Where made-up files lie, to be mounted over the host's. */
#define TEXT_DIR "/run/sbx/text"

static const char *const scaffold_options[] = { "mode", "755", "size", "64m", NULL };

struct assembly {
	const struct launch *launch;
	int root;
	int workspace;	/* a detached copy of the FUSE mount */
	int *scaffolds; /* the file systems that we fill, and make read-only at the end */
	size_t scaffold_count;
	unsigned text_count;
};

/* What may be done to the directory that is to hold a destination. */
enum ground {
	GROUND_SCAFFOLD,
	GROUND_PRIVATE, /* the sandbox's own: we create there, and move aside what is in the way */
	GROUND_FIXED,	/* the host's, or the workspace: the destination must be there */
};

static int move_aside(int dir_fd, const char *name)
{
	uint32_t token;

	int r = random_bytes(&token, sizeof(token));
	if (r < 0)
		return r;

	_cleanup_free_ char *aside = text_format("%.200s.displaced-%08" PRIx32, name, token);
	if (!aside)
		return -ENOMEM;
	return renameat(dir_fd, name, dir_fd, aside) < 0 ? negative_errno() : 0;
}

/* Sees to it that @name is a directory, or else something that a file can be mounted on. */
static int ensure(int dir_fd, const char *name, bool directory, enum ground ground)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		if (!S_ISLNK(status.st_mode) && S_ISDIR(status.st_mode) == directory)
			return 0;
		if (ground != GROUND_PRIVATE)
			return S_ISLNK(status.st_mode) ? -ELOOP : directory ? -ENOTDIR : -EISDIR;

		int r = move_aside(dir_fd, name);
		if (r < 0)
			return r;
	} else if (errno != ENOENT || ground == GROUND_FIXED) {
		return negative_errno();
	}

	int made =
		directory ? mkdirat(dir_fd, name, 0755) : mknodat(dir_fd, name, S_IFREG | 0444, 0);
	return made < 0 && errno != EEXIST ? negative_errno() : 0;
}

static int open_parent(const struct assembly *assembly, const char *dest, enum ground ground)
{
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_free_ char *parent = path_dirname(dest);

	if (!parent)
		return -ENOMEM;

	_cleanup_close_ int fd = open_beneath(assembly->root, parent + 1, O_LOOKUP);
	if (fd >= 0 || ground == GROUND_FIXED)
		return take_fd(&fd);
	if (strv_split(&names, parent, '/') < 0)
		return -ENOMEM;

	fd = open_beneath(assembly->root, ".", O_LOOKUP);
	STRV_FOREACH(name, &names) {
		int next = fd < 0 ? fd : ensure(fd, name, true, ground);

		if (next == 0)
			next = open_beneath(fd, name, O_LOOKUP);
		closep(&fd);
		fd = next;
	}
	return take_fd(&fd);
}

/* Takes @tree, or the error that came in its place. */
static int attach(const struct assembly *assembly, int tree, bool directory, const char *dest,
		  enum ground ground)
{
	_cleanup_close_ int owned = tree,
			    parent = tree < 0 ? tree : open_parent(assembly, dest, ground);

	int r = parent < 0 ? parent : ensure(parent, path_basename(dest), directory, ground);
	return r < 0 ? r : mount_attach(owned, parent, path_basename(dest));
}

static int place_link(const struct assembly *assembly, const char *target, const char *dest,
		      enum ground ground)
{
	_cleanup_free_ char *present = NULL;
	const char *name = path_basename(dest);

	_cleanup_close_ int parent = open_parent(assembly, dest, ground);
	if (parent < 0)
		return parent;

	int r = read_link_at(parent, name, &present);
	if (r == 0 && (streq(present, target) || ground != GROUND_PRIVATE))
		return 0;
	if (ground == GROUND_FIXED)
		return r;
	if (r != -ENOENT && (r = move_aside(parent, name)) < 0)
		return r;
	return symlinkat(target, parent, name) < 0 && errno != EEXIST ? negative_errno() : 0;
}

static int place_scaffold(struct assembly *assembly, const char *dest, enum ground ground)
{
	int r = array_grow(&assembly->scaffolds, assembly->scaffold_count, sizeof(int));
	int tree = r < 0 ? r : mount_new("tmpfs", WRITABLE, scaffold_options);
	if (tree < 0)
		return tree;

	assembly->scaffolds[assembly->scaffold_count++] = tree;
	return attach(assembly, fcntl(tree, F_DUPFD_CLOEXEC, 0), true, dest, ground);
}

static int place_empty(struct assembly *assembly, const char *dest, enum ground ground)
{
	if (ground != GROUND_SCAFFOLD)
		return place_scaffold(assembly, dest, ground);

	_cleanup_close_ int parent = open_parent(assembly, dest, ground);
	return parent < 0 ? parent : ensure(parent, path_basename(dest), true, ground);
}

static int write_text(const struct assembly *assembly, const char *text, const char *dest)
{
	_cleanup_close_ int parent = open_parent(assembly, dest, GROUND_SCAFFOLD);
	if (parent < 0)
		return parent;

	_cleanup_close_ int fd =
		openat(parent, path_basename(dest), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	return fd < 0 ? negative_errno() : write_all(fd, text, strlen(text));
}

static int place_text(struct assembly *assembly, const char *text, const char *dest,
		      enum ground ground)
{
	if (ground == GROUND_SCAFFOLD)
		return write_text(assembly, text, dest);

	/* Nothing can be mounted from the root itself while that is unbindable. */
	int r = assembly->text_count == 0 ? place_scaffold(assembly, TEXT_DIR, GROUND_SCAFFOLD) : 0;
	if (r < 0)
		return r;

	_cleanup_free_ char *path = text_format(TEXT_DIR "/%u", assembly->text_count++);
	r = path ? write_text(assembly, text, path) : -ENOMEM;
	if (r < 0)
		return r;
	return attach(assembly, mount_clone(assembly->root, path + 1, READ_ONLY), false, dest,
		      ground);
}

/* A device works only if --write names the node itself. */
static uint64_t attributes_for(const struct mount_entry *entry, mode_t mode)
{
	if (entry->kind != MOUNT_WRITE)
		return READ_ONLY;
	return S_ISCHR(mode) || S_ISBLK(mode) ? DEVICE : WRITABLE;
}

/* Returns -EOPNOTSUPP, having done nothing, if what only root may read cannot be held back. */
static int place_host_path(const struct assembly *assembly, const struct mount_entry *entry,
			   enum ground ground)
{
	struct stat status;

	/* Symlinks were resolved when the plan was made. One that has come since is an attack. */
	_cleanup_close_ int host = open("/", O_LOOKUP | O_CLOEXEC);
	_cleanup_close_ int source = open_beneath(host, entry->source + 1, O_PATH);
	if (source < 0)
		return source == -ENOENT && entry->kind != MOUNT_WRITE ? 0 : source;
	if (fstat(source, &status) < 0)
		return negative_errno();

	int tree = mount_clone(source, "", attributes_for(entry, status.st_mode));
	if (tree >= 0 && entry->kind == MOUNT_PUBLIC && geteuid() == 0 && root_disown(tree) < 0) {
		close(tree);
		return -EOPNOTSUPP;
	}
	return attach(assembly, tree, S_ISDIR(status.st_mode), entry->dest, ground);
}

static int place(struct assembly *assembly, const struct mount_entry *entry, enum ground ground)
{
	switch (entry->kind) {
	case MOUNT_READ:
	case MOUNT_WRITE:
	case MOUNT_PUBLIC:
		return place_host_path(assembly, entry, ground);
	case MOUNT_WORKSPACE:
		return attach(assembly, take_fd(&assembly->workspace), true, entry->dest, ground);
	case MOUNT_EMPTY:
		return place_empty(assembly, entry->dest, ground);
	case MOUNT_SYMLINK:
		return place_link(assembly, entry->source, entry->dest, ground);
	case MOUNT_TEXT:
		return place_text(assembly, entry->source, entry->dest, ground);
	}
	return -EINVAL;
}

/* @outer is the answer for an entry that has no parent in @list. */
static enum ground ground_at(const struct assembly *assembly, const struct mount_list *list,
			     size_t index, enum ground outer)
{
	const struct mount_entry *entry = &list->entries[index];
	const struct mount_entry *parent = mount_list_parent(list, entry);

	if (!parent)
		return outer;
	/* Over a mount at the very same path, even an empty directory needs a mount of its own. */
	if (streq(parent->dest, entry->dest) && parent->kind != MOUNT_SYMLINK)
		return GROUND_FIXED;
	if (parent->kind == MOUNT_EMPTY)
		return GROUND_SCAFFOLD;
	return mount_is_private(parent, assembly->launch->spec->state_dir) ? GROUND_PRIVATE
									   : GROUND_FIXED;
}

static int place_masked(struct assembly *assembly, const struct mount_entry *entry,
			enum ground ground)
{
	_cleanup_(mount_list_clear) struct mount_list parts = { 0 };
	struct view view = { .spec = assembly->launch->spec, .mounts = &parts };

	int r = root_list_private(entry->source, &view.masks);
	if (r == 0)
		show_masked(&view, MOUNT_READ, entry->source, entry->dest);
	strv_clear(&view.masks);
	if (r < 0)
		return r;

	mount_list_sort(&parts);
	r = parts.failed ? -ENOMEM : 0;

	for (size_t i = 0; r == 0 && i < parts.count; i++)
		r = place(assembly, &parts.entries[i], ground_at(assembly, &parts, i, ground));
	return r;
}

static int place_all(struct assembly *assembly, struct sbx_error *err)
{
	const struct mount_list *list = &assembly->launch->mounts;

	for (size_t i = 0; i < list->count; i++) {
		const struct mount_entry *entry = &list->entries[i];
		enum ground ground = ground_at(assembly, list, i, GROUND_SCAFFOLD);

		int r = place(assembly, entry, ground);
		if (r == -EOPNOTSUPP && entry->kind == MOUNT_PUBLIC)
			r = place_masked(assembly, entry, ground);
		if (r == -ENOENT && ground == GROUND_FIXED)
			return error_set(err, r,
					 "cannot mount at '%s': it does not exist, and "
					 "the directory that would hold it is the host's",
					 entry->dest);
		if (r < 0)
			return error_errno(err, r, "cannot mount at '%s'", entry->dest);
	}
	return 0;
}

static int make_dev(const struct assembly *assembly)
{
	static const char *const nodes[] = {
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
	};
	static const char *const links[][2] = {
		{ "/dev/fd", "/proc/self/fd" },	      { "/dev/stdin", "/proc/self/fd/0" },
		{ "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
		{ "/dev/ptmx", "pts/ptmx" },
	};
	const struct limits *limits = &assembly->launch->spec->policy->limits;
	char size[24] = "25%";
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(nodes); i++)
		r = attach(assembly, mount_clone(AT_FDCWD, nodes[i], DEVICE), false, nodes[i],
			   GROUND_SCAFFOLD);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(links); i++)
		r = place_link(assembly, links[i][1], links[i][0], GROUND_SCAFFOLD);
	if (r == 0)
		r = attach(assembly,
			   mount_new("devpts", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC,
				     (const char *[]){ "ptmxmode", "666", "mode", "620", "max",
						       "256", NULL }),
			   true, "/dev/pts", GROUND_SCAFFOLD);

	if (limits->memory_bytes)
		snprintf(size, sizeof(size), "%" PRIu64, limits->memory_bytes);
	if (r == 0)
		r = attach(assembly,
			   mount_new("tmpfs", WRITABLE, (const char *[]){ "size", size, NULL }),
			   true, "/dev/shm", GROUND_SCAFFOLD);
	return r < 0 ? r : ensure(assembly->root, "proc", true, GROUND_SCAFFOLD);
}

static int begin(struct assembly *assembly)
{
	_cleanup_close_ int host = open("/", O_LOOKUP | O_CLOEXEC);
	int r = mount_change(host, AT_RECURSIVE, (struct mount_attr){ .propagation = MS_SLAVE });
	if (r >= 0)
		r = assembly->workspace =
			mount_clone(AT_FDCWD, assembly->launch->mount_point, WRITABLE);
	if (r >= 0)
		r = assembly->root = mount_new("tmpfs", WRITABLE, scaffold_options);
	if (r < 0)
		return r;

	_cleanup_free_ char *stage = path_join(assembly->launch->spec->dir, SANDBOX_MOUNT_POINT);
	r = stage ? mount_attach(assembly->root, AT_FDCWD, stage) : -ENOMEM;

	/* Or a host directory that holds the state directory would bring in the root itself. */
	return r < 0 ? r
		     : mount_change(assembly->root, 0,
				    (struct mount_attr){ .propagation = MS_UNBINDABLE });
}

static int seal(const struct assembly *assembly)
{
	struct mount_attr change = { .attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE };

	int r = mount_change(assembly->root, 0, change);
	for (size_t i = 0; r == 0 && i < assembly->scaffold_count; i++)
		r = mount_change(assembly->scaffolds[i], 0, change);
	return r;
}

static void assembly_clear(struct assembly *assembly)
{
	while (assembly->scaffold_count > 0)
		closep(&assembly->scaffolds[--assembly->scaffold_count]);
	free(assembly->scaffolds);
	closep(&assembly->root);
	closep(&assembly->workspace);
}

int root_build(const struct launch *launch, struct sbx_error *err)
{
	_cleanup_(assembly_clear) struct assembly assembly = { launch, .root = -1,
							       .workspace = -1 };
	mode_t mask = umask(0);

	int r = begin(&assembly);
	if (r >= 0)
		r = make_dev(&assembly);
	if (r < 0)
		return error_errno(err, r, "cannot make the command's root (sbx needs Linux 5.12)");

	r = place_all(&assembly, err);
	if (r == 0 && (r = seal(&assembly)) < 0)
		r = error_errno(err, r, "cannot make the command's root read-only");

	umask(mask);
	return r;
}
