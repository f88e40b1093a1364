/*
 * A restore writes only the workspace, never the base:
 * 1. Choose the targets (restore_targets.c), and list those that differ from what is wanted.
 * 2. Drop the sandbox's version of each, so that the base's shows again.
 * 3. With a source, write the source's version wherever that differs from the base's.
 * 4. Compare every target again, and fail if one still differs.
 * Step 1 only reads, and gives a list of edits. The layer's writer does the rest: restore_run.c.
 */
#include "fs/change/restore.h"

#include <string.h>

#include "common/dot_git.h"
#include "fs/change/content.h"
#include "fs/change/restore_targets.h"
#include "fs/change/sorted.h"

static int open_wanted(const struct restore *restore, const struct restore_target *target,
		       struct content *out)
{
	const char *path = target->path;

	if (target->has_copy)
		return copies_open(&restore->copies, target->wanted_mode, target->wanted_copy, out);
	if (restore->earlier)
		return content_in_tree(restore->earlier, TREE_MERGED, path, out);
	if (restore->source && !path_has_dot_git(path))
		return content_in_base(restore->source, path, out);
	return content_in_tree(restore->tree, TREE_BASE, path, out);
}

int restore_needed_change(const struct restore *restore, const struct restore_target *target,
			  struct sbx_error *err)
{
	_cleanup_content_ struct content present = CONTENT_INIT, wanted = CONTENT_INIT;
	const char *path = target->path;

	int r = open_wanted(restore, target, &wanted);
	if (r >= 0)
		r = content_in_tree(restore->tree, TREE_MERGED, path, &present);
	if (r >= 0)
		r = content_same(&present, &wanted);
	if (r < 0 && !(r == -ESTALE && present.mode != 0))
		return error_errno(err, r, "cannot read '%s'", path);
	/* The sandbox's own file is gone, and the base's stays hidden. */
	if (present.mode == 0 &&
	    (rules_check(tree_rules(restore->tree), path, false).traits & PATH_HIDDEN))
		return 0;
	return r > 0 ? 0 : (int)change_kind_of(present.mode, wanted.mode);
}

static int list_differing(const struct restore *restore, struct sbx_changes *restored,
			  struct sbx_error *err)
{
	for (size_t i = 0; i < restore->count; i++) {
		const struct restore_target *target = &restore->items[i];

		int kind = target->selected ? restore_needed_change(restore, target, err) : 0;
		if (kind < 0)
			return kind;
		if (kind == 0 || path_has_dot_git(target->path))
			continue;

		struct verdict verdict =
			rules_check(tree_rules(restore->tree), target->path, false);
		if (restore->source && !target->touched && (verdict.traits & PATH_READ_ONLY))
			return error_set(
				err, -EPERM,
				"refused to restore '%s' from another revision: '%s' protects "
				"it; leave it out with ':!PATH'",
				target->path, verdict.rule);
		if (change_list_add(restored, (enum sbx_change_kind)kind, target->path) < 0)
			return error_oom(err);
	}
	return 0;
}

/* Names the files that the sandbox touched, and that only the ignore rules keep from a restore. */
static int list_spared(const struct restore *restore, struct sbx_changes *restored,
		       struct sbx_error *err)
{
	_cleanup_free_ struct change *spared = calloc(restore->count + 1, sizeof(*spared));
	size_t count = 0;

	if (!spared)
		return error_oom(err);
	for (size_t i = 0; i < restore->count; i++) {
		const struct restore_target *target = &restore->items[i];

		if (!target->selected && target->ignored_top_size > 0 &&
		    (mode_is_file(target->present) || target->was_file) &&
		    !path_has_dot_git(target->path))
			spared[count++] = (struct change){ .path = target->path,
							   .ignored_output = true,
							   .top_size = target->ignored_top_size };
	}
	return change_list_add_ignored(restored, spared, count) < 0 ? error_oom(err) : 0;
}

/* Directories are dropped again in a second pass, children first, once they are empty. */
int restore_drop_selected(const struct restore *restore, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < restore->count; i++)
		if (restore->items[i].selected && restore->items[i].touched &&
		    !restore->items[i].keeps_original)
			r = tree_drop(restore->tree, restore->items[i].path, 0, err);
	for (size_t i = restore->count; r >= 0 && i-- > 0;)
		if (restore->items[i].selected && S_ISDIR(restore->items[i].present))
			r = tree_drop(restore->tree, restore->items[i].path, 0, err);
	return r;
}

