/* Spellings of hosts, and which rule fits which. */
#include "common/endpoint.h"
#include "tests/unit/testing.h"

static struct host_rule rule_of(const char *text)
{
	struct host_rule rule;

	if (host_rule_parse(text, &rule, NULL) < 0)
		fail_msg("refused: %s", text);
	return rule;
}

static void test_each_host_has_one_spelling(void **state)
{
	static const char *const cases[][2] = {
		{ "API.Example.test.", "api.example.test" },
		{ "*.example.test:8080", "*.example.test:8080" },
		{ "[::FFFF:7f00:1]:80", "127.0.0.1:80" },
		{ "[2001:db8:0::1]", "[2001:db8::1]" },
		{ "1.example.test", "1.example.test" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct host_rule rule = rule_of(cases[i][0]);
		struct endpoint_text text = host_rule_format(&rule);

		assert_string_equal(text.text, cases[i][1]);
	}
}

static void test_odd_literals_and_malformed_names_are_refused(void **state)
{
	/* clang-format off */
	static const char *const cases[] = {
		"2130706433", "0x7f000001", "127.1", "0177.0.0.0x1", "1.2.3.4.5", "[fe80::1%lo]",
		"::1", "[::1", "[::1]x", "[a.test]", "", ".", "a..test", "*", "*.", "a.*.test",
		"*.192.0.2.1", "a.test:", "a.test:0", "a.test:65536", "a.test:+80", "a.test:80:80",
		"http://a.test", "a@b.test", "a b.test", "a.test\n", "b\xc3\xbc.test",
	};
	/* clang-format on */
	struct host_rule rule;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (host_rule_parse(cases[i], &rule, NULL) != -EINVAL)
			fail_msg("accepted: %s", cases[i]);
}

static void test_rule_covers_only_what_it_names(void **state)
{
	static const struct {
		const char *wide, *narrow;
		bool covers;
	} cases[] = {
		{ "a.test", "a.test:80", true },
		{ "a.test", "a.test:443", true },
		{ "a.test", "a.test:8080", false },
		{ "a.test:443", "a.test", false },
		{ "a.test", "b.a.test", false },
		{ "a.test", "*.a.test", false },
		{ "*.a.test", "c.b.a.test", true },
		{ "*.a.test", "*.b.a.test", true },
		{ "*.a.test", "a.test", false },
		{ "*.a.test", "nota.test", false },
		{ "*.a.test", "b.a.test.evil.test", false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct host_rule wide = rule_of(cases[i].wide), narrow = rule_of(cases[i].narrow);

		if (host_rule_covers(&wide, &narrow) != cases[i].covers)
			fail_msg("%s against %s", cases[i].wide, cases[i].narrow);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_host_has_one_spelling),
		cmocka_unit_test(test_odd_literals_and_malformed_names_are_refused),
		cmocka_unit_test(test_rule_covers_only_what_it_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
