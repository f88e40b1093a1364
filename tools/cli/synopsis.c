/* Verbs and options as the help and the manual page spell them. */
#include "tools/cli/synopsis.h"

static void append_long_form(struct buffer *to, const struct verb_option *option)
{
	buffer_printf(to, "--%s", option->info.name);
	if (option->info.argument)
		buffer_printf(to, " %s", option->info.argument);
}

int synopsis_append_option(struct buffer *to, const struct verb_option *option)
{
	if (option->letter)
		buffer_printf(to, "-%c, ", option->letter);
	append_long_form(to, option);
	return buffer_reserve(to, 0);
}

static void append_operands(struct buffer *to, const struct verb *verb, bool repeating)
{
	for (const struct operand *operand = verb->operands; operand->name; operand++)
		if (operand->repeats == repeating)
			buffer_printf(to, operand->optional ? " [%s%s]" : " %s%s", operand->name,
				      repeating ? "..." : "");
}

/* Each of @flags in brackets; or as alternatives, all within one pair. */
static void append_flags(struct buffer *to, const struct verb *verb, uint64_t flags,
			 bool alternatives)
{
	struct verb_option option;
	const char *before = " [";

	for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);) {
		if (option.group != OPTION_GROUP_VERB || !(flags & FLAG_BIT(option.flag)))
			continue;
		buffer_append_string(to, before);
		append_long_form(to, &option);
		before = alternatives ? "|" : "] [";
	}
	if (flags)
		buffer_append_string(to, "]");
}

int synopsis_append_arguments(struct buffer *to, const struct verb *verb)
{
	append_operands(to, verb, false);
	if (verb->scopes & SBX_OPTION_POLICY)
		buffer_append_string(to, " [POLICY]");
	if (verb->scopes & SBX_OPTION_COMMAND)
		buffer_append_string(to, " [EXEC]");
	append_flags(to, verb, verb->exclusive, true);
	append_flags(to, verb, verb->flags & ~verb->exclusive, false);
	append_operands(to, verb, true);
	if (verb->takes_command)
		buffer_append_string(to, " -- CMD...");
	return buffer_reserve(to, 0);
}
