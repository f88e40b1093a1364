/*
 * As in git, an item selects the path that it spells, all that lies below that path, and each file
 * that it matches as a pattern. An excluding item wins, wherever it stands in the list.
 * ":(prefix:N)" is git's way to pass on a current directory: the first N bytes are no pattern.
 */
#include "common/pathspec.h"

#include "common/path.h"
#include "common/text.h"
#include "common/wildcard.h"

enum magic {
	MAGIC_TOP = 1 << 0,
	MAGIC_LITERAL = 1 << 1,
	MAGIC_GLOB = 1 << 2,
	MAGIC_ICASE = 1 << 3,
	MAGIC_EXCLUDE = 1 << 4,
};

static const struct {
	const char *word;
	const char *signs;
	enum magic magic;
} magic_words[] = {
	{ "top", "/", MAGIC_TOP },	    { "literal", "", MAGIC_LITERAL },
	{ "glob", "", MAGIC_GLOB },	    { "icase", "", MAGIC_ICASE },
	{ "exclude", "!^", MAGIC_EXCLUDE },
};

/* The characters that git sets aside for short magic, whether or not they mean anything yet. */
#define MAGIC_SIGNS "!\"#%&',-/;<=>@^_`~"

#define WILDCARD_SIGNS "*?[\\"

/* A pathspec, split into its magic and the rest. */
struct spelling {
	unsigned magic;
	size_t prefix_size;
	const char *text;
};

struct item {
	char *path;		  /* normalized; it keeps a last slash */
	size_t prefix_size;	  /* of its leading directory and slash, which must match exactly */
	struct wildcard *pattern; /* of the rest */
	unsigned wildcard_flags;
	bool excludes;
};

struct pathspec {
	struct item *items;
	size_t count;
	size_t plain_count; /* the first items only spell a path, and are sorted by it */
	bool has_including;
};

static unsigned magic_of_word(const char *word, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(magic_words); i++)
		if (strlen(magic_words[i].word) == size &&
		    memcmp(magic_words[i].word, word, size) == 0)
			return magic_words[i].magic;
	return 0;
}

static unsigned magic_of_sign(char sign)
{
	for (size_t i = 0; i < ARRAY_SIZE(magic_words); i++)
		if (strchr(magic_words[i].signs, sign))
			return magic_words[i].magic;
	return 0;
}

/* These return what follows the magic, or NULL if some of it is unknown. */
static const char *read_long_magic(const char *at, struct spelling *out)
{
	while (*at != ')') {
		size_t size = strcspn(at, ",)");
		unsigned found = magic_of_word(at, size);
		const char *number = text_after(at, "prefix:");

		if (at[size] == '\0')
			return NULL;
		if (number && number + strspn(number, "0123456789") == at + size)
			out->prefix_size = strtoul(number, NULL, 10);
		else if (size > 0 && !found)
			return NULL;
		out->magic |= found;
		at += size + (at[size] == ',');
	}
	return at + 1;
}

static const char *read_short_magic(const char *at, unsigned *magic)
{
	for (; *at && strchr(MAGIC_SIGNS, *at); at++) {
		if (!magic_of_sign(*at))
			return NULL;
		*magic |= magic_of_sign(*at);
	}
	return at + (*at == ':');
}

static int path_from_root(const char *text, const char *root_path, char **ret)
{
	_cleanup_free_ char *normal = NULL;

	int r = path_normalize(text, &normal);
	if (r < 0)
		return r;

	const char *path = normal;
	if (*text == '/')
		path = root_path ? path_below(normal, root_path) : NULL;
	if (!path)
		return -EXDEV;

	const char *last = path_basename(text);
	bool directory = *path && (streq(last, "") || streq(last, ".") || streq(last, ".."));
	*ret = text_format("%s%s", path, directory ? "/" : "");
	return *ret ? 0 : -ENOMEM;
}

static int read_spelling(const char *spec, struct spelling *out, struct sbx_error *err)
{
	*out = (struct spelling){ .text = spec };
	if (!*spec)
		return error_set(err, -EINVAL, "an empty pathspec is not valid: use '.' for all");
	if (*spec == ':')
		out->text = spec[1] == '(' ? read_long_magic(spec + 2, out)
					   : read_short_magic(spec + 1, &out->magic);
	if (!out->text)
		return error_set(err, -EINVAL,
				 "unknown magic in the pathspec '%s': use :(top), :(literal), "
				 ":(glob), :(icase) or :(exclude)",
				 spec);
	if ((out->magic & MAGIC_LITERAL) && (out->magic & MAGIC_GLOB))
		return error_set(err, -EINVAL, "the pathspec '%s' cannot be both literal and glob",
				 spec);
	return 0;
}

