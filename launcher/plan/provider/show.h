/* Showing parts of the host in a sandbox, less what is masked. Failures stick to the list. */
#pragma once

#include "launcher/plan/mounts.h"
#include "launcher/state/sandbox.h"

/* Defines a list that is never changed. */
#define CONSTANT_STRV(name, ...)                                                                   \
	static char *name##_items[] = { __VA_ARGS__, NULL };                                       \
	static const struct strv name = { name##_items, ARRAY_SIZE(name##_items) - 1, false }

struct view {
	const struct sandbox_spec *spec;
	struct mount_list *mounts;
	struct strv masks;
	const char *home;	/* the real one, with symlinks resolved */
	const char *named_home; /* as $HOME spells it */
	bool host_system;	/* false where an image brings the system directories */
	struct strv sockets;	/* the host's, which a read-only mount would not keep from use */
	struct strv taken;	/* places inside that are sure to get a mount of their own */
};

/*
 * Adds @source, whose symlinks are resolved, at @dest. A mount over a masked name would fall off
 * when the host renames a new file over it, so each directory that may hold one is rebuilt from
 * mounts of its other entries; a writable one, which then takes no new entries, only if it does
 * hold one. So is a read-only one that holds a socket, or lacks a taken place. The state directory,
 * which is never renamed over, is merely covered. Nothing is added in a taken place below @dest,
 * where it would come to lie on top.
 */
void show_masked(const struct view *view, enum mount_kind kind, const char *source,
		 const char *dest);

/* Whether the sandbox sees the host's @path there already, or its own version of it. */
bool view_shows(const struct view *view, const char *path);

/* Whether the sandbox, or one before it, could have written the host's @path. */
bool view_distrusts(const struct view *view, const char *path);

/* Sets *@ret_target if @path, whose parents are no symlinks, is one. A failure ends the walk. */
typedef int symlink_reader(void *data, const char *path, char **ret_target);
/* Resolves the absolute @path one name at a time, asking @reader about each. */
int follow_symlinks(const char *path, symlink_reader *reader, void *data, char **ret);

/*
 * Resolves the absolute @path, and shows each symlink on the way, so that it leads to the same
 * place inside. NULL if it leads nowhere, or by way of something masked or distrusted.
 */
char *view_follow(struct view *view, const char *path);

/* Shows the resolved @path read-only where it is, unless it shows already or holds the home. */
void view_show(struct view *view, const char *path);

/* Adds what the caller's PATH and the usual version managers need. */
void view_show_toolchains(struct view *view);

/* Adds an /etc/passwd, /etc/group or /etc/hosts where the host's lacks the caller or localhost. */
void view_show_identity(struct view *view, const char *user, const char *home);
