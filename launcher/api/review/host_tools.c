#include "launcher/api/review/host_tools.h"

#include <fcntl.h>

#include "launcher/host/git/query.h"

int host_tools_open(const struct sandbox_spec *spec, struct host_tools *out, struct sbx_error *err)
{
	static const struct journal nothing_applied = JOURNAL_INIT;
	const char *base = spec->policy->base;

	int r = spec->repository ? repository_hooks_path(spec->repository, &out->hooks_path, err)
				 : 0;
	if (r < 0)
		return r;

	out->check = (struct safety_check){
		.journal = &nothing_applied,
		.root_fd = base ? open(base, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1,
		.root_path = base,
		.hooks_path = out->hooks_path,
		.rules = host_tool_rules_new(),
	};
	return out->check.rules ? 0 : error_oom(err);
}

void host_tools_clear(struct host_tools *tools)
{
	closep(&tools->check.root_fd);
	host_tool_rules_free(tools->check.rules);
	free(tools->hooks_path);
}
