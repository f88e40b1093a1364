/*
 * A pattern is compiled to a list of steps: a nondeterministic automaton. Matching tracks all the
 * steps that the text so far can have led to, and never backtracks, so its time is bounded by the
 * pattern's length times the text's. The steps that remain after a directory's name tell whether
 * anything below that directory can match.
 */
#include "common/wildcard.h"

#include <stdint.h>

#include "common/text.h"

enum step_kind {
	STEP_BYTE,   /* takes one byte of the set */
	STEP_REPEAT, /* takes any number of them */
	STEP_MAYBE,  /* takes nothing; the next two steps may be left out together */
};

struct byte_set {
	uint8_t bits[32];
};

struct pattern_step {
	enum step_kind kind;
	struct byte_set set;
};

struct wildcard {
	struct pattern_step *steps;
	size_t count;
	size_t head; /* how many STEP_BYTE steps it starts with */
	size_t tail; /* and how many more it ends with */
};

/* Each class as pairs of a first and a last byte, so that the locale does not matter. */
static const struct {
	const char *name;
	const char *ranges;
} classes[] = {
	{ "alnum", "09AZaz" },	 { "alpha", "AZaz" },
	{ "blank", "\t\t  " },	 { "cntrl", "\1\37\177\177" },
	{ "digit", "09" },	 { "graph", "!~" },
	{ "lower", "az" },	 { "print", " ~" },
	{ "punct", "!/:@[`{~" }, { "space", "\t\n\r\r  " },
	{ "upper", "AZ" },	 { "xdigit", "09AFaf" },
};

static bool set_has(const struct byte_set *set, uint8_t byte)
{
	return set->bits[byte / 8] & (1U << (byte % 8));
}

static void set_add(struct byte_set *set, uint8_t first, uint8_t last)
{
	for (unsigned byte = first; byte <= last; byte++)
		set->bits[byte / 8] |= (uint8_t)(1U << (byte % 8));
}

static void set_remove_slash(struct byte_set *set)
{
	set->bits['/' / 8] &= (uint8_t) ~(1U << ('/' % 8));
}

static void set_invert(struct byte_set *set)
{
	for (size_t i = 0; i < sizeof(set->bits); i++)
		set->bits[i] = (uint8_t)~set->bits[i];
}

static void set_fold_case(struct byte_set *set)
{
	for (unsigned letter = 0; letter < 26; letter++) {
		uint8_t upper = (uint8_t)('A' + letter), lower = (uint8_t)('a' + letter);

		if (set_has(set, upper) || set_has(set, lower)) {
			set_add(set, upper, upper);
			set_add(set, lower, lower);
		}
	}
}

struct pattern_reader {
	const char *start;
	const char *at;
	const char *end;
	unsigned flags;
};

/* The byte at @offset from here, or NUL past the end. */
static char peek(const struct pattern_reader *in, size_t offset)
{
	if (offset >= (size_t)(in->end - in->at))
		return '\0';
	return in->at[offset];
}

/* One byte, which a backslash may quote. */
static int read_byte(struct pattern_reader *in)
{
	if (peek(in, 0) == '\\')
		in->at++;
	return in->at < in->end ? (uint8_t)*in->at++ : -EINVAL;
}

/* Returns 1 after a "[:name:]", and 0 if none stands here. */
static int read_class(struct pattern_reader *in, struct byte_set *set)
{
	if (peek(in, 0) != '[' || peek(in, 1) != ':')
		return 0;

	const char *name = in->at + 2;
	const char *close = memchr(name, ']', (size_t)(in->end - name));
	if (!close || close == name || close[-1] != ':')
		return 0;

	size_t size = (size_t)(close - 1 - name);
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		if (strlen(classes[i].name) != size || memcmp(classes[i].name, name, size) != 0)
			continue;
		for (const char *range = classes[i].ranges; *range; range += 2)
			set_add(set, (uint8_t)range[0], (uint8_t)range[1]);
		in->at = close + 1;
		return 1;
	}
	return -EINVAL;
}

/* A class, a byte or a range. */
static int read_member(struct pattern_reader *in, struct byte_set *set)
{
	int r = read_class(in, set);
	if (r != 0)
		return r;

	int first = read_byte(in);
	if (first < 0)
		return first;
	set_add(set, (uint8_t)first, (uint8_t)first);
	if (peek(in, 0) != '-' || peek(in, 1) == ']')
		return 0;

	in->at++;
	int last = read_byte(in);
	if (last < 0)
		return last;
	set_add(set, (uint8_t)first, (uint8_t)last);
	return 0;
}

/* What follows a "[". A "]" that comes first is a member. */
static int read_brackets(struct pattern_reader *in, struct byte_set *set)
{
	bool inverted = peek(in, 0) == '!' || peek(in, 0) == '^';

	in->at += inverted;
	do {
		int r = read_member(in, set);
		if (r < 0)
			return r;
	} while (peek(in, 0) != ']');
	in->at++;

	if (in->flags & WILDCARD_FOLD_CASE)
		set_fold_case(set);
	if (inverted)
		set_invert(set);
	return 0;
}

/* Anything that stands for exactly one byte. */
static int read_single(struct pattern_reader *in, struct byte_set *set)
{
	char kind = peek(in, 0);

	if (kind != '?' && kind != '[') {
		int byte = read_byte(in);
		if (byte < 0)
			return byte;
		set_add(set, (uint8_t)byte, (uint8_t)byte);
		if (in->flags & WILDCARD_FOLD_CASE)
			set_fold_case(set);
		return 0;
	}

	in->at++;
	if (kind == '?')
		set_invert(set);
	else if (read_brackets(in, set) < 0)
		return -EINVAL;
	if (in->flags & WILDCARD_PATHNAME)
		set_remove_slash(set);
	return 0;
}

