/*
 * struct sbx_review: a list of changes, the hunks of those that were loaded, and what is chosen. It
 * only reads the workspace until it is applied or dropped, which collects the changes once more.
 */
#include "fs/change/drop.h"
#include "launcher/api/review/apply.h"
#include "launcher/api/review/host_tools.h"
#include "launcher/api/review/workspace_access.h"

struct reviewed_file {
	struct sbx_file info;
	struct file_hunks *hunks; /* NULL until it is loaded */
};

struct sbx_review {
	struct sbx_sandbox *sandbox;
	struct checkpoint_range range;
	struct strv pathspecs;
	unsigned flags; /* SBX_CHANGE_IGNORED or 0 */
	struct workspace_access workspace;
	struct change_pairs pairs;
	struct reviewed_file *files; /* one for each pair */
	struct sbx_changes left_out;
};

DEFINE_CLEANUP(struct sbx_review *, sbx_review_free)

static mode_t file_mode(const struct version *version)
{
	return mode_is_file(version->mode) ? version->mode : 0;
}

static int describe(struct tree *tree, const struct change_pair *pair,
		    const struct safety_check *check, struct sbx_file *out)
{
	const struct version *original = &pair->from->candidate->original;
	const struct version *present = &pair->to->candidate->present;
	bool renamed = pair->from != pair->to;

	int same = renamed ? pair_is_same(tree, pair) : 0;
	if (same < 0)
		return same;

	*out = (struct sbx_file){
		.path = pair->to->path,
		.old_path = renamed ? pair->from->path : NULL,
		.kind = renamed ? SBX_RENAMED : pair->to->kind,
		.old_mode = file_mode(original),
		.new_mode = file_mode(present),
		.only_renamed = same,
		.ignored = pair->to->ignored_output,
		.stamp = version_stamp(present) ^ version_stamp(original) << 1,
	};
	return out->new_mode ? safety_find_host_tool(check, out->path, &out->run_by) : 0;
}

static void clear_files(struct sbx_review *review)
{
	for (size_t i = 0; i < review->pairs.count; i++)
		file_hunks_free(review->files[i].hunks);
	free(review->files);
	change_pairs_clear(&review->pairs);
}

/* A failure leaves the list as it was. */
static int list_files(struct sbx_review *review, bool renames, struct sbx_error *err)
{
	_cleanup_(host_tools_clear) struct host_tools tools = HOST_TOOLS_INIT;
	_cleanup_(change_pairs_clear) struct change_pairs pairs = { 0 };
	struct tree *tree = review->workspace.tree;

	int r = host_tools_open(&review->sandbox->spec, &tools, err);
	if (r >= 0)
		r = changes_pair(tree, &review->workspace.changes, renames ? &tools.check : NULL,
				 &pairs, err);
	if (r < 0)
		return r;

	_cleanup_free_ struct reviewed_file *files = calloc(pairs.count + 1, sizeof(*files));
	if (!files)
		return error_oom(err);
	for (size_t i = 0; i < pairs.count; i++) {
		r = describe(tree, &pairs.items[i], &tools.check, &files[i].info);
		if (r < 0)
			return error_errno(err, r, "cannot look at '%s'", pairs.items[i].to->path);
	}

	clear_files(review);
	review->files = TAKE_PTR(files);
	review->pairs = (struct change_pairs){ TAKE_PTR(pairs.items), pairs.count };
	return 0;
}

int sbx_review_open(struct sbx_sandbox *sandbox, int64_t since, int64_t until,
		    const char *const *pathspecs, unsigned flags, struct sbx_review **ret,
		    struct sbx_error *err)
{
	_cleanup_(sbx_review_freep) struct sbx_review *review = calloc(1, sizeof(*review));

	if (!review || strv_extend(&review->pathspecs, pathspecs) < 0)
		return error_oom(err);
	review->sandbox = sandbox;
	review->range = (struct checkpoint_range){ since, until };
	review->flags = flags & SBX_CHANGE_IGNORED;

	int r = flags_check(flags, SBX_CHANGE_IGNORED | SBX_DIFF_RENAMES, err);
	if (r >= 0)
		r = workspace_read_between(&sandbox->spec, review->range, pathspecs,
					   review->flags | MARK_IGNORED, &review->workspace, err);
	if (r >= 0)
		r = list_files(review, flags & SBX_DIFF_RENAMES, err);
	if (r < 0)
		return r;

	const struct changes *changes = &review->workspace.changes;
	if (change_list_add_ignored(&review->left_out, changes->left_out, changes->ignored) < 0)
		return error_oom(err);
	sandbox_touch(sandbox);
	*ret = TAKE_PTR(review);
	return 0;
}

int sbx_review_find_renames(struct sbx_review *review, struct sbx_error *err)
{
	return list_files(review, true, err);
}

void sbx_review_free(struct sbx_review *review)
{
	if (!review)
		return;
	clear_files(review);
	workspace_access_clear(&review->workspace);
	strv_clear(&review->left_out.ignored_paths);
	strv_clear(&review->pathspecs);
	free(review);
}

size_t sbx_review_count(const struct sbx_review *review)
{
	return review->pairs.count;
}

const struct sbx_file *sbx_review_file(const struct sbx_review *review, size_t file)
{
	return file < review->pairs.count ? &review->files[file].info : NULL;
}

const struct sbx_changes *sbx_review_left_out(const struct sbx_review *review)
{
	return &review->left_out;
}

static struct file_hunks *hunks_of(const struct sbx_review *review, size_t file)
{
	return file < review->pairs.count ? review->files[file].hunks : NULL;
}

