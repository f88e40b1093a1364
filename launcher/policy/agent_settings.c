/*
 * A rule names entries of a directory, or one file. With a format, they may hold credentials and
 * are filtered; without one, they are taken as they are. Whatever no rule names stays out, and so
 * the host's login and conversations do.
 */
#include "launcher/policy/agent_settings.h"

#include <fnmatch.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/layer/table.h"
#include "launcher/host/masks.h"
#include "launcher/policy/agent.h"
#include "launcher/policy/boundary.h"
#include "launcher/policy/settings_filter.h"
#include "launcher/policy/settings_merge.h"
#include "launcher/policy/tool_format.h"

enum {
	MAX_FILES = 100000,
	MAX_GIB = 1,
	MAX_FILTERED_BYTES = 64 << 20,
	/*
	 * Symlinks down to this depth, such as skills/NAME, are the user's and are followed. Deeper
	 * ones came with somebody's package, which must not choose what enters.
	 */
	FOLLOWED_DEPTH = 1,
};

/* These names hold credentials wherever they are. */
static const char *const left_out[] = {
	".git", ".env", ".env.*", ".envrc", ".netrc", ".npmrc", ".pypirc",
};

struct collector {
	const struct policy *policy;
	struct agent_settings *out;
	struct strv masks;
	struct strv variables;
	uint64_t bytes;
};

static void collector_clear(struct collector *collector)
{
	strv_clear(&collector->masks);
	strv_clear(&collector->variables);
}

void agent_settings_clear(struct agent_settings *settings)
{
	for (size_t i = 0; i < settings->count; i++) {
		free(settings->files[i].path);
		free(settings->files[i].content);
		free(settings->files[i].notice);
	}
	free(settings->files);
	*settings = (struct agent_settings){ 0 };
}

/* @status is that of a file to copy. */
static int add_file(struct collector *collector, enum settings_file_kind kind, const char *path,
		    const char *content, const struct stat *status, struct sbx_error *err)
{
	struct agent_settings *out = collector->out;
	uint64_t version = hash_seeded(kind, content, strlen(content));

	if (status) {
		version = hash_seeded(version, &status->st_ctim, sizeof(status->st_ctim));
		collector->bytes += (uint64_t)status->st_size;
	}
	if (out->count == MAX_FILES || collector->bytes > (uint64_t)MAX_GIB << 30)
		return error_set(err, -E2BIG,
				 "there are more than %d files or %d GiB of them, at ~/%s",
				 MAX_FILES, MAX_GIB, path);
	if (array_grow(&out->files, out->count, sizeof(*out->files)) < 0)
		return error_oom(err);

	struct settings_file *file = &out->files[out->count++];
	*file = (struct settings_file){ kind, strdup(path), strdup(content), version, NULL };
	return file->path && file->content ? 0 : error_oom(err);
}

static bool is_left_out(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(left_out); i++)
		if (fnmatch(left_out[i], name, 0) == 0)
			return true;
	return false;
}

/* @globs NULL wants every name. */
static bool is_wanted(const json_t *globs, const char *name)
{
	for (size_t i = 0; i < json_array_size(globs); i++)
		if (fnmatch(json_string_value(json_array_get(globs, i)), name, 0) == 0)
			return true;
	return !globs;
}

/*
 * Fills @route, and returns 1 if it may be read. What the project could redirect is not: a symlink
 * to it leads to whatever the sandbox may see there.
 */
static int follow(struct collector *collector, const char *source, const char *path,
		  struct route *route, struct sbx_error *err)
{
	const char *base = collector->policy->base;

	int r = route_trace(source, route, err);
	if (r < 0)
		return r == -ELOOP ? 0 : r;
	if (!base || !route_is_exposed_to(route, base))
		return 1;
	return add_file(collector, SETTINGS_SYMLINK, path, route->end, NULL, err);
}

static int add_entry(struct collector *collector, const char *source, const char *path,
		     unsigned depth, struct sbx_error *err);
static int add_filtered(struct collector *collector, const json_t *rule, const char *source,
			const char *path, struct sbx_error *err);

/* @rule is NULL below the directory that it names. */
static int add_directory(struct collector *collector, const char *source, const char *path,
			 const json_t *rule, unsigned depth, struct sbx_error *err)
{
	const json_t *globs = json_object_get(rule, "copy");
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_free_ char *itself = path_join(source, ".");

	int r = itself ? list_names_at(AT_FDCWD, itself, &names) : -ENOMEM;
	if (r < 0)
		return r == -ENOENT || r == -ENOTDIR
			       ? 0
			       : error_errno(err, r, "cannot list '%s'", source);

	STRV_FOREACH(name, &names) {
		if (is_left_out(name) || !is_wanted(globs, name))
			continue;

		_cleanup_free_ char *from = path_join(source, name), *to = path_join(path, name);
		if (!from || !to)
			return error_oom(err);
		r = json_object_get(rule, "format") ? add_filtered(collector, rule, from, to, err)
						    : add_entry(collector, from, to, depth, err);
		if (r < 0)
			return r;
	}
	return 0;
}

