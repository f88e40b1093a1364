/* Lasting homes: homes/PLUGIN/NAME, made by the first sandbox that asks for one. */
#include <fcntl.h>

#include "common/file.h"
#include "common/name.h"
#include "common/path.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/policy/agent.h"
#include "launcher/state/activity.h"
#include "launcher/state/agent_home.h"
#include "launcher/state/description.h"
#include "launcher/state/sandbox_rows.h"

/* Sorted. A directory that is not there has none. */
static int list_sorted(const struct sbx *sbx, const char *path, struct strv *out,
		       struct sbx_error *err)
{
	int r = list_names_at(sbx->state_fd, path, out);
	if (r < 0 && r != -ENOENT && r != -ENOTDIR)
		return error_errno(err, r, "cannot list '%s/%s'", sbx->state_dir, path);
	strv_sort(out);
	return 0;
}

static int add_homes_of(const struct sbx *sbx, const char *plugin, const char *only_name,
			struct strv *out, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_free_ char *path = path_join(STATE_HOMES, plugin);

	int r = path ? list_sorted(sbx, path, &names, err) : error_oom(err);
	if (r < 0)
		return r;

	STRV_FOREACH(name, &names)
		if (!only_name || streq(name, only_name))
			strv_addf(out, "%s/%s/%s", sbx->state_dir, path, name);
	return out->failed ? error_oom(err) : 0;
}

/* Adds the homes' paths. The caller's names are only compared, and never put into a path. */
static int find_homes(const struct sbx *sbx, const char *only_plugin, const char *only_name,
		      struct strv *out, struct sbx_error *err)
{
	_cleanup_strv_ struct strv plugins = { 0 };

	int r = only_plugin ? plugin_name_check(only_plugin, err) : 0;
	if (r >= 0)
		r = list_sorted(sbx, STATE_HOMES, &plugins, err);

	for (size_t i = 0; r >= 0 && i < plugins.count; i++) {
		const char *plugin = plugins.items[i];

		if ((!sbx->plugin || streq(plugin, sbx->plugin)) &&
		    (!only_plugin || streq(plugin, only_plugin)))
			r = add_homes_of(sbx, plugin, only_name, out, err);
	}
	return r;
}

static json_t *describe_home(const char *path)
{
	_cleanup_free_ char *parent = path_dirname(path);
	uint64_t bytes = 0;

	if (!parent || subtree_size(AT_FDCWD, path, &bytes) < 0)
		return NULL;
	return json_pack("{so so so sI}", "plugin", json_text(path_basename(parent)), "name",
			 json_text(path_basename(path)), "path", json_text(path), "bytes",
			 (json_int_t)bytes);
}

int sbx_homes(struct sbx *sbx, const char *plugin, char **ret_json, struct sbx_error *err)
{
	_cleanup_strv_ struct strv paths = { 0 };
	_cleanup_json_ json_t *list = json_array();

	int r = find_homes(sbx, plugin, NULL, &paths, err);
	if (r < 0)
		return r;

	STRV_FOREACH(path, &paths)
		if (json_array_append_new(list, describe_home(path)) < 0)
			return error_oom(err);
	return json_to_text(list, ret_json, err);
}

/* Returns 1 if the sandbox @id has the home at @path, and -EBUSY if it is using it. */
static int check_user(struct sbx *sbx, const char *id, const char *path, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	struct activity activity;

	int r = sandbox_load(sbx, id, &sandbox, NULL);
	if (r == -ENOMEM)
		return error_oom(err);
	if (r < 0)
		return 0;

	const struct sandbox_spec *spec = &sandbox->spec;
	_cleanup_free_ char *login =
		agent_shares_login(spec->policy) ? agent_login_dir(spec) : strdup("");
	if (!login)
		return error_oom(err);
	if (!streq(spec->home_dir, path) && !streq(login, path))
		return 0;

	r = sandbox_observe(sandbox, &activity, err);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	if (activity.command_running)
		return error_set(err, -EBUSY,
				 "the home '%s' is in use by a command in sandbox %s; "
				 "wait for it, or end it with `sbxctl stop %s`",
				 path_basename(path), id, id);
	return 1;
}

static int remove_home(struct sbx *sbx, const char *path, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	bool has_users = false;

	int r = sandbox_rows_all(sbx, &rows, err);
	for (size_t i = 0; r >= 0 && i < rows.sandbox_count; i++) {
		r = check_user(sbx, rows.sandboxes[i].id, path, err);
		has_users |= r > 0;
	}
	if (r < 0)
		return r;

	r = subtree_remove(AT_FDCWD, path, &sbx->reporter);
	if (r >= 0 && has_users) {
		report_notice(&sbx->reporter,
			      "the home '%s' stays, empty, for sandboxes that have it",
			      path_basename(path));
		r = make_directories(path, 0700);
	}
	return r < 0 ? error_errno(err, r, "cannot remove '%s'", path) : 0;
}

int sbx_home_remove(struct sbx *sbx, const char *plugin, const char *name, struct sbx_error *err)
{
	_cleanup_strv_ struct strv paths = { 0 };

	int r = find_homes(sbx, plugin, name, &paths, err);
	if (r < 0)
		return r;
	if (paths.count == 0)
		return error_set(err, -ENOENT, "no home '%.100s'; `sbxctl homes` shows them", name);
	if (paths.count > 1)
		return error_set(err, -EINVAL,
				 "%zu plugins have a home '%s'; say which with --plugin",
				 paths.count, name);
	return remove_home(sbx, paths.items[0], err);
}
