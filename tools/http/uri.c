/* A path is matched before it is decoded, so an encoded slash never makes another route. */
#include "tools/http/uri.h"

#include <ctype.h>
#include <microhttpd.h>

#include "common/text.h"
#include "common/units.h"

bool uri_match(const char *pattern, const char *path, struct uri_captures *ret)
{
	struct uri_captures captures = { 0 };

	while (*pattern != '\0') {
		const char *after_id = text_after(pattern, "{id}");

		if (*path == '\0')
			return false;
		if (streq(pattern, "{path}")) {
			captures.path = path;
			break;
		}
		if (after_id && *path != '/') {
			captures.id = path;
			captures.id_size = strcspn(path, "/");
			path += captures.id_size;
			pattern = after_id;
		} else if (*pattern++ != *path++) {
			return false;
		}
	}
	if (!captures.path && *path != '\0')
		return false;
	*ret = captures;
	return true;
}

int uri_decode(const char *text, size_t size, bool plus_is_space, char **ret, struct sbx_error *err)
{
	_cleanup_free_ char *decoded = strndup(text, size);

	if (!decoded)
		return error_oom(err);
	for (char *plus = decoded; plus_is_space && (plus = strchr(plus, '+'));)
		*plus = ' ';

	size_t decoded_size = MHD_http_unescape(decoded);
	if (strlen(decoded) != decoded_size)
		return error_set(err, -EINVAL, "the URL holds %%00, which no name can");
	*ret = TAKE_PTR(decoded);
	return 0;
}

void uri_append_path(struct buffer *to, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		buffer_printf(to, isalnum(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
}

static enum field_type type_of(const struct field *fields, const char *name)
{
	for (; fields->name; fields++)
		if (streq(fields->name, name))
			return fields->type;
	return FIELD_TEXT;
}

static json_t *typed_value(enum field_type type, const char *text)
{
	uint64_t number;

	if (type == FIELD_SWITCH && (text[0] == '\0' || streq(text, "true") || streq(text, "1")))
		return json_true();
	if (type == FIELD_SWITCH && (streq(text, "false") || streq(text, "0")))
		return json_false();
	if (type == FIELD_NUMBER && parse_count(text, 0, INT64_MAX, &number, NULL) >= 0)
		return json_integer((json_int_t)number);
	return json_string(text);
}

static int add_parameter(const char *pair, const struct field *fields, json_t *object,
			 struct sbx_error *err)
{
	_cleanup_free_ char *name = NULL;
	_cleanup_free_ char *text = NULL;
	size_t name_size = strcspn(pair, "=");
	const char *rest = pair + name_size + (pair[name_size] == '=');

	int r = uri_decode(pair, name_size, true, &name, err);
	if (r >= 0)
		r = uri_decode(rest, strlen(rest), true, &text, err);
	if (r < 0)
		return r;
	if (!utf8_is_valid(name, strlen(name)) || !utf8_is_valid(text, strlen(text)))
		return error_set(err, -EINVAL, "the query is not UTF-8");

	enum field_type type = type_of(fields, name);
	json_t *earlier = json_object_get(object, name);
	if (earlier && type != FIELD_TEXT_LIST)
		return error_set(err, -EINVAL, "the query has '%.64s' twice", name);

	if (earlier)
		r = json_array_append_new(earlier, json_string(text));
	else
		r = json_object_set_new(object, name,
					type == FIELD_TEXT_LIST ? json_pack("[s]", text)
								: typed_value(type, text));
	return r < 0 ? error_oom(err) : 0;
}

int uri_read_query(const char *query, const struct field *fields, json_t **ret,
		   struct sbx_error *err)
{
	_cleanup_json_ json_t *object = json_object();
	_cleanup_strv_ struct strv pairs = { 0 };

	if (!object || strv_split(&pairs, query, '&') < 0)
		return error_oom(err);
	STRV_FOREACH(pair, &pairs) {
		int r = add_parameter(pair, fields, object, err);
		if (r < 0)
			return r;
	}
	*ret = TAKE_PTR(object);
	return 0;
}
