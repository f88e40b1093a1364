/* A server's life: its options, its mount, its start and its end. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "common/platform.h"
#include "common/text.h"
#include "fs/fuse/internal.h"

enum {
	STACK_SIZE = 1 << 20,
	DESCRIPTORS_MAX = 1 << 17,
	/* For clients, handles and the like. The rest hold base files open. */
	DESCRIPTORS_RESERVED = 1024,
	DESCRIPTORS_AT_FIRST = 1 << 14,
};

static const char *const opcode_names[OPCODE_COUNT] = {
	[1] = "lookup",	      [2] = "forget",	[3] = "getattr",       [4] = "setattr",
	[5] = "readlink",     [6] = "symlink",	[8] = "mknod",	       [9] = "mkdir",
	[10] = "unlink",      [11] = "rmdir",	[12] = "rename",       [13] = "link",
	[14] = "open",	      [15] = "read",	[16] = "write",	       [17] = "statfs",
	[18] = "release",     [20] = "fsync",	[22] = "getxattr",     [25] = "flush",
	[26] = "init",	      [27] = "opendir", [28] = "readdir",      [30] = "fsyncdir",
	[35] = "create",      [39] = "ioctl",	[42] = "batch_forget", [43] = "fallocate",
	[44] = "readdirplus", [45] = "rename2", [51] = "tmpfile",
};

int thread_start(pthread_t *ret, void *(*run)(void *), void *data)
{
	pthread_attr_t attributes;
	pthread_t detached;
	sigset_t all, before;

	int number = pthread_attr_init(&attributes);
	if (number != 0)
		return -number;

	sigfillset(&all);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (!ret)
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	number = pthread_create(ret ? ret : &detached, &attributes, run, data);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -number;
}

static void pass_on_denial(void *data, const char *op, const char *path, const char *rule)
{
	const struct server *server = data;

	if (server->options.denied)
		server->options.denied(server->options.denied_data, op, path, rule);
}

/*
 * Root has no capabilities inside, so the kernel would let it write nothing in another user's
 * project. In that case modes are not checked, as for root on the host. The rules still apply.
 */
static bool is_root_on_foreign_base(const struct server *server)
{
	struct stat status;

	return getuid() == 0 && !server->options.single_owner &&
	       node_stat(server->tree, tree_root(server->tree), &status) == 0 && status.st_uid != 0;
}

/* Raises the limit on descriptors, and returns how many base files may be held open. */
static size_t make_room_for_holds(int any_fd)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return 0;

	struct rlimit raised = { limit.rlim_max < DESCRIPTORS_MAX ? limit.rlim_max
								  : DESCRIPTORS_MAX,
				 limit.rlim_max };
	size_t count = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;

	/* Grow the table now: once there are threads, the kernel stalls at each doubling. */
	int last = (int)(count < DESCRIPTORS_AT_FIRST ? count : DESCRIPTORS_AT_FIRST) - 1;
	int fd = fcntl(any_fd, F_DUPFD_CLOEXEC, last);
	closep(&fd);
	return count / 2 > DESCRIPTORS_RESERVED ? count - DESCRIPTORS_RESERVED : count / 2;
}

/* Only for a server that was never started. */
static void server_free(struct server *server)
{
	for (size_t i = 0; i < 2; i++) {
		closep(&server->ended[i]);
		closep(&server->wake[i]);
	}
	transfer_free(server->reply);
	free(server);
}

DEFINE_CLEANUP(struct server *, server_free)

int server_new(struct tree *tree, const struct server_options *options, struct server **ret,
	       struct sbx_error *err)
{
	_cleanup_(server_freep) struct server *server = malloc(sizeof(*server));
	if (!server)
		return error_oom(err);

	*server = (struct server){
		.tree = tree,
		.options = *options,
		.ended = { -1, -1 },
		.wake = { -1, -1 },
		.watch_fd = -1,
		.root_fd = -1,
		.send_lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.steps.opened = PTHREAD_COND_INITIALIZER,
		.catch_up.news = PTHREAD_COND_INITIALIZER,
		.reply = transfer_new(),
	};
	if (!server->reply)
		return error_oom(err);

	int r = open_pipe(server->ended);
	if (r == 0)
		r = open_pipe(server->wake);
	if (r < 0)
		return error_errno(err, r, "cannot set up the workspace's server");

	tree_renumber(tree);
	tree_set_hold_limit(tree, make_room_for_holds(server->ended[0]));
	server->checks_modes = !is_root_on_foreign_base(server);
	if (!server->checks_modes || rules_protect_any(tree_rules(tree)))
		server->options.open_requests = true;
	tree_quota(tree)->limit = options->disk_limit;
	tree_set_hooks(tree,
		       &(struct tree_hooks){ pass_on_denial, worker_pause, worker_resume, server });

	*ret = TAKE_PTR(server);
	return 0;
}

