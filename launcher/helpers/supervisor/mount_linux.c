/* The mount calls, and the mounts that keep a command of uid 0 from the files that root owns. */
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "common/error.h"
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/helpers/supervisor/mount_linux.h"
#include "launcher/helpers/supervisor/supervisor.h"

static int result(long value)
{
	return value < 0 ? negative_errno() : (int)value;
}

int mount_change(int tree, unsigned flags, struct mount_attr change)
{
	return result(syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | flags, &change,
			      sizeof(change)));
}

int mount_clone(int dir_fd, const char *path, uint64_t attributes)
{
	_cleanup_close_ int tree =
		result(syscall(SYS_open_tree, dir_fd, path,
			       OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH |
				       AT_SYMLINK_NOFOLLOW));
	if (tree < 0)
		return tree;

	/* Private, or what the host mounts there later would appear, and be writable. */
	int r = mount_change(
		tree, AT_RECURSIVE,
		(struct mount_attr){ .attr_set = attributes, .propagation = MS_PRIVATE });
	return r < 0 ? r : take_fd(&tree);
}

int mount_new(const char *type, uint64_t attributes, const char *const *options)
{
	_cleanup_close_ int context = result(syscall(SYS_fsopen, type, FSOPEN_CLOEXEC));
	int r = context;

	for (; r >= 0 && *options; options += 2)
		r = result(syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, options[0],
				   options[1], 0));
	if (r >= 0)
		r = result(syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	return r < 0 ? r : result(syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes));
}

int mount_attach(int tree, int dir_fd, const char *name)
{
	return result(syscall(SYS_move_mount, tree, "", dir_fd, name, MOVE_MOUNT_F_EMPTY_PATH));
}

int mount_overlay(int lower, int upper, int work, int point)
{
	/* Unless it is volatile, its unmount waits for a sync of the whole upper file system. */
	_cleanup_free_ char *options =
		text_format("lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,"
			    "workdir=/proc/self/fd/%d,userxattr,index=off,volatile",
			    lower, upper, work);
	_cleanup_free_ char *target = text_format("/proc/self/fd/%d", point);

	if (!options || !target)
		return -ENOMEM;
	return result(syscall(SYS_mount, "sbx", target, "overlay", MS_NOSUID | MS_NODEV, options));
}

/* The kernel empties a file system's cache of names at each change of its options. */
int mount_forget_names(const char *path)
{
	_cleanup_close_ int context = result(syscall(SYS_fspick, AT_FDCWD, path, FSPICK_CLOEXEC));

	if (context < 0)
		return context;
	return result(syscall(SYS_fsconfig, context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0));
}

static int end_at_once(void *unused)
{
	(void)unused;
	return 0;
}

static int map_nobody(pid_t pid, const char *table)
{
	static const char map[] = "65534 65534 1";

	_cleanup_free_ char *path = text_format("/proc/%d/%s", pid, table);
	_cleanup_close_ int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
	return fd < 0 ? negative_errno() : write_all(fd, map, sizeof(map) - 1);
}

/* A process that has ended keeps its user namespace until it is reaped. */
static int open_empty_user_namespace(void)
{
	_Alignas(16) char stack[16 << 10];

	pid_t pid = clone(end_at_once, stack + sizeof(stack),
			  CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, NULL);
	if (pid < 0)
		return negative_errno();

	_cleanup_free_ char *path = text_format("/proc/%d/ns/user", pid);
	int r = path ? map_nobody(pid, "uid_map") : -ENOMEM;
	if (r == 0)
		r = map_nobody(pid, "gid_map");
	if (r == 0 && (r = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		r = negative_errno();

	spawn_wait(pid);
	return r;
}

int root_map_to_nobody(int tree)
{
	_cleanup_close_ int users = open_empty_user_namespace();
	if (users < 0)
		return users;

	return mount_change(
		tree, AT_RECURSIVE,
		(struct mount_attr){ .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)users });
}

static bool is_public(const struct stat *status)
{
	mode_t needed = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;

	return (status->st_mode & needed) == needed;
}

static void sort_entry(char *path, struct strv *directories, struct strv *private)
{
	struct stat status;

	if (path && lstat(path, &status) == 0 && is_public(&status)) {
		if (S_ISDIR(status.st_mode))
			strv_add(directories, path);
		free(path);
	} else {
		strv_add_owned(private, path);
	}
}

int root_list_private(const char *directory, struct strv *out)
{
	_cleanup_strv_ struct strv directories = { 0 };

	sort_entry(strdup(directory), &directories, out);
	for (size_t i = 0; i < directories.count; i++) {
		_cleanup_strv_ struct strv names = { 0 };

		int r = list_names_at(AT_FDCWD, directories.items[i], &names);
		if (r < 0 && r != -ENOENT)
			return r;
		STRV_FOREACH(name, &names)
			sort_entry(path_join(directories.items[i], name), &directories, out);
	}
	return directories.failed || out->failed ? -ENOMEM : 0;
}

static int bind_over(const char *source, const char *target)
{
	return syscall(SYS_mount, source, target, NULL, MS_BIND | MS_REC, NULL) < 0
		       ? negative_errno()
		       : 0;
}

/*
 * Root may write the kernel's settings in /proc, and a chmod of any entry changes it for the
 * whole machine. A mount takes the flags of the one it comes from, so they are set only once.
 */
static int cover_proc(void)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;
	struct stat status;

	int r = open_listing_at(AT_FDCWD, "/proc", &listing);
	if (r < 0)
		return r;
	if (fchdir(dirfd(listing)) < 0)
		return negative_errno();

	_cleanup_close_ int proc = open(".", O_LOOKUP | O_CLOEXEC);
	r = mount_change(proc, 0, (struct mount_attr){ .attr_set = MOUNT_ATTR_RDONLY });

	while (r >= 0 && (r = listing_next(listing, &entry)) > 0) {
		const char *name = entry->d_name;

		if (entry->d_type == DT_LNK || (name[0] >= '0' && name[0] <= '9'))
			continue;
		if (lstat(name, &status) < 0)
			return negative_errno();
		r = bind_over(S_ISREG(status.st_mode) && !is_public(&status) ? "/dev/null" : name,
			      name);
	}
	return r < 0 ? r
		     : mount_change(proc, 0, (struct mount_attr){ .attr_clr = MOUNT_ATTR_RDONLY });
}

int root_seal_proc(int init_fd, struct sbx_error *err)
{
	_cleanup_close_ int own = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);

	int r = own < 0 || setns(init_fd, CLONE_NEWNS) < 0 ? negative_errno() : cover_proc();
	if (own >= 0 && setns(own, CLONE_NEWNS) < 0)
		r = negative_errno();
	return r < 0 ? error_errno(err, r, "cannot protect /proc from root") : 0;
}
