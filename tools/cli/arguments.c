/*
 * The parser. Options may stand before or after operands, as `--name value` or `--name=value`, and
 * are never abbreviated: an abbreviation that works today would break with the next new option.
 * Short ones may share a word, as in `-wM`, and the last of those may have its value there: `-wU0`.
 */
#include "tools/cli/arguments.h"

#include "common/text.h"
#include "common/units.h"

struct parser {
	const struct verb *verb;
	char *const *words;	   /* those that are left */
	struct strv exec_settings; /* names and values in turn, until the command is known */
	struct arguments *out;
};

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1] != '\0';
}

static bool find_option(const struct verb *verb, const char *spelling, struct verb_option *ret)
{
	const char *name = text_after(spelling, "--");

	for (size_t cursor = 0; verb_next_option(verb, &cursor, ret);) {
		if (name ? streq(name, ret->info.name) : spelling[1] == ret->letter && !spelling[2])
			return true;
	}
	return false;
}

static int refuse_unknown(const struct verb *verb, const char *spelling, struct sbx_error *err)
{
	static const struct verb creation = { .flags = TAKES(NAME) | TAKES(TTL),
					      .scopes = SBX_OPTION_POLICY };
	_cleanup_strv_ struct strv known = { 0 };
	struct verb_option option;

	if (verb->scopes == SBX_OPTION_COMMAND && find_option(&creation, spelling, &option))
		return error_set(err, -EINVAL,
				 "%s is set when a sandbox is made; give it to create, run or fork",
				 spelling);

	for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);)
		strv_addf(&known, "--%s", option.info.name);

	const char *nearest = text_nearest(spelling, strv_items(&known));
	if (!nearest && verb->operand_starts_command)
		return error_set(err, -EINVAL, "%s has no option '%s'; put the %s's own after --",
				 verb->name, spelling, verb->name);
	if (nearest)
		return error_set(err, -EINVAL, "%s has no option '%s'; did you mean '%s'?",
				 verb->name, spelling, nearest);
	return error_set(err, -EINVAL, "%s has no option '%s'; see 'sbxctl help %s'", verb->name,
			 spelling, verb->name);
}

bool is_choice(const char *value, const char *alternatives)
{
	for (const char *at = alternatives; *at; at += *at == '|') {
		size_t size = strcspn(at, "|");

		if (strlen(value) == size && strncmp(value, at, size) == 0)
			return true;
		at += size;
	}
	return false;
}

/* Checks @value if @placeholder says that it is a checkpoint. */
static int check_checkpoint(const char *placeholder, const char *value, struct sbx_error *err)
{
	uint64_t number;

	if (!streq(placeholder, "CHECKPOINT") ||
	    parse_count(value, 0, INT64_MAX, &number, NULL) >= 0)
		return 0;
	return error_set(err, -EINVAL,
			 "'%s' is not the number of a checkpoint; see 'sbxctl history ID'", value);
}

int64_t checkpoint_number(const char *argument)
{
	uint64_t number;

	if (!argument || parse_count(argument, 0, INT64_MAX, &number, NULL) < 0)
		return SBX_NO_CHECKPOINT;
	return (int64_t)number;
}

static int set_flag(struct arguments *out, const struct verb_option *option, const char *value,
		    struct sbx_error *err)
{
	const char *name = option->info.name;
	const char *argument = option->choices ? option->choices : option->info.argument;
	uint64_t duration = 0, lines;

	if (!value) {
		out->flags[option->flag] = "";
		return 0;
	}
	if (!*value)
		return error_set(err, -EINVAL, "--%s needs a value (%s)", name, argument);
	if (strchr(argument, '|') && !is_choice(value, argument))
		return error_set(err, -EINVAL, "--%s takes %s, not '%s'", name, argument, value);
	if (streq(argument, "DUR") && sbx_parse_duration(value, &duration, err) < 0)
		return error_prefix(err, -EINVAL, "--%s", name);
	if (streq(argument, "LINES") && parse_count(value, 0, INT32_MAX, &lines, NULL) < 0)
		return error_set(err, -EINVAL, "--%s takes a number of lines, not '%s'", name,
				 value);
	if (option->flag == FLAG_TTL && duration == 0)
		return error_set(err, -EINVAL,
				 "--ttl must be more than 0; without it nothing expires");
	if (option->flag == FLAG_TEMPLATE && strv_add_unique(&out->templates, value) < 0)
		return error_oom(err);
	out->flags[option->flag] = value;
	return check_checkpoint(argument, value, err);
}

