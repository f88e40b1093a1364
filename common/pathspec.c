/*
 * As in git, an item selects the path that it spells, all that lies below that path, and each file
 * that it matches as a pattern. An excluding item wins, wherever it stands in the list.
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

struct item {
	char *path; /* normalized; it keeps a last slash */
	struct wildcard *pattern;
	unsigned wildcard_flags;
	bool excludes;
};

struct pathspec {
	struct item *items;
	size_t count;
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
static const char *read_long_magic(const char *at, unsigned *magic)
{
	while (*at != ')') {
		size_t size = strcspn(at, ",)");
		unsigned found = magic_of_word(at, size);

		if (at[size] == '\0' || (size > 0 && !found))
			return NULL;
		*magic |= found;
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

static int item_parse(const char *spec, const char *root_path, struct item *out,
		      struct sbx_error *err)
{
	const char *text = spec;
	unsigned magic = 0;

	if (!*spec)
		return error_set(err, -EINVAL, "an empty pathspec is not valid: use '.' for all");
	if (*spec == ':')
		text = spec[1] == '(' ? read_long_magic(spec + 2, &magic)
				      : read_short_magic(spec + 1, &magic);
	if (!text)
		return error_set(err, -EINVAL,
				 "unknown magic in the pathspec '%s': use :(top), :(literal), "
				 ":(glob), :(icase) or :(exclude)",
				 spec);
	if ((magic & MAGIC_LITERAL) && (magic & MAGIC_GLOB))
		return error_set(err, -EINVAL, "the pathspec '%s' cannot be both literal and glob",
				 spec);

	int r = path_from_root(text, root_path, &out->path);
	if (r == -EXDEV)
		return error_set(err, r, "the pathspec '%s' leads outside the workspace", spec);
	if (r < 0)
		return error_oom(err);

	out->excludes = magic & MAGIC_EXCLUDE;
	out->wildcard_flags = (magic & MAGIC_GLOB ? WILDCARD_PATHNAME : 0) |
			      (magic & MAGIC_ICASE ? WILDCARD_FOLD_CASE : 0);
	if ((magic & MAGIC_LITERAL) || !strpbrk(out->path, "*?[\\"))
		return 0;

	/* What is malformed as a pattern may still be the name of a file. */
	r = wildcard_new(out->path, strlen(out->path), out->wildcard_flags, &out->pattern);
	if (r == -E2BIG)
		return error_set(err, r, "the pathspec '%.40s...' is longer than %d bytes", spec,
				 WILDCARD_MAX_SIZE);
	return r == -ENOMEM ? error_oom(err) : 0;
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
	}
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
	return holds(item->path, path, item->wildcard_flags) ||
	       (item->pattern && wildcard_match(item->pattern, path, strlen(path)));
}

bool pathspec_match(const struct pathspec *pathspec, const char *path)
{
	if (!pathspec)
		return true;

	bool selected = !pathspec->has_including;
	for (size_t i = 0; i < pathspec->count; i++) {
		const struct item *item = &pathspec->items[i];

		if ((selected && !item->excludes) || !item_selects(item, path))
			continue;
		if (item->excludes)
			return false;
		selected = true;
	}
	return selected;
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
		    (item->pattern && wildcard_reaches_below(item->pattern, directory)))
			return true;
	}
	return false;
}
