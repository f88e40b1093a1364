/*
 * libvterm knows neither faint nor concealed text, and misreads colours that are written with a
 * colour space or meant for underlines. So each SGR sequence is taken apart here, and the two
 * attributes are kept as bits of the font's number, which no program uses.
 */
#include <stdio.h>

#include "launcher/helpers/session/screen.h"

enum {
	FONT_FAINT = 1 << 0,
	FONT_CONCEALED = 1 << 1,
};

enum sgr {
	SGR_FAINT = 2,
	SGR_UNDERLINE = 4,
	SGR_CONCEALED = 8,
	SGR_FIRST_FONT = 10,
	SGR_LAST_FONT = 19,
	SGR_NORMAL_WEIGHT = 22,
	SGR_REVEALED = 28,
	SGR_FOREGROUND = 38,
	SGR_BACKGROUND = 48,
	SGR_UNDERLINE_COLOUR = 58,
};

enum colour_form {
	COLOUR_RGB = 2,
	COLOUR_INDEXED = 5,
};

struct pen pen_plain(void)
{
	return (struct pen){
		.foreground.type = VTERM_COLOR_DEFAULT_FG,
		.background.type = VTERM_COLOR_DEFAULT_BG,
	};
}

static VTermValue attribute(VTerm *vterm, VTermAttr which)
{
	VTermValue value = { 0 };

	vterm_state_get_penattr(vterm_obtain_state(vterm), which, &value);
	return value;
}

struct pen pen_current(VTerm *vterm)
{
	return (struct pen){
		.attributes.bold = attribute(vterm, VTERM_ATTR_BOLD).boolean,
		.attributes.underline = attribute(vterm, VTERM_ATTR_UNDERLINE).number,
		.attributes.italic = attribute(vterm, VTERM_ATTR_ITALIC).boolean,
		.attributes.blink = attribute(vterm, VTERM_ATTR_BLINK).boolean,
		.attributes.reverse = attribute(vterm, VTERM_ATTR_REVERSE).boolean,
		.attributes.strike = attribute(vterm, VTERM_ATTR_STRIKE).boolean,
		.attributes.font = attribute(vterm, VTERM_ATTR_FONT).number,
		.foreground = attribute(vterm, VTERM_ATTR_FOREGROUND).color,
		.background = attribute(vterm, VTERM_ATTR_BACKGROUND).color,
	};
}

static bool is_default(const VTermColor *colour)
{
	return colour->type & VTERM_COLOR_DEFAULT_MASK;
}

static bool colour_equal(const VTermColor *a, const VTermColor *b)
{
	return is_default(a) ? is_default(b) : vterm_color_is_equal(a, b);
}

bool pen_equal(const struct pen *a, const struct pen *b)
{
	const VTermScreenCellAttrs *x = &a->attributes, *y = &b->attributes;

	return x->bold == y->bold && x->underline == y->underline && x->italic == y->italic &&
	       x->blink == y->blink && x->reverse == y->reverse && x->strike == y->strike &&
	       x->font == y->font && colour_equal(&a->foreground, &b->foreground) &&
	       colour_equal(&a->background, &b->background);
}

static void append_colour(const VTermColor *colour, int sgr, struct buffer *to)
{
	if (is_default(colour))
		return;
	if (VTERM_COLOR_IS_RGB(colour))
		buffer_printf(to, ";%d;2;%d;%d;%d", sgr, colour->rgb.red, colour->rgb.green,
			      colour->rgb.blue);
	else if (colour->indexed.idx < 8)
		buffer_printf(to, ";%d", sgr - 8 + colour->indexed.idx);
	else if (colour->indexed.idx < 16)
		buffer_printf(to, ";%d", sgr + 44 + colour->indexed.idx);
	else
		buffer_printf(to, ";%d;5;%d", sgr, colour->indexed.idx);
}

