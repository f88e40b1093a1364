/* Finding the container engine, and what it can do. */
#include "launcher/policy/engine.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/environment.h"

/* Older clients succeed without a daemon, so only the word "answered" tells that there is one. */
#define DOCKER_QUESTION                                                                            \
	"{{range .ServerErrors}}{{println .}}{{else}}"                                             \
	"answered\n{{range .SecurityOptions}}{{println .}}{{end}}{{end}}"

enum {
	/* The question may start the daemon. */
	DAEMON_TIMEOUT_MS = 120000,
};

static int find_configured(const struct strv *engine, char **ret, struct sbx_error *err)
{
	const char *program = engine->items[0];
	int r;

	if (!strchr(program, '/'))
		r = find_program(program, ret);
	else if (program[0] != '/' || access(program, X_OK) < 0)
		r = -ENOENT;
	else
		r = (*ret = strdup(program)) ? 0 : -ENOMEM;

	if (r == -ENOENT)
		return error_set(err, -ENOEXEC,
				 "cannot run the container engine '%s'; install it, or correct "
				 "container_engine in the config",
				 program);
	return r < 0 ? error_oom(err) : 0;
}

int container_find_engine(const struct strv *configured, struct strv *out, struct sbx_error *err)
{
	char *program = NULL;

	if (configured->count > 0) {
		int r = find_configured(configured, &program, err);
		if (r < 0)
			return r;
	} else if (find_program("podman", &program) < 0 && find_program("docker", &program) < 0) {
		return error_set(err, -ENOEXEC,
				 "cannot find podman or docker; install one, or set "
				 "container_engine in the config");
	}

	strv_add_owned(out, program);
	if (configured->count > 0)
		strv_extend(out, strv_items(configured) + 1);
	return out->failed ? error_oom(err) : 0;
}

bool container_is_docker(const struct strv *configured)
{
	_cleanup_free_ char *podman = NULL, *docker = NULL;

	STRV_FOREACH(word, configured)
		if (word[0] != '-' && text_after(path_basename(word), "docker"))
			return true;
	return configured->count == 0 && find_program("podman", &podman) < 0 &&
	       find_program("docker", &docker) == 0;
}

/* As fusermount3 reads its settings, where a line counts only with its newline. */
static bool fuse_allows_others(void)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	if (read_file_at(AT_FDCWD, "/etc/fuse.conf", 1 << 20, &text) < 0 || !text.data)
		return false;

	for (const char *line = text.data, *end; (end = strchr(line, '\n')); line = end + 1) {
		const char *rest = text_after(line + strspn(line, " \t"), "user_allow_other");

		if (rest && strchr("#\n", rest[strspn(rest, " \t\r")]))
			return true;
	}
	return false;
}

static int ask_docker(const struct strv *configured, bool *ret_rootless, struct sbx_error *err)
{
	_cleanup_strv_ struct strv argv = { 0 }, env = { 0 }, lines = { 0 };
	_cleanup_buffer_ struct buffer answer = { 0 };

	int r = container_find_engine(configured, &argv, err);
	if (r >= 0)
		r = environment_for_engine(&env, err);
	if (r < 0)
		return r;
	if (strv_add_all(&argv, "info", "--format", DOCKER_QUESTION) < 0)
		return error_oom(err);

	r = spawn_capture((struct spawn){ strv_items(&argv), strv_items(&env), .cwd = "/" },
			  DAEMON_TIMEOUT_MS, &answer);
	if (r < 0)
		return error_set(err, -EIO, "cannot ask docker's daemon: %s", errno_text(-r));
	if (strv_split(&lines, answer.data ? answer.data : "", '\n') < 0)
		return error_oom(err);

	const char *said = lines.count > 0 ? lines.items[lines.count - 1] : "no answer";
	if (r > 0 || !strv_contains(&lines, "answered"))
		return error_set(err, -EIO, "cannot ask docker's daemon: %s", said);
	*ret_rootless = strv_contains(&lines, "name=rootless");
	return 0;
}

int container_examine_engine(const struct strv *configured, bool *ret_rootless,
			     struct sbx_error *err)
{
	bool rootless = geteuid() != 0;

	if (rootless && container_is_docker(configured)) {
		int r = ask_docker(configured, &rootless, err);
		if (r < 0)
			return r;
		if (!rootless && !fuse_allows_others())
			return error_set(err, -EACCES,
					 "docker's daemon runs as root, which may not enter a "
					 "workspace of yours; " CURE_ALLOW_OTHER);
	}
	*ret_rootless = rootless;
	return 0;
}

static bool may_need_root(const struct policy *policy)
{
	return policy->provider == PROVIDER_CONTAINER && geteuid() != 0 &&
	       container_is_docker(&policy->container_engine);
}

bool container_admits_root(const struct policy *policy)
{
	return may_need_root(policy) && fuse_allows_others();
}

int container_check_mount(const struct policy *policy, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	bool rootless;

	/* The workspace can be read without an engine, so other failures are left to a command. */
	if (may_need_root(policy) && !fuse_allows_others() &&
	    container_examine_engine(&policy->container_engine, &rootless, &problem) == -EACCES)
		return error_set(err, -EACCES, "%s", sbx_error_message(&problem));
	return 0;
}

/* docker joins no namespace but a container's, and a rootless podman none outside its own. */
bool container_joins_network(const struct policy *policy)
{
	return geteuid() == 0 && !container_is_docker(&policy->container_engine);
}
