/* sbx-serve: the program behind `sbxctl serve`. */
#include "tools/serve/server.h"

static int check_usage(const struct arguments *arguments, struct sbx_error *err)
{
	_cleanup_(listen_address_clear) struct listen_address address = { 0 };

	if (!arguments->flags[FLAG_LISTEN])
		return error_set(err, -EINVAL,
				 "serve needs --listen unix:PATH or --listen HOST:PORT");

	int r = listen_address_parse(arguments->flags[FLAG_LISTEN], &address, err);
	if (r >= 0 && address.host && !arguments->flags[FLAG_TOKEN_FILE])
		return error_set(err, -EINVAL,
				 "anybody on this machine can reach a TCP port; add --token-file "
				 "FILE, or listen on unix:PATH");
	return r;
}

int main(int argc, char **argv)
{
	return service_main("serve", argv + (argc > 0), check_usage, server_run);
}
