#include "launcher/api/review/hidden_edits.h"

#include <fcntl.h>

#include "common/path.h"
#include "common/secret_names.h"
#include "fs/change/changes.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/policy/project_secrets.h"
#include "launcher/state/current_spec.h"

/* Each name that may be hidden has a dot at the start of a component. */
static const char *const dot_paths[] = { ".*", "*/.*", NULL };

static void path_check_clear(struct path_check *rule)
{
	if (rule->free)
		rule->free(rule->data);
}

static int list_with_secrets_shown(const struct sandbox_spec *spec, struct sbx_changes **ret,
				   struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	_cleanup_strv_ struct strv everything = { 0 };
	struct sandbox_spec revealing = *spec;
	struct policy policy = *spec->policy;

	if (strv_add(&everything, "*") < 0)
		return error_oom(err);
	policy.reveal = (struct glob_sources){ .lists = &everything, .count = 1 };
	revealing.policy = &policy;

	int r = workspace_read_changes(&revealing, dot_paths, SBX_CHANGE_IGNORED, &workspace, err);
	return r < 0 ? r : workspace_list_changes(&workspace, ret, err);
}

static int find_in_spec(const struct sandbox_spec *spec, struct strv *out, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = NULL;
	_cleanup_(path_check_clear) struct path_check rule = { 0 };

	if (!policy_is_open(spec->policy) || spec->policy->base_kind != BASE_DIRECTORY)
		return 0;

	int r = list_with_secrets_shown(spec, &list, err);
	for (size_t i = 0; r >= 0 && i < list->count; i++) {
		const struct listed_path *change = &list->items[i];

		if (change->kind != SBX_MODIFIED ||
		    secret_file_kind(change->path) != SECRET_FILE_WHOLE)
			continue;
		if (!rule.check)
			r = project_secrets_make_check(spec->policy, NULL, &rule, err);
		if (rule.check && (rule.check(rule.data, change->path).traits & PATH_HIDDEN) &&
		    strv_add(out, change->path) < 0)
			return error_oom(err);
	}
	return r;
}

int hidden_edits_find(const struct sbx_sandbox *sandbox, struct strv *out, struct sbx_error *err)
{
	_cleanup_(current_spec_clear) struct current_spec current = { 0 };
	_cleanup_free_ char *upper = path_join(sandbox->spec.dir, SANDBOX_UPPER);

	if (!upper || tree_is_pristine(AT_FDCWD, upper))
		return upper ? 0 : error_oom(err);

	/* Another process may have opened it since this handle was made. */
	int r = sandbox->in_trash ? 0 : current_spec_load(sandbox, &current, err);
	if (r >= 0)
		r = find_in_spec(sandbox->in_trash ? &sandbox->spec : &current.spec, out, err);
	return r;
}

int hidden_edits_announce(const struct sbx_sandbox *sandbox, struct strv *out,
			  struct sbx_error *err)
{
	int r = hidden_edits_find(sandbox, out, err);
	if (r < 0 || out->count == 0)
		return r;

	_cleanup_free_ char *paths = paths_summary(out);
	if (!paths)
		return error_oom(err);
	report_notice(&sandbox->sbx->reporter,
		      "%s has edited %s, now hidden from it and left out of its changes; to review "
		      "and apply that, use `sbxctl fork %s --reveal GLOB`",
		      sandbox_label(&sandbox->spec), paths, sandbox_label(&sandbox->spec));
	return 0;
}
