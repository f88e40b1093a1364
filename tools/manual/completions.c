/* The sections of the completions for bash, zsh and fish. */
#include "common/text.h"
#include "tools/manual/sections.h"

/* What a shell can offer for an operand, or for the value of an option. */
enum offer {
	OFFER_NOTHING,
	OFFER_CHOICES, /* the alternatives in "a|b|c" */
	OFFER_FILES,
	OFFER_DIRECTORIES,
	OFFER_PATHSPECS,       /* files and a sandbox's changes, from the current directory */
	OFFER_WORKSPACE_PATHS, /* the same, from the root of its base */
	OFFER_TRASH,
	OFFER_SANDBOXES,
	OFFER_JOBS,
	OFFER_CHECKPOINTS,
	OFFER_VERBS,
	OFFER_PROFILES,
	OFFER_AGENTS,
	OFFER_COUNT,
};

static enum offer offer_for(const char *placeholder)
{
	static const struct {
		const char *placeholder;
		enum offer offer;
	} offers[] = {
		{ "FILE", OFFER_FILES },	{ "PATH", OFFER_FILES },
		{ "PATH[:DEST]", OFFER_FILES }, { "PATHSPEC", OFFER_PATHSPECS },
		{ "GLOB", OFFER_FILES },	{ "DIR", OFFER_DIRECTORIES },
		{ "ID", OFFER_SANDBOXES },	{ "JOB", OFFER_JOBS },
		{ "VERB", OFFER_VERBS },	{ "CHECKPOINT", OFFER_CHECKPOINTS },
		{ "AGENT", OFFER_AGENTS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(offers); i++)
		if (streq(offers[i].placeholder, placeholder))
			return offers[i].offer;
	return strchr(placeholder, '|') ? OFFER_CHOICES : OFFER_NOTHING;
}

static enum offer offer_for_operand(const struct verb *verb, const struct operand *operand)
{
	if (streq(verb->name, "recover"))
		return OFFER_TRASH;
	return streq(operand->name, "PATH") ? OFFER_WORKSPACE_PATHS : offer_for(operand->name);
}

static enum offer offer_for_option(const struct verb_option *option)
{
	/* The ID of --step is the caller's own word. */
	if (!option->info.argument || streq(option->info.name, "step"))
		return OFFER_NOTHING;
	if (streq(option->info.name, "profile"))
		return OFFER_PROFILES;
	return offer_for(option->info.argument);
}

/* Appends the alternatives of an OFFER_CHOICES option, with spaces between them. */
static void append_choices(struct buffer *to, const struct verb_option *option)
{
	for (const char *at = option->info.argument; *at; at++)
		buffer_append(to, *at == '|' ? " " : at, 1);
}

void append_escaped(struct buffer *to, const char *text, const char *special)
{
	for (; *text; text++)
		buffer_printf(to, strchr(special, *text) ? "\\%c" : "%c", *text);
}

static bool completes_command(const struct verb *verb)
{
	return verb->takes_command && !verb->operand_starts_command;
}

/* bash: the tables as the variables that the bash completion reads. */

static const char *const bash_offer_names[OFFER_COUNT] = {
	[OFFER_NOTHING] = "nothing",
	[OFFER_CHOICES] = "choices ",
	[OFFER_FILES] = "files",
	[OFFER_DIRECTORIES] = "directories",
	[OFFER_SANDBOXES] = "sandboxes",
	[OFFER_JOBS] = "jobs",
	[OFFER_VERBS] = "verbs",
	[OFFER_PROFILES] = "profiles",
	[OFFER_AGENTS] = "agents",
	[OFFER_PATHSPECS] = "pathspecs",
	[OFFER_WORKSPACE_PATHS] = "paths",
	[OFFER_TRASH] = "trash",
	[OFFER_CHECKPOINTS] = "checkpoints",
};

void bash_verb_names(struct buffer *to)
{
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb))
		buffer_printf(to, "\t\t\t%s\n", verb->name);
}

static void bash_append_verb(struct buffer *to, const struct verb *verb)
{
	struct verb_option option;

	buffer_printf(to, "\t%s)\n\t\toptions=(\n", verb->name);
	for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);) {
		enum offer offer = offer_for_option(&option);

		buffer_printf(to, "\t\t\t[--%s]='%s", option.info.name,
			      option.info.argument ? bash_offer_names[offer] : "");
		if (offer == OFFER_CHOICES)
			append_choices(to, &option);
		buffer_append_string(to, "'\n");
	}

	const char *rest = completes_command(verb) ? "command" : "nothing";
	buffer_append_string(to, "\t\t)\n\t\toperands=(");
	for (const struct operand *operand = verb->operands; operand->name; operand++) {
		if (operand->repeats)
			rest = bash_offer_names[offer_for_operand(verb, operand)];
		else
			buffer_printf(to, "%s ",
				      bash_offer_names[offer_for_operand(verb, operand)]);
	}
	buffer_printf(to, "%s)\n\t\t;;\n", rest);
}

