/*
 * The judge keeps a stack with a level for each directory on the way to the last path, so a sorted
 * list reads each .gitignore once. Paths on the stack count from the repository's root. Whether a
 * file is tracked is costly to learn, and is asked last, about ignored files alone.
 */
#include "fs/change/ignore.h"

#include <fcntl.h>

#include "common/file.h"
#include "common/glob.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/change/content.h"

enum {
	/* Of the ignore files that bear on one path. What does not fit hides nothing. */
	RULES_SIZE_LIMIT = 1 << 20,
};

#define IGNORE_FILE ".gitignore"
#define PYTHON_CACHES "__pycache__\n*.pyc\n.pytest_cache\n"

struct level {
	size_t start; /* where the names below this directory start in a path */
	struct glob_rules *rules;
	size_t rules_size; /* of this level and those above */
	size_t root;	   /* the level of the repository that it belongs to */
	bool ignored;
};

struct judge {
	struct tree *tree;
	enum tree_side side;
	const struct ignore_context *context;
	size_t tree_start; /* where the tree's own part starts in a path */
	struct glob_rules *excludes;
	struct glob_rules *caches;
	struct level *levels;
	size_t depth;
	char *last_path;
};

static void judge_pop_to(struct judge *judge, size_t depth)
{
	while (judge->depth > depth)
		glob_rules_free(judge->levels[--judge->depth].rules);
}

static void judge_clear(struct judge *judge)
{
	judge_pop_to(judge, 0);
	free(judge->levels);
	free(judge->last_path);
	glob_rules_free(judge->excludes);
	glob_rules_free(judge->caches);
}

/* Judges @path, which lies in the top level's directory, by the first @depth levels. */
static bool is_ignored(const struct judge *judge, const char *path, bool is_directory, size_t depth)
{
	const struct level *top = &judge->levels[judge->depth - 1];

	if (top->ignored)
		return true;
	for (size_t i = depth; i-- > top->root;) {
		const struct level *level = &judge->levels[i];
		enum glob_verdict verdict =
			glob_rules_judge(level->rules, path + level->start, is_directory, NULL);

		if (verdict != GLOB_UNDECIDED)
			return verdict == GLOB_MATCHED;
	}
	return glob_rules_judge(judge->excludes, path + judge->levels[top->root].start,
				is_directory, NULL) == GLOB_MATCHED;
}

static int open_ignore_file(const struct judge *judge, const char *path, size_t start,
			    struct content *out)
{
	if (start < judge->tree_start)
		return content_in_base(judge->context->repository, path, out);

	path += judge->tree_start;
	bool hidden = rules_check(tree_rules(judge->tree), path, false).traits & PATH_HIDDEN;
	return content_in_tree(judge->tree, hidden ? TREE_BASE : judge->side, path, out);
}

/* As git does, it passes over a file that is a symlink or cannot be read. */
static int read_rules(const struct judge *judge, const char *directory, struct level *level)
{
	_cleanup_content_ struct content content = CONTENT_INIT;
	struct file_version text;

	_cleanup_free_ char *path = path_join(directory, IGNORE_FILE);
	if (!path)
		return -ENOMEM;

	int r = open_ignore_file(judge, path, level->start, &content);
	if (r < 0)
		return r == -EACCES || r == -ESTALE ? 0 : r;
	if (!S_ISREG(content.mode) || content.bytes.size + level->rules_size > RULES_SIZE_LIMIT)
		return 0;

	r = content_load(&content, &text);
	if (r < 0)
		return r;
	level->rules_size += text.size;
	return glob_rules_parse(text.data, text.size, 0, &level->rules);
}

/* Whether the host has a repository of its own in @directory, such as a submodule. */
static int is_repository(const struct judge *judge, const char *directory)
{
	_cleanup_(version_clear) struct version version = { 0 };

	if (strlen(directory) <= judge->tree_start)
		return 0;

	_cleanup_free_ char *path = path_join(directory + judge->tree_start, ".git");
	if (!path)
		return -ENOMEM;

	int r = tree_find(judge->tree, TREE_BASE, path, &version);
	return r < 0 && r != -EACCES ? r : version.mode != 0;
}

static int judge_push(struct judge *judge, const char *directory)
{
	struct level level = { .start = *directory ? strlen(directory) + 1 : 0 };

	if (judge->depth > 0) {
		const struct level *parent = &judge->levels[judge->depth - 1];

		level.rules_size = parent->rules_size;
		level.root = parent->root;
		level.ignored = is_ignored(judge, directory, true, judge->depth);
	}
	/* A base that its repository ignores is no part of it. Else none of its work would show. */
	if (level.ignored && level.start == judge->tree_start)
		level = (struct level){ .start = level.start, .root = judge->depth };

	int r = level.ignored ? 0 : is_repository(judge, directory);
	if (r > 0)
		level.root = judge->depth;
	if (r >= 0)
		r = array_grow(&judge->levels, judge->depth, sizeof(level));
	if (r >= 0 && !level.ignored)
		r = read_rules(judge, directory, &level);
	if (r >= 0)
		judge->levels[judge->depth++] = level;
	return r;
}