static int set_option(struct parser *parser, const struct verb_option *option, const char *value,
		      struct sbx_error *err)
{
	const char *name = option->info.name;

	if (option->group == OPTION_GROUP_VERB)
		return set_flag(parser->out, option, value, err);
	if (strv_add_unique(&parser->out->given, name) < 0)
		return error_oom(err);
	if (option->group == OPTION_GROUP_POLICY)
		return sbx_options_set(parser->out->options, name, value, err);
	if (strv_add_all(&parser->exec_settings, name, value ? value : "") < 0)
		return error_oom(err);
	return 0;
}

/* @value is from the option's own word, or NULL. The next word supplies one that is needed. */
static int take_option(struct parser *parser, const struct verb_option *option,
		       const char *spelling, const char *value, struct sbx_error *err)
{
	if (!option->info.argument && !option->choices && value)
		return error_set(err, -EINVAL, "%s takes no value", spelling);
	if (option->info.argument && !value) {
		/* With its value forgotten, `--name --discard` must not swallow the next option. */
		if (!*parser->words || text_after(*parser->words, "--"))
			return error_set(err, -EINVAL, "%s needs a value (%s)", spelling,
					 option->info.argument);
		value = *parser->words++;
	}
	return set_option(parser, option, value, err);
}

static int parse_short_options(struct parser *parser, const char *word, struct sbx_error *err)
{
	for (const char *letter = word + 1;; letter++) {
		const char spelling[] = { '-', *letter, '\0' }, *rest = letter + 1;
		struct verb_option option;

		/* Name the whole word, which may be a long option that lacks a dash. */
		if (!find_option(parser->verb, spelling, &option))
			return refuse_unknown(parser->verb, word, err);
		if (!*rest)
			return take_option(parser, &option, spelling, NULL, err);
		if (option.info.argument || *rest == '=')
			return take_option(parser, &option, spelling, rest + (*rest == '='), err);

		int r = set_option(parser, &option, NULL, err);
		if (r < 0)
			return r;
	}
}

static int parse_long_option(struct parser *parser, const char *word, struct sbx_error *err)
{
	struct verb_option option;
	size_t size = strcspn(word, "=");

	_cleanup_free_ char *spelling = strndup(word, size);
	if (!spelling)
		return error_oom(err);
	if (!find_option(parser->verb, spelling, &option))
		return refuse_unknown(parser->verb, spelling, err);
	return take_option(parser, &option, spelling, word[size] ? word + size + 1 : NULL, err);
}

static size_t operand_count(const struct verb *verb)
{
	size_t count = 0;

	while (verb->operands[count].name)
		count++;
	return count;
}

static int check_operands(const struct verb *verb, const struct strv *operands,
			  struct sbx_error *err)
{
	size_t count = operand_count(verb);

	if (operands->count < count && !verb->operands[operands->count].optional)
		return error_set(err, -EINVAL, "%s needs its %s; see 'sbxctl help %s'", verb->name,
				 verb->operands[operands->count].name, verb->name);
	if (operands->count > count && !(count > 0 && verb->operands[count - 1].repeats))
		return error_set(err, -EINVAL, "%s does not expect '%s'; see 'sbxctl help %s'",
				 verb->name, operands->items[count], verb->name);
	for (size_t i = 0; i < count && i < operands->count; i++)
		if (check_checkpoint(verb->operands[i].name, operands->items[i], err) < 0)
			return -EINVAL;
	return 0;
}

/* In a verb that takes both, one flag means nothing without the other. */
static const struct dependent_flag {
	enum flag_id flag;
	enum flag_id needs;
	const char *purpose;
} dependent_flags[] = {
	{ FLAG_TTL, FLAG_KEEP, "a sandbox that stays" },
	{ FLAG_HERE, FLAG_ALL, "removing every sandbox of this project" },
	{ FLAG_FORCE, FLAG_ALL, "removing every sandbox" },
	{ FLAG_NO_IGNORED, FLAG_APPLY, "a run that applies" },
	{ FLAG_IGNORED, FLAG_PATCH, "a patch, since --apply takes ignored files anyway" },
};

