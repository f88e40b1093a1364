#include "fs/change/drop.h"

#include "common/path.h"
#include "common/text.h"
#include "fs/change/bytecode.h"
#include "fs/change/chosen.h"
#include "fs/change/restore_targets.h"
#include "fs/change/sorted.h"

/* A path, its mode, and its content file in the upper layer or else its copy. */
#define EXPECTED_FORMAT "[o I I I]"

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

/* The instant keeps its content files as they are, so only other bytes need a copy. */
static int expect(struct drop *drop, const struct dropped_path *path, uint64_t content)
{
	copy_number copy = 0;

	int r = content ? 0 : copies_store(drop->copies, &path->current, &copy);
	if (r < 0)
		return r;

	json_t *entry =
		json_pack(EXPECTED_FORMAT, json_bytes(path->change->path),
			  (json_int_t)path->current.mode, (json_int_t)content, (json_int_t)copy);
	return json_array_append_new(drop->expected, entry) < 0 ? -ENOMEM : 0;
}

static int add_edit(struct drop *drop, const struct dropped_path *path, mode_t present)
{
	_cleanup_free_ char *name = strdup(path->change->path);
	struct restore_target target = {
		.path = name,
		.present = present,
		.touched = true,
		.wanted_mode = path->wanted.mode,
	};

	int r = name ? returns_to_base(drop, path) : -ENOMEM;
	target.has_copy = target.keeps_original = r == 0;
	if (target.has_copy)
		r = copies_store(drop->copies, &path->wanted, &target.wanted_copy);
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
	_cleanup_(version_clear) struct version present = { 0 };

	int r = tree_find(drop->tree, TREE_MERGED, change->path, &present);
	if (r >= 0)
		r = content_of_version(drop->tree, &present, &path.current);
	if (r >= 0 && drop->expected)
		r = expect(drop, &path, present.content);
	if (r < 0 && (r != -ESTALE || change->chosen))
		return error_errno(err, r, "cannot read '%s'", change->path);

	r = find_wanted(drop, changes, &path, err);
	if (r < 0)
		return r;
	r = add_edit(drop, &path, present.mode);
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

/* What no diff shows goes with the dropped files: bytecode, and new directories left empty. */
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

/* 1 if @path has the version @then, whose bytes are in its content file or else in @copy. */
static int still_has(struct tree *tree, const char *path, const struct version *then,
		     const struct copies *copies, copy_number copy)
{
	_cleanup_content_ struct content current = CONTENT_INIT;
	_cleanup_(version_clear) struct version now = { 0 };

	int r = tree_find(tree, TREE_MERGED, path, &now);
	if (r >= 0 && then->content && now.content == then->content && now.mode == then->mode)
		return 1;
	if (r >= 0)
		r = content_of_version(tree, &now, &current);
	if (r < 0)
		return r;
	return then->content ? is_same_as(tree, then, &current)
			     : copies_match(copies, then->mode, copy, &current);
}

static int check_expected(struct tree *tree, json_t *entry, const struct copies *copies,
			  struct sbx_error *err)
{
	_cleanup_free_ char *path = NULL;
	json_int_t mode = 0, content = 0, copy = 0;
	json_t *name;

	int r = json_unpack(entry, EXPECTED_FORMAT, &name, &mode, &content, &copy) < 0
			? -EBADMSG
			: json_read_bytes(name, &path);
	const struct version then = { .mode = (mode_t)mode, .content = (uint64_t)content };
	if (r >= 0)
		r = path ? still_has(tree, path, &then, copies, copy) : -EBADMSG;
	if (r < 0)
		return error_errno(err, r, "cannot compare what is to be dropped");
	return r > 0 ? 0 : refuse_written(path, err);
}

int drop_check(struct tree *tree, const json_t *expected, int copies_fd, struct sbx_error *err)
{
	_cleanup_copies_ struct copies copies = COPIES_IN(-1);

	int r = copies_load(copies_fd, &copies);
	if (r < 0)
		return error_errno(err, r, "cannot read the copies of what is to be dropped");
	for (size_t i = 0; r >= 0 && i < json_array_size(expected); i++)
		r = check_expected(tree, json_array_get(expected, i), &copies, err);
	return r;
}
