/* Adding mounts that show parts of the host, less what is masked. Failures set mounts->failed. */
#pragma once

#include "launcher/plan/mounts.h"
#include "launcher/state/sandbox.h"

/* Defines a list that is never changed. */
#define CONSTANT_STRV(name, ...)                                                                   \
	static char *name##_items[] = { __VA_ARGS__, NULL };                                       \
	static const struct strv name = { name##_items, ARRAY_SIZE(name##_items) - 1, false }

struct mount_planner {
	const struct sandbox_spec *spec;
	struct mount_list *mounts;
	struct strv masks;
	const char *home;	 /* the real one, with symlinks resolved */
	const char *named_home;	 /* as $HOME spells it */
	bool host_system;	 /* false where an image brings the system directories */
	struct strv sockets;	 /* the host's: a read-only mount does not stop connect() */
	struct strv host_mounts; /* its mount points, read for the first overlay */
	struct strv reserved;	 /* paths inside that are sure to get a mount of their own */
};

/*
 * Adds @source, whose symlinks are resolved, at @dest.
 *
 * A masked file cannot just be mounted over: that mount falls off when the host renames a new file
 * to its name. Its directory is rebuilt instead: an empty one, with a mount for each other entry.
 *   - Read-only: rebuilt if it could hold a masked name, holds a socket, or lacks a reserved path.
 *   - Writable: rebuilt only if it does hold a masked name, since it then takes no new entries.
 * The state directory is never renamed over, so an empty mount covers it. Nothing is added below a
 * reserved path, where it would lie on top of the mount that the path is reserved for.
 */
void show_masked(const struct mount_planner *planner, enum mount_kind kind, const char *source,
		 const char *dest);

/* Whether the sandbox sees the host's @path there already, or its own version of it. */
bool planner_shows(const struct mount_planner *planner, const char *path);

/* Whether the sandbox, or one before it, could have written the host's @path. */
bool sandbox_could_write(const struct mount_planner *planner, const char *path);

/* Sets *@ret_target if @path, whose parents are no symlinks, is one. A failure ends the walk. */
typedef int symlink_reader(void *data, const char *path, char **ret_target);
/* Resolves the absolute @path one name at a time, asking @reader about each. */
int follow_symlinks(const char *path, symlink_reader *reader, void *data, char **ret);

/*
 * Resolves the absolute @path, and shows each symlink on the way, so that it leads to the same
 * file inside. NULL if it leads nowhere, through a mask, or through a link that a sandbox can
 * write.
 */
char *resolve_and_show_links(struct mount_planner *planner, const char *path);

/* Shows the resolved @path read-only where it is, unless it shows already or holds the home. */
void show_read_only(struct mount_planner *planner, const char *path);

/* Adds an /etc/passwd, /etc/group or /etc/hosts where the host's lacks the caller or localhost. */
void show_identity(struct mount_planner *planner, const char *user, const char *home);
