/* The keeper's namespaces, the resolver in its network, and its own confinement. */
#include <linux/capability.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "common/cure_linux.h"
#include "common/lock.h"
#include "common/platform.h"
#include "launcher/helpers/keeper/keeper.h"
#include "launcher/host/confine/filter.h"
#include "launcher/host/confine/id_map.h"
#include "launcher/host/confine/landlock.h"
#include "launcher/host/git/query.h"
#include "launcher/ipc/resolver.h"
#include "launcher/plan/provider/network.h"
#include "launcher/plan/provider/process_table.h"
#include "launcher/state/denials.h"
#include "launcher/state/traces.h"

static const struct {
	int flag;
	const char *path;
} namespaces[KEEPER_NS_COUNT] = {
	[KEEPER_USER_NS] = { CLONE_NEWUSER, "/proc/self/ns/user" },
	[KEEPER_MOUNT_NS] = { CLONE_NEWNS, "/proc/self/ns/mnt" },
	[KEEPER_NET_NS] = { CLONE_NEWNET, "/proc/self/ns/net" },
};

static int raise_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };

	_cleanup_close_ int fd = open_socket(AF_INET, SOCK_DGRAM);
	if (fd < 0)
		return fd;
	return ioctl(fd, SIOCSIFFLAGS, &request) < 0 ? negative_errno() : 0;
}

