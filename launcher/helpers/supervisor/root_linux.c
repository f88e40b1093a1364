/*
 * Builds a command's root from its list of mounts. Another command of the same sandbox may be at
 * work in the home, /tmp or the workspace meanwhile, so every destination is reached one name at a
 * time, through descriptors, and never through a symlink.
 */
#include <inttypes.h>
#include <stdio.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/helpers/supervisor/mount_linux.h"
#include "launcher/helpers/supervisor/overlay_linux.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/plan/provider/show.h"

#define WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define READ_ONLY (WRITABLE | MOUNT_ATTR_RDONLY)
/* On a read-only mount a device can be written, but its node cannot be changed. */
#define DEVICE (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)

/* Where a MOUNT_TEXT is written if it has to be mounted over a file of the host's. */
#define TEXT_DIR "/run/sbx/text"

static const char *const tmpfs_options[] = { "mode", "755", "size", "64m", NULL };

struct root_builder {
	const struct launch *launch;
	int root;
	int workspace;	/* a detached copy of the FUSE mount */
	int *tmpfs_fds; /* the file systems that we fill, and make read-only at the end */
	size_t tmpfs_count;
	unsigned text_count;
};

/* What may be done to the directory that is to hold a destination. */
enum parent_kind {
	PARENT_TMPFS,	/* a tmpfs that we made: we create there */
	PARENT_PRIVATE, /* the sandbox's own: we create there, and move aside what is in the way */
	PARENT_FIXED,	/* the host's, or the workspace: the destination must be there */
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
static int ensure(int dir_fd, const char *name, bool directory, enum parent_kind kind)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		if (!S_ISLNK(status.st_mode) && S_ISDIR(status.st_mode) == directory)
			return 0;
		if (kind != PARENT_PRIVATE)
			return S_ISLNK(status.st_mode) ? -ELOOP : directory ? -ENOTDIR : -EISDIR;

		int r = move_aside(dir_fd, name);
		if (r < 0)
			return r;
	} else if (errno != ENOENT || kind == PARENT_FIXED) {
		return negative_errno();
	}

	int made =
		directory ? mkdirat(dir_fd, name, 0755) : mknodat(dir_fd, name, S_IFREG | 0444, 0);
	return made < 0 && errno != EEXIST ? negative_errno() : 0;
}

static int open_parent(const struct root_builder *builder, const char *dest, enum parent_kind kind)
{
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_free_ char *parent = path_dirname(dest);

	if (!parent)
		return -ENOMEM;

	_cleanup_close_ int fd = open_beneath(builder->root, parent + 1, O_LOOKUP);
	if (fd >= 0 || kind == PARENT_FIXED)
		return take_fd(&fd);
	if (strv_split(&names, parent, '/') < 0)
		return -ENOMEM;

	fd = open_beneath(builder->root, ".", O_LOOKUP);
	STRV_FOREACH(name, &names) {
		int next = fd < 0 ? fd : ensure(fd, name, true, kind);

		if (next == 0)
			next = open_beneath(fd, name, O_LOOKUP);
		closep(&fd);
		fd = next;
	}
	return take_fd(&fd);
}

/* Takes @tree, or the error that came in its place. */
static int attach(const struct root_builder *builder, int tree, bool directory, const char *dest,
		  enum parent_kind kind)
{
	_cleanup_close_ int owned = tree,
			    parent = tree < 0 ? tree : open_parent(builder, dest, kind);

	int r = parent < 0 ? parent : ensure(parent, path_basename(dest), directory, kind);
	return r < 0 ? r : mount_attach(owned, parent, path_basename(dest));
}

static int add_link(const struct root_builder *builder, const char *target, const char *dest,
		    enum parent_kind kind)
{
	_cleanup_free_ char *present = NULL;
	const char *name = path_basename(dest);

	_cleanup_close_ int parent = open_parent(builder, dest, kind);
	if (parent < 0)
		return parent;

	int r = read_link_at(parent, name, &present);
	if (r == 0 && (streq(present, target) || kind != PARENT_PRIVATE))
		return 0;
	if (kind == PARENT_FIXED)
		return r;
	if (r != -ENOENT && (r = move_aside(parent, name)) < 0)
		return r;
	return symlinkat(target, parent, name) < 0 && errno != EEXIST ? negative_errno() : 0;
}

static int add_tmpfs(struct root_builder *builder, const char *dest, enum parent_kind kind)
{
	int r = array_grow(&builder->tmpfs_fds, builder->tmpfs_count, sizeof(int));
	int tree = r < 0 ? r : mount_new("tmpfs", WRITABLE, tmpfs_options);
	if (tree < 0)
		return tree;

	builder->tmpfs_fds[builder->tmpfs_count++] = tree;
	return attach(builder, fcntl(tree, F_DUPFD_CLOEXEC, 0), true, dest, kind);
}

