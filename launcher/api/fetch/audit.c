/*
 * Checking a sandbox's commits against the rules of its workspace.
 *
 * Each commit is compared with each of its parents, since a merge can take an old version from
 * either. An ordinary merge differs from one parent too, wherever only the other side has changed a
 * file. So a merge passes if it holds just what git would have chosen at each path that the sandbox
 * may not change.
 */
#include "launcher/api/fetch/quarantine.h"

#include "common/dot_git.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/tree.h"
#include "launcher/host/git/query.h"
#include "launcher/state/workspace.h"

struct audit {
	const struct quarantine *quarantine;
	const struct rules *rules;
};

/* A change to a path that the sandbox may not change. */
struct forbidden {
	const char *commit;
	const char *path;
	const char *reason;
	const char *rule; /* may be NULL */
};

struct forbidden_list {
	struct buffer text; /* git's output, which the items point into */
	struct forbidden *items;
	size_t count;
};

static void forbidden_list_clear(struct forbidden_list *found)
{
	buffer_clear(&found->text);
	free(found->items);
}

/* Why the sandbox may not change @path, counted from the repository's root, or NULL if it may. */
static const char *why_forbidden(const struct sandbox_spec *spec, const struct rules *rules,
				 const char *path, mode_t mode, const char **ret_rule)
{
	const char *inside =
		path_below(path, repository_prefix(spec->repository, spec->policy->base));

	*ret_rule = NULL;
	if (path_has_dot_git(path))
		return "part of a .git";
	/* A directory changes with the files in it, and those are checked. */
	if (S_ISDIR(mode))
		return NULL;
	if (!inside || !*inside)
		return "outside the base";

	const struct verdict verdict = rules_check(rules, inside, !S_ISREG(mode) && !S_ISLNK(mode));
	*ret_rule = verdict.rule;
	if (verdict.traits & PATH_GIT)
		return "part of the git directory";
	if (verdict.traits & PATH_PROTECTED)
		return "protected";
	/* A native directory hides its files from the workspace, but not from git. */
	return (verdict.traits & PATH_HIDDEN) && !streq(verdict.rule, RULE_MOUNT_POINT) ? "hidden"
											: NULL;
}

/* @record is ":OLD-MODE NEW-MODE ...". A side that is absent has the mode 0. 0 or -ENOMEM. */
static int add_if_forbidden(const struct audit *audit, const char *record, struct forbidden change,
			    struct forbidden_list *out)
{
	char *rest = NULL;
	mode_t modes[2] = { (mode_t)strtoul(record + 1, &rest, 8) };

	modes[1] = (mode_t)strtoul(rest, NULL, 8);
	for (size_t i = 0; !change.reason && i < ARRAY_SIZE(modes); i++)
		if (modes[i])
			change.reason = why_forbidden(audit->quarantine->spec, audit->rules,
						      change.path, modes[i], &change.rule);
	if (!change.reason)
		return 0;
	if (array_grow(&out->items, out->count, sizeof(change)) < 0)
		return -ENOMEM;
	out->items[out->count++] = change;
	return 0;
}

/* Each of @lines is a commit, and may name another to compare it with in place of its parents. */
static int list_forbidden(const struct audit *audit, const struct buffer *lines,
			  struct forbidden_list *out, struct sbx_error *err)
{
	const struct host_git call = {
		.arguments = GIT_WORDS("diff-tree", "--stdin", "--raw", "-z", "-r", "-t", "-m",
				       "--root", "--no-renames", "--ignore-submodules=none"),
		.input = lines,
	};
	const struct buffer *text = &out->text;
	struct forbidden change = { .commit = "" };

	int r = quarantine_git(audit->quarantine, call, &out->text, err);