static int check_flags(const struct verb *verb, const char *const *flags, struct sbx_error *err)
{
	const char *first = NULL;

	for (enum flag_id flag = 0; flag < FLAG_COUNT; flag++) {
		if (!flags[flag] || !(verb->exclusive & FLAG_BIT(flag)))
			continue;
		if (first)
			return error_set(err, -EINVAL, "--%s and --%s exclude each other; give one",
					 first, flag_name(flag));
		first = flag_name(flag);
	}
	for (size_t i = 0; i < ARRAY_SIZE(dependent_flags); i++) {
		const struct dependent_flag *row = &dependent_flags[i];

		if ((verb->flags & FLAG_BIT(row->needs)) && flags[row->flag] && !flags[row->needs])
			return error_set(err, -EINVAL, "--%s is for %s; add --%s",
					 flag_name(row->flag), row->purpose, flag_name(row->needs));
	}
	if (flags[FLAG_RELATIVE] && flags[FLAG_JSON])
		return error_set(err, -EINVAL,
				 "paths in JSON count from the root; leave out --relative");
	return 0;
}

/* Without "--", `run pytest -q` could mean either program's -q. */
static int check_command_without_dashes(char *const *words, struct sbx_error *err)
{
	for (char *const *word = words; *word; word++)
		if (is_option(*word))
			return error_set(
				err, -EINVAL,
				"cannot tell whether '%s' starts the command; put the options "
				"first, then '--', then the command",
				words[0]);
	return 0;
}

static int make_command(struct parser *parser, struct sbx_error *err)
{
	const struct strv *settings = &parser->exec_settings;
	_cleanup_strv_ struct strv argv = { 0 };

	if (parser->verb->operand_starts_command)
		strv_add(&argv, parser->out->operands.items[0]);
	if (strv_extend(&argv, (const char *const *)parser->words) < 0)
		return error_oom(err);
	if (argv.count == 0)
		return error_set(err, -EINVAL,
				 "%s needs a command after '--'; see 'sbxctl help %s'",
				 parser->verb->name, parser->verb->name);

	int r = sbx_command_new(strv_items(&argv), &parser->out->command, err);
	for (size_t i = 0; r >= 0 && i < settings->count; i += 2)
		r = sbx_command_set(parser->out->command, settings->items[i],
				    settings->items[i + 1], err);
	return r;
}

/* Reads options and operands, up to "--" or the start of a command. */
static int parse_options_and_operands(struct parser *parser, struct sbx_error *err)
{
	const struct verb *verb = parser->verb;
	struct arguments *out = parser->out;

	while (*parser->words && !out->flags[FLAG_HELP]) {
		const char *word = *parser->words;

		if (!is_option(word) && verb->takes_command &&
		    out->operands.count == operand_count(verb))
			return check_command_without_dashes(parser->words, err);

		parser->words++;
		if (streq(word, "--"))
			break;
		if (is_option(word)) {
			int r = word[1] == '-' ? parse_long_option(parser, word, err)
					       : parse_short_options(parser, word, err);
			if (r < 0)
				return r;
		} else if (strv_add(&out->operands, word) < 0) {
			return error_oom(err);
		}
	}
	return 0;
}

static int parse(struct parser *parser, struct sbx_error *err)
{
	const struct verb *verb = parser->verb;
	struct arguments *out = parser->out;
	int r = 0;

	if (verb->scopes & SBX_OPTION_POLICY)
		r = sbx_options_new(&out->options, err);
	if (r >= 0)
		r = parse_options_and_operands(parser, err);
	if (r < 0 || out->flags[FLAG_HELP])
		return r;

	if (!verb->takes_command &&
	    strv_extend(&out->operands, (const char *const *)parser->words) < 0)
		return error_oom(err);
	if (!out->flags[FLAG_ALL])
		r = check_operands(verb, &out->operands, err);
	else if (out->operands.count > 0)
		r = error_set(err, -EINVAL, "give either --all or '%s'", out->operands.items[0]);
	if (r >= 0)
		r = check_flags(verb, out->flags, err);
	if (r < 0)
		return r;
	return verb->takes_command ? make_command(parser, err) : 0;
}

int arguments_parse(const struct verb *verb, char *const *words, struct arguments *out,
		    struct sbx_error *err)
{
	struct parser parser = { .verb = verb, .words = words, .out = out };
	int r = parse(&parser, err);

	strv_clear(&parser.exec_settings);
	return r;
}

void arguments_clear(struct arguments *arguments)
{
	strv_clear(&arguments->templates);
	strv_clear(&arguments->operands);
	strv_clear(&arguments->given);
	sbx_options_free(arguments->options);
	sbx_command_free(arguments->command);
	*arguments = (struct arguments){ 0 };
}
