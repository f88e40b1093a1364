/* The options of a verb, and its synopsis as the help and the manual page spell it. */
#include "tools/cli/verbs.h"

#define FLAG_ROW(id, ...) [FLAG_##id] = { __VA_ARGS__ },

static const struct flag {
	const char *name;
	char letter;
	const char *argument;
	const char *help;
} flag_table[FLAG_COUNT] = { VERB_FLAGS(FLAG_ROW) };

_Static_assert(FLAG_COUNT <= 64, "a verb keeps its flags in 64 bits");

const char *flag_name(enum flag_id flag)
{
	return flag_table[flag].name;
}

bool verb_next_option(const struct verb *verb, size_t *cursor, struct verb_option *ret)
{
	const uint64_t taken = verb->flags | TAKES(QUIET) | TAKES(HELP);
	const struct sbx_option_info *info;

	while (*cursor < FLAG_COUNT) {
		enum flag_id id = (*cursor)++;
		const struct flag *flag = &flag_table[id];

		if (!(taken & FLAG_BIT(id)))
			continue;
		*ret = (struct verb_option){
			.info = { .name = flag->name,
				  .argument = flag->argument,
				  .help = flag->help,
				  .repeats = id == FLAG_TEMPLATE },
			.letter = flag->letter,
			.choices = id == FLAG_COLOR ? "always|auto|never" : NULL,
			.group = OPTION_GROUP_VERB,
			.flag = id,
		};
		return true;
	}
	while ((info = sbx_option_at((*cursor)++ - FLAG_COUNT))) {
		unsigned scopes = info->scope & verb->scopes;

		if (!scopes)
			continue;
		/* An option of both scopes goes to the policy, so that a kept sandbox has it. */
		*ret = (struct verb_option){
			.info = *info,
			.group = scopes & SBX_OPTION_POLICY ? OPTION_GROUP_POLICY
							    : OPTION_GROUP_EXEC,
		};
		return true;
	}
	return false;
}

static void append_long_form(struct buffer *to, const struct verb_option *option)
{
	buffer_printf(to, "--%s", option->info.name);
	if (option->info.argument)
		buffer_printf(to, " %s", option->info.argument);
	else if (option->choices)
		buffer_printf(to, "[=%s]", option->choices);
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
		buffer_append_string(to,
				     verb->operand_starts_command ? " [-- ARG...]" : " -- CMD...");
	return buffer_reserve(to, 0);
}
