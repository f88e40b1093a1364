/* Each reader of a package manager's settings takes any text, and its writer what it read. */
#include "common/text.h"
#include "launcher/policy/tool_format.h"
#include "tests/fuzz/fuzz.h"

/* @read, unless NULL, is the reader that the format would load from the module. */
static void read_and_write(const char *name, tool_format_reader *read, const struct buffer *text)
{
	const struct tool_format *format = tool_format_find(name);
	_cleanup_json_ json_t *settings = json_object();
	_cleanup_buffer_ struct buffer copy = { 0 };

	if (settings && (read ?: format->read)(text->data, text->size, settings, NULL) == 0)
		format->write(settings, &copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	if (size == 0 || buffer_append(&text, data, size) < 0)
		return 0;
	read_and_write("ini", NULL, &text);
	read_and_write("lines", NULL, &text);
	read_and_write("toml", NULL, &text);
	read_and_write("xml", formats_read_xml, &text);
	read_and_write("yaml", formats_read_yaml, &text);
	return 0;
}
