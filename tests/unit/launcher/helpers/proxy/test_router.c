/* What the proxy lets through, as pure functions: nothing here opens a socket. */
#include "common/address.h"
#include "common/text.h"
#include "launcher/helpers/proxy/router.h"
#include "tests/unit/testing.h"

#define TOKEN "0123456789abcdef0123456789abcdef"
#define END " HTTP/1.1\r\n\r\n"

static struct endpoint endpoint_of(const char *text)
{
	struct endpoint endpoint;

	assert_int_equal(endpoint_parse(text, &endpoint, NULL), 0);
	return endpoint;
}

static struct proxy_setup setup_with(const char *upstream)
{
	static struct proxy_secret secret = { TOKEN, (char *)"https://vault.test/v1/",
					      (char *)"X-Key", (char *)"hunter2" };

	return (struct proxy_setup){
		.port = 999,
		.secrets = &secret,
		.secret_count = 1,
		.http_proxy = (char *)upstream,
		.https_proxy = (char *)upstream,
	};
}

static void init_with_rules(struct router *router, const struct proxy_setup *setup)
{
	static const char *const names[] = { "*.a.test", "10.0.0.5:443", NULL };
	const struct strv hosts = { .items = (char **)names, .count = 2 };

	assert_int_equal(router_init(router, setup, NULL), 0);
	assert_int_equal(router_set_rules(router, &hosts, NULL), 0);
}

/* The head that goes on for @request must be @expected; without one, routing must give @code. */
static void check_route(const char *upstream, const char *request, int code, const char *expected)
{
	_cleanup_(router_clear) struct router router = { 0 };
	_cleanup_http_head_ struct http_head head = { 0 };
	_cleanup_buffer_ struct buffer out = { 0 };
	const struct proxy_setup setup = setup_with(upstream);
	struct destination destination;

	init_with_rules(&router, &setup);
	assert_int_equal(http_parse_request(request, strlen(request), &head), 0);
	if (router_route(&router, &head, NULL, &destination, NULL) != code)
		fail_msg("not %d: %s", code, request);
	if (!expected)
		return;
	if (destination_needs_connect(&destination))
		destination_write_connect(&destination, &out);
	if (!destination.is_tunnel)
		destination_write_request(&destination, &head, &out);
	assert_string_equal(out.data, expected);
}

static void test_internal_addresses_are_not_public_however_wrapped(void **state)
{
	/* clang-format off */
	static const char *const internal[] = {
		"0.0.0.0", "10.255.255.255", "100.64.0.0", "127.0.0.2", "169.254.0.1", "172.16.0.0",
		"172.31.255.255", "192.0.0.1", "192.168.1.1", "198.19.0.1", "224.0.0.1",
		"255.255.255.255", "[::]", "[::1]", "[::10.0.0.1]", "[::ffff:127.0.0.1]", "[fd00::1]",
		"[fe80::1]", "[fec0::1]", "[ff02::1]", "[64:ff9b::10.0.0.1]", "[64:ff9b:1::1]",
		"[2002:7f00:1::]", "[2001::1]",
	};
	static const char *const public[] = {
		"192.0.2.10", "198.51.100.1", "203.0.113.1", "172.15.255.255", "172.32.0.0",
		"100.128.0.0", "[::ffff:192.0.2.1]", "[2001:db8::1]", "[64:ff9b::192.0.2.1]",
		"[2002:c000:201::]",
	};
	/* clang-format on */

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(internal) + ARRAY_SIZE(public); i++) {
		bool expected = i >= ARRAY_SIZE(internal);
		struct endpoint host =
			endpoint_of(expected ? public[i - ARRAY_SIZE(internal)] : internal[i]);

		if (address_is_public(&host.address) != expected)
			fail_msg("wrong answer for: %s", host.host);
	}
}

static void test_internal_address_needs_a_rule_with_its_port(void **state)
{
	_cleanup_(router_clear) struct router router = { 0 };
	struct destination secure = { .url.endpoint = endpoint_of("b.a.test:443") };
	struct destination plain = { .url.endpoint = endpoint_of("b.a.test:80") };
	struct endpoint named = endpoint_of("10.0.0.5"), other = endpoint_of("10.0.0.6");
	const struct proxy_setup setup = setup_with(NULL);

	(void)state;
	init_with_rules(&router, &setup);
	assert_true(router_permits_address(&router, &secure, &named.address));
	assert_false(router_permits_address(&router, &plain, &named.address));
	assert_false(router_permits_address(&router, &secure, &other.address));
}