static int add_empty(struct root_builder *builder, const char *dest, enum parent_kind kind)
{
	if (kind != PARENT_TMPFS)
		return add_tmpfs(builder, dest, kind);

	_cleanup_close_ int parent = open_parent(builder, dest, kind);
	return parent < 0 ? parent : ensure(parent, path_basename(dest), true, kind);
}

static int write_text(const struct root_builder *builder, const char *text, const char *dest)
{
	_cleanup_close_ int parent = open_parent(builder, dest, PARENT_TMPFS);
	if (parent < 0)
		return parent;

	_cleanup_close_ int fd =
		openat(parent, path_basename(dest), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	return fd < 0 ? negative_errno() : write_all(fd, text, strlen(text));
}

static int add_text(struct root_builder *builder, const char *text, const char *dest,
		    enum parent_kind kind)
{
	if (kind == PARENT_TMPFS)
		return write_text(builder, text, dest);

	/* Nothing can be mounted from the root itself while that is unbindable. */
	int r = builder->text_count == 0 ? add_tmpfs(builder, TEXT_DIR, PARENT_TMPFS) : 0;
	if (r < 0)
		return r;

	_cleanup_free_ char *path = text_format(TEXT_DIR "/%u", builder->text_count++);
	r = path ? write_text(builder, text, path) : -ENOMEM;
	if (r < 0)
		return r;
	return attach(builder, mount_clone(builder->root, path + 1, READ_ONLY), false, dest, kind);
}

/* A device works only if --write names the node itself. */
static uint64_t attributes_for(const struct mount_entry *entry, mode_t mode)
{
	if (entry->kind != MOUNT_WRITE)
		return READ_ONLY;
	return S_ISCHR(mode) || S_ISBLK(mode) ? DEVICE : WRITABLE;
}

/* Returns -EOPNOTSUPP, having done nothing, if what only root may read cannot be held back. */
static int add_host_path(const struct root_builder *builder, const struct mount_entry *entry,
			 enum parent_kind kind)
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
	if (tree >= 0 && entry->kind == MOUNT_PUBLIC && geteuid() == 0 &&
	    root_map_to_nobody(tree) < 0) {
		close(tree);
		return -EOPNOTSUPP;
	}
	return attach(builder, tree, S_ISDIR(status.st_mode), entry->dest, kind);
}

static int add_overlay(const struct root_builder *builder, const struct mount_entry *entry,
		       enum parent_kind kind)
{
	struct stat status;

	_cleanup_close_ int source = overlay_open(builder->launch, entry);
	if (source < 0)
		return source == -ENOENT ? 0 : source;
	if (fstat(source, &status) < 0)
		return negative_errno();
	return attach(builder, mount_clone(source, "", WRITABLE), S_ISDIR(status.st_mode),
		      entry->dest, kind);
}

static int add_entry(struct root_builder *builder, const struct mount_entry *entry,
		     enum parent_kind kind)
{
	switch (entry->kind) {
	case MOUNT_READ:
	case MOUNT_WRITE:
	case MOUNT_PUBLIC:
		return add_host_path(builder, entry, kind);
	case MOUNT_OVERLAY:
	case MOUNT_CACHE:
		return add_overlay(builder, entry, kind);
	case MOUNT_WORKSPACE:
		return attach(builder, take_fd(&builder->workspace), true, entry->dest, kind);
	case MOUNT_EMPTY:
		return add_empty(builder, entry->dest, kind);
	case MOUNT_SYMLINK:
		return add_link(builder, entry->source, entry->dest, kind);
	case MOUNT_TEXT:
		return add_text(builder, entry->source, entry->dest, kind);
	}
	return -EINVAL;
}

/* @outer is the answer for an entry that has no parent in @list. */
static enum parent_kind parent_kind_at(const struct root_builder *builder,
				       const struct mount_list *list, size_t index,
				       enum parent_kind outer)
{
	const struct mount_entry *entry = &list->entries[index];
	const struct mount_entry *parent = mount_list_parent(list, entry);

	if (!parent)
		return outer;
	/* Over a mount at the very same path, even an empty directory needs a mount of its own. */
	if (streq(parent->dest, entry->dest) && parent->kind != MOUNT_SYMLINK)
		return PARENT_FIXED;
	if (parent->kind == MOUNT_EMPTY)
		return PARENT_TMPFS;
	if (mount_is_overlay(parent))
		return PARENT_PRIVATE;
	return mount_is_private(parent, builder->launch->spec->state_dir) ? PARENT_PRIVATE
									  : PARENT_FIXED;
}

/* For a MOUNT_PUBLIC that cannot be idmapped: masks each file that not everyone may read. */
static int add_masked(struct root_builder *builder, const struct mount_entry *entry,
		      enum parent_kind kind)
{
	_cleanup_(mount_list_clear) struct mount_list parts = { 0 };
	struct mount_planner planner = { .spec = builder->launch->spec, .mounts = &parts };

