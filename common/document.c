/* Decoding a JSON document, and the checks of shape that all of its readers share. */
#include "common/document.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"

/* iconv_open() loads a module, so it is called only for text that has UTF-16's byte order mark. */
static int utf16_to_utf8(const char *data, size_t size, struct buffer *out, struct sbx_error *err)
{
	size_t room = 2 * size;

	if (buffer_reserve(out, room) < 0)
		return error_oom(err);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return error_set(err, -EINVAL, "this system cannot read UTF-16; save it as UTF-8");

	char *from = (char *)data, *to = out->data;
	int number = iconv(converter, &from, &size, &to, &room) == (size_t)-1 ? errno : 0;
	iconv_close(converter);
	if (number != 0)
		return error_set(err, -EINVAL, "its UTF-16 is %s; save it as UTF-8",
				 number == EINVAL ? "cut short" : "damaged");
	out->size = (size_t)(to - out->data);
	*to = '\0';
	return 0;
}

static int syntax_error(const json_error_t *error, struct sbx_error *err)
{
	const char *cure = "this must be plain JSON, without comments or trailing commas";
	/* jansson ends by quoting the text, which may be a value, or no JSON at all. */
	const char *quote = strstr(error->text, " near '");

	switch (json_error_code(error)) {
	case json_error_out_of_memory:
		return error_oom(err);
	case json_error_invalid_utf8:
		cure = "save it as UTF-8";
		break;
	case json_error_duplicate_key:
		cure = "keep one of them";
		quote = NULL;
		break;
	case json_error_premature_end_of_input:
		cure = "it seems to be cut short";
		break;
	case json_error_null_character:
	case json_error_null_byte_in_key:
		return error_set(err, -EINVAL, "line %d: a string cannot hold \\u0000",
				 error->line);
	default:
		break;
	}
	return error_set(err, -EINVAL, "line %d, column %d: %.*s; %s", error->line, error->column,
			 quote ? (int)(quote - error->text) : JSON_ERROR_TEXT_LENGTH, error->text,
			 cure);
}

static int too_large(struct sbx_error *err)
{
	return error_set(err, -E2BIG, "it is larger than the limit of 1 MiB");
}

int document_parse(const char *data, size_t size, json_t **ret, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	json_error_t error = { 0 };

	if (size > DOCUMENT_SIZE_LIMIT)
		return too_large(err);
	if (size == 0)
		return error_set(err, -EINVAL, "it is empty; write {} to set nothing");
	if (size >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0)) {
		int r = utf16_to_utf8(data, size, &text, err);
		if (r < 0)
			return r;
		data = text.data;
		size = text.size;
	}
	if (memchr(data, '\0', size))
		return error_set(
			err, -EINVAL,
			"it holds zero bytes, as UTF-16 without a byte order mark and UTF-32 "
			"do; save it as UTF-8");

	int r = json_check_value_count(data, size, "it", err);
	if (r < 0)
		return r;

	size_t mark = utf8_mark_size(data, size);
	_cleanup_json_ json_t *value = json_loadb(data + mark, size - mark,
						  JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
	if (!value)
		return syntax_error(&error, err);
	r = document_check_object(value, NULL, err);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(value);
	return 0;
}

int document_read(const char *path, json_t **ret, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer content = { 0 };
	struct stat st;

	/* A FIFO that nobody writes to must not hold us up; one that somebody does is welcome. */
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0)
		return error_errno(err, negative_errno(), "cannot be opened");

	int r = read_all(fd, DOCUMENT_SIZE_LIMIT, &content);
	if (r == -E2BIG)
		return too_large(err);
	if (r < 0)
		return error_errno(err, r, "cannot be read");
	if (content.size == 0 && fstat(fd, &st) == 0 && S_ISFIFO(st.st_mode))
		return error_set(
			err, -EINVAL,
			"it is an empty pipe; serve and mcp read theirs more than once, so "
			"give them a file");
	return document_parse(content.data, content.size, ret, err);
}

int document_unknown_key(const char *key, const char *const *keys, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer known = { 0 };
	const char *nearest = text_nearest(key, keys);

	if (nearest)
		return error_set(err, -EINVAL, "unknown key '%s'; did you mean '%s'?", key,
				 nearest);
	for (size_t i = 0; keys[i]; i++)
		buffer_printf(&known, "%s%s", i ? ", " : "", keys[i]);
	if (known.failed)
		return error_oom(err);
	return error_set(err, -EINVAL, "unknown key '%s'; the keys here are %s", key, known.data);
}

static int check_length(size_t length, struct sbx_error *err)
{
	if (length > DOCUMENT_LIST_LIMIT)
		return error_set(err, -E2BIG, "it has more than the limit of %d entries",
				 DOCUMENT_LIST_LIMIT);
	return 0;
}

int document_check_object(const json_t *value, const char *const *keys, struct sbx_error *err)
{
	const char *key;
	json_t *member;

	if (!json_is_object(value))
		return error_set(err, -EINVAL, "expected an object, as in {\"key\": ...}");
	if (!keys)
		return check_length(json_object_size(value), err);

	json_object_foreach((json_t *)value, key, member)
		if (text_index(key, keys) < 0)
			return document_unknown_key(key, keys, err);
	return 0;
}

int document_visit_named(const json_t *object, name_check_fn *check_name, member_fn *visit,
			 void *userdata, struct sbx_error *err)
{
	const char *name;
	json_t *value;

	int r = document_check_object(object, NULL, err);
	if (r < 0)
		return r;
	json_object_foreach((json_t *)object, name, value) {
		r = check_name(name, err);
		if (r < 0)
			return r;
		r = visit(name, value, userdata, err);
		if (r < 0)
			return error_prefix(err, r, "%s", name);
	}
	return 0;
}

int document_check_list(const json_t *value, struct sbx_error *err)
{
	if (!json_is_array(value))
		return error_set(err, -EINVAL, "expected a list, as in [\"...\"]");
	return check_length(json_array_size(value), err);
}

int document_check_strings(const json_t *value, struct sbx_error *err)
{
	int r = document_check_list(value, err);

	for (size_t i = 0; r >= 0 && i < json_array_size(value); i++)
		if (json_string_length(json_array_get(value, i)) == 0)
			r = error_set(err, -EINVAL, "entry %zu must be a string, and not empty",
				      i + 1);
	return r;
}

bool document_whole_number(const json_t *value, json_int_t *ret)
{
	double real = json_real_value(value);

	if (json_is_integer(value))
		*ret = json_integer_value(value);
	else if (json_is_real(value) && real >= 0 && real < 0x1p53 &&
		 real == (double)(json_int_t)real)
		*ret = (json_int_t)real;
	else
		return false;
	return true;
}

int document_string(const json_t *object, const char *key, const char *fallback, const char **ret,
		    struct sbx_error *err)
{
	const json_t *value = json_object_get(object, key);
	const char *text = value ? json_string_value(value) : fallback;

	if (!text)
		return error_set(err, -EINVAL, "'%s' %s", key,
				 value ? "must be a string" : "is missing");
	*ret = text;
	return 0;
}
