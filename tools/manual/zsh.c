/* The tables, as specifications for zsh's _arguments. */
#include "tools/manual/sections.h"

#define IN_DOUBLE_QUOTES "\"$`\\"

static const char *const actions[OFFER_COUNT] = {
	[OFFER_NOTHING] = " ",
	[OFFER_CHOICES] = "",
	[OFFER_FILES] = "_files",
	[OFFER_DIRECTORIES] = "_files -/",
	[OFFER_SANDBOXES] = "_sbxctl_sandboxes",
	[OFFER_JOBS] = "_sbxctl_jobs",
	[OFFER_VERBS] = "_sbxctl_verbs",
};

void zsh_verb_names(struct buffer *to)
{
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		buffer_printf(to, "\t\t\"%s:", verb->name);
		append_escaped(to, verb->summary, IN_DOUBLE_QUOTES);
		buffer_append_string(to, "\"\n");
	}
}

static void append_option(struct buffer *to, const struct verb_option *option)
{
	const struct sbx_option_info *info = &option->info;
	enum offer offer = offer_for_option(option);

	if (option->letter)
		buffer_printf(to, "\t\t\t{-%c,--%s}\"[", option->letter, info->name);
	else
		buffer_printf(to, "\t\t\t\"%s--%s%s[", info->repeats ? "*" : "", info->name,
			      info->argument ? "=" : "");
	append_escaped(to, info->help, IN_DOUBLE_QUOTES "[]");
	buffer_append_string(to, "]");
	if (info->argument) {
		buffer_append_string(to, ":");
		append_escaped(to, info->argument, ":");
		buffer_printf(to, ":%s", actions[offer]);
	}
	if (offer == OFFER_CHOICES) {
		buffer_append_string(to, "(");
		append_choices(to, option);
		buffer_append_string(to, ")");
	}
	buffer_append_string(to, "\"\n");
}

void zsh_verbs(struct buffer *to)
{
	struct verb_option option;

	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		buffer_printf(to, "\t%s)\n\t\tspecs=(\n", verb->name);
		for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);)
			append_option(to, &option);
		for (const struct operand *operand = verb->operands; operand->name; operand++)
			buffer_printf(to, "\t\t\t\"%s:%s:%s\"\n", operand->repeats ? "*" : "",
				      operand->name, actions[offer_for_operand(operand)]);
		buffer_printf(to, "\t\t)\n%s\t\t;;\n",
			      verb->takes_command ? "\t\ttakes_command=1\n" : "");
	}
}
