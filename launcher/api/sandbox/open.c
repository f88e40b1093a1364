/* The handle of a state directory: opening it, setting it up and closing it. */
#include <string.h>

#include "common/name.h"
#include "common/text.h"
#include "launcher/api/review/review.h"
#include "launcher/state/ids.h"
#include "launcher/state/state_dir.h"
#include "store/store.h"

DEFINE_CLEANUP(struct sbx *, sbx_close)

const char *sbx_version(void)
{
	return SBX_VERSION;
}

static void keep_early_notice(void *userdata, const char *line)
{
	strv_add(userdata, line);
}

int sbx_open(const char *state_dir, struct sbx **ret, struct sbx_error *err)
{
	_cleanup_(sbx_closep) struct sbx *sbx = malloc(sizeof(*sbx));
	if (!sbx)
		return error_oom(err);
	*sbx = (struct sbx){ .state_fd = -1, .sandboxes_fd = -1 };

	int r = state_dir_open(sbx, state_dir, err);
	if (r < 0)
		return r;

	sbx->reporter.notice = keep_early_notice;
	sbx->reporter.notice_data = &sbx->early_notices;
	finish_crashed_applies(sbx);
	sbx->reporter = (struct reporter){ 0 };

	*ret = TAKE_PTR(sbx);
	return 0;
}

void sbx_close(struct sbx *sbx)
{
	if (!sbx)
		return;
	store_close(sbx->store);
	closep(&sbx->sandboxes_fd);
	closep(&sbx->state_fd);
	strv_clear(&sbx->early_notices);
	free(sbx->state_dir);
	free(sbx->plugin);
	free(sbx->node);
	free(sbx->project);
	free(sbx);
}

int sbx_restrict_to_plugin(struct sbx *sbx, const char *plugin, struct sbx_error *err)
{
	int r = plugin_name_check(plugin, err);
	if (r < 0)
		return r;

	if (!sbx->plugin)
		sbx->plugin = strdup(plugin);
	if (!sbx->plugin)
		return error_oom(err);
	if (!streq(sbx->plugin, plugin))
		return error_set(err, -EPERM, "this handle already acts for plugin '%s' alone",
				 sbx->plugin);
	return 0;
}

int sbx_select_project(struct sbx *sbx, const char *directory, struct sbx_error *err)
{
	char *resolved = realpath(directory, NULL);

	if (!resolved)
		return error_errno(err, negative_errno(), "cannot find the directory '%s'",
				   directory);
	free(sbx->project);
	sbx->project = resolved;
	return 0;
}

int sbx_set_node(struct sbx *sbx, const char *node, struct sbx_error *err)
{
	const int most = NAME_MAX_SIZE - SANDBOX_TOKEN_SIZE - 1;

	if (!plugin_name_is_valid(node, strlen(node)) || strlen(node) > (size_t)most)
		return error_set(
			err, -EINVAL,
			"bad node name '%.100s': use up to %d letters, digits, '.' and '-', "
			"starting with a letter or digit",
			node, most);
	return text_replace(&sbx->node, node) < 0 ? error_oom(err) : 0;
}

void sbx_set_notice(struct sbx *sbx, sbx_notice_fn *notice, void *userdata)
{
	sbx->reporter.notice = notice;
	sbx->reporter.notice_data = userdata;
	if (!notice)
		return;

	STRV_FOREACH(line, &sbx->early_notices)
		notice(userdata, line);
	strv_clear(&sbx->early_notices);
}

void sbx_set_progress(struct sbx *sbx, sbx_progress_fn *progress, void *userdata)
{
	sbx->reporter.progress = progress;
	sbx->reporter.progress_data = userdata;
}

void sbx_set_spawner(struct sbx *sbx, sbx_spawn_fn *spawn, void *userdata)
{
	sbx->spawner = spawn;
	sbx->spawner_data = userdata;
}
