/* Comparing what a private git has staged with the files of the workspace and of the base. */
#include "launcher/state/git_staged.h"

#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/run.h"
#include "launcher/state/workspace.h"

enum {
	/* Hostile code chooses the files, which may be sparse and huge. */
	MAX_BYTES_READ = 1 << 30,
};

static bool open_side(struct staged_check *check, enum tree_side side, const char *path,
		      struct blob *out)
{
	_cleanup_(version_clear) struct version version = { 0 };

	if (tree_find(check->tree, side, path, &version) < 0 ||
	    !(S_ISREG(version.mode) || S_ISLNK(version.mode)) ||
	    tree_open_version(check->tree, &version, out) < 0)
		return false;
	check->bytes_read += out->size;
	return check->bytes_read <= MAX_BYTES_READ;
}

/* The host's git gets a copy, so it never opens a path that a command chose. */
static bool add_copy(struct staged_check *check, const struct blob *blob)
{
	_cleanup_buffer_ struct buffer name = { 0 };

	if ((!check->staging.path && staging_open(check->spec, &check->staging, NULL) < 0) ||
	    buffer_printf(&name, "%zu", check->ids.size) < 0)
		return false;

	_cleanup_close_ int fd = staging_create(&check->staging, name.data);
	return fd >= 0 && blob_copy(blob, fd) >= 0 &&
	       buffer_printf(&check->copies, "%s/%s\n", check->staging.path, name.data) >= 0;
}

static int compare_with_listed(const void *path, const void *listed)
{
	return strcmp(path, ((const struct listed_path *)listed)->path);
}

static bool is_change(const struct sbx_changes *changes, const char *path)
{
	return changes && changes->count > 0 &&
	       bsearch(path, changes->items, changes->count, sizeof(*changes->items),
		       compare_with_listed);
}

bool staged_add(struct staged_check *check, const char *path, const char *id, size_t digits)
{
	const struct sandbox_spec *spec = check->spec;
	_cleanup_blob_ struct blob file = BLOB_INIT, in_base = BLOB_INIT;
	_cleanup_free_ char *normal = NULL;

	if (*path == '/' || path_normalize(path, &normal) < 0)
		return false;

	path = path_below(normal, repository_prefix(spec->repository, spec->policy->base));
	if (!path || (!check->tree && sandbox_open_tree(spec, false, &check->tree, NULL) < 0))
		return false;
	if (!open_side(check, TREE_MERGED, path, &file))
		return false;
	if (!is_change(check->changes, path) &&
	    (!open_side(check, TREE_BASE, path, &in_base) || blob_equal(&file, &in_base) != 1))
		return false;
	return add_copy(check, &file) && buffer_printf(&check->ids, "%.*s\n", (int)digits, id) >= 0;
}

bool staged_are_safe(const struct staged_check *check)
{
	_cleanup_buffer_ struct buffer ids = { 0 };
	const struct host_git call = {
		.repository = check->spec->repository,
		.arguments = GIT_WORDS("hash-object", "--no-filters", "--stdin-paths"),
		.input = &check->copies,
	};

	return check->ids.size == 0 ||
	       (host_git(&call, &ids, NULL) >= 0 && ids.data && streq(ids.data, check->ids.data));
}

void staged_check_clear(struct staged_check *check)
{
	tree_free(TAKE_PTR(check->tree));
	staging_clear(&check->staging);
	buffer_clear(&check->copies);
	buffer_clear(&check->ids);
}
