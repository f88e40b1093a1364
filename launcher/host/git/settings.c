/* Which files make up the user's git settings, and what they include. */
#include "launcher/host/git/settings.h"

#include <strings.h>

#include "common/path.h"
#include "common/text.h"
#include "common/wildcard.h"
#include "launcher/host/git/files.h"
#include "launcher/host/path.h"

enum {
	/* Files that include each other end here, however they branch. */
	MAX_FILES = 64,
};

struct settings_loader {
	struct settings *settings;
	const struct repository *repository;
	const char *directory; /* of the file being read */
	unsigned files_read;
};

static int load_file(struct settings_loader *loader, const char *directory, const char *name);

static char *expand_home(const struct settings *settings, const char *path)
{
	const char *rest = text_after(path, "~/");

	return rest ? text_format("%s/%s", settings->home, rest) : strdup(path);
}

static char *user_file(const struct settings *settings, const char *name)
{
	const char *xdg = getenv("XDG_CONFIG_HOME");

	if (xdg && *xdg)
		return text_format("%s/git/%s", xdg, name);
	return text_format("%s/.config/git/%s", settings->home, name);
}

/* A @pattern that ends in a slash stands for all below it. 1, 0 or -ENOMEM. */
static int pattern_matches(const char *start, const char *pattern, const char *path, unsigned flags)
{
	_cleanup_(wildcard_freep) struct wildcard *wildcard = NULL;
	_cleanup_free_ char *whole =
		text_format("%s%s%s", start, pattern, text_ends_with(pattern, "/") ? "**" : "");

	int r = whole ? wildcard_new(whole, strlen(whole), flags | WILDCARD_PATHNAME, &wildcard)
		      : -ENOMEM;
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	return wildcard_match(wildcard, path, strlen(path));
}

static int git_dir_matches(const struct settings_loader *loader, const char *pattern,
			   unsigned flags)
{
	const char *path = loader->repository->git_dir;
	const char *start = text_after(pattern, "~/")	? loader->settings->home
			    : text_after(pattern, "./") ? loader->directory
							: NULL;
	if (!start)
		return pattern_matches(pattern[0] == '/' ? "" : "**/", pattern, path, flags);

	_cleanup_free_ char *real_start = realpath(start, NULL);
	return pattern_matches(real_start ? real_start : start, pattern + 1, path, flags);
}

static int branch_matches(const struct settings_loader *loader, const char *pattern)
{
	_cleanup_free_ char *head = NULL;

	int r = git_file_read_line(loader->repository->git_dir, "HEAD", &head);
	if (r < 0)
		return r;

	const char *branch = head ? text_after(head, "ref: refs/heads/") : NULL;
	return branch ? pattern_matches("", pattern, branch, 0) : 0;
}

static int remote_matches(const struct settings_loader *loader, const char *pattern)
{
	_cleanup_settings_ struct settings own = { 0 };
	struct settings_loader inner = { .settings = &own };

	own.home = strdup(loader->settings->home);
	int r = own.home ? load_file(&inner, loader->repository->common_dir, "config") : -ENOMEM;

	for (size_t i = 0; r == 0 && i < own.count; i++)
		if (config_entry_is(&own.entries[i], "remote.*.url") && own.entries[i].value)
			r = pattern_matches("", pattern, own.entries[i].value, 0);
	return r;
}

/* Whether @entry names a file to read now: 1, 0 or a negative errno. */
static int is_include(const struct settings_loader *loader, const struct config_entry *entry)
{
	const char *pattern;

	if (!entry->value)
		return 0;
	if (config_entry_is(entry, "include.path"))
		return 1;
	if (!config_entry_is(entry, "includeIf.*.path") || !loader->repository)
		return 0;

	if ((pattern = text_after(entry->subsection, "gitdir:")))
		return git_dir_matches(loader, pattern, 0);
	if ((pattern = text_after(entry->subsection, "gitdir/i:")))
		return git_dir_matches(loader, pattern, WILDCARD_FOLD_CASE);
	if ((pattern = text_after(entry->subsection, "onbranch:")))
		return branch_matches(loader, pattern);
	if ((pattern = text_after(entry->subsection, "hasconfig:remote.*.url:")))
		return remote_matches(loader, pattern);
	return 0;
}

static const char *keep(struct strv *strings, const char *text)
{
	return text && strv_add(strings, text) >= 0 ? strings->items[strings->count - 1] : NULL;
}