/* Makes the directory of @tree_path the top level, and last_path its path in the repository. */
static int judge_go_to(struct judge *judge, const char *tree_path)
{
	char *path = path_join(judge->context->prefix, tree_path);
	size_t shared = 0;

	if (!path)
		return -ENOMEM;
	while (judge->last_path && path[shared] && path[shared] == judge->last_path[shared])
		shared++;
	free(judge->last_path);
	judge->last_path = path;

	while (judge->levels[judge->depth - 1].start > shared)
		judge_pop_to(judge, judge->depth - 1);
	for (char *slash; (slash = strchr(path + judge->levels[judge->depth - 1].start, '/'));) {
		*slash = '\0';
		int r = judge_push(judge, path);
		*slash = '/';
		if (r < 0)
			return r;
	}
	return 0;
}

/* Later lines win, so the files can be read as one. */
static int read_excludes(struct judge *judge)
{
	_cleanup_buffer_ struct buffer all = { 0 };

	STRV_FOREACH(path, judge->context->exclude_files) {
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
	return all.failed ? -ENOMEM : glob_rules_parse(all.data, all.size, 0, &judge->excludes);
}

static int judge_start(struct judge *judge)
{
	const char *prefix = judge->context->prefix;

	judge->tree_start = *prefix ? strlen(prefix) + 1 : 0;
	int r = read_excludes(judge);
	if (r >= 0 && judge->side == TREE_MERGED)
		r = glob_rules_parse(PYTHON_CACHES, strlen(PYTHON_CACHES), 0, &judge->caches);
	return r < 0 ? r : judge_push(judge, "");
}

static int is_in_base(struct tree *tree, const char *path)
{
	_cleanup_(version_clear) struct version version = { 0 };

	int r = tree_find(tree, TREE_BASE, path, &version);
	return r < 0 && r != -EACCES ? r : mode_is_file(version.mode);
}

/* An ignored file that may yet be tracked. */
struct doubt {
	struct ignore_query *query;
	size_t start; /* where its path in its own repository starts */
};

struct doubts {
	struct doubt *items;
	size_t count;
};

static void doubts_clear(struct doubts *doubts)
{
	free(doubts->items);
}

static int judge_one(struct judge *judge, struct ignore_query *query, struct doubts *doubts)
{
	int r = judge_go_to(judge, query->path);
	if (r < 0)
		return r;

	bool exempt = judge->side == TREE_MERGED && streq(path_basename(query->path), IGNORE_FILE);
	bool cache = glob_rules_match(judge->caches, query->path, query->is_directory);
	query->ignored = cache || is_ignored(judge, judge->last_path, query->is_directory,
					     judge->depth - exempt);
	if (!query->ignored || query->is_directory)
		return 0;

	/* New bytecode comes of most runs, and is not worth reading an index for. */
	if (cache || !judge->context->find_tracked) {
		r = is_in_base(judge->tree, query->path);
		if (r <= 0)
			return r;
	}
	if (!judge->context->find_tracked) {
		query->ignored = false;
		return 0;
	}

	size_t start = judge->levels[judge->levels[judge->depth - 1].root].start;
	if (array_grow(&doubts->items, doubts->count, sizeof(struct doubt)) < 0)
		return -ENOMEM;
	doubts->items[doubts->count++] =
		(struct doubt){ query, start > judge->tree_start ? start - judge->tree_start : 0 };
	return 0;
}

static int compare_repositories(const void *left, const void *right)
{
	const struct doubt *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return memcmp(a->query->path, b->query->path, a->start);
}

/* Asks about @count files of one repository. */
static int resolve_doubts(const struct ignore_context *context, const struct doubt *doubts,
			  size_t count, struct sbx_error *err)
{
	size_t start = doubts[0].start;
	_cleanup_free_ char *root = strndup(doubts[0].query->path, start > 0 ? start - 1 : 0);
	_cleanup_free_ bool *tracked = calloc(count, sizeof(*tracked));
	_cleanup_strv_ struct strv paths = { 0 };

	for (size_t i = 0; i < count; i++)
		strv_add(&paths, doubts[i].query->path + start);
	if (!root || !tracked || paths.failed)
		return error_oom(err);

	int r = context->find_tracked(context->data, root, &paths, tracked, err);
	for (size_t i = 0; r >= 0 && i < count; i++)
		doubts[i].query->ignored = !tracked[i];
	return r;
}

int ignore_judge(struct tree *tree, enum tree_side side, const struct ignore_context *context,
		 struct ignore_query *queries, size_t count, struct sbx_error *err)
{
	_cleanup_(judge_clear) struct judge judge = { .tree = tree,
						      .side = side,
						      .context = context };
	_cleanup_(doubts_clear) struct doubts doubts = { 0 };

	int r = count > 0 ? judge_start(&judge) : 0;
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = judge_one(&judge, &queries[i], &doubts);
	if (r < 0)
		return error_errno(err, r, "cannot read the ignore rules");
	if (doubts.count == 0)
		return 0;

	qsort(doubts.items, doubts.count, sizeof(struct doubt), compare_repositories);
	for (size_t first = 0, end = 0; r >= 0 && first < doubts.count; first = end) {
		while (end < doubts.count &&
		       compare_repositories(&doubts.items[first], &doubts.items[end]) == 0)
			end++;
		r = resolve_doubts(context, doubts.items + first, end - first, err);
	}
	return r;
}
