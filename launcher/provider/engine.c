/* Finding podman or docker, and having it remove what is left. */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/provider/container.h"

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

int container_find_engine(const struct policy *policy, struct strv *out, struct sbx_error *err)
{
	const struct strv *configured = &policy->container_engine;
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

static void run_clean_up(int sandbox_dir_fd, const char *name)
{
	_cleanup_free_ char *path = path_join(name, LAUNCH_CLEAN_UP);
	_cleanup_strv_ struct strv argv = { 0 }, env = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	if (!path || read_file_at(sandbox_dir_fd, path, 1 << 20, &text) < 0)
		return;

	_cleanup_json_ json_t *order = json_loadb(text.data, text.size, 0, NULL);
	if (json_read_bytes_list(json_object_get(order, "argv"), &argv) < 0 || argv.count == 0 ||
	    json_read_bytes_list(json_object_get(order, "env"), &env) < 0)
		return;

	/* It fails if the container has removed itself, as it mostly has. */
	spawn_capture(&(struct spawn){ strv_items(&argv), strv_items(&env), .cwd = "/" }, NULL,
		      NULL, NULL, NULL);
}

void container_remove_launch(int sandbox_dir_fd, const char *name, bool force)
{
	if (force)
		run_clean_up(sandbox_dir_fd, name);
	subtree_remove(sandbox_dir_fd, name, NULL);
}

void container_remove_leftovers(int sandbox_dir_fd)
{
	_cleanup_strv_ struct strv names = { 0 };

	list_names_at(sandbox_dir_fd, ".", &names);
	STRV_FOREACH(name, &names)
		if (text_after(name, LAUNCH_DIR_PREFIX))
			container_remove_launch(sandbox_dir_fd, name, true);
}
