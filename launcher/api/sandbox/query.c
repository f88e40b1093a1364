/* Finding a sandbox, and what `list`, `inspect` and `log` say of it. */
#include <fcntl.h>
#include <string.h>

#include "common/name.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/api/review/review.h"
#include "launcher/api/sandbox/processes.h"
#include "launcher/host/cgroup.h"
#include "launcher/ipc/keeper.h"
#include "launcher/policy/config.h"
#include "launcher/state/activity.h"
#include "launcher/state/denials.h"
#include "launcher/state/description.h"
#include "launcher/state/host_mount.h"
#include "launcher/state/ids.h"
#include "launcher/state/last_command.h"
#include "launcher/state/project.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/sessions.h"
#include "launcher/state/traffic.h"
#include "launcher/state/trash.h"

static const char running[] = "running", stopped[] = "stopped", orphaned[] = "orphaned";

static void warn_of_missing_base(const struct sbx_sandbox *sandbox)
{
	const char *base = sandbox->spec.policy->base;

	if (base && access(base, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
		report_notice(
			&sandbox->sbx->reporter,
			"warning: the base '%s' is gone; if it has moved, run `sbxctl recover "
			"%s --base DIR`",
			base, sandbox_label(&sandbox->spec));
}

int sbx_find(struct sbx *sbx, const char *ref, struct sbx_sandbox **ret, struct sbx_error *err)
{
	_cleanup_(trash_entry_clear) struct trash_entry entry = { 0 };
	_cleanup_free_ char *id = NULL;

	int r = sandbox_id_resolve(sbx, ref, &id, err);
	if (r >= 0)
		r = sandbox_load(sbx, id, ret, err);
	if (r >= 0)
		warn_of_missing_base(*ret);
	if (r != -ENOENT)
		return r;

	r = trash_find(sbx, ref, TRASH_PREFIX, &entry, err);
	return r > 0 ? error_in_trash(&entry, err) : r < 0 ? r : -ENOENT;
}

const char *sbx_sandbox_id(const struct sbx_sandbox *sandbox)
{
	return sandbox->spec.id;
}

const char *sbx_sandbox_label(const struct sbx_sandbox *sandbox)
{
	return sandbox_label(&sandbox->spec);
}

const char *sbx_sandbox_workspace_path(const struct sbx_sandbox *sandbox)
{
	return policy_workspace_path(sandbox->spec.policy);
}

void sbx_sandbox_close(struct sbx_sandbox *sandbox)
{
	sandbox_free(sandbox);
}

static const char *state_of(const struct activity *activity)
{
	if (activity->orphaned)
		return orphaned;
	return activity->command_running || activity->keeper_up ? running : stopped;
}

/* The fields that `list` and `inspect` share. NULL if memory runs out. */
static json_t *summarize(const struct sbx_sandbox *sandbox, const struct activity *activity)
{
	const struct policy *policy = sandbox->spec.policy;
	uint64_t bytes = 0;

	if (subtree_size(AT_FDCWD, sandbox->spec.dir, &bytes) < 0)
		return NULL;

	_cleanup_json_ json_t *report =
		json_pack("{ss ss? ss ss so so so sI sI so sI}", "id", sandbox->spec.id, "name",
			  sandbox->spec.name, "plugin", policy->plugin, "state", state_of(activity),
			  "base", json_text(policy->base), "rev", json_text(policy->rev),
			  "owner_pid", json_unless_zero((uint64_t)sandbox->lifetime.owner_pid),
			  "created_at_ms", (json_int_t)sandbox->lifetime.created_at_ms,
			  "last_used_at_ms", (json_int_t)activity->last_used_ms, "expires_at_ms",
			  json_unless_zero(activity->expires_at_ms), "bytes", (json_int_t)bytes);
	if (json_object_update_new(report, last_command_describe(sandbox->dir_fd)) < 0 ||
	    json_object_set_new(report, "sessions", sessions_describe(sandbox->dir_fd)) < 0)
		return NULL;
	return TAKE_PTR(report);
}

/* How many paths `status` lists, or null if that fails, as when the base has moved. */
static json_t *count_changes(const struct sbx_sandbox *sandbox)
{
	struct sbx_changes *changes;

	if (sandbox_list_changes(&sandbox->spec, &changes, NULL) < 0)
		return json_null();

	json_t *count = json_integer((json_int_t)sbx_changes_count(changes));
	sbx_changes_free(changes);
	return count;
}

/* Keeps @list oldest first. */
static int insert_by_age(json_t *list, json_t *entry, uint64_t created_at_ms)
{
	size_t position = json_array_size(list);

	while (position > 0 &&
	       (uint64_t)json_integer_value(json_object_get(json_array_get(list, position - 1),
							    "created_at_ms")) > created_at_ms)
		position--;
	return json_array_insert_new(list, position, entry);
}

static int list_one(struct sbx *sbx, const char *id, const char *state, json_t *list,
		    struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	struct activity activity;

	int r = sandbox_load(sbx, id, &sandbox, &problem);
	if (r >= 0)
		r = sandbox_observe(sandbox, &activity, &problem);
	if (r == -ENOMEM)
		return error_oom(err);
	/* One bad sandbox must not hide the others. */
	if (r < 0 && r != -ENOENT)
		report_notice(&sbx->reporter, "%s", sbx_error_message(&problem));
	if (r < 0 || (state && !streq(state, state_of(&activity))) || !project_selects(sandbox))
		return 0;

	_cleanup_json_ json_t *entry = summarize(sandbox, &activity);
	if (json_object_set_new(entry, "changes", count_changes(sandbox)) < 0 ||
	    insert_by_age(list, json_incref(entry), sandbox->lifetime.created_at_ms) < 0)
		return error_oom(err);
	return 0;
}

int sbx_list(struct sbx *sbx, const char *plugin, const char *state, char **ret_json,
	     struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	_cleanup_json_ json_t *list = json_array();
	if (!list)
		return error_oom(err);

	if (state && !streq(state, running) && !streq(state, stopped) && !streq(state, orphaned))
		return error_set(err, -EINVAL, "unknown state '%.100s'; use %s, %s or %s", state,
				 running, stopped, orphaned);

	int r = plugin ? plugin_name_check(plugin, err) : 0;
	if (r >= 0)
		r = sandbox_rows_all(sbx, &rows, err);
	for (size_t i = 0; r >= 0 && i < rows.sandbox_count; i++) {
		const char *id = rows.sandboxes[i].id;

		if (sandbox_id_has_plugin(id, sbx->plugin) && sandbox_id_has_plugin(id, plugin))
			r = list_one(sbx, id, state, list, err);
	}
	return r < 0 ? r : json_to_text(list, ret_json, err);
}

/* NULL if memory runs out. */
static json_t *summarize_trashed(const struct sbx_sandbox *sandbox, const struct trash_entry *entry)
{
	const struct trash_note *note = &entry->note;
	struct activity activity = { .last_used_ms = entry->last_used_ms };
	struct trash_limits limits;

	if ((!note->work || note->discarded) &&
	    config_trash_limits(note->config_path, &limits, NULL) >= 0)
		activity.expires_at_ms = time_after(note->trashed_at_ms, limits.keep_ms);

	_cleanup_json_ json_t *report = summarize(sandbox, &activity);
	json_t *more = json_pack("{ss sn sI sb so so}", "state", "trashed", "owner_pid",
				 "trashed_at_ms", (json_int_t)note->trashed_at_ms, "work",
				 note->work != 0, "changes", json_text_list(&note->changes),
				 "ignored", json_text_list(&note->ignored));
	return json_object_update_new(report, more) < 0 ? NULL : TAKE_PTR(report);
}

static int list_trashed(struct sbx *sbx, const struct trash_entry *entry, json_t *list,
			struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	int r = sandbox_load_trashed(sbx, entry->id, &sandbox, &problem);
	if (r == -ENOMEM || (r >= 0 && project_selects(sandbox) &&
			     json_array_append_new(list, summarize_trashed(sandbox, entry)) < 0))
		return error_oom(err);
	if (r < 0 && r != -ENOENT)
		report_notice(&sbx->reporter, "%s", sbx_error_message(&problem));
	return 0;
}

int sbx_list_trash(struct sbx *sbx, const char *plugin, char **ret_json, struct sbx_error *err)
{
	_cleanup_(trash_entries_clear) struct trash_entries entries = { 0 };
	_cleanup_json_ json_t *list = json_array();
	if (!list)
		return error_oom(err);

	int r = plugin ? plugin_name_check(plugin, err) : 0;
	if (r >= 0)
		r = trash_list(sbx, &entries, err);
	for (size_t i = 0; r >= 0 && i < entries.count; i++)
		if (sandbox_id_has_plugin(entries.items[i].id, plugin))
			r = list_trashed(sbx, &entries.items[i], list, err);
	return r < 0 ? r : json_to_text(list, ret_json, err);
}

/* The next two give null where they fail, so that a broken sandbox can still be inspected. */

static json_t *describe_keeper(const struct sbx_sandbox *sandbox)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	_cleanup_free_ char *mounted_at = NULL;
	json_t *keeper = NULL;

	if (keeper_describe(sandbox->dir_fd, &keeper, &problem) < 0)
		report_notice(&sandbox->sbx->reporter, "%s", sbx_error_message(&problem));
	if (keeper && user_mount_find(sandbox->dir_fd, &mounted_at, NULL, NULL) >= 0 && mounted_at)
		json_object_update_new(keeper,
				       json_pack("{s:o,s:b}", "mount_point", json_bytes(mounted_at),
						 "host_visible", true));
	return keeper ? keeper : json_null();
}

static json_t *describe_changes(const struct sbx_sandbox *sandbox)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	json_t *changes = NULL;

	if (sandbox_count_changes(&sandbox->spec, &changes, &problem) < 0)
		report_notice(&sandbox->sbx->reporter, "cannot count the changes: %s",
			      sbx_error_message(&problem));
	return changes ? changes : json_null();
}

