/* Small string functions, UTF-8, escaping, and suggestions for misspelled words. */
#include "common/text.h"

#include <stdio.h>

const char *text_after_any_case(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++)
		if (ascii_lower(*text) != ascii_lower(*prefix))
			return NULL;
	return text;
}

int text_index(const char *text, const char *const *texts)
{
	for (int i = 0; texts[i]; i++)
		if (texts[i][0] == text[0] && streq(texts[i], text))
			return i;
	return -1;
}

int text_replace(char **field, const char *text)
{
	char *copy = strdup(text);

	if (!copy)
		return -ENOMEM;
	free(*field);
	*field = copy;
	return 0;
}

char *text_vformat(const char *format, va_list arguments)
{
	char *text;

	return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

char *text_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	return text;
}

size_t utf8_decode(const char *data, size_t size, uint32_t *ret_point)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)data;

	if (size == 0 || (bytes[0] >= 0x80 && bytes[0] < 0xc0) || bytes[0] >= 0xf8)
		return 0;
	if (bytes[0] < 0x80) {
		*ret_point = bytes[0];
		return 1;
	}

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	if (length > size)
		return 0;

	uint32_t point = bytes[0] & (0x7fu >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;

	*ret_point = point;
	return length;
}

static size_t valid_prefix(const char *data, size_t size)
{
	size_t at = 0, length;
	uint32_t point;

	while (at < size && (length = utf8_decode(data + at, size - at, &point)) > 0)
		at += length;
	return at;
}

bool utf8_is_valid(const char *data, size_t size)
{
	return valid_prefix(data, size) == size;
}

size_t utf8_unfinished_tail(const char *data, size_t size)
{
	for (size_t tail = 1; tail < 4 && tail <= size; tail++) {
		unsigned char byte = (unsigned char)data[size - tail];
		size_t wanted = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;

		if ((byte & 0xc0) != 0x80)
			return tail < wanted ? tail : 0;
	}
	return 0;
}

size_t utf8_mark_size(const char *data, size_t size)
{
	return size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

int text_append_utf8(struct buffer *out, const char *data, size_t size)
{
	for (;;) {
		size_t valid = valid_prefix(data, size);

		int r = buffer_append(out, data, valid);
		if (r < 0 || valid == size)
			return r;
		buffer_append_string(out, "\xef\xbf\xbd");
		data += valid + 1;
		size -= valid + 1;
	}
}

static void append_escape(struct buffer *out, uint8_t byte)
{
	if (byte >= '\a' && byte <= '\r')
		buffer_printf(out, "\\%c", "abtnvfr"[byte - '\a']);
	else if (byte == '"' || byte == '\\')
		buffer_printf(out, "\\%c", byte);
	else
		buffer_printf(out, "\\%03o", byte);
}

static bool is_terminal_control(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point <= 0x9f) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

int text_append_printable(struct buffer *out, const char *data, size_t size)
{
	for (size_t at = 0; at < size;) {
		uint32_t point = 0;
		size_t length = utf8_decode(data + at, size - at, &point);

		if (length == 0 || is_terminal_control(point)) {
			append_escape(out, (uint8_t)data[at++]);
		} else {
			buffer_append(out, data + at, length);
			at += length;
		}
	}
	return buffer_reserve(out, 0);
}

/* Unicode's default ignorable code points, format characters, separators and blank patterns. */
static const struct {
	uint32_t first, last;
} invisible[] = {
	{ 0x7f, 0xa0 },	      { 0xad, 0xad },	    { 0x34f, 0x34f },	  { 0x600, 0x605 },
	{ 0x61c, 0x61c },     { 0x6dd, 0x6dd },	    { 0x70f, 0x70f },	  { 0x890, 0x891 },
	{ 0x8e2, 0x8e2 },     { 0x115f, 0x1160 },   { 0x1680, 0x1680 },	  { 0x17b4, 0x17b5 },
	{ 0x180b, 0x180f },   { 0x2000, 0x200f },   { 0x2028, 0x202f },	  { 0x205f, 0x206f },
	{ 0x2800, 0x2800 },   { 0x3000, 0x3000 },   { 0x3164, 0x3164 },	  { 0xfe00, 0xfe0f },
	{ 0xfeff, 0xfeff },   { 0xffa0, 0xffa0 },   { 0xfff0, 0xfffc },	  { 0x110bd, 0x110bd },
	{ 0x110cd, 0x110cd }, { 0x13430, 0x1343f }, { 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a },
	{ 0xe0000, 0xe0fff },
};

static bool is_visible(uint32_t point)
{
	for (size_t i = 0; i < ARRAY_SIZE(invisible) && point >= invisible[i].first; i++)
		if (point <= invisible[i].last)
			return false;
	return point >= ' ' || point == '\t';
}

size_t text_visible_prefix(const char *data, size_t size)
{
	size_t at = 0, length;
	uint32_t point;

	while (at < size && (length = utf8_decode(data + at, size - at, &point)) > 0 &&
	       is_visible(point))
		at += length;
	return at;
}

int text_append_visible(struct buffer *out, const char *data, size_t size)
{
	for (size_t at = 0; at < size;) {
		size_t length = text_visible_prefix(data + at, size - at);
		uint32_t point;

		if (length > 0) {
			buffer_append(out, data + at, length);
		} else if ((length = utf8_decode(data + at, size - at, &point)) > 1) {
			buffer_printf(out, "<U+%04X>", (unsigned)point);
		} else {
			append_escape(out, (uint8_t)data[at]);
			length = 1;
		}
		at += length;
	}
	return buffer_reserve(out, 0);
}

static bool git_escapes(uint8_t byte)
{
	return byte < 0x20 || byte >= 0x7f || byte == '"' || byte == '\\';
}

int text_append_quoted(struct buffer *out, const char *path)
{
	const char *at = path;

	while (*at && !git_escapes((uint8_t)*at))
		at++;
	if (!*at)
		return buffer_append_string(out, path);

	buffer_append_string(out, "\"");
	for (at = path; *at; at++) {
		if (git_escapes((uint8_t)*at))
			append_escape(out, (uint8_t)*at);
		else
			buffer_append(out, at, 1);
	}
	return buffer_append_string(out, "\"");
}

char *text_quote(const char *path)
{
	struct buffer quoted = { 0 };

	text_append_quoted(&quoted, path);
	return buffer_take(&quoted);
}

enum {
	LONGEST_WORD = 64,
};

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring letter case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t rows = strlen(a), columns = strlen(b);
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = { 0 };

	if (rows > LONGEST_WORD || columns > LONGEST_WORD)
		return SIZE_MAX;

	for (size_t i = 0; i <= rows; i++)
		for (size_t j = 0; j <= columns; j++) {
			size_t best = i + j;

			if (i > 0 && j > 0) {
				bool differ = ascii_lower(a[i - 1]) != ascii_lower(b[j - 1]);

				best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
				best = smaller(best, cost[i - 1][j - 1] + (size_t)differ);
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = smaller(best, cost[i - 2][j - 2] + 1u);
			cost[i][j] = (uint8_t)best;
		}
	return cost[rows][columns];
}

const char *text_nearest(const char *word, const char *const *candidates)
{
	size_t too_far = strlen(word) / 3 + 2;
	const char *nearest = NULL;

	for (; *candidates; candidates++) {
		size_t distance = edit_distance(word, *candidates);

		if (distance < too_far) {
			too_far = distance;
			nearest = *candidates;
		}
	}
	return nearest;
}
