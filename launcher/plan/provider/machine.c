#include "launcher/plan/provider/machine.h"

#include <glob.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"

/*
 * Allocators and databases read these. The rest of /sys would tell of other processes, the host's
 * network, and serial numbers; root.c shows the processors and the memory.
 */
CONSTANT_STRV(harmless_sys, "/sys/kernel/mm/hugepages", "/sys/kernel/mm/transparent_hugepage");

static const char *const terminfo_variables[] = { "TERMINFO", "TERMINFO_DIRS", NULL };

void list_matches(struct mount_planner *planner, const char *pattern, struct strv *out)
{
	glob_t matches = { 0 };

	planner->mounts->failed |= glob(pattern, 0, NULL, &matches) == GLOB_NOSPACE;
	for (size_t i = 0; i < matches.gl_pathc; i++)
		planner->mounts->failed |= strv_add_unique(out, matches.gl_pathv[i]) < 0;
	globfree(&matches);
}

void pass_variables(const char *const *names, struct strv *env)
{
	for (; *names; names++) {
		const char *value = getenv(*names);

		if (value)
			strv_env_set(env, *names, value);
	}
}

/* A terminal that is newer than the system's ncurses brings its own description. */
static void show_terminfo(struct mount_planner *planner, const struct strv *home_names,
			  struct strv *env)
{
	_cleanup_strv_ struct strv directories = { 0 };

	show_in_home(planner, home_names, ".terminfo");
	pass_variables(terminfo_variables, env);
	for (const char *const *name = terminfo_variables; *name; name++)
		planner->mounts->failed |= strv_split(&directories, getenv(*name) ?: "", ':') < 0;
	STRV_FOREACH(directory, &directories)
		if (directory[0] == '/')
			show_tool_directory(planner, directory);
}

void show_tools(struct mount_planner *planner, struct strv *env)
{
	_cleanup_strv_ struct strv home_names = { 0 };

	planner->mounts->failed |= list_names_at(AT_FDCWD, planner->home, &home_names) == -ENOMEM;
	show_version_managers(planner, &home_names, env);
	show_toolchains(planner, &home_names);
	show_terminfo(planner, &home_names, env);
}

int show_machine(struct mount_planner *planner, struct launch *launch, struct sbx_error *err)
{
	bool gpu = planner->spec->policy->gpu;

	if (!planner->host_system && gpu)
		return error_set(err, -ENOTSUP,
				 "--gpu does not work in a container, whose image lacks the host's "
				 "driver; use --provider process");
	if (!planner->host_system)
		return 0;

	show_tools(planner, &launch->env);
	show_ssh_includes(planner);
	STRV_FOREACH(path, &harmless_sys)
		show_read_only(planner, path);
	return gpu ? show_gpu(planner, &launch->env, err) : 0;
}
