/* The git repository that a base lies in. */
#pragma once

#include "common/error.h"
#include "common/json.h"
#include "fs/git/module.h"

/* Paths are absolute, with symlinks resolved. */
struct repository {
	char *work_tree;  /* NULL for a bare one */
	char *git_dir;	  /* this work tree's own */
	char *common_dir; /* holds objects, refs and config; the same but for a linked work tree */
	char *commit;	  /* what --rev named, or HEAD at creation under --git private; else NULL */
	char *branch;	  /* the ref that HEAD named then, without --rev; else NULL */
	/* The work tree points at a git directory that is not its own, so no sandbox sees that. */
	bool foreign;
	struct checkout_settings checkout; /* as they were at creation, with --rev */
};

/* The repository that holds @directory, or NULL. It reads a few files, and starts no program. */
int repository_discover(const char *directory, struct repository **ret, struct sbx_error *err);

/*
 * The same for a sandbox's @base (NULL: none), with the commit pinned that @rev (may be NULL) or a
 * @private_git starts from. With @rev, a base outside any repository is an error.
 */
int repository_for_base(const char *base, const char *rev, bool private_git,
			struct repository **ret, struct sbx_error *err);

/* Whether @directory has what git looks for in a git directory. */
bool is_git_directory(const char *directory);

/* As core.autocrlf spells it. */
const char *autocrlf_name(enum autocrlf autocrlf);

/* No repository, NULL, is null. */
json_t *repository_to_json(const struct repository *repository);
int repository_from_json(const json_t *json, struct repository **ret, struct sbx_error *err);
/* NULL if memory runs out. */
struct repository *repository_copy(const struct repository *repository);
void repository_free(struct repository *repository);
DEFINE_CLEANUP(struct repository *, repository_free)
