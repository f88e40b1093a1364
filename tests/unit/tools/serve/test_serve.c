/* The parts of the HTTP server that need no socket. */
#include "tests/unit/testing.h"

#include "common/text.h"
#include "tools/http/access.h"
#include "tools/http/listener.h"
#include "tools/http/reply.h"
#include "tools/http/uri.h"

static void test_an_id_is_one_segment_and_a_path_is_the_rest(void **state)
{
	struct uri_captures found;

	(void)state;
	assert_true(uri_match("/s/{id}/f/{path}", "/s/a%2Fb/f/c/d", &found));
	assert_int_equal(found.id_size, strlen("a%2Fb"));
	assert_string_equal(found.path, "c/d");
	assert_false(uri_match("/s/{id}", "/s/a/b", &found));
	assert_false(uri_match("/s/{id}", "/s/", &found));
	assert_false(uri_match("/s/{id}/f", "/s//f", &found));
	assert_false(uri_match("/s/{id}/f/{path}", "/s/a/f/", &found));
	assert_false(uri_match("/s", "/s/", &found));
}

static void test_a_query_reads_as_a_body_would(void **state)
{
	const struct field *fields =
		FIELDS(OPTIONAL("p", TEXT_LIST), OPTIONAL("s", SWITCH), OPTIONAL("n", NUMBER));
	_cleanup_json_ json_t *wanted =
		json_pack("{s:[ss], s:b, s:i}", "p", "a b", "&", "s", 1, "n", 7);
	_cleanup_json_ json_t *read = NULL;

	(void)state;
	assert_int_equal(uri_read_query("n=1&n=2", fields, &read, NULL), -EINVAL);
	assert_int_equal(uri_read_query("p=%00", fields, &read, NULL), -EINVAL);
	assert_int_equal(uri_read_query("p=%ff", fields, &read, NULL), -EINVAL);
	assert_int_equal(uri_read_query("p=a+b&s&&p=%26&n=7", fields, &read, NULL), 0);
	assert_true(json_equal(read, wanted));
}

static void test_a_character_that_a_pipe_cut_arrives_whole(void **state)
{
	static const char text[] = "€😀\xe2\x82";
	_cleanup_buffer_ struct buffer out = { 0 };
	_cleanup_buffer_ struct buffer held = { 0 };

	(void)state;
	for (size_t i = 0; i < strlen(text); i++)
		assert_int_equal(sse_append_text(&out, "e", &held, text + i, 1), 0);
	assert_string_equal(out.data, "event: e\ndata: {\"text\":\"€\"}\n\n"
				      "event: e\ndata: {\"text\":\"😀\"}\n\n");
	buffer_clear(&out);
	assert_int_equal(sse_append_text(&out, "e", &held, NULL, 0), 0);
	assert_non_null(strstr(out.data, "\xef\xbf\xbd"));
}

static void test_a_host_is_an_address_localhost_or_our_name(void **state)
{
	static const struct {
		const char *host;
		int verdict;
	} cases[] = {
		{ "127.0.0.1:80", 0 },	      { "[::1]:80", 0 },
		{ "LocalHost", 0 },	      { "box.test:80", 0 },
		{ "other.test", -EPERM },     { "127.0.0.1.other.test", -EPERM },
		{ "localhost.test", -EPERM }, { "[other.test]", -EPERM },
	};
	const struct access tcp = { .host = "box.test" }, local = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct access_headers headers = { .host = cases[i].host };

		assert_int_equal(access_check(&tcp, &headers, NULL), cases[i].verdict);
		assert_int_equal(access_check(&local, &headers, NULL), 0);
	}
}

static void test_a_token_said_twice_is_not_the_token(void **state)
{
	_cleanup_(access_clear) struct access access = { 0 };

	assert_int_equal(access_load_token(&access, scratch_write(*state, "t", "abc\n"), NULL), 0);
	assert_int_equal(access_check(&access,
				      &(struct access_headers){ .authorization = "bearer abc" },
				      NULL),
			 0);
	assert_int_equal(access_check(&access,
				      &(struct access_headers){ .authorization = "Bearer abcabc" },
				      NULL),
			 -EACCES);
}

static void test_an_ipv6_address_loses_its_brackets(void **state)
{
	_cleanup_(listen_address_clear) struct listen_address address = { 0 };

	(void)state;
	assert_int_equal(listen_address_parse("[::1]:8080", &address, NULL), 0);
	assert_string_equal(address.host, "::1");
	assert_string_equal(address.port, "8080");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_id_is_one_segment_and_a_path_is_the_rest),
		cmocka_unit_test(test_a_query_reads_as_a_body_would),
		cmocka_unit_test(test_a_character_that_a_pipe_cut_arrives_whole),
		cmocka_unit_test(test_a_host_is_an_address_localhost_or_our_name),
		scratch_test(test_a_token_said_twice_is_not_the_token),
		cmocka_unit_test(test_an_ipv6_address_loses_its_brackets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
