/* Writing events. A pipe can cut a character in two, and JSON holds only whole ones. */
#include "tools/serve/sse.h"

#include "common/json.h"
#include "common/text.h"

int sse_append(struct buffer *out, const char *name, const char *json)
{
	return buffer_printf(out, "event: %s\ndata: %s\n\n", name, json);
}

int sse_append_text(struct buffer *out, const char *name, struct buffer *held, const void *data,
		    size_t size)
{
	if (size > 0 && buffer_append(held, data, size) < 0)
		return -ENOMEM;

	size_t tail = size > 0 ? utf8_unfinished_tail(held->data, held->size) : 0;
	size_t whole = held->size - tail;
	if (whole == 0)
		return 0;

	_cleanup_json_ json_t *json =
		json_pack("{s:o}", "text", json_text_sized(held->data, whole));
	_cleanup_free_ char *text = NULL;
	int r = json_to_text(json, &text, NULL);
	if (r < 0)
		return r;

	memmove(held->data, held->data + whole, tail);
	buffer_truncate(held, tail);
	return sse_append(out, name, text);
}
