/* sbx_destroy_all(): removing every sandbox that nobody would miss. */
#include "launcher/api/sandbox/remove.h"
#include "launcher/state/description.h"
#include "launcher/state/host_mount.h"
#include "launcher/state/ids.h"
#include "launcher/state/project.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/state_dir.h"

static bool is_in_use(const struct sbx_sandbox *sandbox, const struct activity *activity)
{
	_cleanup_free_ char *mounted_at = NULL;

	return activity->owner_alive || activity->command_running ||
	       (activity->keeper_up &&
		user_mount_find(sandbox->dir_fd, &mounted_at, NULL, NULL) >= 0 && mounted_at);
}

/* Leaves *@ret_reason alone if it removes the sandbox. */
static int remove_unless_missed(struct sbx_sandbox *sandbox, const char **ret_reason,
				struct sbx_error *err)
{
	_cleanup_trash_note_ struct trash_note contents = { 0 };
	_cleanup_close_ int locks = -1;
	struct activity activity;

	int r = sandbox_observe(sandbox, &activity, err);
	if (r < 0)
		return r;

	/* Work is looked for with commands kept out, so that none is made meanwhile. */
	r = locks = is_in_use(sandbox, &activity)
			    ? -EBUSY
			    : sandbox_stop_and_lock(sandbox->dir_fd, BUSY_FAIL, err);
	if (r == -EBUSY) {
		*ret_reason = "it is in use";
		return 0;
	}
	if (r < 0)
		return r;

	sandbox_survey(sandbox, &contents);
	if (!contents.work)
		return sandbox_discard(sandbox, &contents, err);
	*ret_reason = "it holds work";
	return 0;
}

/* Returns 1 if it failed to remove the sandbox. */
static int destroy_one(struct sbx *sbx, const char *id, bool force, json_t *report,
		       struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	const char *reason = NULL;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, id, err);
	if (lock < 0)
		return lock;

	/* Nothing tells the project of a sandbox that cannot be read. */
	int r = sandbox_load(sbx, id, &sandbox, &problem);
	if (r == -ENOENT || (r < 0 ? r != -ENOMEM && sbx->project : !project_selects(sandbox)))
		return 0;

	if (force && (r >= 0 || r == -EBADMSG))
		r = sandbox_remove(sbx, id, BUSY_END_COMMANDS, &problem);
	else if (r >= 0)
		r = remove_unless_missed(sandbox, &reason, &problem);
	if (r < 0)
		reason = sbx_error_message(&problem);

	json_t *entry = json_pack("{ss ss? sb so}", "sandbox", id, "name",
				  sandbox ? sandbox->spec.name : NULL, "removed", !reason, "reason",
				  json_text(reason));
	return json_array_append_new(report, entry) < 0 ? error_oom(err) : r < 0;
}

int sbx_destroy_all(struct sbx *sbx, unsigned flags, char **ret_json, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	_cleanup_json_ json_t *report = json_array();
	int failed = 0;

	int r = flags_check(flags, SBX_DESTROY_FORCE, err);
	if (r >= 0)
		r = sandbox_rows_all(sbx, &rows, err);
	for (size_t i = 0; r >= 0 && i < rows.sandbox_count; i++) {
		const char *id = rows.sandboxes[i].id;

		if (!sandbox_id_has_plugin(id, sbx->plugin))
			continue;
		r = destroy_one(sbx, id, flags & SBX_DESTROY_FORCE, report, err);
		failed += r > 0;
	}
	if (r >= 0)
		r = json_to_text(report, ret_json, err);
	return r < 0 ? r : failed;
}
