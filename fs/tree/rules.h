/* Which paths of a workspace are hidden or cannot change. Paths are normalized, from its root. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"
#include "common/strv.h"

struct rules;

enum git_access {
	GIT_ACCESS_READ,
	GIT_ACCESS_WRITE,
	GIT_ACCESS_NONE,
};

enum path_trait {
	PATH_HIDDEN = 1 << 0,	   /* not there, and never created */
	PATH_READ_ONLY = 1 << 1,   /* never created, modified, renamed or removed */
	PATH_GIT = 1 << 2,	   /* is or lies in a git directory, writable or not */
	PATH_PROTECTED = 1 << 3,   /* by a glob */
	PATH_MOUNT_POINT = 1 << 4, /* an empty, read-only placeholder; all below is hidden */
	PATH_PINNED = 1 << 5,	   /* a mount point or one of its parents: always there */
	PATH_PINNED_FILE = 1 << 6, /* and not a directory */
	PATH_STRIPPED = 1 << 7,	   /* read without its tokens; PATH_PROTECTED too if it has any */
};

/* A path with one of these is never a change. */
#define PATH_NEVER_A_CHANGE (PATH_HIDDEN | PATH_GIT | PATH_MOUNT_POINT)

/* A denial names this rule only if no other forbids the path. */
#define RULE_MOUNT_POINT "mount point"

struct verdict {
	unsigned traits;
	const char *rule; /* what a denial names: ".git", a glob, "mask"; NULL if nothing forbids */
};

/* Whether the sandbox does not get the file as the base has it. */
static inline bool verdict_withholds(struct verdict verdict)
{
	return (verdict.traits & PATH_HIDDEN) ||
	       ((verdict.traits & PATH_STRIPPED) && (verdict.traits & PATH_PROTECTED));
}

int rules_new(enum git_access git, struct rules **ret);
void rules_free(struct rules *rules);
DEFINE_CLEANUP(struct rules *, rules_free)

/* The globs from one file or command line, ending with NULL. A "!" cancels only among them. */
int rules_protect(struct rules *rules, const char *const *globs, struct sbx_error *err);
int rules_hide(struct rules *rules, const char *const *globs, struct sbx_error *err);
/* Hides @path. A "*" at its end stands for the rest of a name. */
int rules_mask(struct rules *rules, const char *path);
/* Treats @path as a git directory, like .git. */
int rules_add_git_dir(struct rules *rules, const char *path);
int rules_add_mount_point(struct rules *rules, const char *path, bool is_directory);

/* A rule for files, at any depth, that depends on more than their paths. */
struct path_check {
	struct verdict (*check)(const void *data, const char *path);
	void (*free)(void *data);
	void *data;
	bool withholds_tracked;
};

/* In place of an earlier one. The rules then own its data. */
void rules_set_check(struct rules *rules, struct path_check check);

/* The rules that apply to @path, by its own name or that of a parent. */
struct verdict rules_check(const struct rules *rules, const char *path, bool is_directory);
/* The same for a file that the sandbox made where the base had none: no path_check hides that. */
struct verdict rules_check_own(const struct rules *rules, const char *path, bool is_directory);
/*
 * The further rule for making a symlink at @path. If "a/b" is protected, "a" cannot become a
 * symlink, since that would put other contents at the protected path.
 */
struct verdict rules_check_symlink(const struct rules *rules, const char *path);

/* Whether moving @directory could take something below it into, or out of, a rule. */
bool rules_reach_below(const struct rules *rules, const char *directory);
bool rules_protect_any(const struct rules *rules);
/* Whether they could keep a file that git tracks from the sandbox. */
bool rules_withhold_tracked(const struct rules *rules);
/* Adds the names in @directory that are PATH_PINNED, some of them maybe twice. */
int rules_pinned_names(const struct rules *rules, const char *directory, struct strv *out);
/* What follows the innermost git directory in @path, or NULL if it lies in none. */
const char *rules_in_git_dir(const struct rules *rules, const char *path);

/* Whether @path is or lies below one of @masks, which are written as for rules_mask(). */
bool masks_cover(const struct strv *masks, const char *path);
