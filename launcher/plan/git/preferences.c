/*
 * The private home has no ~/.gitconfig, so the user's preferences come in as git's system config.
 * That is the weakest level: a repository's config and `git config --global` inside still win.
 */
#include "common/text.h"
#include "fs/git/credentials.h"
#include "launcher/plan/git/git_mounts.h"

/* None names a program, a file or a key, and none is a secret. */
static const char *const preferences[] = {
	"user.name",
	"user.email",
	"author.name",
	"author.email",
	"committer.name",
	"committer.email",
	"core.abbrev",
	"core.autocrlf",
	"core.commentChar",
	"core.eol",
	"core.fileMode",
	"core.ignoreCase",
	"core.precomposeUnicode",
	"core.quotePath",
	"core.safecrlf",
	"core.sparseCheckout",
	"core.sparseCheckoutCone",
	"core.symlinks",
	"core.whitespace",
	"diff.algorithm",
	"diff.ignoreSubmodules",
	"diff.renames",
	"i18n.commitEncoding",
	"init.defaultBranch",
	"merge.conflictStyle",
	"merge.ff",
	"pull.ff",
	"pull.rebase",
	"rebase.autoSquash",
	"rebase.autoStash",
	"status.showUntrackedFiles",
	"branch.*.merge",
	"branch.*.remote",
	"remote.*.fetch",
	"remote.*.url",
	"submodule.*.active",
	"submodule.*.ignore",
	"submodule.*.url",
};

/* Settings that name a file of rules. Its text comes along. */
static const struct {
	const char *key;
	const char *default_name;
	const char *inside;
} rule_files[] = {
	{ "core.excludesFile", "ignore", GIT_INSIDE "/ignore" },
	{ "core.attributesFile", "attributes", GIT_INSIDE "/attributes" },
};

/* Commands do not get these variables. Each becomes a setting that likewise outranks user.*. */
static const struct {
	const char *variable;
	const char *section;
	const char *name;
} identity_variables[] = {
	{ "GIT_AUTHOR_NAME", "author", "name" },
	{ "GIT_AUTHOR_EMAIL", "author", "email" },
	{ "GIT_COMMITTER_NAME", "committer", "name" },
	{ "GIT_COMMITTER_EMAIL", "committer", "email" },
};

static bool is_preference(const struct config_entry *entry)
{
	for (size_t i = 0; i < ARRAY_SIZE(preferences); i++)
		if (config_entry_is(entry, preferences[i]))
			return true;
	return false;
}

int preferences_write(const struct settings *settings, struct buffer *out)
{
	_cleanup_(config_writer_clear) struct config_writer writer = { 0 };

	for (size_t i = 0; i < settings->count; i++)
		if (is_preference(&settings->entries[i]))
			config_write(&writer, &settings->entries[i]);
	if (writer.text.failed)
		return -ENOMEM;
	return credentials_strip(writer.text.data, writer.text.size, out);
}

static int write_identity(struct buffer *out)
{
	_cleanup_(config_writer_clear) struct config_writer writer = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(identity_variables); i++) {
		const char *value = getenv(identity_variables[i].variable);

		if (value && *value)
			config_write_value(&writer, identity_variables[i].section,
					   identity_variables[i].name, value);
	}
	if (writer.text.failed)
		return -ENOMEM;
	return writer.text.size > 0 ? buffer_append(out, writer.text.data, writer.text.size) : 0;
}

static int plan_rule_files(const struct settings *settings, struct mount_list *mounts,
			   struct buffer *config, struct sbx_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(rule_files); i++) {
		_cleanup_buffer_ struct buffer text = { 0 };

		int r = settings_read_file(settings, rule_files[i].key, rule_files[i].default_name,
					   &text, err);
		if (r < 0)
			return r;
		if (text.size == 0)
			continue;
		mount_list_add(mounts, MOUNT_TEXT, text.data, rule_files[i].inside);
		buffer_printf(config, "[core]\n\t%s = %s\n", text_after(rule_files[i].key, "core."),
			      rule_files[i].inside);
	}
	return 0;
}

int preferences_plan(const struct repository *repository, struct mount_list *mounts,
		     struct strv *env, struct sbx_error *err)
{
	_cleanup_settings_ struct settings settings = { 0 };
	_cleanup_buffer_ struct buffer config = { 0 };

	int r = settings_load(repository, SETTINGS_USER, &settings, err);
	if (r < 0)
		return r;

	buffer_append_string(&config, "[include]\n\tpath = /etc/gitconfig\n");
	size_t empty_size = config.size;

	/* Only root sees files of other owners. Before 2.38, git takes this from no variable. */
	if (geteuid() == 0)
		buffer_append_string(&config, "[safe]\n\tdirectory = *\n");
	r = plan_rule_files(&settings, mounts, &config, err);
	if (r < 0)
		return r;
	if (preferences_write(&settings, &config) < 0 || write_identity(&config) < 0 ||
	    config.failed)
		return error_oom(err);
	if (config.size == empty_size)
		return 0;

	if (mount_list_add(mounts, MOUNT_TEXT, config.data, GIT_INSIDE "/config") < 0 ||
	    strv_env_set(env, "GIT_CONFIG_SYSTEM", GIT_INSIDE "/config") < 0)
		return error_oom(err);
	return 0;
}
