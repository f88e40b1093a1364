/* Any settings can be filtered, and what is left of them can be read again. */
#include "launcher/policy/settings_filter.h"
#include "launcher/policy/tool_format.h"
#include "tests/fuzz/fuzz.h"

static void filter(const char *name, const json_t *rule, const struct buffer *text)
{
	const struct tool_format *format = tool_format_find(name);
	_cleanup_json_ json_t *settings = json_object(), *again = json_object();
	_cleanup_buffer_ struct buffer copy = { 0 };
	_cleanup_strv_ struct strv removed = { 0 };

	if (format->read(text->data, text->size, settings, NULL) < 0)
		return;
	fuzz_check(settings_filter(rule, "/workspace", settings, &removed) == 0);
	format->write(settings, &copy);
	fuzz_check(copy.failed || format->read(copy.data, copy.size, again, NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_json_ json_t *rule = json_pack("{s:[s],s:[s]}", "drop", "d", "secret", "*/s");
	_cleanup_buffer_ struct buffer text = { 0 };

	if (size > 0 && buffer_append(&text, data, size) == 0)
		filter("json", rule, &text);
	return 0;
}
