/* Matching paths against the git directories, masks, globs and mount points. */
#include "fs/tree/rules.h"

#include "common/dot_git.h"
#include "common/glob.h"
#include "common/path.h"
#include "common/text.h"

#define RULE_GIT ".git"
#define RULE_MASK "mask"

struct glob_lists {
	struct glob_rules **items;
	size_t count;
};

struct rules {
	enum git_access git;
	struct glob_lists protect;
	struct glob_lists hide;
	struct glob_lists parents; /* a list for each parent that a protect glob names */
	struct strv parent_rules;  /* the glob that each is from */
	struct strv masks;
	struct strv git_dirs;
	struct strv mount_points;
	struct strv file_mount_points; /* those of them that are no directories */
	struct path_check further;
};

int rules_new(enum git_access git, struct rules **ret)
{
	struct rules *rules = calloc(1, sizeof(*rules));
	if (!rules)
		return -ENOMEM;

	rules->git = git;
	*ret = rules;
	return 0;
}

static void glob_lists_clear(struct glob_lists *lists)
{
	for (size_t i = 0; i < lists->count; i++)
		glob_rules_free(lists->items[i]);
	free(lists->items);
}

void rules_free(struct rules *rules)
{
	if (!rules)
		return;
	glob_lists_clear(&rules->protect);
	glob_lists_clear(&rules->hide);
	glob_lists_clear(&rules->parents);
	strv_clear(&rules->parent_rules);
	strv_clear(&rules->masks);
	strv_clear(&rules->git_dirs);
	strv_clear(&rules->mount_points);
	strv_clear(&rules->file_mount_points);
	if (rules->further.free)
		rules->further.free(rules->further.data);
	free(rules);
}

static int glob_lists_add(struct glob_lists *lists, const char *const *globs, struct sbx_error *err)
{
	if (!*globs)
		return 0;
	if (array_grow(&lists->items, lists->count, sizeof(struct glob_rules *)) < 0)
		return error_oom(err);

	int r = glob_rules_new(globs, 0, &lists->items[lists->count], err);
	if (r == 0)
		lists->count++;
	return r;
}

/* For the directory that the first @size bytes of @glob stand for. */
static int add_parent(struct rules *rules, const char *glob, size_t size, struct sbx_error *err)
{
	bool loses_anchor = glob[size + 1] && *glob != '/';

	_cleanup_free_ char *parent =
		text_format("%s%.*s", loses_anchor ? "/" : "", (int)size, glob);
	if (!parent)
		return error_oom(err);
	/* The slash stood between brackets. */
	if (glob_check(parent, NULL) == -EINVAL)
		return 0;
	if (strv_add(&rules->parent_rules, glob) < 0)
		return error_oom(err);
	return glob_lists_add(&rules->parents, (const char *const[]){ parent, NULL }, err);
}

/* Only parents without a wildcard: "*" would forbid every symlink in its directory. */
static int add_parents(struct rules *rules, const char *glob, struct sbx_error *err)
{
	int r = 0;

	for (const char *name = glob, *slash; r == 0 && (slash = strchr(name, '/'));
	     name = slash + 1)
		if (slash > name && name + strcspn(name, "/*?[") == slash)
			r = add_parent(rules, glob, (size_t)(slash - glob), err);
	return r;
}

int rules_protect(struct rules *rules, const char *const *globs, struct sbx_error *err)
{
	int r = glob_lists_add(&rules->protect, globs, err);

	for (; *globs && r == 0; globs++)
		if (**globs != '!')
			r = add_parents(rules, *globs, err);
	return r;
}

int rules_hide(struct rules *rules, const char *const *globs, struct sbx_error *err)
{
	return glob_lists_add(&rules->hide, globs, err);
}

int rules_mask(struct rules *rules, const char *path)
{
	return strv_add_unique(&rules->masks, path);
}

int rules_add_git_dir(struct rules *rules, const char *path)
{
	return strv_add_unique(&rules->git_dirs, path);
}

int rules_add_mount_point(struct rules *rules, const char *path, bool is_directory)
{
	int r = is_directory ? 0 : strv_add(&rules->file_mount_points, path);

	return r < 0 ? r : strv_add(&rules->mount_points, path);
}

void rules_set_check(struct rules *rules, struct path_check check)
{
	if (rules->further.free)
		rules->further.free(rules->further.data);
	rules->further = check;
}

static const char *glob_lists_match(const struct glob_lists *lists, const char *path,
				    bool is_directory)
{
	const char *rule = NULL;

	for (size_t i = 0; i < lists->count && !rule; i++)
		rule = glob_rules_match(lists->items[i], path, is_directory);
	return rule;
}

bool masks_cover(const struct strv *masks, const char *path)
{
	STRV_FOREACH(mask, masks) {
		size_t same = 0;

		/* There may be a thousand, so each is left at its first difference. */
		while (mask[same] && mask[same] == path[same])
			same++;
		if (mask[same] == '*'
			    ? !mask[same + 1]
			    : !mask[same] && (text_ends_with(mask, "*") || path_below(path, mask)))
			return true;
	}
	return false;
}