static void test_only_the_target_decides(void **state)
{
	(void)state;
	check_route(NULL, "CONNECT B.a.test.:443" END, 0, NULL);
	check_route(NULL, "CONNECT b.a.test:22" END, -EPERM, NULL);
	check_route(NULL, "CONNECT b.a.test" END, -EINVAL, NULL);
	check_route(NULL, "CONNECT vault.test:443" END, -EPERM, NULL);
	check_route(NULL, "GET http://b.a.test@evil.test/" END, -EPERM, NULL);
	check_route(NULL, "GET http://evil.test#@b.a.test/" END, -EPERM, NULL);
	check_route(NULL, "GET http://evil.test/ HTTP/1.1\r\nHost: b.a.test\r\n\r\n", -EPERM, NULL);
	check_route(NULL, "GET / HTTP/1.1\r\nHost: b.a.test\r\n\r\n", -EINVAL, NULL);
	check_route(NULL, "GET ftp://b.a.test/" END, -EINVAL, NULL);
	check_route(NULL,
		    "POST http://b.a.test?q HTTP/1.1\r\nHost: evil.test\r\nContent-Length: 1\r\n"
		    "Connection: Hop, Content-Length\r\nhop: 1\r\nProxy-Authorization: "
		    "x\r\nA:b\r\n\r\n",
		    0,
		    "POST /?q HTTP/1.1\r\nHost: b.a.test\r\nA: b\r\nContent-Length: 1\r\n"
		    "Connection: close\r\n\r\n");
}

static void test_secret_goes_only_where_it_was_granted(void **state)
{
	static const char sent[] = "GET /v1/x HTTP/1.1\r\nHost: vault.test\r\nX-Key: hunter2\r\n"
				   "Connection: close\r\n\r\n";

	(void)state;
	check_route(NULL, "GET /" TOKEN "/v1/x HTTP/1.1\r\nx-key: a\r\nHost: b\r\n\r\n", 0, sent);
	check_route(NULL, "GET http://127.0.0.1:999/" TOKEN "/v1/x" END, 0, sent);
	check_route(NULL, "GET /v1/x HTTP/1.1\r\nX-Key: " SECRET_PLACEHOLDER TOKEN "\r\n\r\n", 0,
		    sent);

	check_route(NULL, "GET /v1/x" END, -EINVAL, NULL);
	check_route(NULL, "TRACE /" TOKEN "/v1/x" END, -EPERM, NULL);
	check_route(NULL, "GET /" TOKEN "/v10" END, -EPERM, NULL);
	check_route(NULL, "GET /" TOKEN "/v1/%2e%2E/admin" END, -EPERM, NULL);
	check_route(NULL, "GET /" TOKEN "/v1/..;/admin" END, -EPERM, NULL);
	check_route(NULL, "GET /" TOKEN "/v1/a../admin" END, -EPERM, NULL);
	check_route(NULL, "GET /" TOKEN "/v1/compare/main...topic" END, 0, NULL);
	check_route(NULL, "GET /" TOKEN "@evil.test/" END, -EPERM, NULL);
	check_route(NULL, "GET https://b.a.test/" TOKEN END, 0,
		    "GET /" TOKEN " HTTP/1.1\r\nHost: b.a.test\r\nConnection: close\r\n\r\n");
}

static void test_upstream_credentials_go_to_the_upstream_alone(void **state)
{
	(void)state;
	check_route("me:p%40ss@proxy.test:3128", "GET http://b.a.test/" END, 0,
		    "GET http://b.a.test/ HTTP/1.1\r\nHost: b.a.test\r\n"
		    "Proxy-Authorization: Basic bWU6cEBzcw==\r\nConnection: close\r\n\r\n");
	check_route("http://me:p%40ss@proxy.test/", "GET /" TOKEN "/v1" END, 0,
		    "CONNECT vault.test:443 HTTP/1.1\r\nHost: vault.test:443\r\n"
		    "Proxy-Authorization: Basic bWU6cEBzcw==\r\n\r\n"
		    "GET /v1 HTTP/1.1\r\nHost: vault.test\r\nX-Key: hunter2\r\n"
		    "Connection: close\r\n\r\n");
}

static void test_no_proxy_in_its_common_forms(void **state)
{
	static const struct {
		const char *list, *target;
		bool bypassed;
	} cases[] = {
		{ "*", "a.test:80", true },
		{ "x.test, .A.test", "b.a.test:80", true },
		{ "*.a.test", "b.a.test:80", true },
		{ "a.test", "a.test:8080", true },
		{ "a.test", "nota.test:80", false },
		{ "a.test:81", "a.test:80", false },
		{ "10.0.0.0/9", "10.127.0.1:80", true },
		{ "10.0.0.0/9", "10.128.0.1:80", false },
		{ "10.0.0.0/33,<local>,,", "10.0.0.0:80", false },
		{ "2001:db8::/32", "[2001:db8::1]:80", true },
		{ NULL, "127.0.0.1:80", true },
		{ NULL, "localhost:80", true },
		{ NULL, "app.localhost:80", true },
		{ NULL, "localhost.test:80", false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct endpoint target = endpoint_of(cases[i].target);

		if (upstream_is_bypassed(cases[i].list, &target) != cases[i].bypassed)
			fail_msg("case %zu: %s", i, cases[i].target);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_internal_addresses_are_not_public_however_wrapped),
		cmocka_unit_test(test_internal_address_needs_a_rule_with_its_port),
		cmocka_unit_test(test_only_the_target_decides),
		cmocka_unit_test(test_secret_goes_only_where_it_was_granted),
		cmocka_unit_test(test_upstream_credentials_go_to_the_upstream_alone),
		cmocka_unit_test(test_no_proxy_in_its_common_forms),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
