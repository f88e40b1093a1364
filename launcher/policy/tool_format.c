/* The table of formats, and finding a tool's file. The readers are in files of their own. */
#include "launcher/policy/tool_format.h"

#include <dlfcn.h>

#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/path.h"

/* Refuses a NUL, and moves *@text past a byte order mark. */
static int check_text(const char **text, size_t size, struct sbx_error *err)
{
	if (memchr(*text, '\0', size))
		return error_set(err, -EINVAL, "it holds zero bytes; save it as UTF-8");
	*text += utf8_mark_size(*text, size);
	return 0;
}

static int ini_read_checked(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	int r = check_text(&text, size, err);

	return r < 0 ? r : ini_read(text, out, err);
}

static int lines_read_checked(const char *text, size_t size, json_t *out, struct sbx_error *err)
{
	int r = check_text(&text, size, err);

	return r < 0 ? r : lines_read(text, out, err);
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
	{ "ini", ini_read_checked, ini_write },
	{ "json", json_read_checked, json_write },
	{ "lines", lines_read_checked, lines_write },
	{ "toml", toml_read_checked, toml_write },
	{ "xml", xml_read, xml_write },
	{ "yaml", yaml_read, yaml_write },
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
