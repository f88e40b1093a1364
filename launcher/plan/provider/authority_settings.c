#include "launcher/plan/provider/authority_settings.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "launcher/host/git/settings.h"
#include "launcher/host/path.h"
#include "launcher/policy/tool_format.h"

enum {
	SETTINGS_SIZE_MAX = 1 << 20,
};

/* Of two rows for one variable, the later wins. */
static const struct authority_setting {
	const char *variable;
	const char *moved, *in_home; /* as tool_settings_find() takes them */
	const char *format, *section, *key;
} rows[] = {
	{ "npm_config_cafile", "$NPM_CONFIG_USERCONFIG", "~/.npmrc", "lines", NULL, "cafile" },
	{ "PIP_CERT", "$PIP_CONFIG_FILE", "~/.pip/pip.conf", "ini", "global", "cert" },
	{ "PIP_CERT", "$XDG_CONFIG_HOME/pip/pip.conf", "~/.config/pip/pip.conf", "ini", "global",
	  "cert" },
	{ "CARGO_HTTP_CAINFO", "$CARGO_HOME/config.toml", "~/.cargo/config.toml", "toml", "http",
	  "cainfo" },
};

/* A relative path would count from wherever the tool runs. */
static void add_path(struct strv *out, const char *variable, const char *value)
{
	_cleanup_free_ char *path = NULL;

	if (!value || (*value != '/' && !text_after(value, "~/")))
		return;
	out->failed |= host_path_absolute(value, &path, NULL) == -ENOMEM;
	if (path)
		strv_env_set(out, variable, path);
}

static void read_row(const struct authority_setting *row, struct strv *out)
{
	_cleanup_json_ json_t *paths = json_pack("[s,s]", row->moved, row->in_home);
	_cleanup_json_ json_t *settings = json_object();
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_free_ char *file = NULL;
	struct stat status;

	int r = paths && settings ? tool_settings_find(paths, &file, NULL) : -ENOMEM;
	if (r >= 0 && file && stat(file, &status) == 0 && S_ISREG(status.st_mode))
		r = read_file_at(AT_FDCWD, file, SETTINGS_SIZE_MAX, &text);
	if (r >= 0 && text.size > 0)
		r = tool_format_find(row->format)->read(text.data, text.size, settings, NULL);
	out->failed |= r == -ENOMEM;
	if (r < 0)
		return;

	const json_t *section = row->section ? json_object_get(settings, row->section) : settings;
	add_path(out, row->variable, json_string_value(json_object_get(section, row->key)));
}

void authority_settings_read(struct strv *out)
{
	_cleanup_settings_ struct settings git = { 0 };

	out->failed |= settings_load(NULL, SETTINGS_SYSTEM | SETTINGS_USER, &git, NULL) == -ENOMEM;
	add_path(out, "GIT_SSL_CAINFO", settings_get(&git, "http.sslcainfo"));
	add_path(out, "GIT_SSL_CAPATH", settings_get(&git, "http.sslcapath"));
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		read_row(&rows[i], out);
}
