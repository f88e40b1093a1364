/*
 * Mounting a sandbox's kernel overlays.
 *
 * The first command that needs one mounts it in the keeper's mount namespace, where it stays, so
 * commands that run at once share it. Each binds from it only the paths that its launch names.
 *
 * A mount costs much more than a bind. So an overlay's lower layer is the largest directory around
 * the path that the kernel accepts, most often the home, and serves all the paths in it. That puts
 * masked files in the overlay, though in nothing that is bound. For this reason it is mounted
 * outside the sandbox's directory, where the keeper cannot read it.
 *
 * There are two sets of overlays, for --overlay and for the caches, and two trees in each: one over
 * the host's directories, and one over our copies (see show_overlay()). A tree mirrors the host's
 * absolute paths, both where it is mounted and where its writes go. So what was written stays in
 * its place when a later keeper has to choose other lower layers.
 */
#include "launcher/helpers/supervisor/overlay_linux.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "common/walk.h"
#include "fs/layer/table.h"
#include "launcher/helpers/supervisor/mount_linux.h"
#include "launcher/host/mount_table.h"
#include "launcher/state/overlays.h"

#define HOST_TREE "host"
#define COPIED_TREE "copied"

#define CURE                                                                                       \
	"overlays need the kernel's overlay module, and a state directory (SBX_STATE_DIR) on a "   \
	"file system such as ext4, XFS or Btrfs"

struct overlay_set {
	const struct launch *launch;
	enum mount_kind kind;
	const char *name;
	const struct strv *copies;
};

/* The state of one mount_set(). */
struct overlay_mounter {
	struct overlay_set set;
	int dir_fd;	       /* the set's, in the sandbox's directory */
	int mounts_fd;	       /* the tmpfs at STATE_OVERLAY_MOUNTS */
	struct strv obstacles; /* the host's mount points */
	struct strv layers;    /* the lower directories of the overlays in HOST_TREE */
	bool has_copied_tree;
};

static struct overlay_set set_of(const struct launch *launch, enum mount_kind kind)
{
	if (kind == MOUNT_CACHE)
		return (struct overlay_set){ launch, kind, SANDBOX_CACHES, &launch->cache_copies };
	return (struct overlay_set){ launch, kind, SANDBOX_OVERLAYS, &launch->overlay_copies };
}

static void mounter_clear(struct overlay_mounter *mounter)
{
	closep(&mounter->dir_fd);
	closep(&mounter->mounts_fd);
	strv_clear(&mounter->obstacles);
	strv_clear(&mounter->layers);
}

static int open_in(int dir_fd, const char *parent, const char *tree, const char *path)
{
	_cleanup_free_ char *whole = text_format("%s/%s%s", parent, tree, path);

	return whole ? overlay_make_path(dir_fd, whole) : -ENOMEM;
}

/* An empty one: the kernel leaves a mark in it that would refuse the next volatile mount. */
static int open_work_dir(const struct overlay_mounter *mounter, const char *tree, const char *path)
{
	_cleanup_free_ char *name =
		text_format("work-%s-%016" PRIx64, tree, hash_seeded(0, path, strlen(path)));

	int r = name ? subtree_remove(mounter->dir_fd, name, NULL) : -ENOMEM;
	return r < 0 ? r : ensure_directory_at(mounter->dir_fd, name, 0700);
}

/* Mounts an overlay of @lower at @path in @tree. */
static int mount_layer(const struct overlay_mounter *mounter, int lower, const char *tree,
		       const char *path)
{
	_cleanup_close_ int upper = open_in(mounter->dir_fd, OVERLAY_WRITTEN, tree, path);
	_cleanup_close_ int work = upper < 0 ? upper : open_work_dir(mounter, tree, path);
	_cleanup_close_ int point =
		work < 0 ? work : open_in(mounter->mounts_fd, mounter->set.name, tree, path);
	struct stat status;

	if (point < 0)
		return point;
	/* Without these the kernel would mount it, and then fail to replace a directory. */
	if (fgetxattr(upper, "user.overlay.opaque", NULL, 0) < 0 && errno == EOPNOTSUPP)
		return -EOPNOTSUPP;

	/* An overlay's top directory has the attributes of the upper one. */
	int r = fstat(lower, &status) < 0 ? negative_errno()
					  : overlay_take_attributes(upper, &status);
	return r < 0 ? r : mount_overlay(lower, upper, work, point);
}

