/* The lists of variables that are passed on. */
#include "launcher/host/environment.h"

#include <pwd.h>

#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/masks.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* A name with its equals sign, or the start of several names. */
static const char *const for_command[] = {
	"PATH=", "USER=", "LOGNAME=", "LANG=", "LC_", "TERM=", "COLORTERM=", "TZ=", NULL,
};
static const char *const for_helper[] = { "PATH=", "HOME=", "XDG_", NULL };
static const char *const for_engine[] = {
	"USER=", "DOCKER_", "CONTAINER_", "CONTAINERS_", "DBUS_SESSION_BUS_ADDRESS=", NULL,
};
static const char *const for_pull[] = {
	"HTTP_PROXY=",	  "HTTPS_PROXY=",  "ALL_PROXY=",	  "NO_PROXY=",
	"http_proxy=",	  "https_proxy=",  "all_proxy=",	  "no_proxy=",
	"SSL_CERT_FILE=", "SSL_CERT_DIR=", "REGISTRY_AUTH_FILE=", NULL,
};

static int keep(struct strv *env, const char *const *prefixes, struct sbx_error *err)
{
	for (char **variable = environ; variable && *variable; variable++)
		for (const char *const *prefix = prefixes; *prefix; prefix++)
			if (text_after(*variable, *prefix) && strchr(*variable, '='))
				strv_env_put(env, *variable);
	return env->failed ? error_oom(err) : 0;
}

static void set_user(struct strv *env)
{
	struct passwd entry, *found = NULL;
	char strings[4096];

	getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found);
	strv_env_set(env, "USER", found ? found->pw_name : "sandbox");
}

int environment_for_command(struct strv *env, struct sbx_error *err)
{
	int r = keep(env, for_command, err);
	if (r < 0)
		return r;

	if (!strv_env_get(env, "PATH"))
		strv_env_set(env, "PATH", DEFAULT_PATH);
	if (!strv_env_get(env, "USER"))
		set_user(env);
	if (!env->failed && !strv_env_get(env, "LOGNAME"))
		strv_env_set(env, "LOGNAME", strv_env_get(env, "USER"));
	return env->failed ? error_oom(err) : 0;
}

int environment_for_helper(struct strv *env, struct sbx_error *err)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (masks_depend_on(*variable))
			strv_env_put(env, *variable);
	return keep(env, for_helper, err);
}

int environment_for_engine(struct strv *env, struct sbx_error *err)
{
	int r = environment_for_helper(env, err);

	return r < 0 ? r : keep(env, for_engine, err);
}

int environment_for_pull(struct strv *env, struct sbx_error *err)
{
	return keep(env, for_pull, err);
}

int helper_spawn(const char *name, const char *argument, const int *fds, size_t fd_count,
		 pid_t *ret_pid, struct sbx_error *err)
{
	_cleanup_strv_ struct strv env = { 0 };
	_cleanup_free_ char *program = NULL;

	int r = find_helper(name, &program, err);
	if (r >= 0)
		r = environment_for_helper(&env, err);
	if (r < 0)
		return r;

	const struct spawn spawn = {
		.argv = (const char *[]){ program, argument, NULL },
		.envp = strv_items(&env),
		.fds = fds,
		.fd_count = fd_count,
		.cwd = "/",
		.new_session = true,
	};
	return spawn_program(&spawn, ret_pid, err);
}
