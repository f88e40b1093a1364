/*
 * The matcher keeps a stack with a level for each directory on the way to the last path, so a
 * sorted list reads each .gitignore once. Paths on the stack count from the repository's root.
 * Whether git tracks a file is costly to learn, so it is asked last, and only about files that a
 * rule matches.
 */
#include "fs/change/ignore.h"

#include <fcntl.h>

#include "common/file.h"
#include "common/glob.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/change/content.h"

enum {
	/* The total size of the ignore files for one path. A file past it is skipped. */
	RULES_SIZE_LIMIT = 1 << 20,
};

#define IGNORE_FILE ".gitignore"
#define PYTHON_CACHES "__pycache__\n*.pyc\n.pytest_cache\n"

struct ignore_level {
	size_t start; /* where the names below this directory start in a path */
	struct glob_rules *rules;
	size_t rules_size;    /* of this level and those above */
	size_t root;	      /* the level of the repository that it belongs to */
	size_t ignored_start; /* the start of the topmost ignored level down to here, or 0 */
	size_t with_rules;    /* the nearest level above this one that has rules, or else 0 */
	bool in_cache;	      /* it is one of Python's caches, or lies in one */
};

/* A file that a rule matches. It is ignored unless git tracks it. */
struct matched_file {
	struct ignore_query *query;
	size_t start; /* where its path in its own repository starts */
};

struct ignore_matcher {
	struct tree *tree;
	enum tree_side side;
	const struct ignore_context *context;
	size_t tree_start; /* where the tree's own part starts in a path */
	struct glob_rules *excludes;
	struct glob_rules *caches;
	struct ignore_level *levels;
	size_t depth;
	char *last_path;
	struct matched_file *matched;
	size_t matched_count;
};

static void pop_levels(struct ignore_matcher *matcher, size_t depth)
{
	while (matcher->depth > depth)
		glob_rules_free(matcher->levels[--matcher->depth].rules);
}

static void matcher_clear(struct ignore_matcher *matcher)
{
	pop_levels(matcher, 0);
	free(matcher->levels);
	free(matcher->last_path);
	free(matcher->matched);
	glob_rules_free(matcher->excludes);
	glob_rules_free(matcher->caches);
}

static unsigned glob_flags_of(const struct ignore_matcher *matcher)
{
	return matcher->context->fold_case ? GLOB_FOLD_CASE : 0;
}

/* Matches @path, which lies in the top level's directory, against the first @depth levels. */
static bool is_ignored(const struct ignore_matcher *matcher, const char *path, bool is_directory,
		       size_t depth)
{
	const struct ignore_level *top = &matcher->levels[matcher->depth - 1];

	if (top->ignored_start)
		return true;
	for (size_t i = depth; i-- > top->root; i = i > 0 ? matcher->levels[i].with_rules + 1 : 0) {
		const struct ignore_level *level = &matcher->levels[i];
		if (!level->rules)
			continue;

		enum glob_verdict verdict = glob_rules_match_last(level->rules, path + level->start,
								  is_directory, NULL);

		if (verdict != GLOB_UNDECIDED)
			return verdict == GLOB_MATCHED;
	}
	return glob_rules_match_last(matcher->excludes, path + matcher->levels[top->root].start,
				     is_directory, NULL) == GLOB_MATCHED;
}

static int open_ignore_file(const struct ignore_matcher *matcher, const char *path, size_t start,
			    struct content *out)
{
	if (start < matcher->tree_start)
		return content_in_base(matcher->context->repository, path, out);

	path += matcher->tree_start;
	bool hidden = rules_check(tree_rules(matcher->tree), path, false).traits & PATH_HIDDEN;
	return content_in_tree(matcher->tree, hidden ? TREE_BASE : matcher->side, path, out);
}

/* As git does, it passes over a file that is a symlink or cannot be read. */
static int read_rules(const struct ignore_matcher *matcher, const char *directory,
		      struct ignore_level *level)
{
	_cleanup_content_ struct content content = CONTENT_INIT;
	struct file_version text;

	_cleanup_free_ char *path = path_join(directory, IGNORE_FILE);
	if (!path)
		return -ENOMEM;

	int r = open_ignore_file(matcher, path, level->start, &content);
	if (r < 0)
		return r == -EACCES || r == -ESTALE ? 0 : r;
	if (!S_ISREG(content.mode) || content.bytes.size + level->rules_size > RULES_SIZE_LIMIT)
		return 0;

