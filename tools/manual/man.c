/* The verbs and options of sbxctl(1), in scdoc's syntax. */
#include <ctype.h>

#include "tools/manual/sections.h"

#define MARKUP "\\*_"

static void append_option(struct buffer *to, const struct verb_option *option, const char *indent)
{
	_cleanup_buffer_ struct buffer spelling = { 0 };

	if (synopsis_append_option(&spelling, option) < 0) {
		to->failed = true;
		return;
	}
	buffer_printf(to, "%s*%s*\n%s\t%c", indent, spelling.data, indent,
		      toupper((unsigned char)option->info.help[0]));
	append_escaped(to, option->info.help + 1, MARKUP);
	buffer_append_string(to, option->info.repeats ? ". May be repeated.\n\n" : ".\n\n");
}

static void append_verb(struct buffer *to, const struct verb *verb)
{
	/* The page explains these once, for all verbs. */
	const uint64_t own_flags = verb->flags & ~FLAG_BIT(FLAG_JSON);
	struct verb_option option;

	buffer_printf(to, "*sbxctl %s*", verb->name);
	synopsis_append_arguments(to, verb);
	buffer_printf(to, "\n\t%c%s. ", toupper((unsigned char)verb->summary[0]),
		      verb->summary + 1);
	append_escaped(to, verb->description, MARKUP);
	buffer_append_string(to, "\n\n");

	for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);)
		if (option.group == OPTION_GROUP_VERB && own_flags & FLAG_BIT(option.flag))
			append_option(to, &option, "\t");
}

void man_verbs(struct buffer *to)
{
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		if (verb->heading)
			buffer_printf(to, "## %s\n\n", verb->heading);
		append_verb(to, verb);
	}
}

static void append_scope(struct buffer *to, enum sbx_option_scope scope)
{
	const struct sbx_option_info *info;

	for (size_t i = 0; (info = sbx_option_at(i)); i++)
		if (info->scope & scope)
			append_option(to, &(struct verb_option){ .info = *info }, "");
}

void man_policy(struct buffer *to)
{
	append_scope(to, SBX_OPTION_POLICY);
}

void man_exec(struct buffer *to)
{
	append_scope(to, SBX_OPTION_COMMAND);
}
