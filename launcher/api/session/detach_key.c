/* The encodings are the plain control byte, xterm's modifyOtherKeys, and kitty's protocol. */
#include "launcher/api/session/detach_key.h"

#include "common/text.h"

enum {
	MODIFIER_CONTROL = 4,
	MODIFIER_LOCKS = 64 | 128, /* Caps Lock and Num Lock */
	EVENT_RELEASE = 3,
	OTHER_KEY = 27,
	PASTE_START = 200,
	PASTE_END = 201,
};

/* Part @part of parameter @index, where part 0 comes before any colon; or -1. */
static int part_of(const struct escape *escape, size_t index, size_t part)
{
	for (size_t i = 0, at = 0, first = 0; i < escape->count; i++) {
		if (i > 0 && !escape->parameters[i].is_part)
			at++, first = i;
		if (at == index && i - first == part)
			return escape->parameters[i].value;
	}
	return -1;
}

static bool encodes_key(const struct detach_key *key, const struct escape *escape)
{
	int code = (unsigned char)ascii_lower((char)(key->control | '@'));
	int modifiers = escape_parameter(escape, 1, 1) - 1;

	if ((modifiers & ~MODIFIER_LOCKS) != MODIFIER_CONTROL)
		return false;
	if (escape_is(escape, 0, '~'))
		return part_of(escape, 0, 0) == OTHER_KEY && part_of(escape, 2, 0) == code;

	/* Under a layout that is not Latin, the third part is the key on a US keyboard. */
	int pressed = part_of(escape, 0, 0) < 0x400 ? part_of(escape, 0, 0) : part_of(escape, 0, 2);
	return escape_is(escape, 0, 'u') && pressed == code &&
	       part_of(escape, 1, 1) != EVENT_RELEASE;
}

/* Alt with a key such as "]" looks like the start of a string, which would hide later keys. */
static void forget_all_but_control(struct escape_scanner *scanner)
{
	if (scanner->size > 1 && scanner->bytes[1] != '[')
		scanner->size = 0;
}

bool detach_key_find(struct detach_key *key, const char *data, size_t *size)
{
	struct escape escape;

	for (size_t at = 0; key->control && at < *size; at++) {
		const char *next = data + at;
		size_t one = 1;

		if (data[at] == key->control && !key->in_paste) {
			*size = at;
			return true;
		}
		forget_all_but_control(&key->scanner);
		if (!escape_next(&key->scanner, &next, &one, &escape))
			continue;

		int number = escape_is(&escape, 0, '~') ? escape_parameter(&escape, 0, 0) : 0;
		if (number == PASTE_START || number == PASTE_END)
			key->in_paste = number == PASTE_START;
		if (key->in_paste || !encodes_key(key, &escape))
			continue;

		/* If its start has gone to the program already, so must its end. */
		*size = escape.size <= at + 1 ? at + 1 - escape.size : at + 1;
		return true;
	}
	return false;
}
