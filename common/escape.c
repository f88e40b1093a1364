/* The syntax is that of ECMA-48. As in a UTF-8 terminal, a sequence starts only with ESC. */
#include "common/escape.h"

#include <string.h>

enum {
	BEL = 0x07,
	CAN = 0x18,
	SUB = 0x1a,
	ESC = 0x1b,
	DEL = 0x7f,
};

static enum escape_kind pending_kind(const struct escape_scanner *scanner)
{
	if (scanner->size < 2)
		return ESCAPE_SIMPLE;
	if (scanner->bytes[1] == '[')
		return ESCAPE_CONTROL;
	return strchr("]PX^_", scanner->bytes[1]) ? ESCAPE_STRING : ESCAPE_SIMPLE;
}

static bool add_to_parameters(struct escape *escape, char byte)
{
	if (escape->count == 0)
		escape->parameters[escape->count++] = (struct escape_parameter){ -1, false };
	if (byte == ';' || byte == ':') {
		if (escape->count == ESCAPE_MAX_PARAMETERS)
			return false;
		escape->parameters[escape->count++] = (struct escape_parameter){ -1, byte == ':' };
		return true;
	}

	int *value = &escape->parameters[escape->count - 1].value;
	*value = (*value < 0 ? 0 : *value * 10) + (byte - '0');
	return *value <= ESCAPE_MAX_VALUE;
}

/* False if the sequence is malformed. */
static bool parse_control(struct escape *escape)
{
	for (size_t i = 2; i + 1 < escape->size; i++) {
		char byte = escape->data[i];

		if (byte < '0')
			escape->intermediate = byte;
		else if (byte > ';' && i == 2)
			escape->leader = byte;
		else if (byte > ';' || escape->intermediate || !add_to_parameters(escape, byte))
			return false;
	}
	return true;
}

static void start_piece(struct escape *piece, enum escape_kind kind, const char *data, size_t size)
{
	piece->kind = kind;
	piece->data = data;
	piece->size = size;
	piece->leader = piece->intermediate = piece->final = 0;
	piece->count = 0;
}

static bool finish(struct escape_scanner *scanner, struct escape *ret)
{
	bool whole = !scanner->too_long;

	start_piece(ret, pending_kind(scanner), scanner->bytes, scanner->size);
	scanner->size = 0;
	ret->final = ret->data[ret->kind == ESCAPE_STRING ? 1 : ret->size - 1];
	if (ret->kind == ESCAPE_SIMPLE && ret->size > 2)
		ret->intermediate = ret->data[ret->size - 2];
	return ret->kind == ESCAPE_STRING ||
	       (whole && (ret->kind == ESCAPE_SIMPLE || parse_control(ret)));
}

/* Returns whether @byte ends the sequence. */
static bool add_byte(struct escape_scanner *scanner, unsigned char byte)
{
	bool in_control = pending_kind(scanner) == ESCAPE_CONTROL;

	if (scanner->size < sizeof(scanner->bytes))
		scanner->bytes[scanner->size++] = (char)byte;
	else
		scanner->too_long = true;
	return in_control ? byte >= '@' : pending_kind(scanner) == ESCAPE_SIMPLE && byte >= '0';
}

static bool take_text(const char **data, size_t *size, size_t length, struct escape *ret)
{
	start_piece(ret, ESCAPE_TEXT, *data, length);
	*data += length;
	*size -= length;
	return true;
}

bool escape_next(struct escape_scanner *scanner, const char **data, size_t *size,
		 struct escape *ret)
{
	while (*size > 0) {
		unsigned char byte = (unsigned char)**data;
		bool in_string = pending_kind(scanner) == ESCAPE_STRING;

		if (byte >= DEL && !in_string)
			scanner->size = 0;
		if (scanner->size == 0 && byte != ESC) {
			const char *end = memchr(*data, ESC, *size);

			return take_text(data, size, end ? (size_t)(end - *data) : *size, ret);
		}
		/* The ESC stays: with a backslash it is the terminator, a sequence of its own. */
		if (in_string && byte == ESC)
			return finish(scanner, ret);
		/* A terminal acts on a control in the middle of a sequence, and then goes on. */
		if (!in_string && byte < ' ' && byte != ESC && byte != CAN && byte != SUB)
			return take_text(data, size, 1, ret);

		++*data;
		--*size;
		if (byte == ESC || byte == CAN || byte == SUB) {
			scanner->bytes[0] = ESC;
			scanner->size = byte == ESC;
			scanner->too_long = false;
		} else if ((byte == BEL || add_byte(scanner, byte)) && finish(scanner, ret)) {
			return true;
		}
	}
	return false;
}

int escape_parameter(const struct escape *escape, size_t index, int fallback)
{
	for (size_t i = 0; i < escape->count; i++)
		if (!escape->parameters[i].is_part && index-- == 0)
			return escape->parameters[i].value < 0 ? fallback
							       : escape->parameters[i].value;
	return fallback;
}
