/* The tables, as the variables that the bash completion reads. */
#include "tools/manual/sections.h"

static const char *const offer_names[OFFER_COUNT] = {
	[OFFER_NOTHING] = "nothing",	 [OFFER_CHOICES] = "choices ",
	[OFFER_FILES] = "files",	 [OFFER_DIRECTORIES] = "directories",
	[OFFER_SANDBOXES] = "sandboxes", [OFFER_JOBS] = "jobs",
	[OFFER_VERBS] = "verbs",
};

void bash_verb_names(struct buffer *to)
{
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb))
		buffer_printf(to, "\t\t\t%s\n", verb->name);
}

static void append_verb(struct buffer *to, const struct verb *verb)
{
	struct verb_option option;

	buffer_printf(to, "\t%s)\n\t\toptions=(\n", verb->name);
	for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);) {
		enum offer offer = offer_for_option(&option);

		buffer_printf(to, "\t\t\t[--%s]='%s", option.info.name,
			      option.info.argument ? offer_names[offer] : "");
		if (offer == OFFER_CHOICES)
			append_choices(to, &option);
		buffer_append_string(to, "'\n");
	}

	const char *rest = verb->takes_command ? "command" : "nothing";
	buffer_append_string(to, "\t\t)\n\t\toperands=(");
	for (const struct operand *operand = verb->operands; operand->name; operand++) {
		if (operand->repeats)
			rest = offer_names[offer_for_operand(operand)];
		else
			buffer_printf(to, "%s ", offer_names[offer_for_operand(operand)]);
	}
	buffer_printf(to, "%s)\n\t\t;;\n", rest);
}

void bash_verbs(struct buffer *to)
{
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb))
		append_verb(to, verb);
}
