/* Tables and outlines of JSON reports. */
#include "tools/sbxctl/format.h"

#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"

enum {
	COLUMN_GAP = 2,
	INDENT = 2,
	MAX_COMMAND_WIDTH = 48,
};

static void append_relative_time(struct buffer *to, uint64_t ms)
{
	uint64_t now = wall_ms();
	uint64_t distance = (ms > now ? ms - now : now - ms) / 1000 * 1000;

	if (distance == 0)
		buffer_append_string(to, "now");
	else if (ms > now)
		buffer_printf(to, "in %s", format_duration(distance).text);
	else
		buffer_printf(to, "%s ago", format_duration(distance).text);
}

static void append_number(struct buffer *to, const char *key, json_int_t number)
{
	if (streq(key, "at_ms") || text_ends_with(key, "_at_ms"))
		append_relative_time(to, (uint64_t)number);
	else if (text_ends_with(key, "_ms"))
		buffer_append_string(to, format_duration((uint64_t)number).text);
	else if (text_ends_with(key, "bytes"))
		buffer_append_string(to, format_size((uint64_t)number).text);
	else
		buffer_printf(to, "%" JSON_INTEGER_FORMAT, number);
}

/* Among other words, one with a space needs quotes where git would give it none. */
static void append_word(struct buffer *to, const char *word)
{
	size_t start = to->size;

	if (text_append_quoted(to, word) < 0 || to->data[start] == '"')
		return;
	if (!*word || strchr(word, ' ')) {
		buffer_truncate(to, start);
		buffer_printf(to, "\"%s\"", word);
	}
}

static void append_value(struct buffer *to, const char *key, const json_t *value, bool among_words)
{
	const json_t *item;
	size_t index;

	if (json_is_string(value)) {
		if (among_words)
			append_word(to, json_string_value(value));
		else
			text_append_quoted(to, json_string_value(value));
	} else if (json_is_integer(value)) {
		append_number(to, key, json_integer_value(value));
	} else if (json_is_boolean(value)) {
		buffer_append_string(to, json_is_true(value) ? "yes" : "no");
	} else if (json_is_array(value)) {
		json_array_foreach(value, index, item) {
			buffer_append_string(to, index > 0 ? " " : "");
			append_value(to, key, item, true);
		}
	} else if (!value || json_is_null(value)) {
		buffer_append_string(to, "-");
	} else {
		_cleanup_free_ char *text =
			json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);

		buffer_append_string(to, text ? text : "?");
	}
}

int format_field(struct buffer *to, const json_t *object, const char *key)
{
	append_value(to, key, json_object_get(object, key), false);
	return buffer_reserve(to, 0);
}

/* Quoted text is ASCII, so a cell is as wide as it is long. */
static void print_cells(struct output *out, const struct strv *cells, const size_t *widths,
			size_t count)
{
	for (size_t i = 0; i < cells->count; i++) {
		if ((i + 1) % count == 0)
			output_printf(out, "%s\n", cells->items[i]);
		else
			output_printf(out, "%-*s", (int)widths[i % count] + COLUMN_GAP,
				      cells->items[i]);
	}
}

int format_table(struct output *out, const struct column *columns, const json_t *rows)
{
	_cleanup_strv_ struct strv cells = { 0 };
	const json_t *row;
	size_t index, count = 0;

	for (; columns[count].heading; count++)
		strv_add(&cells, columns[count].heading);
	if (count == 0 || json_array_size(rows) == 0)
		return 0;

	json_array_foreach(rows, index, row) {
		for (size_t i = 0; i < count; i++) {
			struct buffer cell = { 0 };

			format_field(&cell, row, columns[i].key);
			if (streq(columns[i].key, "command") && cell.size > MAX_COMMAND_WIDTH) {
				buffer_truncate(&cell, MAX_COMMAND_WIDTH - strlen("..."));
				buffer_append_string(&cell, "...");
			}
			strv_add_owned(&cells, buffer_take(&cell));
		}
	}

	_cleanup_free_ size_t *widths = calloc(count, sizeof(*widths));
	if (!widths || cells.failed)
		return -ENOMEM;
	for (size_t i = 0; i < cells.count; i++)
		if (strlen(cells.items[i]) > widths[i % count])
			widths[i % count] = strlen(cells.items[i]);
	print_cells(out, &cells, widths, count);
	return 0;
}

static bool is_unset(const json_t *value)
{
	return json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0) ||
	       (json_is_object(value) && json_object_size(value) == 0);
}

/* A number is shown with its unit, so the key loses its own. */
static void append_label(struct buffer *to, const char *key, const json_t *value)
{
	static const char *const units[] = { "_at_ms", "_ms", "_bytes" };

	if (json_is_integer(value) && streq(key, "bytes"))
		key = "size";
	text_append_quoted(to, key);
	for (size_t i = 0; json_is_integer(value) && i < ARRAY_SIZE(units); i++) {
		if (!to->failed && text_ends_with(key, units[i])) {
			buffer_truncate(to, to->size - strlen(units[i]));
			break;
		}
	}
	buffer_append_string(to, ":");
}

/* The first line of an item of a list has a dash in its indentation. */
static void append_outline(struct buffer *to, json_t *object, int indent, bool is_item)
{
	const char *key;
	json_t *value, *item;
	size_t index;

	json_object_foreach(object, key, value) {
		if (is_unset(value))
			continue;
		buffer_printf(to, "%*s", indent, is_item ? "- " : "");
		is_item = false;
		append_label(to, key, value);

		if (json_is_object(value)) {
			buffer_append_string(to, "\n");
			append_outline(to, value, indent + INDENT, false);
		} else if (json_is_object(json_array_get(value, 0))) {
			buffer_append_string(to, "\n");
			json_array_foreach(value, index, item)
				append_outline(to, item, indent + 2 * INDENT, true);
		} else {
			buffer_append_string(to, " ");
			format_field(to, object, key);
			buffer_append_string(to, "\n");
		}
	}
}

int format_outline(struct output *out, json_t *object)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	append_outline(&text, object, 0, false);
	if (text.failed)
		return -ENOMEM;
	output_write(out, text.data, text.size);
	return 0;
}
