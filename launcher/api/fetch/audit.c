/*
 * Each commit is compared with each of its parents, since a merge can take an old version from
 * either. An honest merge differs from one parent too, wherever only the other side has changed a
 * file. So a merge passes if at each guarded path it holds just what git would have chosen.
 */
#include "launcher/api/fetch/audit.h"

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
struct touch {
	const char *commit;
	const char *path;
	const char *reason;
	const char *rule; /* may be NULL */
};

struct touches {
	struct buffer text; /* git's output, which the items point into */
	struct touch *items;
	size_t count;
};

static void touches_clear(struct touches *touches)
{
	buffer_clear(&touches->text);
	free(touches->items);
}

/* Why the sandbox may not change @path, counted from the repository's root, or NULL if it may. */
static const char *objection(const struct sandbox_spec *spec, const struct rules *rules,
			     const char *path, mode_t mode, const char **ret_rule)
{
	const char *inside =
		path_below(path, repository_prefix(spec->repository, spec->policy->base));

	*ret_rule = NULL;
	if (path_has_dot_git(path))
		return "part of a .git";
	/* A directory changes with the files in it, and they are judged. */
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
static int judge_change(const struct audit *audit, const char *record, struct touch touch,
			struct touches *out)
{
	char *rest = NULL;
	mode_t modes[2] = { (mode_t)strtoul(record + 1, &rest, 8) };

	modes[1] = (mode_t)strtoul(rest, NULL, 8);
	for (size_t i = 0; !touch.reason && i < ARRAY_SIZE(modes); i++)
		if (modes[i])
			touch.reason = objection(audit->quarantine->spec, audit->rules, touch.path,
						 modes[i], &touch.rule);
	if (!touch.reason)
		return 0;
	if (array_grow(&out->items, out->count, sizeof(touch)) < 0)
		return -ENOMEM;
	out->items[out->count++] = touch;
	return 0;
}

/* Each of @lines is a commit, and may name another to compare it with in place of its parents. */
static int list_touches(const struct audit *audit, const struct buffer *lines, struct touches *out,
			struct sbx_error *err)
{
	const struct host_git call = {
		.arguments = GIT_WORDS("diff-tree", "--stdin", "--raw", "-z", "-r", "-t", "-m",
				       "--root", "--no-renames", "--ignore-submodules=none"),
		.input = lines,
	};
	const struct buffer *text = &out->text;
	struct touch touch = { .commit = "" };

	int r = quarantine_git(audit->quarantine, call, &out->text, err);

	/* A commit's id, then a record and a path for each change, all ended by NULs. */
	for (size_t at = 0; r >= 0 && at < text->size;) {
		const char *field = text->data + at;

		at += strlen(field) + 1;
		if (field[0] != ':') {
			touch.commit = field;
		} else if (at < text->size) {
			touch.path = text->data + at;
			at += strlen(touch.path) + 1;
			r = judge_change(audit, field, touch, out) < 0 ? error_oom(err) : 0;
		}
	}
	return r;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct touch *)a)->path, ((const struct touch *)b)->path);
}

/* 1 if no guarded path of @commit differs both from @one's and from @other's, else 0 or -errno. */
static int follows_either(const struct audit *audit, const char *commit, const char *one,
			  const char *other, struct sbx_error *err)
{
	_cleanup_(touches_clear) struct touches touches = { 0 };
	_cleanup_buffer_ struct buffer lines = { 0 };

	if (buffer_printf(&lines, "%s %s\n%s %s\n", commit, one, commit, other) < 0)
		return error_oom(err);

	int r = list_touches(audit, &lines, &touches, err);
	if (r < 0)
		return r;

	if (touches.count > 0)
		qsort(touches.items, touches.count, sizeof(*touches.items), compare_paths);
	for (size_t i = 1; i < touches.count; i++)
		if (streq(touches.items[i - 1].path, touches.items[i].path))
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

/* 1 if @commit takes each guarded path from a parent, and drops no parent's change to one. */
static int is_honest_merge(const struct audit *audit, const char *commit, struct sbx_error *err)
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
	_cleanup_(touches_clear) struct touches touches = { 0 };

	int r = sandbox_open_tree(quarantine->spec, false, &tree, err);
	if (r < 0)
		return r;

	const struct audit audit = { quarantine, tree_rules(tree) };
	r = list_touches(&audit, commits, &touches, err);
	for (size_t i = 0; r >= 0 && i < touches.count; i++) {
		const struct touch *touch = &touches.items[i];

		if (i > 0 && streq(touch->commit, touch[-1].commit))
			continue;
		r = is_honest_merge(&audit, touch->commit, err);
		if (r == 0)
			return error_set(err, -EPERM,
					 "refused commit %.12s: it touches '%s', which is %s%s%s; "
					 "take that out of the sandbox's history",
					 touch->commit, touch->path, touch->reason,
					 touch->rule ? " by " : "", touch->rule ? touch->rule : "");
	}
	return r < 0 ? r : 0;
}