static int error_bad_path(struct sbx_error *err, int code, const char *spec)
{
	if (code == -EXDEV)
		return error_set(err, code, "the pathspec '%s' leads outside the workspace", spec);
	return error_oom(err);
}

static int item_parse(const char *spec, const char *root_path, struct item *out,
		      struct sbx_error *err)
{
	struct spelling spelling;

	int r = read_spelling(spec, &spelling, err);
	if (r < 0)
		return r;
	r = path_from_root(spelling.text, root_path, &out->path);
	if (r < 0)
		return error_bad_path(err, r, spec);

	size_t size = spelling.prefix_size;
	if (size > strlen(out->path) || (size > 0 && out->path[size - 1] != '/'))
		return error_set(err, -EINVAL,
				 "the prefix of the pathspec '%s' is no directory in it", spec);

	const char *rest = out->path + size;
	unsigned magic = spelling.magic;
	out->prefix_size = size;
	out->excludes = magic & MAGIC_EXCLUDE;
	out->wildcard_flags = (magic & MAGIC_GLOB ? WILDCARD_PATHNAME : 0) |
			      (magic & MAGIC_ICASE ? WILDCARD_FOLD_CASE : 0);
	if ((magic & MAGIC_LITERAL) || !strpbrk(rest, WILDCARD_SIGNS))
		return 0;

	/* What is malformed as a pattern may still be the name of a file. */
	r = wildcard_new(rest, strlen(rest), out->wildcard_flags, &out->pattern);
	if (r == -E2BIG)
		return error_set(err, r, "the pathspec '%.40s...' is longer than %d bytes", spec,
				 WILDCARD_MAX_SIZE);
	return r == -ENOMEM ? error_oom(err) : 0;
}

static bool is_plain(const struct item *item)
{
	return !item->excludes && !item->pattern && !(item->wildcard_flags & WILDCARD_FOLD_CASE);
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return is_plain(a) == is_plain(b) ? strcmp(a->path, b->path) : is_plain(b) - is_plain(a);
}

int pathspec_new(const char *const *specs, const char *root_path, struct pathspec **ret,
		 struct sbx_error *err)
{
	_cleanup_(pathspec_freep) struct pathspec *pathspec = calloc(1, sizeof(*pathspec));
	if (!pathspec)
		return error_oom(err);

	for (; specs && *specs; specs++) {
		if (array_grow(&pathspec->items, pathspec->count, sizeof(struct item)) < 0)
			return error_oom(err);

		struct item *item = &pathspec->items[pathspec->count++];
		*item = (struct item){ 0 };
		int r = item_parse(*specs, root_path, item, err);
		if (r < 0)
			return r;
		pathspec->has_including |= !item->excludes;
		pathspec->plain_count += is_plain(item);
	}
	if (pathspec->count > 0)
		qsort(pathspec->items, pathspec->count, sizeof(struct item), compare_items);
	*ret = TAKE_PTR(pathspec);
	return 0;
}

void pathspec_free(struct pathspec *pathspec)
{
	if (!pathspec)
		return;
	for (size_t i = 0; i < pathspec->count; i++) {
		free(pathspec->items[i].path);
		wildcard_free(pathspec->items[i].pattern);
	}
	free(pathspec->items);
	free(pathspec);
}

/* Whether @outer is @inner, or a directory that holds it. */
static bool holds(const char *outer, const char *inner, unsigned flags)
{
	size_t size = strlen(outer);

	if (size == 0)
		return true;
	return strnlen(inner, size) == size && wildcard_same_text(outer, inner, size, flags) &&
	       (inner[size] == '\0' || inner[size] == '/' || outer[size - 1] == '/');
}

static bool item_selects(const struct item *item, const char *path)
{
	if (strncmp(item->path, path, item->prefix_size) != 0)
		return false;

	const char *rest = path + item->prefix_size;
	return holds(item->path, path, item->wildcard_flags) ||
	       (item->pattern && wildcard_match(item->pattern, rest, strlen(rest)));
}

