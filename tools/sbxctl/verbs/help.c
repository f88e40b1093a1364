/* Help, from the tables, in 80 columns. */

#include "common/text.h"
#include "tools/sbxctl/verbs/table.h"

enum {
	WIDTH = 80,
	USAGE_INDENT = 14,
	OPTION_HELP_COLUMN = 28,
};

/* The terms that a reader could not guess, explained wherever one occurs. */
static const struct {
	const char *name;
	const char *meaning;
} terms[] = {
	{ "ID", "a sandbox's name or id, a start of the id, or @: this project's newest" },
	{ "PATHSPEC", "git's, :(glob) and :(exclude) included, from the current directory" },
	{ "GLOB", "in gitignore syntax" },
	{ "DUR", "30 (seconds), 500ms, 30s, 5m, 2h or 7d" },
	{ "SIZE", "4096 (bytes), 64K, 512M or 2G" },
};

/* The first word of @text, where a space within brackets does not count. */
static size_t word_size(const char *text)
{
	size_t size = 0;

	for (int depth = 0; text[size] && (text[size] != ' ' || depth > 0); size++)
		depth += (text[size] == '[') - (text[size] == ']');
	return size;
}

/* Continues a line that has reached @column. */
static void print_wrapped(struct output *out, const char *text, size_t column, size_t indent)
{
	for (bool first = true; *text; first = false) {
		size_t size = word_size(text);

		if (!first && column + 1 + size >= WIDTH) {
			output_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		} else if (!first) {
			output_write(out, " ", 1);
			column++;
		}
		output_write(out, text, size);
		column += size;
		text += size + (text[size] == ' ');
	}
	output_write(out, "\n", 1);
}

static void print_heading(struct output *out, const char *heading)
{
	output_write(out, "\n", 1);
	output_style(out, STYLE_BOLD);
	output_printf(out, "%s:", heading);
	output_style(out, STYLE_RESET);
	output_write(out, "\n", 1);
}

void help_print_overview(struct output *out)
{
	output_printf(
		out, "Usage: sbxctl VERB [OPTION...] [OPERAND...]\n"
		     "       sbxctl --version\n\n"
		     "Runs untrusted commands on a copy-on-write view of a project. Nothing\n"
		     "reaches the project until you apply it. To start: sbxctl run -- make test\n");
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		if (verb->heading)
			print_heading(out, verb->heading);
		output_printf(out, "  %-12s%s\n", verb->name, verb->summary);
	}
	output_printf(out, "\nFor more: sbxctl help VERB, or man sbxctl\n");
}

static void print_option(struct output *out, const struct verb_option *option)
{
	_cleanup_buffer_ struct buffer spelling = { 0 };

	buffer_append_string(&spelling, option->letter ? "  " : "      ");
	if (synopsis_append_option(&spelling, option) < 0) {
		out->error = -ENOMEM;
		return;
	}
	if (spelling.size + 2 > OPTION_HELP_COLUMN)
		output_printf(out, "%s\n%*s", spelling.data, OPTION_HELP_COLUMN, "");
	else
		output_printf(out, "%-*s", OPTION_HELP_COLUMN, spelling.data);
	print_wrapped(out, option->info.help, OPTION_HELP_COLUMN, OPTION_HELP_COLUMN);
}

static void print_options(struct output *out, const struct verb *verb, enum option_group group)
{
	static const char *const headings[OPTION_GROUP_COUNT] = {
		[OPTION_GROUP_VERB] = "Options",
		[OPTION_GROUP_POLICY] = "POLICY",
		[OPTION_GROUP_EXEC] = "EXEC",
	};
	struct verb_option option;
	bool first = true;

	for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);) {
		if (option.group != group)
			continue;
		if (first)
			print_heading(out, headings[group]);
		first = false;
		print_option(out, &option);
	}
}

static bool uses_term(const struct verb *verb, const char *term)
{
	struct verb_option option;

	for (const struct operand *operand = verb->operands; operand->name; operand++)
		if (streq(operand->name, term))
			return true;
	for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);)
		if (option.info.argument && streq(option.info.argument, term))
			return true;
	return false;
}

void help_print_verb(struct output *out, const struct verb *verb)
{
	_cleanup_buffer_ struct buffer synopsis = { 0 };
	const char *gap = "\n";

	buffer_printf(&synopsis, "Usage: sbxctl %s", verb->name);
	if (synopsis_append_arguments(&synopsis, verb) < 0) {
		out->error = -ENOMEM;
		return;
	}
	print_wrapped(out, synopsis.data, 0, USAGE_INDENT);
	output_printf(out, "\n%c%s.\n\n", verb->summary[0] - 'a' + 'A', verb->summary + 1);
	print_wrapped(out, verb->description, 0, 0);

	for (enum option_group group = 0; group < OPTION_GROUP_COUNT; group++)
		print_options(out, verb, group);
	for (size_t i = 0; i < ARRAY_SIZE(terms); i++) {
		if (uses_term(verb, terms[i].name)) {
			output_printf(out, "%s%s is %s.\n", gap, terms[i].name, terms[i].meaning);
			gap = "";
		}
	}
}