/* Copying up through another's directory fails where the user namespace lacks that id. */
static bool can_be_layer(const struct overlay_mounter *mounter, const char *directory)
{
	struct stat status;

	return !streq(directory, "/") && !path_holds_any(directory, &mounter->obstacles) &&
	       !path_holds_any(directory, &mounter->layers) && lstat(directory, &status) == 0 &&
	       status.st_uid == geteuid() && status.st_gid == getegid();
}

static int mount_around(struct overlay_mounter *mounter, const char *source)
{
	struct stat status;

	if (path_below_any(source, &mounter->layers) || lstat(source, &status) < 0)
		return 0;

	_cleanup_free_ char *layer =
		S_ISDIR(status.st_mode) ? strdup(source) : path_dirname(source);
	_cleanup_free_ char *parent = layer ? path_dirname(layer) : NULL;
	while (parent && can_be_layer(mounter, parent)) {
		free(layer);
		layer = parent;
		parent = path_dirname(layer);
	}
	if (!parent)
		return -ENOMEM;

	/* Symlinks were resolved when the plan was made. One that has come since is an attack. */
	_cleanup_close_ int host = open("/", O_LOOKUP | O_CLOEXEC);
	_cleanup_close_ int lower = open_beneath(host, layer + 1, O_LOOKUP);
	int r = lower < 0 ? lower : mount_layer(mounter, lower, HOST_TREE, layer);
	return r < 0 ? r : strv_add(&mounter->layers, layer);
}

static int mount_copies(const struct overlay_mounter *mounter)
{
	_cleanup_close_ int lower = ensure_directory_at(mounter->dir_fd, COPIED_TREE, 0755);

	int r = lower < 0 ? lower : overlay_update_copies(lower, mounter->set.copies);
	return r < 0 || mounter->has_copied_tree ? r : mount_layer(mounter, lower, COPIED_TREE, "");
}

/* Sorts the mounts that there are. @top is the path of STATE_OVERLAY_MOUNTS. */
static int read_mounts(struct overlay_mounter *mounter, const char *top, struct strv *ret_ours)
{
	_cleanup_free_ char *own = path_join(top, mounter->set.name);
	_cleanup_strv_ struct strv all = { 0 };

	int r = own ? mount_table_read(&all) : -ENOMEM;
	if (r < 0)
		return r;

	STRV_FOREACH(path, &all) {
		const char *in_set = path_below(path, own);

		/* What was mounted in this namespace does not stand in the kernel's way. */
		if (!path_below(path, top) && !streq(path, mounter->set.launch->mount_point))
			strv_add(&mounter->obstacles, path);
		if (!in_set)
			continue;
		strv_add(ret_ours, path);
		if (streq(in_set, COPIED_TREE))
			mounter->has_copied_tree = true;
		else if (text_after(in_set, HOST_TREE "/"))
			strv_add(&mounter->layers, in_set + strlen(HOST_TREE));
	}
	if (mounter->obstacles.failed || mounter->layers.failed || ret_ours->failed)
		return -ENOMEM;
	return strv_contains(&all, top);
}

/* Unbindable, so that showing a parent of the state directory does not bring it in. */
static int mount_top(const char *top)
{
	_cleanup_close_ int tree = mount_new("tmpfs", 0, (const char *[]){ "mode", "700", NULL });

	int r = tree < 0 ? tree : make_directories(top, 0700);
	if (r >= 0)
		r = mount_attach(tree, AT_FDCWD, top);
	return r < 0 ? r
		     : mount_change(tree, 0, (struct mount_attr){ .propagation = MS_UNBINDABLE });
}

