/* The input is a DNS query. */
#include "tests/fuzz/fuzz.h"

#include "common/address.h"
#include "common/text.h"
#include "launcher/ipc/resolver.h"

static int look_up(void *data, const char *name, struct ip_address *ret)
{
	struct endpoint host = { 0 };

	(void)data;
	fuzz_check(endpoint_parse(name, &host, NULL) >= 0);
	fuzz_check(!host.is_address && host.port == 0 && streq(host.host, name));
	*ret = address_loopback(AF_INET);
	return strlen(name) % 2 ? 0 : -ENOENT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer reply = { 0 }, echo = { 0 };

	if (resolver_reply(data, size, look_up, NULL, &reply) < 0)
		return 0;
	fuzz_check(reply.size <= DNS_MESSAGE_LIMIT && memcmp(reply.data, data, 2) == 0);
	/* Two resolvers cannot be made to answer each other. */
	fuzz_check(resolver_reply((uint8_t *)reply.data, reply.size, look_up, NULL, &echo) < 0);
	return 0;
}
