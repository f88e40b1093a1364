/* Comparing a directory with the base of a sandbox. */
#include "launcher/state/project.h"

#include "common/path.h"
#include "common/text.h"

int project_directory(const struct sbx *sbx, char **ret, struct sbx_error *err)
{
	char *directory = sbx->project ? strdup(sbx->project) : getcwd(NULL, 0);

	if (!directory)
		return error_errno(err, negative_errno(),
				   "cannot find the current directory, and so its project");
	*ret = directory;
	return 0;
}

bool project_holds(const char *base, const char *directory)
{
	const char *below = base ? path_below(directory, base) : NULL;

	while (below && *below) {
		below += strcspn(below, "/");

		_cleanup_free_ char *git =
			text_format("%.*s/.git", (int)(below - directory), directory);
		if (!git || access(git, F_OK) == 0)
			return false;
		below += *below == '/';
	}
	return below != NULL;
}

bool project_selects(const struct sbx_sandbox *sandbox)
{
	const char *directory = sandbox->sbx->project;

	return !directory || project_holds(sandbox->spec.policy->base, directory);
}
