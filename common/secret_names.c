/* The names of the files in which projects and package managers keep credentials. */
#include "common/secret_names.h"

#include "common/path.h"
#include "common/text.h"

static const char *const whole_names[] = { ".env", ".envrc", ".netrc", ".pypirc", NULL };
static const char *const settings_names[] = {
	".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pip.conf", "uv.toml", NULL,
};
/* A .env.* with one of these between its dots is meant to be copied and filled in. */
static const char *const template_words[] = {
	"example", "examples", "sample", "template", "tmpl", "tpl", "dist",
};

static bool is_template(const char *name)
{
	for (const char *dot = name; (dot = strchr(dot + 1, '.'));)
		for (size_t i = 0; i < ARRAY_SIZE(template_words); i++) {
			const char *rest = text_after(dot + 1, template_words[i]);

			if (rest && (!*rest || *rest == '.'))
				return true;
		}
	return false;
}

static enum secret_file kind_by_name(const char *path)
{
	const char *name = path_basename(path);
	size_t depth = (size_t)(name - path), cargo = strlen(".cargo/");

	if (depth >= cargo && text_after(name - cargo, ".cargo/") &&
	    (depth == cargo || path[depth - cargo - 1] == '/')) {
		if (streq(name, "config") || streq(name, "config.toml"))
			return SECRET_FILE_SETTINGS;
		if (streq(name, "credentials") || streq(name, "credentials.toml"))
			return SECRET_FILE_WHOLE;
	}
	if (text_index(name, settings_names) >= 0)
		return SECRET_FILE_SETTINGS;
	if (name[0] == '.' && (text_index(name, whole_names) >= 0 ||
			       (text_after(name, ".env.") && !is_template(name))))
		return SECRET_FILE_WHOLE;
	return SECRET_FILE_NONE;
}

enum secret_file secret_file_kind(const char *path)
{
	enum secret_file kind = kind_by_name(path);

	if (kind == SECRET_FILE_NONE || text_after(path, "node_modules/") ||
	    strstr(path, "/node_modules/"))
		return SECRET_FILE_NONE;
	return kind;
}