/* A run of stars is one step, or two where it stands for leading directories. */
static void read_stars(struct pattern_reader *in, struct wildcard *wildcard)
{
	const char *first = in->at;
	struct pattern_step step = { .kind = STEP_REPEAT };

	while (peek(in, 0) == '*')
		in->at++;
	set_invert(&step.set);

	if (in->flags & WILDCARD_PATHNAME) {
		bool slash = peek(in, 0) == '/';
		bool opens = first == in->start || first[-1] == '/';
		bool closes =
			in->at == in->end || slash || (peek(in, 0) == '\\' && peek(in, 1) == '/');

		if (in->at - first < 2 || !opens || !closes)
			set_remove_slash(&step.set);
		else if (slash)
			wildcard->steps[wildcard->count++].kind = STEP_MAYBE;
	}
	wildcard->steps[wildcard->count++] = step;
}

/* Finds the steps at each end whose position in a matching text is fixed. */
static void measure_ends(struct wildcard *wildcard)
{
	const struct pattern_step *steps = wildcard->steps;

	while (wildcard->head < wildcard->count && steps[wildcard->head].kind == STEP_BYTE)
		wildcard->head++;

	for (size_t i = wildcard->count; i > wildcard->head; i--) {
		if (steps[i - 1].kind != STEP_BYTE || (i >= 3 && steps[i - 3].kind == STEP_MAYBE))
			break;
		wildcard->tail++;
	}
}

int wildcard_new(const char *pattern, size_t size, unsigned flags, struct wildcard **ret)
{
	struct pattern_reader in = { pattern, pattern, pattern + size, flags };

	if (size > WILDCARD_MAX_SIZE)
		return -E2BIG;

	_cleanup_(wildcard_freep) struct wildcard *wildcard = calloc(1, sizeof(*wildcard));
	if (!wildcard)
		return -ENOMEM;
	/* No part of a pattern gives more steps than it has bytes. */
	wildcard->steps = calloc(size + 1, sizeof(struct pattern_step));
	if (!wildcard->steps)
		return -ENOMEM;

	while (in.at < in.end) {
		if (*in.at == '*')
			read_stars(&in, wildcard);
		else if (read_single(&in, &wildcard->steps[wildcard->count++].set) < 0)
			return -EINVAL;
	}
	measure_ends(wildcard);

	*ret = TAKE_PTR(wildcard);
	return 0;
}

void wildcard_free(struct wildcard *wildcard)
{
	if (!wildcard)
		return;
	free(wildcard->steps);
	free(wildcard);
}

/* The steps that the text so far can have led to. The one past the last is the match. */
struct positions {
	bool at[WILDCARD_MAX_SIZE + 1];
};

/* Adds what can be reached without taking a byte. */
static void skip_optional_steps(const struct wildcard *wildcard, struct positions *now)
{
	for (size_t i = 0; i < wildcard->count; i++) {
		if (!now->at[i] || wildcard->steps[i].kind == STEP_BYTE)
			continue;
		now->at[i + 1] = true;
		if (wildcard->steps[i].kind == STEP_MAYBE)
			now->at[i + 3] = true;
	}
}

static void begin(const struct wildcard *wildcard, struct positions *now)
{
	memset(now->at, 0, wildcard->count + 1);
	now->at[0] = true;
	skip_optional_steps(wildcard, now);
}

/* Takes @text, and returns whether any position is left. */
static bool advance(const struct wildcard *wildcard, struct positions *now, const char *text,
		    size_t size)
{
	for (size_t k = 0; k < size; k++) {
		bool alive = false;

		now->at[wildcard->count] = false;
		for (size_t i = wildcard->count; i-- > 0;) {
			const struct pattern_step *step = &wildcard->steps[i];
			bool takes = now->at[i] && set_has(&step->set, (uint8_t)text[k]);

			now->at[i] = false;
			if (takes)
				alive = now->at[i + (step->kind == STEP_BYTE)] = true;
		}
		if (!alive)
			return false;
		skip_optional_steps(wildcard, now);
	}
	return true;
}

static bool plain_steps_take(const struct pattern_step *steps, const char *text, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!set_has(&steps[i].set, (uint8_t)text[i]))
			return false;
	return true;
}

bool wildcard_match(const struct wildcard *wildcard, const char *text, size_t size)
{
	size_t head = wildcard->head, tail = wildcard->tail;
	struct positions now;

	/* Nearly every text fails at one of the ends. */
	if (size < head + tail || !plain_steps_take(wildcard->steps, text, head) ||
	    !plain_steps_take(wildcard->steps + wildcard->count - tail, text + size - tail, tail))
		return false;
	if (head == wildcard->count)
		return size == head;

	begin(wildcard, &now);
	return advance(wildcard, &now, text, size) && now.at[wildcard->count];
}

bool wildcard_reaches_below(const struct wildcard *wildcard, const char *directory)
{
	struct positions now;

	begin(wildcard, &now);
	if (*directory && !(advance(wildcard, &now, directory, strlen(directory)) &&
			    advance(wildcard, &now, "/", 1)))
		return false;
	return memchr(now.at, true, wildcard->count) != NULL;
}

bool wildcard_same_text(const char *a, const char *b, size_t size, unsigned flags)
{
	if (!(flags & WILDCARD_FOLD_CASE))
		return memcmp(a, b, size) == 0;
	for (size_t i = 0; i < size; i++)
		if (ascii_lower(a[i]) != ascii_lower(b[i]))
			return false;
	return true;
}
