/* Converting between JSON and strings of any bytes. */
#include "common/json.h"

#include "common/text.h"

static const char hex_digits[] = "0123456789abcdef";

json_t *json_text_sized(const char *data, size_t size)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	if (size == 0 || utf8_is_valid(data, size))
		return json_stringn_nocheck(size > 0 ? data : "", size);
	if (text_append_utf8(&text, data, size) < 0)
		return NULL;
	return json_stringn_nocheck(text.data, text.size);
}

json_t *json_text(const char *text)
{
	return text ? json_text_sized(text, strlen(text)) : json_null();
}

json_t *json_binary(const char *data, size_t size)
{
	_cleanup_buffer_ struct buffer hex = { 0 };

	buffer_append_string(&hex, "");
	for (const unsigned char *at = (const unsigned char *)data; size-- > 0; at++)
		buffer_append(&hex, (char[]){ hex_digits[*at >> 4], hex_digits[*at & 15] }, 2);
	return hex.failed ? NULL : json_pack("{s:s}", "hex", hex.data);
}

json_t *json_bytes(const char *text)
{
	if (!text)
		return json_null();
	if (utf8_is_valid(text, strlen(text)))
		return json_string_nocheck(text);
	return json_binary(text, strlen(text));
}

static json_t *make_list(const struct strv *list, json_t *(*make)(const char *))
{
	_cleanup_json_ json_t *array = json_array();

	if (list->failed)
		return NULL;
	STRV_FOREACH(item, list)
		if (json_array_append_new(array, make(item)) < 0)
			return NULL;
	return TAKE_PTR(array);
}

json_t *json_text_list(const struct strv *list)
{
	return make_list(list, json_text);
}

json_t *json_bytes_list(const struct strv *list)
{
	return make_list(list, json_bytes);
}

int json_read_binary(const json_t *value, struct buffer *out)
{
	const char *hex = json_string_value(json_object_get(value, "hex"));

	if (!hex)
		return -EBADMSG;

	for (; *hex; hex += 2) {
		const char *high = strchr(hex_digits, hex[0]);
		const char *low = hex[1] ? strchr(hex_digits, hex[1]) : NULL;

		if (!high || !low)
			return -EBADMSG;
		buffer_append(out, &(char){ (char)((high - hex_digits) << 4 | (low - hex_digits)) },
			      1);
	}
	return buffer_reserve(out, 0);
}

int json_read_bytes(const json_t *value, char **ret)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	if (!value || json_is_null(value)) {
		*ret = NULL;
		return 0;
	}

	int r = json_is_string(value)
			? buffer_append(&text, json_string_value(value), json_string_length(value))
			: json_read_binary(value, &text);
	if (r < 0)
		return r;
	if (strlen(text.data) != text.size)
		return -EBADMSG;

	*ret = buffer_take(&text);
	return 0;
}

int json_read_bytes_list(const json_t *value, struct strv *out)
{
	if (value && !json_is_null(value) && !json_is_array(value))
		return -EBADMSG;

	for (size_t i = 0; i < json_array_size(value); i++) {
		char *text;

		int r = json_read_bytes(json_array_get(value, i), &text);
		if (r == 0)
			r = text ? strv_add_owned(out, text) : -EBADMSG;
		if (r < 0)
			return r;
	}
	return 0;
}

/* Every value but the first follows a comma or opens a list or an object. */
size_t json_count_values(const char *text, size_t size)
{
	size_t count = 1;
	bool in_string = false;

	for (size_t i = 0; i < size; i++) {
		if (text[i] == '"')
			in_string = !in_string;
		else if (in_string)
			i += text[i] == '\\';
		else
			count += text[i] == ',' || text[i] == '[' || text[i] == '{';
	}
	return count;
}

int json_check_value_count(const char *text, size_t size, const char *what, struct sbx_error *err)
{
	if (json_count_values(text, size) > JSON_MAX_VALUES)
		return error_set(err, -E2BIG, "%s holds more than the limit of %d JSON values",
				 what, JSON_MAX_VALUES);
	return 0;
}

static int append_piece(const char *data, size_t size, void *text)
{
	return buffer_append(text, data, size) < 0 ? -1 : 0;
}

/* Not json_dumps(): a host may give jansson an allocator that free() does not match. */
static int append_json(struct buffer *to, const json_t *value, struct sbx_error *err)
{
	if (!value ||
	    json_dump_callback(value, append_piece, to, JSON_COMPACT | JSON_ENCODE_ANY) < 0)
		to->failed = true;
	return to->failed ? error_oom(err) : 0;
}

int json_to_text(const json_t *value, char **ret, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = append_json(&text, value, err);
	if (r >= 0)
		*ret = buffer_take(&text);
	return r;
}

int json_append_line(struct buffer *to, const json_t *value, struct sbx_error *err)
{
	int r = append_json(to, value, err);

	return r >= 0 && buffer_append(to, "\n", 1) < 0 ? error_oom(err) : r;
}
