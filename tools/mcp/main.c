/* sbx-mcp: the program behind `sbxctl mcp`. */
#include "common/text.h"
#include "tools/mcp/connection.h"

static int check_usage(const struct arguments *arguments, struct sbx_error *err)
{
	const char *extra = arguments->flags[FLAG_NAME] ? "name" : NULL;

	STRV_FOREACH(option, &arguments->given)
		if (!streq(option, "config"))
			extra = option;
	if (extra && arguments->flags[FLAG_SANDBOX])
		return error_set(err, -EINVAL,
				 "--%s describes a new sandbox; leave out either it or --sandbox",
				 extra);
	return 0;
}

int main(int argc, char **argv)
{
	return service_main("mcp", argv + (argc > 0), check_usage, mcp_connection_run);
}