	r = content_load(&content, &text);
	if (r < 0)
		return r;
	level->rules_size += text.size;
	return glob_rules_parse(text.data, text.size, glob_flags_of(matcher), &level->rules);
}

/* Whether the host has a repository of its own in @directory, such as a submodule. */
static int is_repository(const struct ignore_matcher *matcher, const char *directory)
{
	_cleanup_(version_clear) struct version version = { 0 };

	if (strlen(directory) <= matcher->tree_start)
		return 0;

	_cleanup_free_ char *path = path_join(directory + matcher->tree_start, ".git");
	if (!path)
		return -ENOMEM;

	int r = tree_find(matcher->tree, TREE_BASE, path, &version);
	return r < 0 && r != -EACCES ? r : version.mode != 0;
}

/* For a name in the top level. */
static bool is_cache(const struct ignore_matcher *matcher, const char *path, bool is_directory)
{
	return matcher->levels[matcher->depth - 1].in_cache ||
	       glob_rules_match(matcher->caches, path_basename(path), is_directory);
}

static int push_level(struct ignore_matcher *matcher, const char *directory)
{
	struct ignore_level level = { .start = *directory ? strlen(directory) + 1 : 0 };

	if (matcher->depth > 0) {
		const struct ignore_level *parent = &matcher->levels[matcher->depth - 1];

		level.rules_size = parent->rules_size;
		level.root = parent->root;
		level.with_rules = parent->rules ? matcher->depth - 1 : parent->with_rules;
		level.in_cache =
			level.start > matcher->tree_start && is_cache(matcher, directory, true);
		level.ignored_start = parent->ignored_start;
		if (!level.ignored_start && is_ignored(matcher, directory, true, matcher->depth))
			level.ignored_start = level.start;
	}
	/*
	 * If the repository ignores the base itself, the base counts as a repository of its own.
	 * Otherwise every change would be ignored.
	 */
	if (level.ignored_start && level.start == matcher->tree_start)
		level = (struct ignore_level){ .start = level.start, .root = matcher->depth };

	int r = level.ignored_start ? 0 : is_repository(matcher, directory);
	if (r > 0)
		level.root = matcher->depth;
	if (r >= 0)
		r = array_grow(&matcher->levels, matcher->depth, sizeof(level));
	if (r >= 0 && !level.ignored_start)
		r = read_rules(matcher, directory, &level);
	if (r >= 0)
		matcher->levels[matcher->depth++] = level;
	return r;
}

/* Makes the directory of @tree_path the top level, and last_path its path in the repository. */
static int enter_directory_of(struct ignore_matcher *matcher, const char *tree_path)
{
	char *path = path_join(matcher->context->prefix, tree_path);
	size_t shared = 0;

	if (!path)
		return -ENOMEM;
	while (matcher->last_path && path[shared] && path[shared] == matcher->last_path[shared])
		shared++;
	free(matcher->last_path);
	matcher->last_path = path;

	while (matcher->levels[matcher->depth - 1].start > shared)
		pop_levels(matcher, matcher->depth - 1);
	for (char *slash;
	     (slash = strchr(path + matcher->levels[matcher->depth - 1].start, '/'));) {
		*slash = '\0';
		int r = push_level(matcher, path);
		*slash = '/';
		if (r < 0)
			return r;
	}
	return 0;
}

/* Later lines win, so the files can be read as one. */
static int read_excludes(struct ignore_matcher *matcher)
{
	_cleanup_buffer_ struct buffer all = { 0 };

	STRV_FOREACH(path, &matcher->context->exclude_files) {
		_cleanup_buffer_ struct buffer one = { 0 };

		int r = read_file_at(AT_FDCWD, path, RULES_SIZE_LIMIT, &one);
		if (r == -ENOMEM)
			return r;
		if (r < 0 || one.size == 0)
			continue;
		size_t mark = utf8_mark_size(one.data, one.size);
		buffer_append(&all, one.data + mark, one.size - mark);
		buffer_append_string(&all, "\n");
	}
	return all.failed ? -ENOMEM
			  : glob_rules_parse(all.data, all.size, glob_flags_of(matcher),
					     &matcher->excludes);
}

