/* The table of formats, the two that are lines of keys and values, and the way to the module. */
#include "launcher/policy/tool_format.h"

#include <dlfcn.h>

#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/path.h"

#define BLANKS " \t"

/* Skips the byte order mark. */
static int check_text(const char **text, size_t size, struct sbx_error *err)
{
	if (memchr(*text, '\0', size))
		return error_set(err, -EINVAL, "it holds zero bytes; save it as UTF-8");
	*text += utf8_mark_size(*text, size);
	return 0;
}

static int copy_text(const char *text, size_t size, char **ret, struct sbx_error *err)
{
	int r = check_text(&text, size, err);

	if (r < 0)
		return r;
	return (*ret = strdup(text)) ? 0 : error_oom(err);
}

static char *trim(char *text)
{
	size_t size = strlen(text);

	while (size > 0 && strchr(BLANKS, text[size - 1]))
		text[--size] = '\0';
	return text + strspn(text, BLANKS);
}

/* What is between quotes, or else before a comment. */
static char *unquote(char *text)
{
	text = trim(text);

	char *end = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
	if (end) {
		*end = '\0';
		return text + 1;
	}
	for (char *at = text; *at; at++)
		if (strchr(";#", *at) && (at == text || strchr(BLANKS, at[-1])))
			*at = '\0';
	return trim(text);
}

/* KEY=VALUE, as in .npmrc and Go's env file. npm gives no meaning to what follows a [section]. */
static int lines_read(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	_cleanup_free_ char *copy = NULL;

	int r = copy_text(text, size, &copy, err);
	if (r < 0)
		return r;
	for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
		char *value = trim(line), *key = strsep(&value, "=");

		if (*key == '[' && !value)
			break;
		if (value && !strchr(";#", *key) &&
		    json_object_set_new_nocheck(out, unquote(key), json_text(unquote(value))) < 0)
			return error_oom(err);
	}
	return 0;
}

static void lines_write(json_t *settings, struct buffer *out)
{
	const char *key;
	json_t *value;

	json_object_foreach(settings, key, value)
		buffer_printf(out, "%s=%s\n", key, json_string_value(value));
}

struct ini_position {
	json_t *section;
	json_t *value; /* the last one, which a line that is indented further continues */
	size_t indent;
};

static int ini_read_line(char *line, struct ini_position *at, json_t *out)
{
	size_t indent = strspn(line, BLANKS);

	line = trim(line);
	if (!*line || strchr(";#", *line))
		return 0;
	if (at->value && indent > at->indent) {
		_cleanup_free_ char *both =
			text_format("%s %s", json_string_value(at->value), line);

		return both ? json_string_set_nocheck(at->value, both) : -1;
	}

	at->indent = indent;
	at->value = NULL;
	if (*line == '[') {
		line[strcspn(line, "]")] = '\0';
		at->section = json_object();
		return json_object_set_new_nocheck(out, line + 1, at->section);
	}

	char *key = trim(strsep(&line, "=:"));
	if (!line || !at->section)
		return 0;
	for (char *letter = key; *letter; letter++)
		*letter = ascii_lower(*letter);
	at->value = json_text(trim(line));
	return json_object_set_new_nocheck(at->section, key, at->value);
}

/* As Python's configparser has it, for pip. */
static int ini_read(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	struct ini_position at = { 0 };
	_cleanup_free_ char *copy = NULL;

	int r = copy_text(text, size, &copy, err);
	if (r < 0)
		return r;
	for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));)
		if (ini_read_line(line, &at, out) < 0)
			return error_oom(err);
	return 0;
}

static void ini_write(json_t *settings, struct buffer *out)
{
	const char *name;
	json_t *section;

	json_object_foreach(settings, name, section) {
		buffer_printf(out, "[%s]\n", name);
		lines_write(section, out);
	}
}

static int toml_read_checked(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	int r = check_text(&text, size, err);

	return r < 0 ? r : toml_read(text, out, err);
}

static int json_read_checked(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	int r = check_text(&text, size, err);

	return r < 0 ? r : lenient_json_read(text, out, err);
}

static void json_write(json_t *settings, struct buffer *out)
{
	_cleanup_free_ char *text = json_dumps(settings, JSON_INDENT(2));

	if (text)
		buffer_printf(out, "%s\n", text);
	else
		out->failed = true;
}

/* The module keeps Expat and LibYAML out of every run that does not need them. */
static int read_in_module(const char *function, const char *text, size_t size, json_t *out,
			  struct sbx_error *err)
{
	_cleanup_free_ char *path = NULL;

	int r = find_helper("sbx-formats.so", &path, err);
	if (r < 0)
		return r;

	void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	if (!handle)
		return error_set(err, -ENOEXEC, "cannot load its reader: %s; reinstall sbx",
				 dlerror());

	tool_format_reader *reader = dlsym(handle, function);
	dlclose(handle);
	return reader ? reader(text, size, out, err)
		      : error_set(err, -ENOEXEC, "'%s' is not ours; reinstall sbx", path);
}

static int yaml_read(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	return read_in_module("formats_read_yaml", text, size, out, err);
}

/* JSON is YAML. */
static void yaml_write(json_t *settings, struct buffer *out)
{
	json_append_line(out, settings, NULL);
}

static int xml_read(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	return read_in_module("formats_read_xml", text, size, out, err);
}

static void xml_write(json_t *content, struct buffer *out)
{
	const char *name;
	json_t *elements;

	for (const char *at = json_string_value(content); at && *at; at++)
		if (strchr("<>&", *at))
			buffer_printf(out, "&#%d;", *at);
		else
			buffer_append(out, at, 1);

	json_object_foreach(content, name, elements)
		for (size_t i = 0; i < json_array_size(elements); i++) {
			buffer_printf(out, "<%s>", name);
			xml_write(json_array_get(elements, i), out);
			buffer_printf(out, "</%s>\n", name);
		}
}

static const struct tool_format formats[] = {
	{ "ini", ini_read, ini_write },	      { "json", json_read_checked, json_write },
	{ "lines", lines_read, lines_write }, { "toml", toml_read_checked, toml_write },
	{ "xml", xml_read, xml_write },	      { "yaml", yaml_read, yaml_write },
};

const struct tool_format *tool_format_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (streq(formats[i].name, name))
			return &formats[i];
	return NULL;
}

int tool_settings_find(const json_t *paths, char **ret, struct sbx_error *err)
{
	for (size_t i = 0; i < json_array_size(paths); i++) {
		const char *path = json_string_value(json_array_get(paths, i));
		size_t size = strcspn(path, "/");

		if (*path != '$')
			return host_path_absolute(path, ret, err);

		_cleanup_free_ char *name = strndup(path + 1, size - 1);
		if (!name)
			return error_oom(err);
		const char *value = getenv(name);
		if (!value || !*value)
			continue;

		_cleanup_free_ char *joined = text_format("%s%s", value, path + size);
		return joined ? host_path_absolute(joined, ret, err) : error_oom(err);
	}
	return 0;
}
