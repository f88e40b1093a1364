/* The kinds of value, and the checks that are particular to one of them. */
#include "launcher/policy/values.h"

#include "common/glob.h"
#include "common/name.h"
#include "common/text.h"
#include "common/units.h"
#include "launcher/policy/command.h"
#include "launcher/policy/environment.h"

enum {
	PIDS_LIMIT = 4194304, /* the most that Linux can have */
	STEP_LIMIT = 256,
};

static int check_not_empty(const char *text, struct sbx_error *err)
{
	return *text ? 0 : error_set(err, -EINVAL, "the value is empty");
}

static int check_revision(const char *text, struct sbx_error *err)
{
	if (text[0] == '-' || strchr(text, '\n'))
		return error_set(err, -EINVAL, "'%s' is not a revision", text);
	return check_not_empty(text, err);
}

/* The reference goes on an engine's command line, where it must not read as an option. */
static int check_image(const char *text, struct sbx_error *err)
{
	if (strspn(text, ALPHANUMERIC) == 0 || text[strspn(text, ALPHANUMERIC "._-/:@+")])
		return error_set(err, -EINVAL, "'%s' is not an image reference, such as debian:12",
				 text);
	return 0;
}

static int check_step(const char *text, struct sbx_error *err)
{
	size_t size = strlen(text);

	if (size > STEP_LIMIT || !utf8_is_valid(text, size))
		return error_set(err, -EINVAL, "a step's id is at most %d bytes of UTF-8",
				 STEP_LIMIT);
	return check_not_empty(text, err);
}

static int check_secret(const char *text, struct sbx_error *err)
{
	if (strchr(text, '='))
		return error_set(err, -EINVAL,
				 "give NAME@HOST for your variable NAME, or a granted secret's "
				 "name, and not a value");
	return env_name_check(text, err);
}

static int parse_pids(const char *text, uint64_t *ret, struct sbx_error *err)
{
	return parse_count(text, 1, PIDS_LIMIT, ret, err);
}

static int parse_output_size(const char *text, uint64_t *ret, struct sbx_error *err)
{
	uint64_t size;

	int r = parse_size(text, &size, err);
	if (r < 0)
		return r;
	if (size > COMMAND_MAX_OUTPUT_LIMIT)
		return error_set(err, -E2BIG, "at most 1G can be captured; stream longer output");
	*ret = size;
	return 0;
}

#define NAME(more) .pattern = "^[A-Za-z0-9][A-Za-z0-9." more "-]*$", .max_length = NAME_MAX_SIZE
#define VARIABLE "[!-<>-~]+" /* printable ASCII but "=" */

/* clang-format off */
const struct value_type
	value_flag = { .form = FORM_FLAG },
	value_choice = { .form = FORM_TEXT },
	value_text = { FORM_TEXT, .check = check_not_empty },
	value_glob = { FORM_TEXT, .check = glob_check },
	value_revision = { FORM_TEXT, .check = check_revision },
	value_name = { FORM_TEXT, .check = name_check, NAME("_") },
	value_plugin = { FORM_TEXT, .check = plugin_name_check, NAME("") },
	value_profile = { FORM_NAMES, .check = name_check, NAME("_") },
	value_image = { FORM_TEXT, .check = check_image },
	value_step = { FORM_TEXT, .check = check_step },
	value_variable = { FORM_TEXT, .check = env_name_check, .pattern = "^" VARIABLE "$" },
	value_secret = { FORM_TEXT, .check = check_secret, .pattern = "^" VARIABLE "$" },
	value_size = { FORM_NUMBER, .parse = parse_size, .pattern = "^[0-9]+[KkMmGgTt]?$" },
	value_duration = { FORM_NUMBER, .parse = parse_duration,
			   .pattern = "^[0-9]+([Mm][Ss]|[SsMmHhDd])?$" },
	value_pids = { FORM_NUMBER, .parse = parse_pids, .pattern = "^[0-9]+$",
		       .maximum = PIDS_LIMIT },
	value_output_size = { FORM_NUMBER, .parse = parse_output_size },

	/* These are checked by the option's own function, which takes them apart. */
	value_host = { FORM_TEXT,
		       .pattern = "^((\\*\\.)?[A-Za-z0-9_.-]+|\\[[0-9A-Fa-f:.]+\\])(:[0-9]+)?$" },
	value_ports = { FORM_NUMBER, .pattern = "^[0-9]+(:[0-9]+)?$", .maximum = UINT16_MAX },
	value_assignment = { FORM_VARIABLES, .pattern = "^" VARIABLE "=" },
	value_reference = { FORM_TEXT, .pattern = "^" VARIABLE "(=" VARIABLE ")?$" };
/* clang-format on */

int value_check(const struct value_type *type, const char *text, struct sbx_error *err)
{
	uint64_t amount;

	if (type->parse)
		return type->parse(text, &amount, err);
	return type->check ? type->check(text, err) : 0;
}

int value_from_json(const struct value_type *type, const char *what, const json_t *json, char **ret,
		    struct sbx_error *err)
{
	json_int_t number;

	if (type->form == FORM_FLAG && !json_is_boolean(json))
		return error_set(err, -EINVAL, "expected true or false");
	if (type->form == FORM_FLAG)
		*ret = strdup(json_is_true(json) ? "true" : "false");
	else if (type->form == FORM_NUMBER && document_whole_number(json, &number))
		*ret = text_format("%" JSON_INTEGER_FORMAT, number);
	else if (json_is_string(json))
		*ret = strdup(json_string_value(json));
	else
		return error_set(err, -EINVAL, "expected %s, as a string%s", what,
				 type->form == FORM_NUMBER ? " or a whole number" : "");
	return *ret ? 0 : error_oom(err);
}
