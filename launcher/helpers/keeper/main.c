/*
 * sbx-keeper: serves one sandbox's workspace, and holds the namespaces that its commands share.
 * It parses what hostile code sends, so it confines itself before it reads the first request.
 */
#include <signal.h>
#include <stdio.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "launcher/helpers/keeper/keeper.h"
#include "launcher/ipc/keeper_protocol.h"
#include "launcher/state/denials.h"
#include "launcher/state/workspace.h"

static int read_setup(struct keeper *keeper, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_close_ int fd = KEEPER_FD_SETUP;

	int r = read_all(fd, SIZE_MAX, &text);
	if (r < 0)
		return error_errno(err, r, "the keeper cannot read its setup");

	_cleanup_json_ json_t *setup = json_loadb(text.data, text.size, 0, NULL);
	r = sandbox_spec_from_json(json_object_get(setup, "spec"), &keeper->spec, err);
	if (r < 0)
		return r;

	keeper->linger_ms = (int)json_integer_value(json_object_get(setup, "linger_ms"));
	r = json_read_bytes(json_object_get(setup, "host_mount"), &keeper->mount_point);
	if (r < 0)
		return error_errno(err, r, "the keeper cannot read its setup");

	keeper->host_visible = keeper->mount_point != NULL;
	if (!keeper->host_visible)
		keeper->mount_point = path_join(keeper->spec.dir, SANDBOX_MOUNT_POINT);
	if (!keeper->mount_point)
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

static int set_up(struct keeper *keeper, struct sbx_error *err)
{
	int r = read_setup(keeper, err);
	if (r >= 0 && keeper->spec.policy->base_kind == BASE_DIRECTORY)
		stat(keeper->spec.policy->base, &keeper->base);
	if (r >= 0)
		r = sandbox_open_tree(&keeper->spec, true, &keeper->tree, err);
	if (r < 0)
		return r;

	const struct policy *policy = keeper->spec.policy;

	const struct server_options options = {
		.open_requests = policy->nested,
		.single_owner = geteuid() != 0,
		.disk_limit = policy->limits.disk_bytes,
		.denied = record_denial,
		.denied_data = keeper,
	};

	r = server_new(keeper->tree, &options, &keeper->server, err);
	if (r >= 0)
		r = keeper_mount(keeper, err);
	if (r >= 0)
		r = keeper_confine(keeper, err);
	if (r >= 0)
		r = server_start(keeper->server, err);
	if (r < 0)
		return r;

	keeper->root_fd = open(keeper->mount_point, O_LOOKUP | O_CLOEXEC);
	if (keeper->root_fd < 0)
		return error_errno(err, negative_errno(), "cannot open the mounted workspace");
	return 0;
}

int main(void)
{
	struct sbx_error err = SBX_ERROR_INIT;
	struct keeper keeper = {
		.dir_fd = -1,
		.denials_fd = -1,
		.root_fd = -1,
		.namespaces = { -1, -1, -1 },
	};

	/* This also keeps the lock and the listener from fusermount3, which outlives us. */
	for (int fd = KEEPER_FD_SETUP; fd < KEEPER_FD_COUNT; fd++)
		if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0) {
			fputs("sbx-keeper is started by sbx, not by hand\n", stderr);
			return 2;
		}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	/* The launcher reaps the first process at once, and is left with no child. */
	pid_t pid = fork();
	if (pid > 0)
		_exit(EXIT_SUCCESS);

	int r = pid < 0 ? error_errno(&err, negative_errno(), "cannot start the keeper")
			: set_up(&keeper, &err);
	if (r < 0)
		keeper_refuse(&keeper, &err);
	else
		keeper_serve(&keeper);

	/* The server's threads are still running, so no exit handler is safe to call. */
	_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