void bash_verbs(struct buffer *to)
{
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb))
		bash_append_verb(to, verb);
}

/* zsh: the tables as specifications for zsh's _arguments. */

#define IN_DOUBLE_QUOTES "\"$`\\"

static const char *const zsh_actions[OFFER_COUNT] = {
	[OFFER_NOTHING] = " ",
	[OFFER_CHOICES] = "",
	[OFFER_FILES] = "_files",
	[OFFER_DIRECTORIES] = "_files -/",
	[OFFER_PATHSPECS] = "_sbxctl_pathspecs",
	[OFFER_WORKSPACE_PATHS] = "_sbxctl_paths",
	[OFFER_TRASH] = "{_sbxctl_sandboxes --trash}",
	[OFFER_SANDBOXES] = "{_sbxctl_sandboxes}",
	[OFFER_JOBS] = "_sbxctl_jobs",
	[OFFER_CHECKPOINTS] = "_sbxctl_checkpoints",
	[OFFER_VERBS] = "_sbxctl_verbs",
	[OFFER_PROFILES] = "_sbxctl_profiles",
	[OFFER_AGENTS] = "_sbxctl_agents",
};

void zsh_verb_names(struct buffer *to)
{
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		buffer_printf(to, "\t\t\"%s:", verb->name);
		append_escaped(to, verb->summary, IN_DOUBLE_QUOTES);
		buffer_append_string(to, "\"\n");
	}
}

static void zsh_append_option(struct buffer *to, const struct verb_option *option)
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
		buffer_printf(to, ":%s", zsh_actions[offer]);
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
			zsh_append_option(to, &option);
		for (const struct operand *operand = verb->operands; operand->name; operand++)
			buffer_printf(to, "\t\t\t\"%s:%s:%s\"\n", operand->repeats ? "*" : "",
				      operand->name, zsh_actions[offer_for_operand(verb, operand)]);
		buffer_printf(to, "\t\t)\n%s\t\t;;\n",
			      completes_command(verb) ? "\t\ttakes_command=1\n" : "");
	}
}

/* fish: the tables as calls of fish's `complete`. */

static const char *const fish_candidates[OFFER_COUNT] = {
	[OFFER_NOTHING] = "",
	[OFFER_CHOICES] = "",
	[OFFER_FILES] = "(__fish_complete_path (commandline -ct))",
	[OFFER_DIRECTORIES] = "(__fish_complete_directories)",
	[OFFER_PATHSPECS] = "(__sbxctl_pathspecs)",
	[OFFER_WORKSPACE_PATHS] = "(__sbxctl_paths)",
	[OFFER_TRASH] = "(__sbxctl_sandboxes --trash)",
	[OFFER_SANDBOXES] = "(__sbxctl_sandboxes)",
	[OFFER_JOBS] = "(__sbxctl_jobs)",
	[OFFER_CHECKPOINTS] = "(__sbxctl_checkpoints)",
	[OFFER_VERBS] = "(complete -C \"sbxctl \")",
	[OFFER_PROFILES] = "(__sbxctl_profiles)",
	[OFFER_AGENTS] = "(__sbxctl_agents)",
};

static void fish_append_description(struct buffer *to, const char *text)
{
	buffer_append_string(to, " -d '");
	append_escaped(to, text, "'\\");
	buffer_append_string(to, "'\n");
}

static void fish_append_option(struct buffer *to, const struct verb *verb,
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
		buffer_printf(to, " -xa '%s", fish_candidates[offer]);
		if (offer == OFFER_CHOICES)
			append_choices(to, option);
		buffer_append_string(to, "'");
	}
	fish_append_description(to, option->info.help);
}

void fish_verbs(struct buffer *to)
{
	struct verb_option option;

	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		buffer_printf(to, "\ncomplete -c sbxctl -n __fish_use_subcommand -a %s",
			      verb->name);
		fish_append_description(to, verb->summary);
		for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);)
			fish_append_option(to, verb, &option);
		for (size_t i = 0; verb->operands[i].name; i++)
			buffer_printf(to, "complete -c sbxctl -n '__sbxctl_at %s %s %zu' -a '%s'\n",
				      verb->name, verb->operands[i].repeats ? "-ge" : "-eq", i,
				      fish_candidates[offer_for_operand(verb, &verb->operands[i])]);
		if (completes_command(verb))
			buffer_printf(to,
				      "complete -c sbxctl -n '__sbxctl_in_command %s' "
				      "-a '(__sbxctl_command)'\n",
				      verb->name);
	}
}
