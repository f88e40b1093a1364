/*
 * The base as the tree reads it. Some files come without their credentials, and git's index comes
 * with hidden files marked as unchanged: git would otherwise print them, as deleted.
 */
#include "common/path.h"
#include "common/secret_names.h"
#include "common/text.h"
#include "common/tool_secrets.h"
#include "fs/git/credentials.h"
#include "fs/git/index_entries.h"
#include "fs/tree/internal.h"

enum {
	STRIPPED_SIZE_MAX = 64 << 20,
};

enum secrets_format {
	NO_SECRETS,
	TOOL_SETTINGS,
	GIT_CONFIG,
	GIT_REFLOG,
};

/* The form in which @path may hold credentials that the sandbox does not get. */
static enum secrets_format secrets_format_of(const struct tree *tree, const char *path)
{
	const char *inner = rules_in_git_dir(tree->rules, path);

	if (!inner)
		return secret_file_kind(path) == SECRET_FILE_SETTINGS &&
				       (rules_check(tree->rules, path, false).traits &
					PATH_STRIPPED)
			       ? TOOL_SETTINGS
			       : NO_SECRETS;
	if (credentials_in_reflog_path(inner))
		return GIT_REFLOG;
	return credentials_in_git_path(inner) ? GIT_CONFIG : NO_SECRETS;
}

static void replace_blob(struct blob *blob, struct buffer *text)
{
	blob_clear(blob);
	blob->size = text->size;
	blob->data = TAKE_PTR(text->data);
}

static int strip_blob(struct blob *blob, const char *path, enum secrets_format format)
{
	_cleanup_buffer_ struct buffer text = { 0 }, stripped = { 0 };

	int r = blob_read_all(blob, STRIPPED_SIZE_MAX, &text);
	if (r == 0 && format == TOOL_SETTINGS)
		r = tool_secrets_strip(path, text.data, text.size, &stripped);
	else if (r == 0 && format == GIT_CONFIG)
		r = credentials_strip(text.data, text.size, &stripped);
	else if (r == 0)
		r = credentials_strip_reflog(text.data, text.size, &stripped);
	if (r < 0)
		return r == -E2BIG ? -EFBIG : r;

	replace_blob(blob, &stripped);
	return 0;
}

struct index_marker {
	const struct rules *rules;
	struct buffer path; /* the index's work tree, and then each entry below it */
};

static void index_marker_clear(struct index_marker *marker)
{
	buffer_clear(&marker->path);
}

static int is_withheld(void *userdata, const char *name, uint32_t mode)
{
	struct index_marker *marker = userdata;
	size_t size = marker->path.size;

	if (buffer_append_string(&marker->path, name) < 0)
		return -ENOMEM;

	struct verdict verdict =
		rules_check(marker->rules, marker->path.data, !S_ISREG(mode) && !S_ISLNK(mode));
	buffer_truncate(&marker->path, size);
	return verdict_withholds(verdict);
}

/*
 * Whether @path is an index in a ".git". If so, appends its work tree to @out, with a last slash.
 * A submodule is taken to stand where its name says, as it does unless it was moved.
 */
static bool find_work_tree(const struct rules *rules, const char *path, struct buffer *out)
{
	const char *name = path_basename(path);

	if (!streq(name, "index") && !text_after(name, "sharedindex."))
		return false;

	const char *inner = rules_in_git_dir(rules, path);
	size_t size = strlen(".git/");
	if (!inner || (size_t)(inner - path) < size || !text_after(inner - size, ".git/") ||
	    (inner != name && !text_after(inner, "modules/")))
		return false;

	buffer_append(out, path, (size_t)(inner - path) - size);
	for (const char *at = inner; at < name; at += strcspn(at, "/") + 1)
		if (!text_after(at, "modules/"))
			buffer_append(out, at, strcspn(at, "/") + 1);
	return true;
}

/* Leaves any other file, and an index that does not parse, as it is. */
static int mark_index(const struct rules *rules, const char *path, struct blob *blob)
{
	_cleanup_(index_marker_clear) struct index_marker marker = { .rules = rules };
	_cleanup_buffer_ struct buffer index = { 0 };

	if (!rules_withhold_tracked(rules) || !find_work_tree(rules, path, &marker.path))
		return 0;

	int r = blob_read_all(blob, INDEX_SIZE_MAX, &index);
	if (r == 0)
		r = index_entries_visit(&index, !streq(path_basename(path), "index"), is_withheld,
					&marker);
	if (r > 0)
		replace_blob(blob, &index);
	return r > 0 || r == -EBADMSG ? 0 : r;
}

int tree_base_filter(struct tree *tree, const char *path, struct blob *blob)
{
	enum secrets_format format = secrets_format_of(tree, path);

	return format == NO_SECRETS ? mark_index(tree->rules, path, blob)
				    : strip_blob(blob, path, format);
}

int tree_base_open(struct tree *tree, const char *path, struct blob *ret)
{
	struct blob blob;

	int r = tree->base->ops->open(tree->base, path, &blob);
	if (r < 0)
		return r;
	r = tree_base_filter(tree, path, &blob);
	if (r < 0) {
		blob_clear(&blob);
		return r;
	}
	*ret = blob;
	return 0;
}

int tree_base_stat(struct tree *tree, const char *path, struct stat *ret)
{
	_cleanup_blob_ struct blob stripped = BLOB_INIT;

	int r = tree->base->ops->stat(tree->base, path, ret);
	if (r < 0 || !S_ISREG(ret->st_mode) || secrets_format_of(tree, path) == NO_SECRETS)
		return r;

	/* An unreadable file fails when it is opened, and need not fail a listing. */
	r = tree_base_open(tree, path, &stripped);
	if (r == 0)
		ret->st_size = (off_t)stripped.size;
	return r == -EACCES || r == -EFBIG ? 0 : r;
}

int tree_base_list(struct tree *tree, const char *path, struct strv *out)
{
	int r = tree->base->ops->list(tree->base, path, out);

	return r == -ENOENT || r == -ENOTDIR ? 0 : r;
}