	int r = root_list_private(entry->source, &planner.masks);
	if (r == 0)
		show_masked(&planner, MOUNT_READ, entry->source, entry->dest);
	strv_clear(&planner.masks);
	if (r < 0)
		return r;

	mount_list_sort(&parts);
	r = parts.failed ? -ENOMEM : 0;

	for (size_t i = 0; r == 0 && i < parts.count; i++)
		r = add_entry(builder, &parts.entries[i], parent_kind_at(builder, &parts, i, kind));
	return r;
}

static int add_all(struct root_builder *builder, struct sbx_error *err)
{
	const struct mount_list *list = &builder->launch->mounts;

	for (size_t i = 0; i < list->count; i++) {
		const struct mount_entry *entry = &list->entries[i];
		enum parent_kind kind = parent_kind_at(builder, list, i, PARENT_TMPFS);

		int r = add_entry(builder, entry, kind);
		if (r == -EOPNOTSUPP && entry->kind == MOUNT_PUBLIC)
			r = add_masked(builder, entry, kind);
		if (r == -ENOENT && kind == PARENT_FIXED)
			return error_set(err, r,
					 "cannot mount at '%s': it does not exist, and "
					 "the directory that would hold it is the host's",
					 entry->dest);
		if (r < 0)
			return error_errno(err, r, "cannot mount at '%s'", entry->dest);
	}
	return 0;
}

static int make_dev(const struct root_builder *builder)
{
	static const char *const nodes[] = {
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
	};
	static const char *const links[][2] = {
		{ "/dev/fd", "/proc/self/fd" },	      { "/dev/stdin", "/proc/self/fd/0" },
		{ "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
		{ "/dev/ptmx", "pts/ptmx" },
	};
	const struct limits *limits = &builder->launch->spec->policy->limits;
	char size[24] = "25%";
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(nodes); i++)
		r = attach(builder, mount_clone(AT_FDCWD, nodes[i], DEVICE), false, nodes[i],
			   PARENT_TMPFS);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(links); i++)
		r = add_link(builder, links[i][1], links[i][0], PARENT_TMPFS);
	if (r == 0)
		r = attach(builder,
			   mount_new("devpts", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC,
				     (const char *[]){ "ptmxmode", "666", "mode", "620", "max",
						       "256", NULL }),
			   true, "/dev/pts", PARENT_TMPFS);

	if (limits->memory_bytes)
		snprintf(size, sizeof(size), "%" PRIu64, limits->memory_bytes);
	if (r == 0)
		r = attach(builder,
			   mount_new("tmpfs", WRITABLE, (const char *[]){ "size", size, NULL }),
			   true, "/dev/shm", PARENT_TMPFS);
	return r < 0 ? r : ensure(builder->root, "proc", true, PARENT_TMPFS);
}

static int begin(struct root_builder *builder)
{
	_cleanup_close_ int host = open("/", O_LOOKUP | O_CLOEXEC);
	int r = mount_change(host, AT_RECURSIVE, (struct mount_attr){ .propagation = MS_SLAVE });
	if (r >= 0)
		r = builder->workspace =
			mount_clone(AT_FDCWD, builder->launch->mount_point, WRITABLE);
	if (r >= 0)
		r = builder->root = mount_new("tmpfs", WRITABLE, tmpfs_options);
	if (r < 0)
		return r;

	_cleanup_free_ char *stage = path_join(builder->launch->spec->dir, SANDBOX_MOUNT_POINT);
	r = stage ? mount_attach(builder->root, AT_FDCWD, stage) : -ENOMEM;

	/* Unbindable, or showing a parent of the state directory would bring in this root too. */
	return r < 0 ? r
		     : mount_change(builder->root, 0,
				    (struct mount_attr){ .propagation = MS_UNBINDABLE });
}

static int make_read_only(const struct root_builder *builder)
{
	struct mount_attr change = { .attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE };

	int r = mount_change(builder->root, 0, change);
	for (size_t i = 0; r == 0 && i < builder->tmpfs_count; i++)
		r = mount_change(builder->tmpfs_fds[i], 0, change);
	return r;
}

static void root_builder_clear(struct root_builder *builder)
{
	while (builder->tmpfs_count > 0)
		closep(&builder->tmpfs_fds[--builder->tmpfs_count]);
	free(builder->tmpfs_fds);
	closep(&builder->root);
	closep(&builder->workspace);
}

int root_build(const struct launch *launch, struct sbx_error *err)
{
	_cleanup_(root_builder_clear) struct root_builder builder = { launch, .root = -1,
								      .workspace = -1 };
	mode_t saved_umask = umask(0);

	int r = begin(&builder);
	if (r >= 0)
		r = make_dev(&builder);
	if (r < 0)
		return error_errno(err, r, "cannot make the command's root (sbx needs Linux 5.12)");

	r = add_all(&builder, err);
	if (r == 0 && (r = make_read_only(&builder)) < 0)
		r = error_errno(err, r, "cannot make the command's root read-only");

	umask(saved_umask);
	return r;
}
