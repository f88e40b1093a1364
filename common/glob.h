/*
 * Lists of rules in gitignore syntax, from a user or from an ignore file. Paths are normalized and
 * relative to where the rules apply. A list never changes once made, so threads may share it, and
 * matching neither allocates nor fails. A NULL list matches nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

struct glob_rules;

enum glob_flags {
	GLOB_FOLD_CASE = 1 << 0, /* of ASCII letters, as core.ignoreCase does */
};

/* Refuses, with -EINVAL or -E2BIG, a glob that is malformed or can match no path. */
int glob_check(const char *glob, struct sbx_error *err);

/* From globs that a person gave, each checked. A leading "#" starts no comment here. */
int glob_rules_new(const char *const *globs, unsigned flags, struct glob_rules **ret,
		   struct sbx_error *err);
/* From an ignore file. As in git, a malformed line matches nothing. 0 or -ENOMEM. */
int glob_rules_parse(const char *text, size_t size, unsigned flags, struct glob_rules **ret);
void glob_rules_free(struct glob_rules *rules);
DEFINE_CLEANUP(struct glob_rules *, glob_rules_free)

enum glob_verdict {
	GLOB_UNDECIDED,
	GLOB_MATCHED,
	GLOB_CANCELLED, /* by a "!" rule */
};

/*
 * What the last rule that matches @path itself says, for a caller that has already checked its
 * parents. With GLOB_MATCHED, @ret_rule (which may be NULL) gets that rule as it was written.
 */
enum glob_verdict glob_rules_match_last(const struct glob_rules *rules, const char *path,
					bool is_directory, const char **ret_rule);

/* The rule that covers @path or one of its parents, or NULL. The root, "", is never covered. */
const char *glob_rules_match(const struct glob_rules *rules, const char *path, bool is_directory);

enum glob_reach {
	GLOB_REACH_ANY,
	/* Only the rules that start from the root. */
	GLOB_REACH_ANCHORED,
	/* Only those, "!" rules too, that depend on the names of a file's parents. */
	GLOB_REACH_BY_PARENTS,
};

/*
 * A rule that could match some path below @directory, whether or not one exists, or NULL. "!" rules
 * cancel nothing here. Ask glob_rules_match() about @directory itself.
 */
const char *glob_rules_reach_below(const struct glob_rules *rules, const char *directory,
				   enum glob_reach reach);