static int matcher_start(struct ignore_matcher *matcher)
{
	const char *prefix = matcher->context->prefix;

	matcher->tree_start = *prefix ? strlen(prefix) + 1 : 0;
	int r = read_excludes(matcher);
	if (r >= 0 && matcher->side == TREE_MERGED)
		r = glob_rules_parse(PYTHON_CACHES, strlen(PYTHON_CACHES), 0, &matcher->caches);
	return r < 0 ? r : push_level(matcher, "");
}

static int is_in_base(struct tree *tree, const char *path)
{
	mode_t mode;

	int r = mode_in_tree(tree, TREE_BASE, path, &mode);
	return r < 0 && r != -EACCES ? r : mode_is_file(mode);
}

static int match_one(struct ignore_matcher *matcher, struct ignore_query *query)
{
	int r = enter_directory_of(matcher, query->path);
	if (r < 0)
		return r;

	bool exempt =
		matcher->side == TREE_MERGED && streq(path_basename(query->path), IGNORE_FILE);
	bool cache = is_cache(matcher, query->path, query->is_directory);
	query->ignored = cache || is_ignored(matcher, matcher->last_path, query->is_directory,
					     matcher->depth - exempt);
	query->ignores_itself = exempt && !query->ignored &&
				is_ignored(matcher, matcher->last_path, false, matcher->depth);
	query->python_cache = cache;

	size_t top = matcher->levels[matcher->depth - 1].ignored_start;
	query->top_size =
		top > matcher->tree_start ? top - matcher->tree_start : strlen(query->path);
	if (!query->ignored || query->is_directory)
		return 0;

	/* Most runs write new bytecode. If the base lacks the file, skip reading git's index. */
	if (cache || !matcher->context->find_tracked) {
		r = is_in_base(matcher->tree, query->path);
		if (r <= 0)
			return r;
	}
	if (!matcher->context->find_tracked) {
		query->ignored = false;
		return 0;
	}

	size_t start = matcher->levels[matcher->levels[matcher->depth - 1].root].start;
	if (array_grow(&matcher->matched, matcher->matched_count, sizeof(struct matched_file)) < 0)
		return -ENOMEM;
	matcher->matched[matcher->matched_count++] = (struct matched_file){
		query, start > matcher->tree_start ? start - matcher->tree_start : 0
	};
	return 0;
}

static int compare_repositories(const void *left, const void *right)
{
	const struct matched_file *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return memcmp(a->query->path, b->query->path, a->start);
}

/* Asks git which of @count files, all of one repository, it tracks. */
static int unignore_tracked(const struct ignore_context *context,
			    const struct matched_file *matched, size_t count, struct sbx_error *err)
{
	size_t start = matched[0].start;
	_cleanup_free_ char *root = strndup(matched[0].query->path, start > 0 ? start - 1 : 0);
	_cleanup_free_ bool *tracked = calloc(count, sizeof(*tracked));
	_cleanup_strv_ struct strv paths = { 0 };

	for (size_t i = 0; i < count; i++)
		strv_add(&paths, matched[i].query->path + start);
	if (!root || !tracked || paths.failed)
		return error_oom(err);

	int r = context->find_tracked(context->data, root, &paths, tracked, err);
	for (size_t i = 0; r >= 0 && i < count; i++)
		matched[i].query->ignored = !tracked[i];
	return r;
}

int ignore_match(struct tree *tree, enum tree_side side, const struct ignore_context *context,
		 struct ignore_query *queries, size_t count, struct sbx_error *err)
{
	_cleanup_(matcher_clear) struct ignore_matcher matcher = {
		.tree = tree,
		.side = side,
		.context = context,
	};

	int r = count > 0 ? matcher_start(&matcher) : 0;
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = match_one(&matcher, &queries[i]);
	if (r < 0)
		return error_errno(err, r, "cannot read the ignore rules");
	if (matcher.matched_count == 0)
		return 0;

	struct matched_file *files = matcher.matched;
	qsort(files, matcher.matched_count, sizeof(*files), compare_repositories);
	for (size_t first = 0, end = 0; r >= 0 && first < matcher.matched_count; first = end) {
		while (end < matcher.matched_count &&
		       compare_repositories(&files[first], &files[end]) == 0)
			end++;
		r = unignore_tracked(context, files + first, end - first, err);
	}
	return r;
}
