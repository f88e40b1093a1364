#include "fs/change/changes.h"

#include <string.h>

#include "common/text.h"
#include "fs/change/content.h"
#include "fs/change/ignored_output.h"
#include "fs/tree/history.h"

enum {
	SUMMARY_PATHS = 20,
};

enum sbx_change_kind change_kind_of(mode_t before, mode_t after)
{
	if (!mode_is_file(before))
		return SBX_ADDED;
	if (!mode_is_file(after))
		return SBX_DELETED;
	return (before & S_IFMT) == (after & S_IFMT) ? SBX_MODIFIED : SBX_TYPE_CHANGED;
}

/* A version whose bytes can no longer be read counts as changed. */
static int is_changed(struct tree *tree, const struct candidate *candidate)
{
	_cleanup_content_ struct content original = CONTENT_INIT, present = CONTENT_INIT;
	const struct version *before = &candidate->original, *after = &candidate->present;

	if (!mode_is_file(before->mode) && !mode_is_file(after->mode))
		return 0;
	if (mode_tracked_bits(before->mode) != mode_tracked_bits(after->mode) ||
	    candidate->original_lost || (S_ISREG(before->mode) && before->size != after->size))
		return 1;

	int r = content_of_version(tree, before, &original);
	if (r >= 0)
		r = content_of_version(tree, after, &present);
	if (r >= 0)
		r = content_same(&original, &present);
	if (r < 0)
		return r == -ESTALE || r == -EACCES ? 1 : r;
	return !r;
}

static bool has_renamed_file(const struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++)
		if (candidates->items[i].moved_from)
			return true;
	return false;
}

/*
 * Which changes are ignored output must not depend on the pathspec. So additions and removals,
 * which cost no comparison, are collected even if they are not selected. After a rename all else is
 * too, since another file may have taken the old name.
 */
static bool is_wanted(const struct change_selection *selection, const struct candidate *candidate,
		      bool any_renamed)
{
	bool added_or_removed =
		mode_is_file(candidate->original.mode) != mode_is_file(candidate->present.mode);

	if (candidate->in_git)
		return false;
	return (selection->ignore && (added_or_removed || any_renamed)) ||
	       pathspec_match(selection->pathspec, candidate->path);
}

static int add_changed(struct tree *tree, const struct change_selection *selection,
		       struct changes *changes, struct sbx_error *err)
{
	bool any_renamed = has_renamed_file(&changes->candidates);

	for (size_t i = 0; i < changes->candidates.count; i++) {
		const struct candidate *candidate = &changes->candidates.items[i];

		if (!is_wanted(selection, candidate, any_renamed))
			continue;

		int r = is_changed(tree, candidate);
		if (r < 0)
			return error_errno(err, r, "cannot compare '%s'", candidate->path);
		if (r == 0)
			continue;

		if (array_grow(&changes->items, changes->count, sizeof(struct change)) < 0)
			return error_oom(err);
		changes->items[changes->count++] = (struct change){
			.path = candidate->path,
			.kind = change_kind_of(candidate->original.mode, candidate->present.mode),
			.candidate = candidate,
		};
	}
	return 0;
}

static int keep_selected(const struct change_selection *selection, struct changes *changes)
{
	size_t kept = 0;

	for (size_t i = 0; i < changes->count; i++) {
		const struct change *change = &changes->items[i];

		if (!pathspec_match(selection->pathspec, change->path))
			continue;
		if (!change->ignored_output || selection->with_ignored) {
			changes->items[kept++] = *change;
			continue;
		}
		if (array_grow(&changes->left_out, changes->ignored, sizeof(*change)) < 0)
			return -ENOMEM;
		changes->left_out[changes->ignored++] = *change;
	}
	changes->count = kept;
	return 0;
}

static int find_candidates(struct tree *tree, const struct change_selection *selection,
			   struct candidates *out, struct sbx_error *err)
{
	if (selection->against)
		return tree_candidates_against(selection->against, tree, out, err);
	if (selection->since)
		return tree_candidates_between(selection->since, tree, out, err);
	return tree_candidates(tree, out, err);
}

int changes_collect(struct tree *tree, const struct change_selection *selection,
		    struct changes *out, struct sbx_error *err)
{
	int r = find_candidates(tree, selection, &out->candidates, err);
	if (r >= 0)
		r = add_changed(tree, selection, out, err);
	if (r < 0 || !selection->ignore || out->count == 0)
		return r;

	r = ignored_output_mark(tree, selection, out, err);
	if (r < 0)
		return r;
	return keep_selected(selection, out) < 0 ? error_oom(err) : 0;
}

void changes_clear(struct changes *changes)
{
	free(changes->items);
	free(changes->left_out);
	candidates_clear(&changes->candidates);
	*changes = (struct changes){ 0 };
}

int change_open_original(struct tree *tree, const struct change *change, struct content *out)
{
	const struct candidate *candidate = change->candidate;

	if (change->chosen)
		return content_of_bytes(&change->chosen->before, out);
	if (candidate->original_lost && mode_is_file(candidate->original.mode))
		return -ESTALE;
	return content_of_version(tree, &candidate->original, out);
}

int change_open_present(struct tree *tree, const struct change *change, struct content *out)
{
	return change->chosen ? content_of_bytes(&change->chosen->after, out)
			      : content_of_version(tree, &change->candidate->present, out);
}

int changes_topmost(const struct change *items, size_t count, struct strv *out)
{
	const struct change *last = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct change *change = &items[i];

		if (!change->ignored_output || change->python_cache)
			continue;
		if (last && last->top_size == change->top_size &&
		    memcmp(last->path, change->path, change->top_size) == 0)
			continue;
		last = change;
		strv_add_owned(out, strndup(change->path, change->top_size));
	}
	return out->failed ? -ENOMEM : 0;
}

char *paths_summary(const struct strv *paths)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	buffer_append_string(&text, "");
	for (size_t i = 0; i < paths->count && i < SUMMARY_PATHS; i++) {
		buffer_append_string(&text, i > 0 ? ", " : "");
		text_append_quoted(&text, paths->items[i]);
	}
	if (paths->count > SUMMARY_PATHS)
		buffer_printf(&text, " and %zu more", paths->count - SUMMARY_PATHS);
	return buffer_take(&text);
}

int change_list_add_ignored(struct sbx_changes *list, const struct change *items, size_t count)
{
	list->ignored += count;
	return changes_topmost(items, count, &list->ignored_paths);
}

int change_list_add(struct sbx_changes *list, enum sbx_change_kind kind, const char *path)
{
	if (array_grow(&list->items, list->count, sizeof(*list->items)) < 0)
		return -ENOMEM;

	char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;
	list->items[list->count++] = (struct listed_path){ copy, kind };
	return 0;
}