static int mount_set(struct overlay_mounter *mounter, const char *top, const char **ret_failed)
{
	const struct overlay_set *set = &mounter->set;
	const struct mount_list *mounts = &set->launch->mounts;
	_cleanup_strv_ struct strv earlier = { 0 };

	/* By its path: a layer must have been opened in this mount namespace. */
	_cleanup_free_ char *directory = path_join(set->launch->spec->dir, set->name);
	int r = mounter->dir_fd =
		directory ? ensure_directory_at(AT_FDCWD, directory, 0700) : -ENOMEM;
	if (r >= 0)
		r = read_mounts(mounter, top, &earlier);
	if (r == 0)
		r = mount_top(top);
	if (r >= 0)
		r = mounter->mounts_fd = open_directory_at(AT_FDCWD, top);
	if (r >= 0 && set->copies->count > 0)
		r = mount_copies(mounter);

	/* An overlay remembers which names were missing, and the host may have made them since. */
	for (size_t i = 0; r >= 0 && i < earlier.count; i++)
		r = mount_forget_names(earlier.items[i]);
	if (r < 0)
		return r;

	/* One cache that fails is no reason to go without the others. */
	for (size_t i = 0; i < mounts->count; i++) {
		const struct mount_entry *entry = &mounts->entries[i];

		if (entry->kind != set->kind || strv_contains(set->copies, entry->source))
			continue;

		int mounted = mount_around(mounter, entry->source);
		if (mounted < 0 && r >= 0) {
			*ret_failed = entry->source;
			r = mounted;
		}
	}
	return r;
}

static const char *first_source(const struct launch *launch, enum mount_kind kind)
{
	for (size_t i = 0; i < launch->mounts.count; i++)
		if (launch->mounts.entries[i].kind == kind)
			return launch->mounts.entries[i].source;
	return NULL;
}

/* On failure, *@ret_failed is the path that could not be overlaid. */
static int mount_kind(const struct launch *launch, enum mount_kind kind, const char **ret_failed)
{
	_cleanup_(mounter_clear) struct overlay_mounter mounter = { set_of(launch, kind),
								    .dir_fd = -1, .mounts_fd = -1 };

	*ret_failed = first_source(launch, kind);
	if (!*ret_failed)
		return 0;

	_cleanup_free_ char *top = path_join(launch->spec->state_dir, STATE_OVERLAY_MOUNTS);
	_cleanup_close_ int lock = top ? open_directory_at(launch->dir_fd, ".") : -ENOMEM;
	if (lock < 0)
		return lock;
	return flock(lock, LOCK_EX) < 0 ? negative_errno() : mount_set(&mounter, top, ret_failed);
}

int overlays_mount(const struct launch *launch, char **ret_hint, struct sbx_error *err)
{
	const char *path;

	int r = mount_kind(launch, MOUNT_OVERLAY, &path);
	if (r < 0)
		return error_set(err, r, "cannot overlay '%s' (%s); " CURE, path, errno_text(-r));

	r = mount_kind(launch, MOUNT_CACHE, &path);
	if (r < 0)
		*ret_hint = text_format("the command went without the host's cache '%s', which "
					"cannot be overlaid (%s); " CURE,
					path, errno_text(-r));
	return 0;
}

int overlay_open(const struct launch *launch, const struct mount_entry *entry)
{
	const struct overlay_set set = set_of(launch, entry->kind);
	const char *tree = strv_contains(set.copies, entry->source) ? COPIED_TREE : HOST_TREE;
	_cleanup_free_ char *path =
		text_format(STATE_OVERLAY_MOUNTS "/%s/%s%s", set.name, tree, entry->source);
	_cleanup_close_ int state = open(launch->spec->state_dir, O_LOOKUP | O_CLOEXEC);
	struct statfs system;

	_cleanup_close_ int fd = path ? open_beneath(state, path, O_PATH) : -ENOMEM;
	if (fd < 0)
		return fd;
	/* A mount that failed has left its mount point. */
	if (fstatfs(fd, &system) < 0 || system.f_type != OVERLAYFS_SUPER_MAGIC)
		return -ENOENT;
	return take_fd(&fd);
}
