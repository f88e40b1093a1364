/*
 * A restore drops the sandbox's version of each selected target, writes the source's where that
 * differs, and then compares every one of those paths again.
 */
#include "fs/change/restore.h"

#include <string.h>

#include "common/dot_git.h"
#include "fs/change/content.h"
#include "fs/change/restore_targets.h"
#include "fs/change/sorted.h"

static int open_wanted(const struct restore *restore, const char *path, struct content *out)
{
	if (restore->source && !path_has_dot_git(path))
		return content_in_base(restore->source, path, out);
	return content_in_tree(restore->tree, TREE_BASE, path, out);
}

/* Returns the kind of change that would make @path what it should be, or 0 if it is that. */
static int difference(const struct restore *restore, const char *path, struct sbx_error *err)
{
	_cleanup_content_ struct content present = CONTENT_INIT, wanted = CONTENT_INIT;

	int r = open_wanted(restore, path, &wanted);
	if (r >= 0)
		r = content_in_tree(restore->tree, TREE_MERGED, path, &present);
	if (r >= 0)
		r = content_same(&present, &wanted);
	if (r < 0 && !(r == -ESTALE && present.mode != 0))
		return error_errno(err, r, "cannot read '%s'", path);
	return r > 0 ? 0 : (int)change_kind_of(present.mode, wanted.mode);
}

static int list_differing(const struct restore *restore, struct sbx_changes *restored,
			  struct sbx_error *err)
{
	for (size_t i = 0; i < restore->count; i++) {
		const struct target *target = &restore->items[i];

		int kind = target->selected ? difference(restore, target->path, err) : 0;
		if (kind < 0)
			return kind;
		if (kind == 0 || path_has_dot_git(target->path))
			continue;

		struct verdict verdict =
			rules_check(tree_rules(restore->tree), target->path, false);
		if (!target->touched && (verdict.traits & PATH_READ_ONLY))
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

/* Directories come up a second time, when what kept them there has gone. */
static int drop_selected(const struct restore *restore, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < restore->count; i++)
		if (restore->items[i].selected && restore->items[i].touched)
			r = tree_drop(restore->tree, restore->items[i].path, 0, err);
	for (size_t i = restore->count; r >= 0 && i-- > 0;)
		if (restore->items[i].selected && S_ISDIR(restore->items[i].present))
			r = tree_drop(restore->tree, restore->items[i].path, 0, err);
	return r;
}

static int take_from_source(const struct restore *restore, const char *path, struct sbx_error *err)
{
	_cleanup_content_ struct content wanted = CONTENT_INIT;

	int r = difference(restore, path, err);
	if (r <= 0)
		return r;

	r = open_wanted(restore, path, &wanted);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s' from the revision", path);
	return tree_put(restore->tree, path, wanted.mode, &wanted.bytes, err);
}

static int verify(const struct restore *restore, const char *path, struct sbx_error *err)
{
	int r = difference(restore, path, err);

	if (r > 0)
		return error_set(
			err, -EIO,
			"'%s' still differs after the restore: do not trust this sandbox's "
			"copy, and use `fork --clean`",
			path);
	return r;
}

static int for_each_selected(const struct restore *restore,
			     int (*each)(const struct restore *, const char *, struct sbx_error *),
			     struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < restore->count; i++)
		if (restore->items[i].selected)
			r = each(restore, restore->items[i].path, err);
	return r;
}

int restore_paths(struct tree *tree, const struct selection *selection, struct base *source,
		  struct sbx_changes *restored, struct sbx_error *err)
{
	_cleanup_(restore_clear) struct restore restore = { tree, selection, source, NULL, 0 };

	int r = restore_gather(&restore, err);
	if (r >= 0)
		r = restore_adjust(&restore, err);
	if (r >= 0)
		r = list_differing(&restore, restored, err);
	if (r >= 0)
		r = drop_selected(&restore, err);
	if (r >= 0 && source)
		r = for_each_selected(&restore, take_from_source, err);
	if (r >= 0)
		r = for_each_selected(&restore, verify, err);
	return r < 0 ? r : tree_sync(tree, err);
}

static bool holds_a_change(const struct changes *changes, const char *path)
{
	struct sorted_range below = sorted_below(SORTED(changes), path);

	return below.first < below.end;
}

/* Whether dropping @target would take from @changes. A directory with some only loses its mode. */
static bool is_needed(const struct changes *changes, const struct target *target)
{
	const char *path = target->path;

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		const struct change *above =
			sorted_find(SORTED(changes), path, (size_t)(slash - path));

		if (above && above->kind != SBX_DELETED)
			return true;
	}
	return sorted_find(SORTED(changes), path, strlen(path)) ||
	       (!S_ISDIR(target->present) && holds_a_change(changes, path));
}

/* A FIFO, a socket or an empty directory in the place of what was removed is in no diff. */
static int remove_stand_ins(const struct restore *restore, const struct changes *changes,
			    struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < restore->count; i++) {
		const struct target *target = &restore->items[i];

		if (!target->selected && target->present != 0 && !mode_is_file(target->present) &&
		    !(S_ISDIR(target->present) && holds_a_change(changes, target->path)))
			r = tree_put(restore->tree, target->path, 0, NULL, err);
	}
	return r;
}

int restore_all_but(struct tree *tree, const struct changes *changes, struct sbx_error *err)
{
	const struct selection everything = { 0 };
	_cleanup_(restore_clear) struct restore restore = { tree, &everything, NULL, NULL, 0 };

	int r = restore_gather(&restore, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < restore.count; i++)
		restore.items[i].selected = !is_needed(changes, &restore.items[i]);
	r = drop_selected(&restore, err);
	return r < 0 ? r : remove_stand_ins(&restore, changes, err);
}
