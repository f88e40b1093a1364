/* The tables, as calls of fish's `complete`. */
#include "tools/manual/sections.h"

static const char *const candidates[OFFER_COUNT] = {
	[OFFER_NOTHING] = "",
	[OFFER_CHOICES] = "",
	[OFFER_FILES] = "(__fish_complete_path (commandline -ct))",
	[OFFER_DIRECTORIES] = "(__fish_complete_directories)",
	[OFFER_SANDBOXES] = "(__sbxctl_sandboxes)",
	[OFFER_JOBS] = "(__sbxctl_jobs)",
	[OFFER_VERBS] = "(complete -C \"sbxctl \")",
};

static void append_description(struct buffer *to, const char *text)
{
	buffer_append_string(to, " -d '");
	append_escaped(to, text, "'\\");
	buffer_append_string(to, "'\n");
}

static void append_option(struct buffer *to, const struct verb *verb,
			  const struct verb_option *option)
{
	enum offer offer = offer_for_option(option);

	buffer_printf(to, "complete -c sbxctl -n '__sbxctl_in %s' -l %s", verb->name,
		      option->info.name);
	if (option->letter)
		buffer_printf(to, " -s %c", option->letter);
	if (offer == OFFER_FILES) {
		buffer_append_string(to, " -rF");
	} else if (option->info.argument) {
		buffer_printf(to, " -xa '%s", candidates[offer]);
		if (offer == OFFER_CHOICES)
			append_choices(to, option);
		buffer_append_string(to, "'");
	}
	append_description(to, option->info.help);
}

void fish_verbs(struct buffer *to)
{
	struct verb_option option;

	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		buffer_printf(to, "\ncomplete -c sbxctl -n __fish_use_subcommand -a %s",
			      verb->name);
		append_description(to, verb->summary);
		for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);)
			append_option(to, verb, &option);
		for (size_t i = 0; verb->operands[i].name; i++)
			buffer_printf(to, "complete -c sbxctl -n '__sbxctl_at %s %s %zu' -a '%s'\n",
				      verb->name, verb->operands[i].repeats ? "-ge" : "-eq", i,
				      candidates[offer_for_operand(&verb->operands[i])]);
		if (verb->takes_command)
			buffer_printf(to,
				      "complete -c sbxctl -n '__sbxctl_in_command %s' "
				      "-a '(__sbxctl_command)'\n",
				      verb->name);
	}
}