/* Stores the source's version of @target, unless the base has that. */
static int copy_from_source(struct restore *restore, struct restore_target *target)
{
	_cleanup_content_ struct content wanted = CONTENT_INIT, base = CONTENT_INIT;

	int r = open_wanted(restore, target, &wanted);
	if (r >= 0)
		r = content_in_tree(restore->tree, TREE_BASE, target->path, &base);
	if (r >= 0)
		r = content_same(&wanted, &base);
	if (r != 0)
		return r;

	/* A checkpoint's version grew from the same original, which a merge will need. */
	target->keeps_original = restore->earlier && mode_is_file(target->present);
	target->has_copy = true;
	target->wanted_mode = wanted.mode;
	return copies_store(&restore->copies, &wanted, &target->wanted_copy);
}

static int list_edits(struct restore *restore, json_t *edits, struct sbx_error *err)
{
	for (size_t i = 0; i < restore->count; i++) {
		struct restore_target *target = &restore->items[i];

		if (!target->selected)
			continue;
		int r = restore->source || restore->earlier ? copy_from_source(restore, target) : 0;
		if (r < 0)
			return error_errno(err, r, "cannot copy the version of '%s' to restore",
					   target->path);
		if ((target->touched || target->has_copy || restore->earlier) &&
		    json_array_append_new(edits, restore_target_to_json(target)) < 0)
			return error_oom(err);
	}
	return 0;
}

int restore_prepare(struct tree *tree, const struct change_selection *selection,
		    struct restore_source source, int copies_fd, struct sbx_changes *restored,
		    json_t **ret_edits, struct sbx_error *err)
{
	_cleanup_json_ json_t *edits = json_array();
	_cleanup_(restore_clear) struct restore restore = {
		tree, selection, source.revision, source.checkpoint, .copies = COPIES_IN(copies_fd),
	};

	int r = edits ? restore_list_targets(&restore, err) : error_oom(err);
	if (r >= 0)
		r = restore_refine_selection(&restore, err);
	if (r >= 0)
		r = list_differing(&restore, restored, err);
	if (r >= 0)
		r = list_spared(&restore, restored, err);
	if (r >= 0)
		r = list_edits(&restore, edits, err);
	if (r >= 0)
		*ret_edits = TAKE_PTR(edits);
	return r;
}

/*
 * Whether dropping @target would lose one of @changes. Dropping a directory that holds changes
 * loses only its mode.
 */
static bool is_needed(const struct changes *changes, const struct restore_target *target)
{
	return sorted_find(SORTED(changes), target->path) ||
	       (!S_ISDIR(target->present) && sorted_any_below(SORTED(changes), target->path));
}

/* What lay below a path that is now a file must stay removed. */
static void keep_below(struct restore *restore, const struct change *change)
{
	struct sorted_range below = sorted_below(SORTED(restore), change->path);

	for (size_t i = below.first; i < below.end; i++)
		restore->items[i].selected = false;
}

/* Removes each FIFO, socket or empty directory that replaced a removed file: no diff shows it. */
static int remove_unlisted(const struct restore *restore, const struct changes *changes,
			   struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < restore->count; i++) {
		const struct restore_target *target = &restore->items[i];

		if (!target->selected && target->present != 0 && !mode_is_file(target->present) &&
		    !(S_ISDIR(target->present) && sorted_any_below(SORTED(changes), target->path)))
			r = tree_put(restore->tree, target->path, 0, NULL, err);
	}
	return r;
}

int restore_all_but(struct tree *tree, const struct changes *changes, struct sbx_error *err)
{
	const struct change_selection everything = { 0 };
	_cleanup_(restore_clear) struct restore restore = { .tree = tree,
							    .selection = &everything,
							    .copies = COPIES_IN(-1) };

	int r = restore_list_targets(&restore, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < restore.count; i++)
		restore.items[i].selected = !is_needed(changes, &restore.items[i]);
	for (size_t i = 0; i < changes->count; i++)
		if (changes->items[i].kind != SBX_DELETED)
			keep_below(&restore, &changes->items[i]);
	r = restore_drop_selected(&restore, err);
	return r < 0 ? r : remove_unlisted(&restore, changes, err);
}