const char *rules_in_git_dir(const struct rules *rules, const char *path)
{
	const char *rest = NULL;

	/* Every spelling of ".git" has that letter, so skip to the next name that does. */
	for (const char *at = path; (at = strpbrk(at, "gG"));) {
		while (at > path && at[-1] != '/')
			at--;

		size_t size = strcspn(at, "/");
		bool found = name_is_dot_git(at, size);

		at += size + (at[size] == '/');
		if (found)
			rest = at;
	}
	STRV_FOREACH(git_dir, &rules->git_dirs) {
		const char *below = path_below(path, git_dir);

		if (below && (!rest || strlen(below) < strlen(rest)))
			rest = below;
	}
	return rest;
}

/* The first rule to forbid something is the one that is named. */
static void add(struct verdict *verdict, unsigned traits, const char *rule)
{
	verdict->traits |= traits;
	if (!verdict->rule)
		verdict->rule = rule;
}

static void add_mount_points(const struct rules *rules, const char *path, struct verdict *verdict)
{
	STRV_FOREACH(point, &rules->mount_points) {
		const char *below = path_below(path, point);

		if (below && *below)
			add(verdict, PATH_MOUNT_POINT | PATH_HIDDEN, RULE_MOUNT_POINT);
		else if (below)
			add(verdict, PATH_MOUNT_POINT | PATH_PINNED | PATH_READ_ONLY,
			    RULE_MOUNT_POINT);
		else if (path_below(point, path))
			verdict->traits |= PATH_PINNED;
	}
	if (strv_contains(&rules->file_mount_points, path))
		verdict->traits |= PATH_PINNED_FILE;
}

static struct verdict check(const struct rules *rules, const char *path, bool is_directory,
			    bool is_own)
{
	struct verdict verdict = { 0 };
	const char *rule;

	if (rules_in_git_dir(rules, path)) {
		verdict.traits |= PATH_GIT;
		if (rules->git != GIT_ACCESS_WRITE)
			add(&verdict, PATH_READ_ONLY, RULE_GIT);
		if (rules->git == GIT_ACCESS_NONE)
			verdict.traits |= PATH_HIDDEN;
	}
	if (*path && masks_cover(&rules->masks, path))
		add(&verdict, PATH_HIDDEN, RULE_MASK);
	if ((rule = glob_lists_match(&rules->hide, path, is_directory)))
		add(&verdict, PATH_HIDDEN, rule);
	if ((rule = glob_lists_match(&rules->protect, path, is_directory)))
		add(&verdict, PATH_READ_ONLY | PATH_PROTECTED, rule);
	if (rules->further.check) {
		struct verdict further = rules->further.check(rules->further.data, path);

		if (!is_own || !(further.traits & PATH_HIDDEN))
			add(&verdict, further.traits, further.rule);
	}
	add_mount_points(rules, path, &verdict);

	if (!*path || (verdict.traits & PATH_PINNED))
		verdict.traits &= ~(unsigned)PATH_HIDDEN;
	return verdict;
}

struct verdict rules_check(const struct rules *rules, const char *path, bool is_directory)
{
	return check(rules, path, is_directory, false);
}

struct verdict rules_check_own(const struct rules *rules, const char *path, bool is_directory)
{
	return check(rules, path, is_directory, true);
}

struct verdict rules_check_symlink(const struct rules *rules, const char *path)
{
	for (size_t i = 0; i < rules->parents.count; i++)
		if (glob_rules_match_last(rules->parents.items[i], path, true, NULL) ==
		    GLOB_MATCHED)
			return (struct verdict){ PATH_READ_ONLY, rules->parent_rules.items[i] };
	return (struct verdict){ 0 };
}

static bool any_below(const struct strv *paths, const char *directory)
{
	STRV_FOREACH(path, paths)
		if (path_below(path, directory))
			return true;
	return false;
}

static bool glob_lists_reach(const struct glob_lists *lists, const char *directory,
			     enum glob_reach reach)
{
	for (size_t i = 0; i < lists->count; i++)
		if (glob_rules_reach_below(lists->items[i], directory, reach))
			return true;
	return false;
}

bool rules_reach_below(const struct rules *rules, const char *directory)
{
	return rules->further.check || any_below(&rules->masks, directory) ||
	       any_below(&rules->git_dirs, directory) ||
	       glob_lists_reach(&rules->hide, directory, GLOB_REACH_BY_PARENTS) ||
	       glob_lists_reach(&rules->protect, directory, GLOB_REACH_ANY);
}

bool rules_protect_any(const struct rules *rules)
{
	return rules->protect.count > 0;
}

bool rules_withhold_tracked(const struct rules *rules)
{
	return rules->hide.count > 0 || rules->masks.count > 0 || rules->further.withholds_tracked;
}

int rules_pinned_names(const struct rules *rules, const char *directory, struct strv *out)
{
	STRV_FOREACH(point, &rules->mount_points) {
		const char *below = path_below(point, directory);

		if (below && *below && strv_add_owned(out, strndup(below, strcspn(below, "/"))) < 0)
			return -ENOMEM;
	}
	return 0;
}
