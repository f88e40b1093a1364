/*
 * Questions about the repository that a base lies in. @base is always the policy's: the work
 * tree's root, a directory below it, or a bare repository.
 */
#pragma once

#include <stdbool.h>

#include "launcher/host/git/repository.h"

struct base;

/* Where @base stands in the repository's tree: "" at the root, else "a/b". Points into @base. */
const char *repository_prefix(const struct repository *repository, const char *base);

/* These read a few files, and start no program. */

/*
 * Adds the files of ignore rules that no tree holds, weakest first: core.excludesFile, then
 * info/exclude. Their rules count from the repository's root. They need not exist.
 * @repository may be NULL.
 */
int repository_exclude_files(const struct repository *repository, struct strv *out,
			     struct sbx_error *err);

/* core.ignoreCase */
int repository_ignores_case(const struct repository *repository, bool *ret, struct sbx_error *err);

/* Whether its objects are named by SHA-256. @repository may be NULL. */
int repository_is_sha256(const struct repository *repository, bool *ret, struct sbx_error *err);

/* core.hooksPath as an absolute, normalized path, or NULL if it is not set. */
int repository_hooks_path(const struct repository *repository, char **ret, struct sbx_error *err);

/* Fills the zeroed @out from the settings as they are now. The caller frees its two texts. */
int repository_checkout_settings(const struct repository *repository, struct checkout_settings *out,
				 struct sbx_error *err);

/*
 * Adds the directory of the repository's objects, then its alternates, with symlinks resolved.
 * @spellings, which may be NULL, gets for each the path by which git reaches it.
 */
int repository_object_dirs(const struct repository *repository, struct strv *out,
			   struct strv *spellings, struct sbx_error *err);

/* Adds every directory that an open revision reads: those, and the LFS store if there is one. */
int repository_revision_dirs(const struct repository *repository, struct strv *out,
			     struct sbx_error *err);

/*
 * Opens @base as it is in @commit. A NULL @commit is the repository's own, the one that --rev
 * named. It loads the git module.
 */
int repository_open_revision(const struct repository *repository, const char *base,
			     const char *commit, struct base **ret, struct sbx_error *err);

/* The same without opening it: what the git module needs to know of a commit. */
struct revision {
	struct revision_source source;
	struct strv object_dirs;
	char *lfs_dir;
	struct checkout_settings checkout;
};

int repository_describe_revision(const struct repository *repository, const char *base,
				 const char *commit, struct revision *out, struct sbx_error *err);
void revision_clear(struct revision *revision);

/* These start the host's git, which takes a few milliseconds. */

/* The full id of the commit that @rev names. @repository may be NULL, which is an error. */
int repository_resolve(const struct repository *repository, const char *rev, char **ret_commit,
		       struct sbx_error *err);

/*
 * Sets @tracked[i] to whether @paths->items[i], a file counted from @base, is in the index. That is
 * read whole, so ask once, and only if it matters.
 */
int repository_tracked(const struct repository *repository, const char *base,
		       const struct strv *paths, bool *tracked, struct sbx_error *err);