void pen_append(const struct pen *pen, struct buffer *to)
{
	const VTermScreenCellAttrs *has = &pen->attributes;
	const struct {
		bool on;
		const char *sgr;
	} parts[] = {
		{ has->bold, ";1" },
		{ has->font & FONT_FAINT, ";2" },
		{ has->italic, ";3" },
		{ has->underline == VTERM_UNDERLINE_SINGLE, ";4" },
		{ has->underline == VTERM_UNDERLINE_DOUBLE, ";4:2" },
		{ has->underline == VTERM_UNDERLINE_CURLY, ";4:3" },
		{ has->blink, ";5" },
		{ has->reverse, ";7" },
		{ has->font & FONT_CONCEALED, ";8" },
		{ has->strike, ";9" },
	};

	buffer_append_string(to, "\033[0");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].on)
			buffer_append_string(to, parts[i].sgr);
	append_colour(&pen->foreground, SGR_FOREGROUND, to);
	append_colour(&pen->background, SGR_BACKGROUND, to);
	buffer_append_string(to, "m");
}

static void write_sgr(VTerm *vterm, const struct escape_parameter *parameters, size_t count)
{
	char text[ESCAPE_MAX_SIZE] = "\033";
	int size = 1;

	for (size_t i = 0; i < count; i++)
		size += snprintf(text + size, sizeof(text) - (size_t)size, "%c%d", i ? ':' : '[',
				 parameters[i].value < 0 ? 0 : parameters[i].value);
	text[size++] = 'm';
	vterm_input_write(vterm, text, (size_t)size);
}

static void set_font_bit(VTerm *vterm, int bit, bool on)
{
	int font = attribute(vterm, VTERM_ATTR_FONT).number;

	font = on ? font | bit : font & ~bit;
	write_sgr(vterm, &(struct escape_parameter){ .value = SGR_FIRST_FONT + font }, 1);
}

/* @joined of the @count parameters are joined by colons. Returns how many it used. */
static size_t set_colour(VTerm *vterm, const struct escape_parameter *first, size_t joined,
			 size_t count)
{
	int form = count > 1 ? first[1].value : 0;
	size_t needed = form == COLOUR_RGB ? 5 : 3;
	size_t used = joined > 1 ? joined : needed;

	if ((form != COLOUR_RGB && form != COLOUR_INDEXED) || used < needed || used > count)
		return joined > 1 ? joined : count;
	if (first->value == SGR_UNDERLINE_COLOUR)
		return used;

	if (form == COLOUR_RGB && used > needed)
		write_sgr(vterm,
			  (struct escape_parameter[]){ first[0], first[1], first[3], first[4],
						       first[5] },
			  needed);
	else
		write_sgr(vterm, first, needed);
	return used;
}

/* Acts on the attribute at @first, and returns how many of the @count parameters it used. */
static size_t set_attribute(VTerm *vterm, const struct escape_parameter *first, size_t count)
{
	int sgr = first->value;
	size_t joined = 1;

	while (joined < count && first[joined].is_part)
		joined++;
	if (sgr == SGR_FOREGROUND || sgr == SGR_BACKGROUND || sgr == SGR_UNDERLINE_COLOUR)
		return set_colour(vterm, first, joined, count);

	if (sgr == SGR_FAINT || sgr == SGR_NORMAL_WEIGHT)
		set_font_bit(vterm, FONT_FAINT, sgr == SGR_FAINT);
	if (sgr == SGR_CONCEALED || sgr == SGR_REVEALED)
		set_font_bit(vterm, FONT_CONCEALED, sgr == SGR_CONCEALED);
	if (sgr < SGR_FIRST_FONT || sgr > SGR_LAST_FONT)
		write_sgr(vterm, first, sgr == SGR_UNDERLINE && joined > 1 ? 2 : 1);
	return joined;
}

void pen_update(VTerm *vterm, const struct escape *escape)
{
	if (escape->count == 0)
		vterm_input_write(vterm, escape->data, escape->size);
	for (size_t i = 0; i < escape->count;)
		i += set_attribute(vterm, escape->parameters + i, escape->count - i);
}