	/* A commit's id, then a record and a path for each change, all ended by NULs. */
	for (size_t at = 0; r >= 0 && at < text->size;) {
		const char *field = text->data + at;

		at += strlen(field) + 1;
		if (field[0] != ':') {
			change.commit = field;
		} else if (at < text->size) {
			change.path = text->data + at;
			at += strlen(change.path) + 1;
			r = add_if_forbidden(audit, field, change, out) < 0 ? error_oom(err) : 0;
		}
	}
	return r;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct forbidden *)a)->path, ((const struct forbidden *)b)->path);
}

/* 1 if no forbidden path of @commit differs from both @one and @other, else 0 or -errno. */
static int follows_either(const struct audit *audit, const char *commit, const char *one,
			  const char *other, struct sbx_error *err)
{
	_cleanup_(forbidden_list_clear) struct forbidden_list found = { 0 };
	_cleanup_buffer_ struct buffer lines = { 0 };

	if (buffer_printf(&lines, "%s %s\n%s %s\n", commit, one, commit, other) < 0)
		return error_oom(err);

	int r = list_forbidden(audit, &lines, &found, err);
	if (r < 0)
		return r;

	if (found.count > 0)
		qsort(found.items, found.count, sizeof(*found.items), compare_paths);
	for (size_t i = 1; i < found.count; i++)
		if (streq(found.items[i - 1].path, found.items[i].path))
			return 0;
	return 1;
}

/* The lines that git prints. It fails where it has none to print. */
static int list_ids(const struct audit *audit, const char *const *arguments, struct strv *out,
		    struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = quarantine_git(audit->quarantine, (struct host_git){ .arguments = arguments },
			       &text, err);
	if (r < 0)
		return r == HOST_GIT_FAILED ? 0 : r;
	return strv_split(out, text.data, '\n') < 0 ? error_oom(err) : 0;
}

/* 1 if @commit takes each forbidden path from a parent, and drops no parent's change to one. */
static int is_ordinary_merge(const struct audit *audit, const char *commit, struct sbx_error *err)
{
	_cleanup_free_ char *all_parents = text_format("%s^@", commit);
	_cleanup_strv_ struct strv parents = { 0 };
	_cleanup_strv_ struct strv bases = { 0 };

	int r = all_parents ? list_ids(audit, GIT_WORDS("rev-parse", all_parents), &parents, err)
			    : error_oom(err);
	if (r < 0 || parents.count != 2)
		return r;

	const char *ours = parents.items[0], *theirs = parents.items[1];
	r = list_ids(audit, GIT_WORDS("merge-base", "--all", ours, theirs), &bases, err);
	if (r < 0 || bases.count == 0)
		return r;

	r = follows_either(audit, commit, ours, theirs, err);
	STRV_FOREACH(base, &bases)
		for (size_t i = 0; r > 0 && i < parents.count; i++)
			r = follows_either(audit, parents.items[i], commit, base, err);
	return r;
}

int audit_commits(const struct quarantine *quarantine, const struct buffer *commits,
		  struct sbx_error *err)
{
	_cleanup_(tree_freep) struct tree *tree = NULL;
	_cleanup_(forbidden_list_clear) struct forbidden_list found = { 0 };

	int r = sandbox_open_tree(quarantine->spec, false, &tree, err);
	if (r < 0)
		return r;

	const struct audit audit = { quarantine, tree_rules(tree) };
	r = list_forbidden(&audit, commits, &found, err);
	for (size_t i = 0; r >= 0 && i < found.count; i++) {
		const struct forbidden *change = &found.items[i];

		if (i > 0 && streq(change->commit, change[-1].commit))
			continue;
		r = is_ordinary_merge(&audit, change->commit, err);
		if (r == 0)
			return error_set(err, -EPERM,
					 "refused commit %.12s: it touches '%s', which is %s%s%s; "
					 "take that out of the sandbox's history",
					 change->commit, change->path, change->reason,
					 change->rule ? " by " : "",
					 change->rule ? change->rule : "");
	}
	return r < 0 ? r : 0;
}
