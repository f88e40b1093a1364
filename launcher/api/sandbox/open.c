/* Opening a state directory, and setting its handle up. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/name.h"
#include "common/text.h"
#include "launcher/api/review/review.h"
#include "launcher/host/masks.h"
#include "launcher/state/catalog.h"
#include "launcher/state/handle.h"

#define CHOOSE_ANOTHER "set SBX_STATE_DIR to a directory of your own"

DEFINE_CLEANUP(struct sbx *, sbx_close)

const char *sbx_version(void)
{
	return SBX_VERSION;
}

static int state_dir_default(char **ret, struct sbx_error *err)
{
	const char *own = getenv("SBX_STATE_DIR");
	const char *xdg = getenv("XDG_STATE_HOME");
	_cleanup_free_ char *home = NULL;
	char *path;

	if (own && own[0]) {
		path = strdup(own);
	} else if (xdg && xdg[0] == '/') {
		/* The XDG specification has a relative path ignored. */
		path = text_format("%s/sbx", xdg);
	} else {
		int r = host_home(&home, err);
		if (r < 0)
			return r;
		path = text_format("%s/.local/state/sbx", home);
	}
	if (!path)
		return error_oom(err);
	*ret = path;
	return 0;
}

static int open_state_dir(struct sbx *sbx, const char *path, struct sbx_error *err)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

	sbx->state_fd = open(path, flags);
	if (sbx->state_fd < 0 && errno == ENOENT) {
		int r = make_directories(path, 0700);
		if (r < 0)
			return error_errno(err, r, "cannot create the state directory '%s'", path);
		sbx->state_fd = open(path, flags);
	}
	if (sbx->state_fd >= 0)
		sbx->state_dir = realpath(path, NULL);
	if (sbx->state_dir)
		return 0;

	int r = negative_errno();
	if (r == -ENOTDIR)
		return error_set(err, r,
				 "the state directory '%s' is not a directory; " CHOOSE_ANOTHER,
				 path);
	return error_errno(err, r, "cannot open the state directory '%s'", path);
}

/* Returns its mode. Whoever else can write there can choose the policy of our sandboxes. */
static int check_ownership(const struct sbx *sbx, struct sbx_error *err)
{
	struct stat st;

	if (fstat(sbx->state_fd, &st) < 0)
		return error_errno(err, negative_errno(), "cannot look at '%s'", sbx->state_dir);
	if (st.st_uid != geteuid())
		return error_set(err, -EACCES,
				 "the state directory '%s' belongs to uid %u; " CHOOSE_ANOTHER,
				 sbx->state_dir, (unsigned)st.st_uid);
	if ((st.st_mode & S_ISVTX) || streq(sbx->state_dir, "/"))
		return error_set(
			err, -EACCES,
			"the state directory '%s' is one that all users need; " CHOOSE_ANOTHER,
			sbx->state_dir);
	return (int)(st.st_mode & 0777);
}

static int prepare_state_dir(struct sbx *sbx, struct sbx_error *err)
{
	int mode = check_ownership(sbx, err);
	if (mode < 0)
		return mode;

	/* This refuses a newer version, so nothing is written before it. */
	int r = store_open(sbx->state_dir, catalog_recover, sbx, &sbx->store, err);
	if (r < 0)
		return r;

	if (mode != 0700 && fchmod(sbx->state_fd, 0700) < 0)
		return error_errno(err, negative_errno(), "cannot make '%s' private",
				   sbx->state_dir);
	sbx->sandboxes_fd = ensure_directory_at(sbx->state_fd, STATE_SANDBOXES, 0700);
	if (sbx->sandboxes_fd < 0)
		return error_errno(err, sbx->sandboxes_fd, "cannot open '%s/" STATE_SANDBOXES "'",
				   sbx->state_dir);
	return 0;
}

static void keep_early_notice(void *userdata, const char *line)
{
	strv_add(userdata, line);
}

int sbx_open(const char *state_dir, struct sbx **ret, struct sbx_error *err)
{
	_cleanup_free_ char *default_dir = NULL;
	_cleanup_(sbx_closep) struct sbx *sbx = malloc(sizeof(*sbx));
	if (!sbx)
		return error_oom(err);
	*sbx = (struct sbx){ .state_fd = -1, .sandboxes_fd = -1 };

	int r = state_dir ? 0 : state_dir_default(&default_dir, err);
	if (r >= 0)
		r = open_state_dir(sbx, state_dir ? state_dir : default_dir, err);
	if (r >= 0)
		r = prepare_state_dir(sbx, err);
	if (r < 0)
		return r;

	sbx->reporter.notice = keep_early_notice;
	sbx->reporter.notice_data = &sbx->early_notices;
	review_recover(sbx);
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

int sbx_find(struct sbx *sbx, const char *ref, struct sbx_sandbox **ret, struct sbx_error *err)
{
	_cleanup_free_ char *id = NULL;

	int r = catalog_resolve(sbx, ref, &id, err);
	if (r < 0)
		return r;
	return sandbox_load(sbx, id, ret, err);
}

const char *sbx_sandbox_id(const struct sbx_sandbox *sandbox)
{
	return sandbox->spec.id;
}

const char *sbx_sandbox_workspace_path(const struct sbx_sandbox *sandbox)
{
	return policy_workspace_path(sandbox->spec.policy);
}

void sbx_sandbox_close(struct sbx_sandbox *sandbox)
{
	sandbox_free(sandbox);
}
