/* Loading sbx-git.so. The dynamic linker remembers it, so there is no state to keep here. */
#include <dlfcn.h>

#include "common/spawn.h"
#include "common/text.h"
#include "fs/git/module.h"

int git_module_load(const struct git_module **ret, struct sbx_error *err)
{
	_cleanup_free_ char *path = NULL;

	int r = find_helper("sbx-git.so", &path, err);
	if (r < 0)
		return r;

	void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	if (!handle)
		return error_set(err, -ENOEXEC, "cannot load the git module: %s; install libgit2",
				 dlerror());

	__typeof__(sbx_git_module) *entry = dlsym(handle, "sbx_git_module");
	const struct git_module *module = entry ? entry() : NULL;
	dlclose(handle);
	if (!module)
		return error_set(err, -ENOEXEC, "'%s' does not start; reinstall sbx", path);
	if (!streq(module->version, SBX_VERSION))
		return error_set(err, -ENOEXEC, "'%s' is from sbx %s, not %s; reinstall sbx", path,
				 module->version, SBX_VERSION);

	*ret = module;
	return 0;
}
