/* serve and mcp: each is a program of its own, so that no other verb loads its libraries. */
#include "common/spawn.h"
#include "common/text.h"
#include "tools/sbxctl/invocation.h"

int verb_serve(struct invocation *call, struct sbx_error *err)
{
	_cleanup_strv_ struct strv argv = { 0 };
	_cleanup_free_ char *path = NULL;

	_cleanup_free_ char *name = text_format("sbx-%s", call->verb->name);
	if (!name)
		return error_oom(err);

	int r = find_helper(name, &path, err);
	if (r < 0)
		return r;

	strv_add(&argv, path);
	if (call->console.quiet)
		strv_add(&argv, "--quiet");
	if (strv_extend(&argv, (const char *const *)call->words) < 0)
		return error_oom(err);

	output_hold_signals(false);
	execv(path, argv.items);
	return error_errno(err, negative_errno(), "cannot start '%s'", path);
}
