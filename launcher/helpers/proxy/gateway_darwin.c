/* macOS has no network namespaces, so its proxy is given none, and opens no gateway. */
#include "launcher/helpers/proxy/gateway.h"

int gateway_open(struct proxy_setup *setup, const uint16_t *ports, size_t count,
		 struct gateway *out, struct sbx_error *err)
{
	(void)setup, (void)ports, (void)count, (void)out;
	return error_set(err, -ENOTSUP, "it needs Linux");
}