#define SAMPLED "checked about every 20 ms"

static bool would_use_cgroup(const struct policy *policy)
{
	if (policy->provider != PROVIDER_PROCESS ||
	    (!policy->limits.memory_bytes && !policy->limits.pids))
		return false;

	_cleanup_(cgroup_place_clear) struct cgroup_place place = cgroup_find_place();
	return !place.obstacle;
}

/* For each limit that is set, {"value", "mechanism", "exactness"}. NULL if memory runs out. */
static json_t *describe_limits(const struct policy *policy)
{
	_cleanup_json_ json_t *report = json_object();
	bool cgroup = would_use_cgroup(policy);
	const struct {
		const char *name;
		uint64_t value;
		const char *mechanism, *exactness;
	} limits[] = {
		{ "memory", policy->limits.memory_bytes, cgroup ? "cgroup" : "sampling",
		  cgroup ? "exact: the kernel ends a process at the limit"
			 : SAMPLED "; the largest command is ended once the sum is over" },
		{ "pids", policy->limits.pids, cgroup ? "cgroup" : "seccomp",
		  cgroup ? "exact: a fork or a new thread past the limit fails"
			 : "a fork or a new thread past the limit fails; forks made at the same "
			   "instant may pass it" },
		{ "cpu_time", policy->limits.cpu_ms, "sampling",
		  SAMPLED "; the command is ended once it is over" },
		{ "disk", policy->limits.disk_bytes, "fuse+sampling",
		  "exact in the workspace, where writes fail; elsewhere " SAMPLED
		  ", and a command that is over and growing is ended" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		if (limits[i].value == 0)
			continue;

		json_t *entry =
			json_pack("{sI ss ss}", "value", (json_int_t)limits[i].value, "mechanism",
				  limits[i].mechanism, "exactness", limits[i].exactness);
		if (json_object_set_new(report, limits[i].name, entry) < 0)
			return NULL;
	}
	return TAKE_PTR(report);
}

static json_t *describe_details(struct sbx_sandbox *sandbox)
{
	const struct sandbox_spec *spec = &sandbox->spec;

	return json_pack("{so sb so so so so so so so so}", "ttl_ms",
			 json_unless_zero(sandbox->lifetime.ttl_ms), "discard",
			 sandbox->lifetime.discard, "commit",
			 json_text(spec->repository ? spec->repository->commit : NULL), "directory",
			 json_text(spec->dir), "workspace",
			 json_text(policy_workspace_path(spec->policy)), "policy",
			 policy_to_json(spec->policy), "keeper", describe_keeper(sandbox),
			 "changes", describe_changes(sandbox), "processes",
			 processes_describe(sandbox), "limits", describe_limits(spec->policy));
}

int sbx_inspect(struct sbx_sandbox *sandbox, char **ret_json, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *current = NULL;
	struct activity activity;

	/* Its lifetime may have changed since the handle was made. */
	int r = sandbox_load(sandbox->sbx, sandbox->spec.id, &current, err);
	if (r >= 0)
		r = sandbox_observe(current, &activity, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *report = summarize(current, &activity);
	if (json_object_update_new(report, describe_details(current)) < 0)
		return error_oom(err);
	return json_to_text(report, ret_json, err);
}

int sbx_log(struct sbx_sandbox *sandbox, uint64_t *cursor, char **ret_json, struct sbx_error *err)
{
	_cleanup_json_ json_t *entries = NULL;
	uint64_t next = *cursor;

	/* This is how a follower learns that the sandbox has gone. */
	_cleanup_close_ int locks = sandbox_open_locks(sandbox, err);
	if (locks < 0)
		return locks;

	int r = denials_follow(sandbox->dir_fd, &next, &entries, err);
	if (r >= 0)
		r = json_to_text(entries, ret_json, err);
	if (r >= 0)
		*cursor = next;
	return r;
}

int sbx_log_allowed(struct sbx_sandbox *sandbox, char **ret_json, struct sbx_error *err)
{
	_cleanup_json_ json_t *entries = NULL;

	int r = sandbox_is_gone(sandbox->dir_fd) ? error_sandbox_gone(sandbox, err)
						 : traffic_read(sandbox->dir_fd, &entries, err);
	return r < 0 ? r : json_to_text(entries, ret_json, err);
}
