/* sbx-serve: the program behind `sbxctl serve`. */
#include "tools/cli/signals.h"
#include "tools/serve/api.h"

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

static int serve(struct service *service, struct sbx_error *err)
{
	_cleanup_(listener_close) struct listener listener = { .fd = -1 };
	_cleanup_(access_clear) struct access access = { 0 };
	const char *const *flags = service->arguments->flags;
	int r = 0;

	if (flags[FLAG_TOKEN_FILE])
		r = access_load_token(&access, flags[FLAG_TOKEN_FILE], err);
	if (r >= 0)
		r = listener_open(flags[FLAG_LISTEN], &listener, err);
	if (r < 0)
		return r;
	access.host = listener.address.host;

	signals_take_over(service->signal_fd);
	console_note(service->console, "listening on %s", listener.name);
	return http_serve(service, &listener, api_admit, &access, err);
}

int main(int argc, char **argv)
{
	return service_main("serve", argv + (argc > 0), check_usage, serve);
}