static int add_entry(void *userdata, const struct config_entry *entry)
{
	struct settings_loader *loader = userdata;
	struct settings *settings = loader->settings;

	int r = is_include(loader, entry);
	if (r < 0)
		return r;
	if (r > 0) {
		_cleanup_free_ char *path = expand_home(settings, entry->value);

		return path ? load_file(loader, loader->directory, path) : -ENOMEM;
	}

	const struct config_entry copy = {
		.section = keep(&settings->strings, entry->section),
		.subsection = keep(&settings->strings, entry->subsection),
		.name = keep(&settings->strings, entry->name),
		.value = keep(&settings->strings, entry->value),
	};
	if (settings->strings.failed ||
	    array_grow(&settings->entries, settings->count, sizeof(copy)) < 0)
		return -ENOMEM;
	settings->entries[settings->count++] = copy;
	return 0;
}

/* A relative @name counts from @directory. */
static int load_file(struct settings_loader *loader, const char *directory, const char *name)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_free_ char *path = path_join(name[0] == '/' ? "" : directory, name);
	_cleanup_free_ char *own_directory = path ? path_dirname(path) : NULL;

	if (!own_directory)
		return -ENOMEM;
	if (loader->files_read == MAX_FILES)
		return 0;

	int r = git_file_read(NULL, path, GIT_FILE_FOLLOW, &text);
	if (r <= 0)
		return r;

	const char *outer = loader->directory;
	loader->files_read++;
	loader->directory = own_directory;
	r = config_parse(text.data, text.size, add_entry, loader);
	loader->directory = outer;
	return r == -EBADMSG ? 0 : r;
}

static bool is_true(const char *value)
{
	return value && (strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0 ||
			 strcasecmp(value, "on") == 0 || strtol(value, NULL, 10) != 0);
}

static int load_system(struct settings_loader *loader)
{
	const char *path = getenv("GIT_CONFIG_SYSTEM");

	if (is_true(getenv("GIT_CONFIG_NOSYSTEM")))
		return 0;
	return load_file(loader, "", path ? path : "/etc/gitconfig");
}

static int load_user(struct settings_loader *loader)
{
	const char *only = getenv("GIT_CONFIG_GLOBAL");
	if (only)
		return load_file(loader, "", only);

	_cleanup_free_ char *path = user_file(loader->settings, "config");
	int r = path ? load_file(loader, "", path) : -ENOMEM;
	return r < 0 ? r : load_file(loader, loader->settings->home, ".gitconfig");
}

static int load_repository(struct settings_loader *loader)
{
	int r = load_file(loader, loader->repository->common_dir, "config");

	if (r < 0 || !settings_is_true(loader->settings, "extensions.worktreeConfig"))
		return r;
	return load_file(loader, loader->repository->git_dir, "config.worktree");
}

int settings_load(const struct repository *repository, unsigned scopes, struct settings *out,
		  struct sbx_error *err)
{
	struct settings_loader loader = { .settings = out, .repository = repository };

	int r = host_home(&out->home, err);
	if (r < 0)
		return r;
	if (scopes & SETTINGS_SYSTEM)
		r = load_system(&loader);
	if (r >= 0 && (scopes & SETTINGS_USER))
		r = load_user(&loader);
	if (r >= 0 && (scopes & SETTINGS_REPOSITORY) && repository)
		r = load_repository(&loader);
	return r < 0 ? error_errno(err, r, "cannot read git's config") : 0;
}

void settings_clear(struct settings *settings)
{
	free(settings->entries);
	strv_clear(&settings->strings);
	free(settings->home);
	*settings = (struct settings){ 0 };
}

const char *settings_get(const struct settings *settings, const char *key)
{
	for (size_t i = settings->count; i-- > 0;)
		if (config_entry_is(&settings->entries[i], key))
			return settings->entries[i].value ? settings->entries[i].value : "true";
	return NULL;
}

bool settings_is_true(const struct settings *settings, const char *key)
{
	return is_true(settings_get(settings, key));
}

int settings_path(const struct settings *settings, const char *key, const char *fallback,
		  char **ret)
{
	const char *value = settings_get(settings, key);

	if (value ? !*value : !fallback) {
		*ret = NULL;
		return 0;
	}

	char *path = value ? expand_home(settings, value) : user_file(settings, fallback);
	if (!path)
		return -ENOMEM;
	*ret = path;
	return 0;
}

int settings_read_file(const struct settings *settings, const char *key, const char *fallback,
		       struct buffer *out, struct sbx_error *err)
{
	_cleanup_free_ char *path = NULL;

	if (settings_path(settings, key, fallback, &path) < 0)
		return error_oom(err);
	if (!path || path[0] != '/')
		return 0;

	int r = git_file_read(NULL, path, GIT_FILE_FOLLOW, out);
	return r < 0 ? error_errno(err, r, "cannot read '%s'", path) : r;
}
