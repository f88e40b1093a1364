/* A line that is too long is read to its end all the same, so that the next one is understood. */
#include "tools/mcp/lines.h"

#include <string.h>

size_t lines_feed(struct lines *lines, const char *data, size_t size)
{
	const char *newline = memchr(data, '\n', size);
	size_t text_size = newline ? (size_t)(newline - data) : size;

	if (lines->complete)
		lines_clear(lines);
	if (text_size > lines->limit - lines->line.size)
		lines->too_long = true;
	if (lines->too_long || buffer_append(&lines->line, data, text_size) < 0) {
		lines->too_long = true;
		buffer_clear(&lines->line);
	}
	lines->complete = newline != NULL;
	return text_size + lines->complete;
}

void lines_clear(struct lines *lines)
{
	buffer_clear(&lines->line);
	*lines = (struct lines){ .limit = lines->limit };
}
