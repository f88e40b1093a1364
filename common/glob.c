/* The syntax around a pattern in an ignore file: "!", slashes, comments and line ends. */
#include "common/glob.h"

#include "common/buffer.h"
#include "common/text.h"
#include "common/wildcard.h"

struct glob_rule {
	char *text;
	struct wildcard *pattern;
	bool cancels;
	bool directories_only;
	bool whole_path;    /* else it is tried on the last component */
	bool anchored;	    /* it starts from the root, and not with "**" */
	bool names_parents; /* it depends on the names of a file's parents */
};

struct glob_rules {
	struct glob_rule *items;
	size_t count;
};

static void rule_clear(struct glob_rule *rule)
{
	free(rule->text);
	wildcard_free(rule->pattern);
}

/* Spaces at the end do not count, unless a backslash quotes them. */
static size_t trimmed_size(const char *line, size_t size)
{
	size_t kept = 0;

	for (size_t i = 0; i < size; i++) {
		if (line[i] == '\\' && i + 1 < size)
			kept = ++i + 1;
		else if (line[i] != ' ')
			kept = i + 1;
	}
	return kept;
}

/* No normalized path has a component that is empty, "." or "..". */
static bool can_match_a_path(const char *pattern, size_t size)
{
	size_t start = 0;

	for (size_t i = 0; i <= size; i++) {
		if (i < size && pattern[i] != '/')
			continue;
		if (i - start <= 2 && memcmp(pattern + start, "..", i - start) == 0)
			return false;
		start = i + 1;
	}
	return true;
}

/* -ENOENT if the rule can match no path; else as wildcard_new(). */
static int rule_parse(const char *line, size_t size, unsigned flags, struct glob_rule *out)
{
	const char *at = line, *end = line + trimmed_size(line, size);

	out->cancels = at < end && *at == '!';
	at += out->cancels;
	out->directories_only = at < end && end[-1] == '/';
	end -= out->directories_only;
	out->whole_path = at < end && memchr(at, '/', (size_t)(end - at));
	at += at < end && *at == '/';

	size_t pattern_size = (size_t)(end - at);
	if (!can_match_a_path(at, pattern_size))
		return -ENOENT;
	out->anchored = out->whole_path && !(pattern_size >= 3 && memcmp(at, "**/", 3) == 0);
	out->names_parents =
		out->anchored || (out->whole_path && memchr(at + 3, '/', pattern_size - 3));

	out->text = strndup(line, size);
	if (!out->text)
		return -ENOMEM;
	return wildcard_new(at, pattern_size,
			    WILDCARD_PATHNAME | (flags & GLOB_FOLD_CASE ? WILDCARD_FOLD_CASE : 0),
			    &out->pattern);
}

static int rules_add(struct glob_rules *rules, const char *line, size_t size, unsigned flags)
{
	struct glob_rule rule = { 0 };

	int r = rule_parse(line, size, flags, &rule);
	if (r >= 0)
		r = array_grow(&rules->items, rules->count, sizeof(rule));
	if (r < 0) {
		rule_clear(&rule);
		return r;
	}
	rules->items[rules->count++] = rule;
	return 0;
}

static int rules_add_checked(struct glob_rules *rules, const char *glob, unsigned flags,
			     struct sbx_error *err)
{
	int r = rules_add(rules, glob, strlen(glob), flags);

	switch (r) {
	case -ENOENT:
		return error_set(err, -EINVAL,
				 "the glob '%s' can match no path: write it from the workspace's "
				 "root, with no empty, '.' or '..' component",
				 glob);
	case -EINVAL:
		return error_set(
			err, r,
			"bad glob '%s': close each '[', name only POSIX classes, and quote "
			"a literal '[' or backslash with a backslash",
			glob);
	case -E2BIG:
		return error_set(err, r, "the glob '%.40s...' is longer than %d bytes", glob,
				 WILDCARD_MAX_SIZE);
	default:
		return r < 0 ? error_oom(err) : 0;
	}
}

