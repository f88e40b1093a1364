/* macOS has no network namespaces, so its proxy is given none, and opens no gateway. */
#include "launcher/helpers/proxy/gateway.h"

int gateway_open(const struct frame_fds *namespaces, struct gateway *out, struct sbx_error *err)
{
	(void)namespaces, (void)out;
	return error_set(err, -ENOTSUP, "it needs Linux");
}

int gateway_listen(struct gateway *gateway, uint16_t port, struct sbx_error *err)
{
	(void)gateway, (void)port;
	return error_set(err, -ENOTSUP, "it needs Linux");
}