/* @options may be NULL. */
static int start_session(struct server *server, const char *options, const char *mount_point)
{
	const char *argv[] = { "sbx", "-o", options, NULL };
	struct fuse_args arguments = FUSE_ARGS_INIT(options ? 3 : 1, (char **)argv);

	server->uid = getuid();
	server->gid = getgid();
	server->session =
		fuse_session_new(&arguments, &server_operations, sizeof(server_operations), server);
	fuse_opt_free_args(&arguments);
	if (!server->session)
		return -ENOMEM;
	return fuse_session_mount(server->session, mount_point) < 0 ? -EIO : 0;
}

int server_mount_private(struct server *server, const char *mount_point, int trace_fd,
			 struct sbx_error *err)
{
	server->prefetch = prefetch_new(server->tree, mount_point, trace_fd);
	server->mount_point = strdup(mount_point);
	if (!server->prefetch || !server->mount_point)
		return error_oom(err);

	_cleanup_close_ int fd = mount_connection(mount_point, server->checks_modes, err);
	if (fd < 0)
		return fd;

	/* libfuse takes /dev/fd/N for a connection that is mounted already. */
	_cleanup_free_ char *connection = text_format("/dev/fd/%d", fd);
	int r = connection ? start_session(server, NULL, connection) : -ENOMEM;
	if (r < 0)
		return error_errno(err, r, "cannot set up the workspace's server");

	take_fd(&fd);
	return 0;
}

int server_mount_on_host(struct server *server, const char *mount_point, struct sbx_error *err)
{
	_cleanup_free_ char *options =
		text_format("fsname=sbx,noatime,%s%s%s", host_mount_options,
			    server->checks_modes ? ",default_permissions" : "",
			    server->options.admits_root ? ",allow_root" : "");
	server->mount_point = strdup(mount_point);
	if (!options || !server->mount_point)
		return error_oom(err);

	/* The host's root ignores mode bits, so read-only files must be refused at open. */
	server->options.open_requests = true;
	server->on_host = true;

	int r = start_session(server, options, mount_point);
	if (r == -ENOMEM)
		return error_oom(err);
	if (r < 0)
		return error_set(err, r,
				 "cannot mount the workspace at '%s'; check that the directory is "
				 "yours to write, and see `sbxctl doctor`",
				 mount_point);
	return 0;
}

int server_start(struct server *server, struct sbx_error *err)
{
	int fd = fuse_session_fd(server->session);

	/* Nothing is sent or replayed until the root is open. */
	pthread_mutex_lock(&server->send_lock);
	pthread_mutex_lock(&server->lock);
	int r = fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? negative_errno() : invalidator_start(server);
	if (r == 0)
		r = worker_start(server);
	pthread_mutex_unlock(&server->lock);
	if (r == 0)
		r = server->root_fd = mount_open_root(server->mount_point);
	pthread_mutex_unlock(&server->send_lock);
	return r < 0 ? error_errno(err, r, "cannot start the workspace's server") : 0;
}

int server_ended_fd(const struct server *server)
{
	return server->ended[0];
}

struct server_usage server_usage(struct server *server)
{
	pthread_mutex_lock(&server->lock);
	struct server_usage usage = { tree_usage(server->tree),
				      tree_quota(server->tree)->refusals };
	pthread_mutex_unlock(&server->lock);
	return usage;
}

void server_set_outside_usage(struct server *server, uint64_t outside_bytes)
{
	pthread_mutex_lock(&server->lock);
	tree_quota(server->tree)->outside = outside_bytes;
	pthread_mutex_unlock(&server->lock);
}

json_t *server_request_counts(struct server *server)
{
	_cleanup_json_ json_t *counts = json_object();
	uint64_t copy[OPCODE_COUNT];

	pthread_mutex_lock(&server->lock);
	memcpy(copy, server->counts, sizeof(copy));
	pthread_mutex_unlock(&server->lock);

	for (size_t i = 0; i < OPCODE_COUNT; i++) {
		const char *name = opcode_names[i] ? opcode_names[i] : "other";
		json_int_t sum = json_integer_value(json_object_get(counts, name));

		if (copy[i] > 0 &&
		    json_object_set_new(counts, name, json_integer(sum + (json_int_t)copy[i])) < 0)
			return NULL;
	}
	return TAKE_PTR(counts);
}

/*
 * The workers go on, and refuse every write: an invalidation that is under way may be waiting for a
 * client, which is waiting for them.
 */
void server_stop(struct server *server)
{
	pthread_mutex_lock(&server->send_lock);
	pthread_mutex_lock(&server->lock);
	if (!server->stopped)
		tree_close(server->tree);
	server->stopped = true;
	prefetch_rest(server->prefetch);
	pthread_mutex_unlock(&server->lock);
	pthread_mutex_unlock(&server->send_lock);
}
