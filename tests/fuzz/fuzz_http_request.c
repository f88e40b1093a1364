/* What we read ourselves of an HTTP request: its path, query, headers and JSON body. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"
#include "tools/http/access.h"
#include "tools/http/uri.h"
#include "tools/service/shell.h"

static const struct field shell_request_fields[] = { SHELL_REQUEST_FIELDS, { 0 } };

static void read_as_body(const uint8_t *data, size_t size)
{
	_cleanup_json_ json_t *section =
		json_pack("{s:[s], s:[s]}", "allowlist", "ls", "denylist_patterns", "^rm\\b");
	_cleanup_(shell_clear) struct shell shell = { 0 };
	_cleanup_json_ json_t *request = NULL;
	_cleanup_strv_ struct strv argv = { 0 };

	fuzz_check(shell_load(section, &shell, NULL) == 0);
	if (fields_parse((const char *)data, size, &request, NULL) < 0 ||
	    fields_check(shell_request_fields, request, NULL) < 0 ||
	    shell_check_request(&shell, request, &argv, NULL) < 0)
		return;
	fuzz_check(argv.count > 0 && argv.items[0][0] != '\0' && !streq(argv.items[0], "rm"));
	fuzz_check(!json_object_get(json_object_get(request, "env"), "PATH"));
	(void)field_number(request, "timeout_ms");
}

static void read_as_target(const char *text)
{
	_cleanup_json_ json_t *query = NULL;
	_cleanup_free_ char *id = NULL;
	struct uri_captures captures;

	if (uri_read_query(text, shell_request_fields, &query, NULL) >= 0)
		(void)fields_check(shell_request_fields, query, NULL);
	if (uri_match("/{id}/f/{path}", text, &captures)) {
		fuzz_check(captures.id_size > 0 && !memchr(captures.id, '/', captures.id_size));
		(void)uri_decode(captures.id, captures.id_size, false, &id, NULL);
	}
}

static void read_as_header(const char *text)
{
	char token[] = "t";
	const struct access access = { .token = { token, 1, 2, false }, .host = "h" };

	if (access_check(&access, &(struct access_headers){ .authorization = text }, NULL) == 0) {
		const char *given = strrchr(text, 't');

		fuzz_check(given && given[-1] == ' ' &&
			   given[1 + strspn(given + 1, " \t")] == '\0');
	}
	(void)access_check(&access, &(struct access_headers){ text, NULL, "Bearer t" }, NULL);
	if (access_check(&access, &(struct access_headers){ "h", text, "Bearer t" }, NULL) == 0)
		fuzz_check(streq(text, "http://h") || streq(text, "http://H"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = strndup((const char *)data, size);

	fuzz_check(text != NULL);
	read_as_body(data, size);
	read_as_target(text);
	read_as_header(text);
	return 0;
}
