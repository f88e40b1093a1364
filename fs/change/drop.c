#include "fs/change/drop.h"

#include "common/path.h"
#include "common/text.h"
#include "fs/change/bytecode.h"
#include "fs/change/chosen.h"
#include "fs/change/restore_targets.h"
#include "fs/change/sorted.h"

struct dropped_path {
	const struct change *change;
	struct content current, wanted;
	bool is_original; /* @wanted is what the sandbox started from, or that cannot be read */
};

static void dropped_path_clear(struct dropped_path *path)
{
	content_clear(&path->current);
	content_clear(&path->wanted);
}

static int refuse_written(const char *path, struct sbx_error *err)
{
	_cleanup_strv_ struct strv paths = { 0 };

	return strv_add(&paths, path) < 0 ? error_oom(err) : error_written_since(&paths, err);
}

/* Keeps what a command has written since the file was read, if that lies in other lines. */
static int merge_later_writes(struct dropped_path *path, struct sbx_error *err)
{
	const struct file_change *read = path->change->chosen;
	struct merge_input input = { .original = read->after, .sandbox = read->before };
	_cleanup_buffer_ struct buffer text = { 0 };
	const struct git_module *git;

	if (!S_ISREG(read->before.mode) || !S_ISREG(read->after.mode) ||
	    !S_ISREG(path->current.mode) || content_load(&path->current, &input.host) < 0)
		return refuse_written(path->change->path, err);

	int r = git_module_load(&git, err);
	if (r >= 0)
		r = git->merge(&input, &text, err);
	if (r != MERGE_CLEAN)
		return r < 0 ? r : refuse_written(path->change->path, err);

	if (!((read->before.mode ^ read->after.mode) & S_IXUSR))
		path->wanted.mode = path->current.mode;
	content_take_bytes(&path->wanted, TAKE_PTR(text.data), text.size);
	return 0;
}

/* 1 or 0. A version that is no longer to be had is not the same. */
static int is_same_as(struct tree *tree, const struct version *version, const struct content *other)
{
	_cleanup_content_ struct content content = CONTENT_INIT;

	int r = content_of_version(tree, version, &content);
	if (r >= 0)
		r = content_same(&content, other);
	return r == -ESTALE ? 0 : r;
}

static int find_wanted(const struct drop *drop, const struct changes *changes,
		       struct dropped_path *path, struct sbx_error *err)
{
	_cleanup_content_ struct content read = CONTENT_INIT;
	const struct change *change = path->change;

	int r = change_open_original(drop->tree, change, &path->wanted);
	path->is_original = !change->chosen;
	if (path->is_original && pair_unreadable_reason(r) && !drop->base_is_revision)
		return 0;
	if (r >= 0 && change->chosen)
		r = change_open_present(drop->tree, change, &read);
	if (r >= 0)
		r = change->chosen ? content_same(&read, &path->current) : 1;
	if (r <= 0)
		return r < 0 ? error_errno(err, r, "cannot read '%s'", change->path)
			     : merge_later_writes(path, err);

	const struct candidate *now = sorted_find(SORTED(&changes->candidates), change->path);
	r = change->chosen && now ? is_same_as(drop->tree, &now->original, &path->wanted) : 0;
	path->is_original |= r > 0;
	return r < 0 ? error_errno(err, r, "cannot read '%s'", change->path) : 0;
}

/* Whether the base's version is to show again. A revision lacks what has been applied from it. */
static int returns_to_base(const struct drop *drop, const struct dropped_path *path)
{
	_cleanup_content_ struct content base = CONTENT_INIT;

	if (!path->is_original || !drop->base_is_revision)
		return path->is_original;

	int r = content_in_tree(drop->tree, TREE_BASE, path->change->path, &base);
	return r < 0 ? r : content_same(&base, &path->wanted);
}

static int expect(struct drop *drop, const struct dropped_path *path)
{
	struct journal_version copy;

	int r = journal_store(&drop->copies, &path->current, &copy);
	if (r < 0)
		return r;

	json_t *entry = json_pack("[oII]", json_bytes(path->change->path), (json_int_t)copy.mode,
				  (json_int_t)copy.copy);
	return json_array_append_new(drop->expected, entry) < 0 ? -ENOMEM : 0;
}

static int add_edit(struct drop *drop, const struct dropped_path *path)
{
	_cleanup_free_ char *name = strdup(path->change->path);
	struct restore_target target = { .path = name, .touched = true };

	int r = name ? mode_in_tree(drop->tree, TREE_MERGED, name, &target.present) : -ENOMEM;
	if (r >= 0)
		r = returns_to_base(drop, path);
	target.has_copy = target.keeps_original = r == 0;
	if (target.has_copy)
		r = journal_store(&drop->copies, &path->wanted, &target.wanted);
	if (r < 0)
		return r;
	if (json_array_append_new(drop->edits, restore_target_to_json(&target)) < 0)
		return -ENOMEM;
	return change_list_add(drop->dropped, change_kind_of(path->current.mode, path->wanted.mode),
			       name);
}

