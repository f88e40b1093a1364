#include "fs/git/convert.h"

#include "common/text.h"

static enum attribute_value text_value(const struct attributes *attributes)
{
	static const enum attribute names[] = { ATTRIBUTE_TEXT, ATTRIBUTE_CRLF };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		enum attribute_value value = attributes->values[names[i]];

		if (value == VALUE_SET || value == VALUE_UNSET || value == VALUE_AUTO ||
		    value == VALUE_INPUT)
			return value;
	}
	return VALUE_UNSPECIFIED;
}

static unsigned line_end_conversion(const struct attributes *attributes,
				    const struct checkout_settings *checkout)
{
	enum attribute_value text = text_value(attributes);
	enum attribute_value eol = attributes->values[ATTRIBUTE_EOL];
	unsigned to_crlf = CONVERT_CRLF | (text == VALUE_AUTO ? CONVERT_ONLY_TEXT : 0);

	if (text == VALUE_UNSET || eol == VALUE_LF)
		return 0;
	if (eol == VALUE_CRLF)
		return to_crlf;
	if (text == VALUE_UNSPECIFIED)
		return checkout->autocrlf == AUTOCRLF_TRUE ? CONVERT_CRLF | CONVERT_ONLY_TEXT : 0;
	if (text == VALUE_INPUT || checkout->autocrlf == AUTOCRLF_INPUT)
		return 0;
	return checkout->autocrlf == AUTOCRLF_TRUE || checkout->eol_crlf ? to_crlf : 0;
}

unsigned conversion_for(const struct attributes *attributes,
			const struct checkout_settings *checkout)
{
	return line_end_conversion(attributes, checkout) |
	       (attributes->values[ATTRIBUTE_IDENT] == VALUE_SET ? CONVERT_IDENT : 0) |
	       (attributes->values[ATTRIBUTE_FILTER] == VALUE_LFS ? CONVERT_LFS : 0);
}

/* git's guess for text=auto: no NUL, no CR, and at most one control character in 128. */
static bool is_plain_text(const char *data, size_t size)
{
	size_t printable = 0;
	size_t control = 0;

	/* DOS ends a text file with ^Z. */
	if (size > 0 && data[size - 1] == '\032')
		size--;
	for (size_t i = 0; i < size; i++) {
		unsigned char c = (unsigned char)data[i];

		if (c == '\0' || c == '\r')
			return false;
		if (c == 0x7f || (c < ' ' && !strchr("\b\t\033\f\n", c)))
			control++;
		else if (c != '\n')
			printable++;
	}
	return control <= printable / 128;
}

static int append_with_crlf(const char *data, size_t size, struct buffer *out)
{
	const char *end = data + size;

	for (const char *newline; (newline = memchr(data, '\n', (size_t)(end - data)));) {
		bool has_cr = newline > data && newline[-1] == '\r';

		buffer_append(out, data, (size_t)(newline - data));
		buffer_append_string(out, has_cr ? "\n" : "\r\n");
		data = newline + 1;
	}
	return buffer_append(out, data, (size_t)(end - data));
}

/* Where "$Id$" or "$Id: word $" ends, given what follows its "$Id". NULL if it is neither. */
static const char *ident_end(const char *at, const char *end)
{
	if (at < end && *at == '$')
		return at + 1;
	if (at == end || *at != ':')
		return NULL;

	for (const char *c = at + 1; c < end && *c != '\n'; c++) {
		if (*c == '$')
			return c + 1;
		/* With more than one word, it belongs to another version control system. */
		if (*c == ' ' && c > at + 1 && c + 1 < end && c[1] != '$')
			break;
	}
	return NULL;
}

static int append_with_ident(const char *id, const char *data, size_t size, struct buffer *out)
{
	const char *end = data + size;

	for (const char *mark; (mark = memmem(data, (size_t)(end - data), "$Id", 3));) {
		const char *after = ident_end(mark + 3, end);

		buffer_append(out, data, (size_t)(mark + 3 - data));
		if (after)
			buffer_printf(out, ": %s $", id);
		data = after ? after : mark + 3;
	}
	return buffer_append(out, data, (size_t)(end - data));
}

int convert_text(unsigned conversion, const char *id, const char *data, size_t size,
		 struct buffer *out)
{
	_cleanup_buffer_ struct buffer with_ident = { 0 };

	if (conversion & CONVERT_IDENT) {
		if (append_with_ident(id, data, size, &with_ident) < 0)
			return -ENOMEM;
		data = with_ident.data;
		size = with_ident.size;
	}
	if ((conversion & CONVERT_CRLF) &&
	    (!(conversion & CONVERT_ONLY_TEXT) || is_plain_text(data, size)))
		return append_with_crlf(data, size, out);
	return buffer_append(out, data, size);
}

/* A pointer with extension lines does not parse: its content needs their programs. */
bool lfs_pointer_parse(const char *data, size_t size, struct lfs_pointer *ret)
{
	char text[LFS_POINTER_MAX_SIZE + 1] = "";

	if (size > LFS_POINTER_MAX_SIZE)
		return false;
	memcpy(text, data, size);

	const char *id =
		text_after(text, "version https://git-lfs.github.com/spec/v1\noid sha256:");
	if (!id || strspn(id, "0123456789abcdef") != LFS_ID_SIZE)
		return false;

	const char *number = text_after(id + LFS_ID_SIZE, "\nsize ");
	size_t digits = number ? strspn(number, "0123456789") : 0;
	if (digits == 0 || digits > 18 || number + digits + 1 != text + size ||
	    number[digits] != '\n')
		return false;

	*ret = (struct lfs_pointer){ .size = strtoull(number, NULL, 10) };
	memcpy(ret->id, id, LFS_ID_SIZE);
	return true;
}
