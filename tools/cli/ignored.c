/* The topmost paths of ignored output, for a report or a message. */
#include "tools/cli/ignored.h"

#include "common/text.h"

enum {
	REPORT_MAX_PATHS = 100,
	REPORT_MAX_BYTES = 4096, /* so that the list fits an HTTP header */
	MESSAGE_MAX_PATHS = 5,
};

json_t *ignored_to_json(const struct sbx_changes *changes)
{
	_cleanup_json_ json_t *list = json_array();
	const char *path;
	size_t size = 0;

	for (size_t i = 0; i < REPORT_MAX_PATHS && (path = sbx_changes_ignored_path(changes, i));
	     i++) {
		size += strlen(path);
		if (size > REPORT_MAX_BYTES)
			break;
		if (json_array_append_new(list, json_text(path)) < 0)
			return NULL;
	}
	return TAKE_PTR(list);
}

char *ignored_to_text(const struct sbx_changes *changes)
{
	struct buffer text = { 0 };
	const char *path;
	size_t count = 0;

	for (; (path = sbx_changes_ignored_path(changes, count)); count++) {
		if (count >= MESSAGE_MAX_PATHS)
			continue;
		buffer_append_string(&text, count > 0 ? ", " : "");
		text_append_quoted(&text, path);
	}
	if (count > MESSAGE_MAX_PATHS)
		buffer_printf(&text, " and %zu more", count - MESSAGE_MAX_PATHS);
	return buffer_take(&text);
}
