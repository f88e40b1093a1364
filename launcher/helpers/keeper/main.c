/*
 * sbx-keeper: serves one sandbox's workspace, and holds the namespaces that its commands share.
 * It parses what hostile code sends, so it confines itself before it reads the first request.
 */
#include <signal.h>
#include <stdio.h>

#include "common/file.h"
#include "common/lock.h"
#include "common/path.h"
#include "common/platform.h"
#include "fs/git/module.h"
#include "launcher/helpers/keeper/keeper.h"
#include "launcher/policy/engine.h"
#include "launcher/state/denials.h"
#include "launcher/state/workspace.h"

static int read_setup(struct keeper *keeper, struct sbx_error *err)
{
	int r = keeper_read_setup(&keeper->spec, &keeper->masks, &keeper->link.mount_point,
				  &keeper->linger_ms, err);
	if (r < 0)
		return r;

	keeper->link.pid = getpid();
	keeper->link.host_visible = keeper->link.mount_point != NULL;
	if (!keeper->link.host_visible)
		keeper->link.mount_point = path_join(keeper->spec.dir, SANDBOX_MOUNT_POINT);
	if (!keeper->link.mount_point)
		return error_oom(err);

	keeper->dir_fd = open_directory_at(AT_FDCWD, keeper->spec.dir);
	if (keeper->dir_fd < 0)
		return error_errno(err, keeper->dir_fd, "cannot open '%s'", keeper->spec.dir);
	return 0;
}

static void record_denial(void *data, const char *op, const char *path, const char *rule)
{
	struct keeper *keeper = data;

	if (keeper->denials_fd < 0)
		keeper->denials_fd = denials_open(keeper->dir_fd);
	if (keeper->denials_fd >= 0)
		denials_record(keeper->denials_fd, &(struct denial){ "fs", op, path, rule });
}

/* Lets others watch and signal this process. */
static int identify_self(struct sbx_error *err)
{
	int r = lock_take_as_process(KEEPER_FD_LOCK, HELPER_LOCK_KEEPER);

	return r < 0 ? error_errno(err, r, "the keeper cannot lock its sandbox") : 0;
}

/* An index with marks on hidden files needs its checksum, and a confined keeper can load nothing.
 */
static int preload_git_module(const struct keeper *keeper, struct sbx_error *err)
{
	const struct policy *policy = keeper->spec.policy;
	const struct git_module *git;

	if (policy->git == GIT_NONE || policy->base_kind != BASE_DIRECTORY ||
	    !rules_withhold_tracked(tree_rules(keeper->tree)))
		return 0;
	return git_module_load(&git, err);
}

static int set_up(struct keeper *keeper, struct sbx_error *err)
{
	int r = identify_self(err);
	if (r >= 0)
		r = read_setup(keeper, err);
	if (r >= 0 && keeper->spec.policy->base_kind == BASE_DIRECTORY)
		stat(keeper->spec.policy->base, &keeper->base);
	if (r >= 0)
		r = sandbox_open_tree_to_serve(&keeper->spec, &keeper->masks, &keeper->tree, err);
	if (r >= 0)
		r = preload_git_module(keeper, err);
	if (r < 0)
		return r;

	const struct policy *policy = keeper->spec.policy;
	const struct server_options options = {
		.open_requests = policy->nested,
		.single_owner = geteuid() != 0,
		.admits_root = container_admits_root(policy),
		.disk_limit = policy->limits.disk_bytes,
		.denied = record_denial,
		.denied_data = keeper,
	};

	r = server_new(keeper->tree, &options, &keeper->server, err);
	if (r >= 0)
		r = keeper_mount(keeper, err);
	/* Mounting on the host closes a descriptor of the lock file, which drops that lock. */
	if (r >= 0 && keeper->link.host_visible)
		r = identify_self(err);
	if (r >= 0)
		r = keeper_confine(keeper, err);
	if (r >= 0)
		r = server_start(keeper->server, err);
	if (r < 0)
		return r;

	keeper->link.root_fd = open(keeper->link.mount_point, O_LOOKUP | O_CLOEXEC);
	if (keeper->link.root_fd < 0)
		return error_errno(err, negative_errno(), "cannot open the mounted workspace");
	return 0;
}

int main(void)
{
	struct sbx_error err = SBX_ERROR_INIT;
	struct keeper keeper = {
		.dir_fd = -1, .denials_fd = -1, .table = -1, .link = KEEPER_LINK_INIT
	};

	/* This also keeps the lock and the listener from fusermount3, which outlives us. */
	for (int fd = KEEPER_FD_SETUP; fd < KEEPER_FD_COUNT; fd++)
		if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0) {
			fputs("sbx-keeper is started by sbx, not by hand\n", stderr);
			return 2;
		}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	int r = set_up(&keeper, &err);
	if (r < 0)
		keeper_refuse(&keeper, &err);
	else
		keeper_serve(&keeper);

	/* The server's threads are still running, so no exit handler is safe to call. */
	_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