/* Whether a plain item spells the first @size bytes of @path. */
static bool has_plain(const struct pathspec *pathspec, const char *path, size_t size)
{
	for (size_t low = 0, high = pathspec->plain_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const char *spelled = pathspec->items[middle].path;
		int order = strncmp(spelled, path, size);

		if (order == 0 && spelled[size] == '\0')
			return true;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

/* By searching, so that naming each of many files does not cost their number squared. */
static bool plain_selects(const struct pathspec *pathspec, const char *path)
{
	if (pathspec->plain_count == 0)
		return false;
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		if (has_plain(pathspec, path, (size_t)(slash - path)) ||
		    has_plain(pathspec, path, (size_t)(slash - path) + 1))
			return true;
	return has_plain(pathspec, path, 0) || has_plain(pathspec, path, strlen(path));
}

bool pathspec_match(const struct pathspec *pathspec, const char *path)
{
	if (!pathspec)
		return true;

	bool selected = !pathspec->has_including || plain_selects(pathspec, path);
	for (size_t i = pathspec->plain_count; i < pathspec->count; i++) {
		const struct item *item = &pathspec->items[i];

		if ((selected && !item->excludes) || !item_selects(item, path))
			continue;
		if (item->excludes)
			return false;
		selected = true;
	}
	return selected;
}

int pathspec_match_directory(const struct pathspec *pathspec, const char *path)
{
	if (pathspec_match(pathspec, path))
		return 1;

	_cleanup_free_ char *with_slash = text_format("%s/", path);
	return with_slash ? pathspec_match(pathspec, with_slash) : -ENOMEM;
}

bool pathspec_reaches_below(const struct pathspec *pathspec, const char *directory)
{
	if (!pathspec || !pathspec->has_including)
		return true;

	for (size_t i = 0; i < pathspec->count; i++) {
		const struct item *item = &pathspec->items[i];

		if (item->excludes)
			continue;
		if (holds(item->path, directory, item->wildcard_flags) ||
		    holds(directory, item->path, item->wildcard_flags) ||
		    (item->pattern && strncmp(item->path, directory, item->prefix_size) == 0 &&
		     wildcard_reaches_below(item->pattern, directory + item->prefix_size)))
			return true;
	}
	return false;
}

void pathspec_include_all(struct pathspec *pathspec)
{
	for (size_t i = 0; i < pathspec->count; i++)
		pathspec->items[i].excludes = false;
	pathspec->has_including = pathspec->count > 0;
}

/* NULL if memory runs out. */
static char *spell(unsigned magic, size_t prefix_size, const char *path)
{
	_cleanup_buffer_ struct buffer spec = { 0 };

	buffer_append_string(&spec, ":(top");
	for (size_t i = 0; i < ARRAY_SIZE(magic_words); i++)
		if (magic & magic_words[i].magic & ~(unsigned)MAGIC_TOP)
			buffer_printf(&spec, ",%s", magic_words[i].word);
	if (prefix_size > 0)
		buffer_printf(&spec, ",prefix:%zu", prefix_size);
	buffer_printf(&spec, ")%s", path);
	return buffer_take(&spec);
}

/* The size of the whole directories, with their slashes, that @path has of @directory's start. */
static size_t shared_prefix_size(const char *directory, const char *path)
{
	size_t size = 0;

	for (size_t i = 0; path[i]; i++) {
		if (path[i] == '/' && (directory[i] == '/' || directory[i] == '\0'))
			size = i + 1;
		if (path[i] != directory[i])
			break;
	}
	return size;
}

static bool says_where_it_starts(const char *text)
{
	size_t size = strcspn(text, "/");

	return size <= 2 && strspn(text, ".") == size;
}

int typed_pathspec_read(const char *spec, const char *root_path, const char *directory,
			struct typed_pathspec *out, struct sbx_error *err)
{
	_cleanup_free_ char *joined = NULL, *path = NULL;
	struct spelling spelling;

	int r = read_spelling(spec, &spelling, err);
	if (r < 0)
		return r;

	const char *text = out->text = spelling.text;
	size_t plain_size = strcspn(text, WILDCARD_SIGNS);
	out->is_literal = (spelling.magic & MAGIC_LITERAL) || !text[plain_size];
	out->starts_with_wildcard = !out->is_literal && plain_size < strcspn(text, "/");
	if (!*directory || *text == '/' || (spelling.magic & MAGIC_TOP) || spelling.prefix_size > 0)
		return text_replace(&out->from_here, spec) < 0 ? error_oom(err) : 0;

	joined = text_format("%s/%s", directory, text);
	r = joined ? path_from_root(joined, root_path, &path) : -ENOMEM;
	if (r < 0)
		return error_bad_path(err, r, spec);
	out->from_here = spell(spelling.magic, shared_prefix_size(directory, path), path);
	if (!out->from_here)
		return error_oom(err);
	if (says_where_it_starts(text) || strstr(text, "/../") || text_ends_with(text, "/.."))
		return 0;
	out->from_root = spell(spelling.magic, 0, text);
	return out->from_root ? 0 : error_oom(err);
}

void typed_pathspec_clear(struct typed_pathspec *typed)
{
	free(typed->from_here);
	free(typed->from_root);
}