static int add_entry(struct collector *collector, const char *source, const char *path,
		     unsigned depth, struct sbx_error *err)
{
	_cleanup_route_ struct route route = { 0 };
	_cleanup_free_ char *target = NULL;
	struct stat status;

	if (depth <= FOLLOWED_DEPTH) {
		int r = follow(collector, source, path, &route, err);
		if (r <= 0)
			return r;
		source = route.end;
	}
	if (masks_cover(&collector->masks, source))
		return 0;

	int r = lstat(source, &status) < 0 ? negative_errno() : 0;
	if (r == 0 && S_ISLNK(status.st_mode))
		r = read_link_at(AT_FDCWD, source, &target);
	if (r < 0)
		return r == -ENOENT ? 0 : error_errno(err, r, "cannot look at '%s'", source);

	if (target)
		return add_file(collector, SETTINGS_SYMLINK, path, target, NULL, err);
	if (S_ISDIR(status.st_mode))
		return add_directory(collector, source, path, NULL, depth + 1, err);
	return S_ISREG(status.st_mode)
		       ? add_file(collector, SETTINGS_COPY, path, source, &status, err)
		       : 0;
}

/* Reads the host's file into @settings. Returns 0 if a symlink stands in for it, and else 1. */
static int read_settings(struct collector *collector, const json_t *rule, const char *source,
			 const char *path, json_t *settings, struct sbx_error *err)
{
	_cleanup_route_ struct route route = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };
	struct stat status;

	int r = stat(source, &status) < 0 ? negative_errno() : 0;
	if (r == -ENOENT || r == -ENOTDIR || (r == 0 && !S_ISREG(status.st_mode)))
		return 1;
	r = follow(collector, source, path, &route, err);
	if (r <= 0)
		return r;
	/* A masked file enters only through a rule that takes its secrets out. */
	if (masks_cover(&collector->masks, route.end) && !json_object_get(rule, "keep") &&
	    !json_object_get(rule, "secret"))
		return 1;

	r = read_file_at(AT_FDCWD, route.end, MAX_FILTERED_BYTES, &text);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", source);
	if (text.size > 0)
		r = tool_format_find(agent_text(rule, "format"))
			    ->read(text.data, text.size, settings, err);
	return r < 0 ? error_prefix(err, r, "%s", source) : 1;
}

static int set_notice(struct settings_file *file, const char *source, const struct strv *removed,
		      struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer keys = { 0 };

	STRV_FOREACH(key, removed)
		buffer_printf(&keys, "%s%s", keys.size > 0 ? ", " : "", key);
	file->notice = keys.failed ? NULL
				   : text_format("left what may be credentials out of %s: %s; to "
						 "pass one, refer to a variable there, and add "
						 "--secret NAME@HOST or --pass-env NAME",
						 source, keys.data);
	return file->notice ? 0 : error_oom(err);
}

/* @source is NULL if the rule names no file of the host's. */
static int add_filtered(struct collector *collector, const json_t *rule, const char *source,
			const char *path, struct sbx_error *err)
{
	const struct strv *variables = &collector->variables;
	const json_t *with_key =
		strv_env_get(variables, "KEY") ? json_object_get(rule, "with_key") : NULL;
	const json_t *as_root =
		provider_remaps_root(collector->policy) ? json_object_get(rule, "as_root") : NULL;
	_cleanup_json_ json_t *settings = json_object();
	_cleanup_strv_ struct strv removed = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	if (!settings)
		return error_oom(err);
	int r = source ? read_settings(collector, rule, source, path, settings, err) : 1;
	if (r <= 0)
		return r;

	if (settings_filter(rule, policy_workspace_path(collector->policy), settings, &removed) ||
	    settings_merge(settings, json_object_get(rule, "defaults"), false, variables) ||
	    settings_merge(settings, as_root, false, variables) ||
	    settings_merge(settings, with_key, true, variables))
		return error_oom(err);
	if (json_object_size(settings) == 0)
		return 0;

	tool_format_find(agent_text(rule, "format"))->write(settings, &text);
	if (text.failed)
		return error_oom(err);
	r = add_file(collector, SETTINGS_TEXT, path, text.data, NULL, err);
	if (r < 0 || removed.count == 0)
		return r;
	return set_notice(&collector->out->files[collector->out->count - 1], source, &removed, err);
}

static int follow_rule(struct collector *collector, const json_t *rule, struct sbx_error *err)
{
	const char *to = agent_text(rule, "to");
	_cleanup_free_ char *source = NULL;

	int r = tool_settings_find(json_object_get(rule, "from"), &source, err);
	if (r < 0)
		return r;
	if (!json_object_get(rule, "copy"))
		return add_filtered(collector, rule, source, to, err);
	return source ? add_directory(collector, source, to, rule, 0, err) : 0;
}

int agent_settings_collect(const struct policy *policy, const char *state_dir,
			   const char *placeholder, struct agent_settings *out,
			   struct sbx_error *err)
{
	_cleanup_(collector_clear) struct collector collector = { policy, .out = out };
	const json_t *rules = json_object_get(policy->agent, "settings");

	strv_env_set(&collector.variables, "WORKSPACE", policy_workspace_path(policy));
	if (placeholder)
		strv_env_set(&collector.variables, "KEY", placeholder);

	int r = collector.variables.failed ? error_oom(err)
					   : masks_collect(state_dir, &collector.masks, err);
	for (size_t i = 0; r >= 0 && i < json_array_size(rules); i++)
		r = follow_rule(&collector, json_array_get(rules, i), err);
	if (r >= 0 || r == -ENOMEM)
		return r;
	/* As for a bad config, -ENOEXEC tells a server that the request is not at fault. */
	return error_prefix(err, -ENOEXEC, "cannot show your settings for %s; mend this",
			    agent_text(policy->agent, "name"));
}
