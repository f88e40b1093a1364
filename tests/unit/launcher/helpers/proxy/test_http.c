/* Heads and bodies: where they end, and that nothing ambiguous gets by. */
#include <string.h>

#include "launcher/helpers/proxy/http.h"
#include "tests/unit/testing.h"

#define START "POST http://a.test/ HTTP/1.1\r\n"

static int parse_request(const char *text)
{
	_cleanup_http_head_ struct http_head head = { 0 };

	return http_parse_request(text, http_head_size(text, strlen(text)), &head);
}

static void test_ambiguous_request_is_refused(void **state)
{
	static const char *const cases[] = {
		START "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
		START "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
		START "Content-Length: +1\r\n\r\n",
		START "Content-Length: 99999999999999999999\r\n\r\n",
		START "Transfer-Encoding: gzip, chunked\r\n\r\n",
		START "Transfer-Encoding : chunked\r\n\r\n",
		START "A: b\r\n folded: c\r\n\r\n",
		START "A: b\rHost: evil.test\r\n\r\n",
		"POST http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
		"GET http://a.test/a b HTTP/1.1\r\n\r\n",
		"PRI * HTTP/2.0\r\n\r\n",
		"\r\n\r\n",
	};

	(void)state;
	assert_int_equal(parse_request("\r\n" START "Content-Length: 1\n\nbody"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (parse_request(cases[i]) != -EBADMSG)
			fail_msg("accepted: %s", cases[i]);
}

static void test_response_body_follows_status_and_method(void **state)
{
	static const struct {
		const char *method, *head;
		enum http_body_state body;
	} cases[] = {
		{ "GET", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", BODY_COUNTED },
		{ "HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", BODY_DONE },
		{ "GET", "HTTP/1.1 304 \r\nContent-Length: 5\r\n\r\n", BODY_DONE },
		{ "GET", "HTTP/1.1 204\r\n\r\n", BODY_DONE },
		{ "GET", "HTTP/1.0 200 OK\r\n\r\n", BODY_UNTIL_CLOSE },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_http_head_ struct http_head head = { 0 };

		assert_int_equal(http_parse_response(cases[i].head, strlen(cases[i].head), &head),
				 0);
		assert_int_equal(http_response_body(&head, cases[i].method).state, cases[i].body);
	}
}

static void test_chunked_body_ends_in_one_place_however_it_is_cut(void **state)
{
	static const char text[] = "A;x=y\r\n0\r\n\r\n56789\r\n1\r\nb\r\n0\r\nSum: 1\r\n\r\nNEXT";
	const size_t size = strlen(text), end = size - strlen("NEXT");

	(void)state;
	for (size_t cut = 0; cut < end; cut++) {
		struct http_body body = { .state = BODY_CHUNK_START };

		assert_int_equal(http_body_scan(&body, text, cut), cut);
		assert_false(http_body_is_done(&body));
		assert_int_equal(http_body_scan(&body, text + cut, size - cut), end - cut);
		assert_true(http_body_is_done(&body));
	}
}

static void test_malformed_chunks_are_refused(void **state)
{
	static const char *const cases[] = {
		"\r\n",	   "1\na", "1\r\nab", "1;\n", "0x1\r\n", "-1\r\n", "10000000000000000\r\n",
		"0\r\n\n",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct http_body body = { .state = BODY_CHUNK_START };

		if (http_body_scan(&body, cases[i], strlen(cases[i])) != -EBADMSG)
			fail_msg("accepted: %s", cases[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_ambiguous_request_is_refused),
		cmocka_unit_test(test_response_body_follows_status_and_method),
		cmocka_unit_test(test_chunked_body_ends_in_one_place_however_it_is_cut),
		cmocka_unit_test(test_malformed_chunks_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
