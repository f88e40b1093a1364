/* What a shell offers for each kind of value, and the quoting that all sections need. */
#include "tools/manual/sections.h"

#include "common/text.h"

static enum offer offer_for(const char *placeholder)
{
	static const struct {
		const char *placeholder;
		enum offer offer;
	} offers[] = {
		{ "FILE", OFFER_FILES },	{ "PATH", OFFER_FILES },
		{ "PATH[:DEST]", OFFER_FILES }, { "PATHSPEC", OFFER_FILES },
		{ "GLOB", OFFER_FILES },	{ "DIR", OFFER_DIRECTORIES },
		{ "ID", OFFER_SANDBOXES },	{ "JOB", OFFER_JOBS },
		{ "VERB", OFFER_VERBS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(offers); i++)
		if (streq(offers[i].placeholder, placeholder))
			return offers[i].offer;
	return strchr(placeholder, '|') ? OFFER_CHOICES : OFFER_NOTHING;
}

enum offer offer_for_operand(const struct operand *operand)
{
	return offer_for(operand->name);
}

enum offer offer_for_option(const struct verb_option *option)
{
	/* The ID of --step is the caller's own word. */
	if (!option->info.argument || streq(option->info.name, "step"))
		return OFFER_NOTHING;
	return offer_for(option->info.argument);
}

void append_choices(struct buffer *to, const struct verb_option *option)
{
	for (const char *at = option->info.argument; *at; at++)
		buffer_append(to, *at == '|' ? " " : at, 1);
}

void append_escaped(struct buffer *to, const char *text, const char *special)
{
	for (; *text; text++)
		buffer_printf(to, strchr(special, *text) ? "\\%c" : "%c", *text);
}