int sbx_review_load(struct sbx_review *review, size_t file, struct sbx_error *err)
{
	if (file >= review->pairs.count)
		return error_set(err, -EINVAL, "the review has no file number %zu", file);

	struct reviewed_file *item = &review->files[file];
	if (item->hunks)
		return 0;

	int r = file_hunks_new(review->workspace.tree, &review->pairs.items[file], &item->hunks,
			       err);
	if (r >= 0)
		sbx_review_choose_file(review, file, item->info.chosen == SBX_CHOSEN_ALL);
	return r;
}

void sbx_review_unload(struct sbx_review *review, size_t file)
{
	if (hunks_of(review, file) && review->files[file].info.chosen == SBX_CHOSEN_NONE)
		file_hunks_free(TAKE_PTR(review->files[file].hunks));
}

const struct sbx_hunk *sbx_review_hunk(const struct sbx_review *review, size_t file, size_t hunk)
{
	const struct file_hunks *hunks = hunks_of(review, file);

	return hunks && hunk < hunks->hunk_count ? &hunks->hunks[hunk] : NULL;
}

const struct sbx_line *sbx_review_line(const struct sbx_review *review, size_t file, size_t line)
{
	const struct file_hunks *hunks = hunks_of(review, file);

	return hunks && line < hunks->line_count ? &hunks->lines[line] : NULL;
}

const char *sbx_review_digest(const struct sbx_review *review, size_t file)
{
	const struct file_hunks *hunks = hunks_of(review, file);

	return hunks && !hunks->unreadable ? hunks->digest : NULL;
}

void sbx_review_choose_file(struct sbx_review *review, size_t file, bool chosen)
{
	if (hunks_of(review, file))
		sbx_review_choose_lines(review, file, 0, SIZE_MAX, chosen);
	else if (file < review->pairs.count)
		review->files[file].info.chosen = chosen ? SBX_CHOSEN_ALL : SBX_CHOSEN_NONE;
}

void sbx_review_choose_lines(struct sbx_review *review, size_t file, size_t first, size_t count,
			     bool chosen)
{
	struct file_hunks *hunks = hunks_of(review, file);

	if (!hunks)
		return;
	file_hunks_choose(hunks, first, count, chosen);
	review->files[file].info.chosen = file_hunks_chosen(hunks);
}

int sbx_review_rewrite_lines(struct sbx_review *review, size_t file, size_t first, size_t count,
			     const char *text, size_t size, struct sbx_error *err)
{
	struct file_hunks *hunks = hunks_of(review, file);

	if (!hunks)
		return error_set(err, -EINVAL, "file number %zu of the review is not loaded", file);

	int r = file_hunks_rewrite(hunks, first, count, text, size, err);
	review->files[file].info.chosen = file_hunks_chosen(hunks);
	return r;
}

static int gather_chosen(const struct sbx_review *review, enum chosen_purpose purpose,
			 struct chosen_changes *out, struct sbx_error *err)
{
	if (review->range.since >= 0)
		return error_set(err, -EINVAL, "changes since a checkpoint can only be read");
	for (size_t i = 0; i < review->pairs.count; i++)
		if (review->files[i].info.chosen != SBX_CHOSEN_NONE &&
		    chosen_add(out, &review->pairs.items[i], review->files[i].hunks, purpose) < 0)
			return error_oom(err);
	return 0;
}

int sbx_review_apply(struct sbx_review *review, unsigned flags, struct sbx_changes **ret,
		     struct sbx_error *err)
{
	_cleanup_(chosen_clear) struct chosen_changes chosen = { 0 };

	int r = flags_check(flags, SBX_APPLY_DRY_RUN | SBX_APPLY_MARKERS, err);
	if (r >= 0)
		r = gather_chosen(review, CHOSEN_TO_APPLY, &chosen, err);
	if (r < 0)
		return r;
	return apply_changes(review->sandbox, review->range.until, strv_items(&review->pathspecs),
			     &chosen, flags | review->flags, ret, err);
}

static int drop_chosen(struct workspace_access *workspace, struct sbx_changes *dropped,
		       struct sbx_error *err)
{
	_cleanup_json_ json_t *edits = json_array(), *expected = json_array();

	int r = edits && expected ? writer_make_files(&workspace->writer, err) : error_oom(err);
	if (r < 0)
		return r;

	_cleanup_copies_ struct copies copies = COPIES_IN(workspace->writer.files_fd);
	struct drop drop = {
		.tree = workspace->tree,
		.base_is_revision = workspace->spec->policy->base_kind == BASE_REVISION,
		.copies = &copies,
		.edits = edits,
		.expected = workspace->writer.tree ? NULL : expected,
		.dropped = dropped,
	};
	r = drop_prepare(&drop, &workspace->changes, err);
	return r < 0 ? r : writer_edit(&workspace->writer, edit_drop(edits, expected), NULL, err);
}

int sbx_review_drop(struct sbx_review *review, struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *dropped = calloc(1, sizeof(*dropped));
	_cleanup_(chosen_clear) struct chosen_changes chosen = { 0 };
	_cleanup_workspace_ struct workspace_access now = { 0 };

	if (review->range.until >= 0)
		return error_set(err, -EINVAL, "nothing can be dropped from a checkpoint");

	int r = dropped ? gather_chosen(review, CHOSEN_TO_DROP, &chosen, err) : error_oom(err);
	if (r >= 0)
		r = workspace_open_writer(review->sandbox, strv_items(&review->pathspecs),
					  review->flags, &now, err);
	if (r >= 0)
		r = workspace_open_instant(&now, SBX_NO_CHECKPOINT, err);
	if (r >= 0)
		r = changes_collect(now.tree, &now.selection, &now.changes, err);
	if (r >= 0)
		r = chosen_replace(&chosen, &now.changes, err);
	if (r >= 0)
		r = drop_chosen(&now, dropped, err);
	if (r >= 0)
		*ret = TAKE_PTR(dropped);
	return r;
}