int glob_rules_new(const char *const *globs, unsigned flags, struct glob_rules **ret,
		   struct sbx_error *err)
{
	_cleanup_(glob_rules_freep) struct glob_rules *rules = calloc(1, sizeof(*rules));
	if (!rules)
		return error_oom(err);

	for (; globs && *globs; globs++) {
		int r = rules_add_checked(rules, *globs, flags, err);
		if (r < 0)
			return r;
	}
	*ret = TAKE_PTR(rules);
	return 0;
}

int glob_check(const char *glob, struct sbx_error *err)
{
	_cleanup_(glob_rules_freep) struct glob_rules *rules = NULL;

	return glob_rules_new((const char *const[]){ glob, NULL }, 0, &rules, err);
}

int glob_rules_parse(const char *text, size_t size, unsigned flags, struct glob_rules **ret)
{
	_cleanup_(glob_rules_freep) struct glob_rules *rules = calloc(1, sizeof(*rules));
	if (!rules)
		return -ENOMEM;

	size_t at = utf8_mark_size(text, size);
	while (at < size) {
		const char *line = text + at;
		const char *newline = memchr(line, '\n', size - at);
		size_t length = newline ? (size_t)(newline - line) : size - at;

		at += length + 1;
		if (length > 0 && line[length - 1] == '\r')
			length--;
		if (*line != '#' && rules_add(rules, line, strnlen(line, length), flags) == -ENOMEM)
			return -ENOMEM;
	}
	*ret = TAKE_PTR(rules);
	return 0;
}

void glob_rules_free(struct glob_rules *rules)
{
	if (!rules)
		return;
	for (size_t i = 0; i < rules->count; i++)
		rule_clear(&rules->items[i]);
	free(rules->items);
	free(rules);
}

/* The last rule that matches the first @size bytes of @path. */
static const struct glob_rule *last_match(const struct glob_rules *rules, const char *path,
					  size_t size, bool is_directory)
{
	size_t name = size;

	while (name > 0 && path[name - 1] != '/')
		name--;

	for (size_t i = rules && size > 0 ? rules->count : 0; i-- > 0;) {
		const struct glob_rule *rule = &rules->items[i];
		size_t from = rule->whole_path ? 0 : name;

		if ((is_directory || !rule->directories_only) &&
		    wildcard_match(rule->pattern, path + from, size - from))
			return rule;
	}
	return NULL;
}

enum glob_verdict glob_rules_match_last(const struct glob_rules *rules, const char *path,
					bool is_directory, const char **ret_rule)
{
	const struct glob_rule *rule = last_match(rules, path, strlen(path), is_directory);

	if (!rule)
		return GLOB_UNDECIDED;
	if (rule->cancels)
		return GLOB_CANCELLED;
	if (ret_rule)
		*ret_rule = rule->text;
	return GLOB_MATCHED;
}

const char *glob_rules_match(const struct glob_rules *rules, const char *path, bool is_directory)
{
	for (size_t size = 0;; size++) {
		size += strcspn(path + size, "/");

		bool last = path[size] == '\0';
		const struct glob_rule *rule = last_match(rules, path, size, is_directory || !last);
		if (rule && !rule->cancels)
			return rule->text;
		if (last)
			return NULL;
	}
}

static bool rule_counts(const struct glob_rule *rule, enum glob_reach reach)
{
	if (reach == GLOB_REACH_BY_PARENTS)
		return rule->names_parents;
	return !rule->cancels && (rule->anchored || reach == GLOB_REACH_ANY);
}

const char *glob_rules_reach_below(const struct glob_rules *rules, const char *directory,
				   enum glob_reach reach)
{
	for (size_t i = 0; rules && i < rules->count; i++) {
		const struct glob_rule *rule = &rules->items[i];

		if (rule_counts(rule, reach) &&
		    (!rule->anchored || wildcard_reaches_below(rule->pattern, directory)))
			return rule->text;
	}
	return NULL;
}
