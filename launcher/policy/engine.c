/* Finding the container engine, and telling docker from podman. */
#include "launcher/policy/engine.h"

#include "common/path.h"
#include "common/spawn.h"
#include "common/text.h"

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

bool container_is_docker(const struct policy *policy)
{
	_cleanup_free_ char *podman = NULL, *docker = NULL;

	STRV_FOREACH(word, &policy->container_engine)
		if (word[0] != '-' && text_after(path_basename(word), "docker"))
			return true;
	return policy->container_engine.count == 0 && find_program("podman", &podman) < 0 &&
	       find_program("docker", &docker) == 0;
}

bool container_is_rootless(const struct policy *policy)
{
	return geteuid() != 0 && !container_is_docker(policy);
}

/* docker joins no namespace but a container's, and a rootless podman none outside its own. */
bool container_joins_network(const struct policy *policy)
{
	return geteuid() == 0 && !container_is_docker(policy);
}
