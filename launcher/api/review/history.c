/* checkpoint, history and rollback. fs/tree/history.h says what a checkpoint is. */
#include "fs/change/changes.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/state/workspace.h"

int sbx_checkpoint(struct sbx_sandbox *sandbox, const char *label, int64_t *ret_number,
		   struct sbx_error *err)
{
	_cleanup_(writer_close) struct workspace_writer writer = { 0 };
	_cleanup_json_ json_t *answer = NULL;

	int r = writer_open(sandbox, &writer, err);
	if (r >= 0)
		r = writer_edit(&writer, edit_checkpoint(CHECKPOINT_MANUAL, label), &answer, err);
	if (r < 0)
		return r;

	*ret_number = json_integer_value(json_object_get(answer, "number"));
	return 0;
}

static json_t *checkpoint_to_json(const struct checkpoint *checkpoint)
{
	return json_pack("{s:I,s:I,s:o,s:b,s:I,s:o,s:o}", "number", (json_int_t)checkpoint->number,
			 "at_ms", (json_int_t)checkpoint->at_ms, "label",
			 json_text(checkpoint->label), "automatic", checkpoint->automatic, "files",
			 (json_int_t)checkpoint->files, "programs",
			 json_text_list(&checkpoint->programs), "left_out",
			 json_text_list(&checkpoint->left_out));
}

int sbx_history(struct sbx_sandbox *sandbox, char **ret_json, struct sbx_error *err)
{
	_cleanup_(checkpoints_clear) struct checkpoints checkpoints = { 0 };
	_cleanup_(tree_freep) struct tree *tree = NULL;
	_cleanup_json_ json_t *array = json_array();

	int r = sandbox_open_tree_without_base(&sandbox->spec, &tree, err);
	if (r >= 0)
		r = tree_history(tree, &checkpoints, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < checkpoints.count; i++)
		if (json_array_append_new(array, checkpoint_to_json(&checkpoints.items[i])) < 0)
			return error_oom(err);
	sandbox_touch(sandbox);
	return json_to_text(array, ret_json, err);
}

int checkpoint_name_left_out(const struct sandbox_spec *spec, int64_t checkpoint, char **ret,
			     struct sbx_error *err)
{
	_cleanup_(checkpoints_clear) struct checkpoints checkpoints = { 0 };
	_cleanup_(tree_freep) struct tree *tree = NULL;

	*ret = NULL;
	if (checkpoint < 0)
		return 0;

	int r = sandbox_open_tree_without_base(spec, &tree, err);
	if (r >= 0)
		r = tree_history(tree, &checkpoints, err);
	for (size_t i = 0; r >= 0 && i < checkpoints.count; i++) {
		const struct checkpoint *item = &checkpoints.items[i];

		if (item->number == checkpoint && item->left_out.count > 0)
			return (*ret = paths_summary(&item->left_out)) ? 0 : error_oom(err);
	}
	return r;
}

int checkpoint_warn_left_out(const struct sbx_sandbox *sandbox, int64_t checkpoint,
			     struct sbx_error *err)
{
	_cleanup_free_ char *names = NULL;

	int r = checkpoint_name_left_out(&sandbox->spec, checkpoint, &names, err);
	if (names)
		report_notice(&sandbox->sbx->reporter,
			      "warning: the checkpoint lacks these large files, so leave them out "
			      "with ':!PATH': %s",
			      names);
	return r;
}

static int name_left_out(const json_t *answer, const struct reporter *reporter,
			 struct sbx_error *err)
{
	_cleanup_strv_ struct strv paths = { 0 };

	int r = json_read_bytes_list(json_object_get(answer, "left_out"), &paths);
	_cleanup_free_ char *names = r < 0 ? NULL : paths_summary(&paths);
	if (!names)
		return error_oom(err);
	if (paths.count > 0)
		report_notice(reporter,
			      "warning: the checkpoint lacks these, so they stay as they were: %s",
			      names);
	return 0;
}

/* A small rollback comes with its changes, which saves reading the whole log. */
static int list_answer(const json_t *changes, struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = calloc(1, sizeof(*list));
	_cleanup_strv_ struct strv lines = { 0 };

	if (!list || json_read_bytes_list(changes, &lines) < 0)
		return error_oom(err);
	STRV_FOREACH(line, &lines)
		if (*line && change_list_add(list, (enum sbx_change_kind)line[0], line + 1) < 0)
			return error_oom(err);
	*ret = TAKE_PTR(list);
	return 0;
}

int sbx_rollback(struct sbx_sandbox *sandbox, int64_t number, struct sbx_changes **ret,
		 struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	struct workspace_writer *writer = &workspace.writer;
	_cleanup_json_ json_t *answer = NULL;

	int r = writer_open(sandbox, writer, err);
	if (r >= 0)
		r = writer_edit(writer, edit_rollback(number), &answer, err);
	if (r < 0)
		return r;

	const json_t *changes = json_object_get(answer, "changes");
	if (changes) {
		r = name_left_out(answer, &sandbox->sbx->reporter, err);
		return r < 0 ? r : list_answer(changes, ret, err);
	}

	writer->instant = json_integer_value(json_object_get(answer, "instant"));
	const struct checkpoint_range range = {
		json_integer_value(json_object_get(answer, "saved")),
		writer->instant,
	};
	r = name_left_out(answer, &sandbox->sbx->reporter, err);
	if (r >= 0)
		r = workspace_read_between(&sandbox->spec, range, NULL, SBX_CHANGE_IGNORED,
					   &workspace, err);
	if (r >= 0)
		r = workspace_list_changes(&workspace, ret, err);
	return r < 0 ? error_prefix(err, r, "the rollback is done, but cannot be listed") : 0;
}
