/*
 * sbx-mounter: shows the keeper's private mount at a directory of the host, for `mount`. It keeps
 * the keeper up and ends with it. Confined, it cannot unmount, so its parent waits to do that.
 * libfuse 3.14's auto_unmount would do it only for root.
 */
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "common/file.h"
#include "common/spawn.h"
#include "common/text.h"
#include "fs/fuse/request.h"
#include "launcher/helpers/mounter/mounter.h"
#include "launcher/ipc/mounter.h"
#include "launcher/state/host_mount.h"

enum {
	WORKER_COUNT = 4,
};

/* Not libfuse's own loop, so that request_decline_if_new() sees each request first. */
static _Noreturn void *answer_requests(void *session)
{
	struct fuse_buf request = { 0 };
	struct request_head head;
	int size;

	while ((size = fuse_session_receive_buf(session, &request)) > 0 || size == -EINTR) {
		if (size < (int)sizeof(head))
			continue;
		memcpy(&head, request.mem, sizeof(head));
		if (!request_decline_if_new(fuse_session_fd(session), &head))
			fuse_session_process_buf(session, &request);
	}
	_exit(size < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* After attaching, all that the keeper sends is that it is stopping. */
static void *end_with_keeper(void *unused)
{
	struct pollfd keeper = { MOUNTER_FD_KEEPER, POLLIN, 0 };

	(void)unused;
	while (poll(&keeper, 1, -1) < 0 && errno == EINTR)
		continue;
	_exit(EXIT_SUCCESS);
}

static int mount_at(const char *dir, struct forwarding *forwarding, struct fuse **ret,
		    struct sbx_error *err)
{
	struct fuse_operations operations = forward_operations;
	_cleanup_free_ char *options =
		text_format("fsname=sbx,noatime,nosuid,nodev,%s,%s",
			    forwarding->read_only ? "ro" : "rw", mounter_options);
	if (!options)
		return error_oom(err);

	const char *argv[] = { "sbx", "-o", options, NULL };
	struct fuse_args arguments = FUSE_ARGS_INIT(3, (char **)argv);

	mounter_add_system_operations(&operations);
	struct fuse *fuse = fuse_new(&arguments, &operations, sizeof(operations), forwarding);
	fuse_opt_free_args(&arguments);
	if (!fuse)
		return error_oom(err);
	if (fuse_mount(fuse, dir) < 0)
		return error_set(err, -EIO,
				 "cannot mount the workspace at '%s'; check that the directory is "
				 "yours to write, and see `sbxctl doctor`",
				 dir);
	*ret = fuse;
	return 0;
}

static int serve(const char *dir, bool read_only, struct sbx_error *err)
{
	struct forwarding forwarding = { MOUNTER_FD_ROOT, read_only };
	struct fuse *fuse = NULL;
	pthread_t thread;

	int r = mount_at(dir, &forwarding, &fuse, err);
	if (r < 0)
		return r;

	r = mounter_confine(&forwarding);
	if (r < 0)
		return error_errno(err, r, "cannot confine the mounter");
	r = -pthread_create(&thread, NULL, end_with_keeper, NULL);
	for (int i = 1; r == 0 && i < WORKER_COUNT; i++)
		r = -pthread_create(&thread, NULL, answer_requests, fuse_get_session(fuse));
	if (r < 0)
		return error_errno(err, r, "cannot start the mounter");

	mounter_answer(NULL);
	answer_requests(fuse_get_session(fuse));
}

static _Noreturn void unmount_after(pid_t server, const char *dir)
{
	for (int fd = MOUNTER_FD_CALLER; fd < MOUNTER_FD_COUNT; fd++)
		if (fd != MOUNTER_FD_UNMOUNT_LOCK)
			close(fd);
	spawn_wait(server);
	_exit(unmount_if_dead(dir, NULL) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Returns only after a failure. */
static int run(struct sbx_error *err)
{
	_cleanup_free_ char *dir = NULL;
	bool read_only = false;

	/* The launcher reaps the first process at once, and is left with no child. */
	pid_t pid = fork();
	if (pid > 0)
		_exit(EXIT_SUCCESS);
	if (pid < 0)
		return error_errno(err, negative_errno(), "cannot start the mounter");

	int r = mounter_receive_request(&dir, &read_only, err);
	if (r < 0)
		return r;

	pid = fork();
	if (pid > 0)
		unmount_after(pid, dir);
	if (pid < 0)
		return error_errno(err, negative_errno(), "cannot start the mounter");
	return serve(dir, read_only, err);
}

int main(void)
{
	struct sbx_error err = SBX_ERROR_INIT;

	for (int fd = MOUNTER_FD_CALLER; fd < MOUNTER_FD_COUNT; fd++)
		if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0) {
			(void)fputs("sbx-mounter is started by sbx; use `sbxctl mount`\n", stderr);
			return 2;
		}
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	/* The kernel has applied the umask of whoever made the request. */
	umask(0);

	run(&err);
	mounter_answer(&err);
	_exit(EXIT_FAILURE);
}
