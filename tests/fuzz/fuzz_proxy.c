/* Any bytes as a request to the egress proxy, and as a server's response. */
#include "common/text.h"
#include "launcher/helpers/proxy/router.h"
#include "launcher/helpers/proxy/swap.h"
#include "tests/fuzz/fuzz.h"

/* A body ends at the same byte whether it comes whole or in single bytes. */
static void check_body(struct http_body body, const char *data, size_t size)
{
	struct http_body slow = body;
	ssize_t whole = http_body_scan(&body, data, size), total = 0, step = 1;

	while ((size_t)total < size && (step = http_body_scan(&slow, data + total, 1)) > 0)
		total++;
	fuzz_check(whole == (step < 0 ? step : total));
}

/* What goes on is one head, for an allowed host, with the same framing. */
static void check_request(const struct http_head *request)
{
	struct proxy_secret secret = { "00000000000000000000000000000000",
				       (char[]){ "https://s.test/v1" }, (char[]){ "K" },
				       (char[]){ "hunter2" } };
	const struct strv hosts = { .items = (char *[]){ (char[]){ "a.test" }, NULL }, .count = 1 };
	const struct proxy_setup setup = {
		.port = 9,
		.secrets = &secret,
		.secret_count = 1,
	};
	_cleanup_http_head_ struct http_head sent = { 0 };
	_cleanup_(router_clear) struct router router = { 0 };
	_cleanup_buffer_ struct buffer out = { 0 };
	struct destination destination;

	fuzz_check(router_init(&router, &setup, NULL) == 0);
	fuzz_check(router_set_rules(&router, &hosts, NULL) == 0);
	if (router_route(&router, request, NULL, &destination, NULL) < 0)
		return;

	const char *host = destination.secret ? "s.test" : "a.test";
	fuzz_check(streq(destination.url.endpoint.host, host));
	fuzz_check(!destination.secret || (destination.url.tls && !destination.is_tunnel));
	if (destination.is_tunnel)
		return;

	destination_write_request(&destination, request, &out);
	fuzz_check(http_head_size(out.data, out.size) == out.size);
	int r = http_parse_request(out.data, out.size, &sent);
	if (r == -E2BIG)
		return;
	fuzz_check(r == 0 && text_after(http_field(&sent, "Host"), host));
	fuzz_check(sent.chunked == request->chunked && sent.length == request->length);
}

/* In a tunnel, a request goes to the tunnel's host or nowhere, and a swap leaves it one head. */
static void check_intercepted(struct http_head *request)
{
	struct proxy_host_secret item = { { .host = { "a.test", .port = HTTPS_PORT } },
					  (char[]){ SECRET_PLACEHOLDER "0" },
					  (char[]){ "hunter2" } };
	const struct strv hosts = { .items = (char *[]){ (char[]){ "*.test" }, NULL }, .count = 1 };
	const struct proxy_setup setup = { .host_secrets = { &item, 1 } };
	_cleanup_(router_clear) struct router router = { 0 };
	_cleanup_(swap_clear) struct swap swap = { 0 };
	_cleanup_buffer_ struct buffer out = { 0 };
	struct destination destination;

	fuzz_check(router_init(&router, &setup, NULL) == 0);
	fuzz_check(router_set_rules(&router, &hosts, NULL) == 0);
	if (router_route(&router, request, &item.secret.host, &destination, NULL) < 0)
		return;
	fuzz_check(streq(destination.url.endpoint.host, "a.test") && destination.url.tls &&
		   !destination.is_tunnel);
	fuzz_check(swap_request(&swap, &setup.host_secrets, &destination.url, request) == 0);
	destination_write_request(&destination, request, &out);
	fuzz_check(http_head_size(out.data, out.size) == out.size);
}

/* The same bytes are starred out whether they come whole or in pieces, and no secret is left. */
static void check_redactor(const char *data, size_t size)
{
	static const char *const secrets[] = { "hunter2", "hunter2:hunter", "aaaaaa" };
	_cleanup_(redactor_clear) struct redactor whole = { 0 }, slow = { 0 };
	_cleanup_buffer_ struct buffer expected = { 0 }, out = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(secrets); i++) {
		redactor_add_secret(&whole, secrets[i]);
		redactor_add_secret(&slow, secrets[i]);
	}
	buffer_append(&expected, data, size);
	redactor_rewrite(&whole, &expected, 0);
	for (size_t i = 0; i < size; i++) {
		redactor_put(&slow, data + i, 1);
		redactor_take(&slow, redactor_ready(&slow, REDACTOR_FLOWING), &out);
	}
	redactor_take(&slow, redactor_ready(&slow, REDACTOR_ENDED), &out);
	fuzz_check(out.size == size && expected.size == size);
	fuzz_check(size == 0 || memcmp(out.data, expected.data, size) == 0);
	for (size_t i = 0; size > 0 && i < ARRAY_SIZE(secrets); i++)
		fuzz_check(!memmem(out.data, size, secrets[i], strlen(secrets[i])));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_http_head_ struct http_head request = { 0 }, response = { 0 };
	const char *text = (const char *)data;
	size_t head = http_head_size(text, size);

	if (http_parse_request(text, head, &request) == 0) {
		check_request(&request);
		check_body(http_request_body(&request), text + head, size - head);
		check_intercepted(&request);
	}
	check_redactor(text, size);
	if (http_parse_response(text, head, &response) == 0)
		check_body(http_response_body(&response, "GET"), text + head, size - head);
	return 0;
}
