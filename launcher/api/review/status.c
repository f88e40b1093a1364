/* status only reads the workspace, so it works while a command runs. */
#include <fcntl.h>

#include "common/path.h"
#include "launcher/api/review/review.h"
#include "launcher/api/review/workspace_access.h"

int sbx_status_between(struct sbx_sandbox *sandbox, int64_t since, int64_t until,
		       const char *const *pathspecs, unsigned flags, struct sbx_changes **ret,
		       struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = flags_check(flags, SBX_CHANGE_IGNORED, err);
	if (r >= 0)
		r = workspace_read_between(&sandbox->spec,
					   (struct checkpoint_range){ since, until }, pathspecs,
					   flags, &workspace, err);
	if (r < 0)
		return r;

	sandbox_touch(sandbox);
	return workspace_list_changes(&workspace, ret, err);
}

int sbx_status(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	       struct sbx_changes **ret, struct sbx_error *err)
{
	return sbx_status_between(sandbox, SBX_NO_CHECKPOINT, SBX_NO_CHECKPOINT, pathspecs, flags,
				  ret, err);
}

/* Leaves @out empty, at the cost of one system call, if nothing was ever written. */
static int collect_all(const struct sandbox_spec *spec, struct workspace_access *out,
		       struct sbx_error *err)
{
	_cleanup_free_ char *upper = path_join(spec->dir, SANDBOX_UPPER);
	if (!upper)
		return error_oom(err);
	return tree_is_pristine(AT_FDCWD, upper) ? 0
						 : workspace_read_changes(spec, NULL, 0, out, err);
}

int sandbox_list_changes(const struct sandbox_spec *spec, struct sbx_changes **ret,
			 struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = collect_all(spec, &workspace, err);
	return r < 0 ? r : workspace_list_changes(&workspace, ret, err);
}

static json_int_t count_kind(const struct changes *changes, enum sbx_change_kind kind)
{
	json_int_t count = 0;

	for (size_t i = 0; i < changes->count; i++)
		count += changes->items[i].kind == kind;
	return count;
}

int sandbox_count_changes(const struct sandbox_spec *spec, json_t **ret, struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = collect_all(spec, &workspace, err);
	if (r < 0)
		return r;

	const struct changes *changes = &workspace.changes;
	json_t *counts = json_pack(
		"{s:I, s:I, s:I, s:I, s:I}", "added", count_kind(changes, SBX_ADDED), "modified",
		count_kind(changes, SBX_MODIFIED), "deleted", count_kind(changes, SBX_DELETED),
		"type_changed", count_kind(changes, SBX_TYPE_CHANGED), "ignored",
		(json_int_t)changes->ignored);
	if (!counts)
		return error_oom(err);
	*ret = counts;
	return 0;
}