static int add_path(struct drop *drop, const struct changes *changes, const struct change *change,
		    struct sbx_error *err)
{
	_cleanup_(dropped_path_clear) struct dropped_path path = { .change = change,
								   .current = CONTENT_INIT,
								   .wanted = CONTENT_INIT };

	int r = content_in_tree(drop->tree, TREE_MERGED, change->path, &path.current);
	if (r >= 0 && drop->expected)
		r = expect(drop, &path);
	if (r < 0 && (r != -ESTALE || change->chosen))
		return error_errno(err, r, "cannot read '%s'", change->path);

	r = find_wanted(drop, changes, &path, err);
	if (r < 0)
		return r;
	r = add_edit(drop, &path);
	return r < 0 ? error_errno(err, r, "cannot copy what stays of '%s'", change->path) : 0;
}

/* A file that comes back would remove one that the sandbox has put above or below its path. */
static int refuse_if_in_the_way(const struct changes *changes, const struct candidate *candidate,
				struct sbx_error *err)
{
	const char *path = candidate->path;
	struct sorted_range below = sorted_below(SORTED(changes), path);
	const struct change *blocked =
		below.first < below.end ? &changes->items[below.first] : NULL;

	if (!mode_is_file(candidate->present.mode) || sorted_find(SORTED(changes), path))
		return 0;
	for (const char *slash = path; !blocked && (slash = strchr(slash, '/')); slash++)
		blocked = sorted_find_prefix(SORTED(changes), path, (size_t)(slash - path));
	if (!blocked)
		return 0;
	return error_set(err, -EBUSY, "nothing was dropped: '%s' is in the way of '%s'; drop both",
			 path, blocked->path);
}

static bool is_dropped(const void *changes, const char *path)
{
	return sorted_find(SORTED((const struct changes *)changes), path) != NULL;
}

/* 1 if @path holds a dropped file, or is Python's cache for a directory that does. */
static int serves_dropped(const struct changes *changes, const char *path)
{
	if (!streq(path_basename(path), BYTECODE_DIRECTORY))
		return sorted_any_below(SORTED(changes), path);

	_cleanup_free_ char *parent = path_parent(path);
	return parent ? !*parent || sorted_any_below(SORTED(changes), parent) : -ENOMEM;
}

/* What no diff shows goes with the dropped files: their bytecode, and new directories left empty.
 */
static int add_leftover(struct drop *drop, const struct changes *changes,
			const struct candidate *candidate)
{
	struct restore_target target = { .path = candidate->path };
	const mode_t present = candidate->present.mode;
	mode_t in_base = 0;
	int r;

	if (present == 0 || is_dropped(changes, target.path))
		return 0;
	if (S_ISDIR(present)) {
		target.removes_directory = true;
		r = mode_in_tree(drop->tree, TREE_BASE, target.path, &in_base);
		if (r >= 0)
			r = in_base ? 0 : serves_dropped(changes, target.path);
	} else {
		target.present = present;
		target.touched = true;
		r = streq(path_basename(target.path), BYTECODE_DIRECTORY)
			    ? serves_dropped(changes, target.path)
			    : bytecode_has_source(target.path, is_dropped, changes);
	}
	if (r <= 0)
		return r;
	return json_array_append_new(drop->edits, restore_target_to_json(&target)) < 0 ? -ENOMEM
										       : 0;
}

int drop_prepare(struct drop *drop, const struct changes *changes, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < changes->candidates.count; i++)
		r = refuse_if_in_the_way(changes, &changes->candidates.items[i], err);
	for (size_t i = 0; r >= 0 && i < changes->count; i++)
		r = add_path(drop, changes, &changes->items[i], err);
	for (size_t i = 0; r >= 0 && changes->count > 0 && i < changes->candidates.count; i++) {
		const struct candidate *candidate = &changes->candidates.items[i];

		r = add_leftover(drop, changes, candidate);
		if (r < 0)
			return error_errno(err, r, "cannot look at '%s'", candidate->path);
	}
	return r;
}

int drop_check(struct tree *tree, const json_t *expected, int copies_fd, struct sbx_error *err)
{
	const struct journal copies = { .dir_fd = copies_fd };

	for (size_t i = 0; i < json_array_size(expected); i++) {
		const json_t *entry = json_array_get(expected, i);
		const struct journal_version version = {
			.mode = (mode_t)json_integer_value(json_array_get(entry, 1)),
			.copy = (uint32_t)json_integer_value(json_array_get(entry, 2)),
		};
		_cleanup_content_ struct content current = CONTENT_INIT;
		_cleanup_free_ char *path = NULL;

		int r = json_read_bytes(json_array_get(entry, 0), &path);
		if (r >= 0)
			r = path ? content_in_tree(tree, TREE_MERGED, path, &current) : -EBADMSG;
		if (r >= 0)
			r = journal_matches(&copies, &version, &current);
		if (r <= 0)
			return r < 0 ? error_errno(err, r, "cannot compare what is to be dropped")
				     : refuse_written(path, err);
	}
	return 0;
}
