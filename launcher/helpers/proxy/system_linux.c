/* splice(), and the proxy's confinement. */
#include <sys/prctl.h>

#include "common/path.h"
#include "common/platform.h"
#include "common/strv.h"
#include "launcher/helpers/proxy/proxy.h"
#include "launcher/host/confine/filter.h"
#include "launcher/host/confine/landlock.h"

int bulk_pipe_open(int ret_fds[2])
{
	int r = open_pipe(ret_fds);

	/* The smaller default works too. */
	if (r >= 0)
		fcntl(ret_fds[0], F_SETPIPE_SZ, BULK_PIPE_SIZE);
	return r;
}

ssize_t bulk_move(int from, int to, size_t size)
{
	return splice(from, NULL, to, NULL, size, SPLICE_F_NONBLOCK);
}

/* What the resolver and OpenSSL read when they are first used. */
static int list_readable(struct strv *out)
{
	_cleanup_free_ char *resolver = realpath("/etc/resolv.conf", NULL);

	strv_add_all(out, "/etc", "/usr", "/lib", "/lib64", "/nix/store",
		     "/var/lib/ca-certificates");
	/* It may lead into /run, where a change of network replaces the file. */
	if (resolver)
		strv_add_owned(out, path_dirname(resolver));
	return out->failed ? -ENOMEM : 0;
}

static int restrict_files(void)
{
	_cleanup_(landlock_clear) struct landlock ruleset = { .fd = -1 };
	_cleanup_strv_ struct strv readable = { 0 };
	const struct landlock_limits limits = {
		LANDLOCK_FS_ALL,
		.scopes = LANDLOCK_SCOPE_ABSTRACT_SOCKETS | LANDLOCK_SCOPE_SIGNALS,
	};

	int r = list_readable(&readable);
	if (r == 0)
		r = landlock_begin(&ruleset, limits);
	if (r < 0)
		return r;

	/* What cannot be allowed stays unreadable, and the request that needs it says so. */
	STRV_FOREACH(path, &readable)
		landlock_allow(&ruleset, path, LANDLOCK_FS_READ_FILE);
	return landlock_enforce(&ruleset);
}

int proxy_confine(unsigned capabilities, struct sbx_error *err)
{
	int no_listener;

	/* Not even the same user's processes may read the secrets from our memory. */
	int r = prctl(PR_SET_DUMPABLE, 0) < 0 ? negative_errno() : capabilities_drop(capabilities);
	if (r == 0)
		r = restrict_files();
	if (r == 0)
		r = filter_load(FILTER_PROXY, &no_listener);
	return r < 0 ? error_errno(err, r, "cannot confine the proxy") : 0;
}