static int enter_namespaces(struct keeper *keeper, int flags, struct sbx_error *err)
{
	const struct ids caller = { geteuid(), getegid() };

	int r = unshare(flags) < 0 ? negative_errno() : 0;
	if (r == 0 && (flags & CLONE_NEWUSER))
		r = id_map_own(caller, caller);
	if (r == 0 && (flags & CLONE_NEWNS) && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		r = negative_errno();
	if (r == 0 && (flags & CLONE_NEWNET))
		r = raise_loopback();
	if (r < 0)
		return error_set(err, -ENOTSUP, "cannot make %s (%s); %s",
				 flags & CLONE_NEWUSER ? "a user namespace" : "namespaces",
				 errno_text(-r), cure_namespaces());

	for (size_t i = 0; i < KEEPER_NS_COUNT; i++) {
		if (!(flags & namespaces[i].flag))
			continue;
		keeper->link.namespaces[i] = open(namespaces[i].path, O_RDONLY | O_CLOEXEC);
		if (keeper->link.namespaces[i] < 0)
			return error_errno(err, negative_errno(), "cannot open '%s'",
					   namespaces[i].path);
	}
	return 0;
}

/* fusermount3 inherits a lock, by which host_mount_remove() knows when it has unmounted. */
static int mount_on_host(struct keeper *keeper, struct sbx_error *err)
{
	_cleanup_close_ int locks = sandbox_open_locks_at(keeper->dir_fd);

	int r = locks < 0 ? locks : lock_take(locks, SANDBOX_LOCK_UNMOUNT, LOCK_FLAG_SHARED);
	if (r >= 0 && fcntl(locks, F_SETFD, 0) < 0)
		r = negative_errno();
	if (r < 0)
		return error_errno(err, r, "cannot lock sandbox %s", sandbox_label(&keeper->spec));
	return server_mount_on_host(keeper->server, keeper->link.mount_point, err);
}

int keeper_mount(struct keeper *keeper, struct sbx_error *err)
{
	/* Root needs no user namespace, and in one could not read other users' files. */
	bool own_users = geteuid() != 0 && keeper->spec.policy->provider == PROVIDER_PROCESS;
	int flags = (own_users ? CLONE_NEWUSER : 0) |
		    (sandbox_has_own_network(keeper->spec.policy) ? CLONE_NEWNET : 0);

	if (keeper->link.host_visible) {
		/* First, because fusermount3 is setuid, which means nothing in a user namespace. */
		int r = mount_on_host(keeper, err);
		return r < 0 ? r : enter_namespaces(keeper, flags, err);
	}

	int r = enter_namespaces(keeper, flags | CLONE_NEWNS, err);
	if (r >= 0 && sandbox_shares_table(keeper->spec.policy))
		r = keeper_start_table(keeper, err);
	if (r < 0)
		return r;
	return server_mount_private(keeper->server, keeper->link.mount_point,
				    traces_open(&keeper->spec), err);
}

static int list_readable(const struct sandbox_spec *spec, struct strv *out, struct sbx_error *err)
{
	if (spec->policy->base_kind == BASE_REVISION)
		return repository_revision_dirs(spec->repository, out, err);
	if (spec->policy->base_kind == BASE_DIRECTORY && strv_add(out, spec->policy->base) < 0)
		return error_oom(err);
	return 0;
}

static int restrict_files(const struct keeper *keeper, const struct strv *readable)
{
	_cleanup_(landlock_clear) struct landlock ruleset = { .fd = -1 };
	const struct landlock_limits limits = {
		LANDLOCK_FS_ALL,
		.scopes = LANDLOCK_SCOPE_ABSTRACT_SOCKETS | LANDLOCK_SCOPE_SIGNALS,
	};

	int r = landlock_begin(&ruleset, limits);
	if (r == 0)
		r = landlock_allow(&ruleset, keeper->spec.dir, LANDLOCK_FS_ALL);
	/* The server is also a client of its own mount. */
	if (r == 0 && keeper->link.host_visible)
		r = landlock_allow(&ruleset, keeper->link.mount_point, LANDLOCK_FS_ALL);
	/* For the names of programs. Landlock still guards others' memory, environment and files.
	 */
	if (r == 0)
		r = landlock_allow(&ruleset, "/proc", LANDLOCK_FS_READ_FILE);
	STRV_FOREACH(path, readable)
		if (r == 0)
			r = landlock_allow(&ruleset, path, LANDLOCK_FS_READ);
	return r < 0 ? r : landlock_enforce(&ruleset);
}

struct keeper_resolver {
	const struct keeper *keeper;
	int socket;
};

/* An allowed name comes here only if the proxy has died. */
static int refuse_name(void *data, const char *name, struct ip_address *ret)
{
	const struct keeper *keeper = ((struct keeper_resolver *)data)->keeper;

	(void)ret;
	if (host_list_has_name(&keeper->spec.policy->allow_hosts, name))
		return -ENETUNREACH;

	_cleanup_close_ int denials = denials_open(keeper->dir_fd);
	return resolver_refuse(denials, name);
}

static void *run_resolver(void *data)
{
	_cleanup_free_ struct keeper_resolver *resolver = data;

	while (resolver_serve(resolver->socket, refuse_name, resolver) >= 0)
		continue;
	close(resolver->socket);
	return NULL;
}

/* Takes *@socket. The thread must start after the confinement, to inherit it. */
static int start_resolver(const struct keeper *keeper, int *socket, struct sbx_error *err)
{
	struct keeper_resolver *resolver = malloc(sizeof(*resolver));
	pthread_t thread;

	if (!resolver)
		return error_oom(err);
	*resolver = (struct keeper_resolver){ keeper, *socket };

	int number = pthread_create(&thread, NULL, run_resolver, resolver);
	if (number != 0) {
		free(resolver);
		return error_errno(err, -number, "cannot start the sandbox's resolver");
	}
	*socket = -1;
	pthread_detach(thread);
	return 0;
}

static int open_resolver(struct sbx_error *err)
{
	int r = resolver_open(KEEPER_RESOLVER);

	return r < 0 ? error_errno(err, r, "cannot open a port for the sandbox's resolver") : r;
}

int keeper_confine(const struct keeper *keeper, struct sbx_error *err)
{
	_cleanup_strv_ struct strv readable = { 0 };
	_cleanup_close_ int resolver = -1;
	int no_listener;

	int r = list_readable(&keeper->spec, &readable, err);
	if (r >= 0 && keeper->link.namespaces[KEEPER_NET_NS] >= 0)
		r = resolver = open_resolver(err);
	if (r < 0)
		return r;

	/* Root keeps the right to read files of any owner and mode; Landlock limits where. */
	r = capabilities_drop(1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH);
	if (r == 0)
		r = restrict_files(keeper, &readable);
	if (r < 0)
		return error_errno(err, r, "cannot confine the keeper");

	r = filter_load(FILTER_KEEPER, &no_listener);
	if (r < 0)
		return error_errno(err, r, "sbx needs a kernel with seccomp filters");
	return resolver < 0 ? 0 : start_resolver(keeper, &resolver, err);
}
