/*
 * Turning the tables of masks into paths on this host. It runs at each start and most rows name
 * nothing that exists, so a directory is listed once, and only what it holds is looked at.
 */
#include "launcher/host/masks.h"

#include <glob.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/secret_names.h"
#include "common/text.h"
#include "common/tool_secrets.h"
#include "launcher/host/mask_table.h"

enum {
	/* How many levels of a masked directory are searched for symlinks. */
	LINK_SEARCH_DEPTH = 4,
	/* How many directories of a checkout are searched for secrets, the nearest first. */
	SEARCHED_DIRECTORIES = 256,
	SETTINGS_SIZE_MAX = 1 << 20,
};

/* In a masked directory, these hold a tool's programs and caches, and nothing of the user's. */
static const char *const unsearched_names[] = {
	".git",	      "bin",  "cache",	 "cli-plugins", "cliextensions",
	"http-cache", "logs", "virtenv", NULL,
};

/* In a checkout, these hold what a tool has fetched or built. */
static const char *const generated_names[] = {
	".venv", "__pycache__", "node_modules", "site-packages", "target", "vendor", "venv", NULL,
};

/* A symlink to these leads to no secret, and masking its target would take a program away. */
static const char *const system_directories[] = {
	"/dev", "/proc", "/sys", "/usr", "/snap", "/nix/store", "/gnu/store",
};

/* A directory and its names, so that asking for one costs no system call. */
struct known_directory {
	char *path; /* with symlinks resolved, as far as it exists */
	struct strv names;
	bool is_complete;
	char *name;			  /* in its parent */
	struct known_directory *children; /* those that were asked for */
	size_t child_count;
};

struct collector {
	struct strv *out;
	const char *home; /* with symlinks resolved */
};

static void known_directory_clear(struct known_directory *known)
{
	for (size_t i = 0; i < known->child_count; i++)
		known_directory_clear(&known->children[i]);
	free(known->children);
	free(known->name);
	free(known->path);
	strv_clear(&known->names);
}

/* Whether the first component of @path may be there. */
static bool may_exist(const struct known_directory *known, const char *path)
{
	size_t size = strcspn(path, "/");

	STRV_FOREACH(name, &known->names)
		if (strncmp(name, path, size) == 0 && !name[size])
			return true;
	return !known->is_complete;
}

static char *resolve(const char *path, struct strv *out)
{
	char *resolved = path ? realpath(path, NULL) : NULL;

	out->failed |= !path || (!resolved && errno == ENOMEM);
	return resolved;
}

/* Lists @known->path, whose parents are no symlinks. */
static void known_directory_load(struct known_directory *known, struct strv *out)
{
	int r = list_names_at(AT_FDCWD, known->path, &known->names);
	char *resolved = r < 0 ? resolve(known->path, out) : NULL;

	if (resolved) {
		free(known->path);
		known->path = resolved;
		r = list_names_at(AT_FDCWD, resolved, &known->names);
	}
	out->failed |= r == -ENOMEM;
	known->is_complete = r >= 0 || r == -ENOENT || r == -ENOTDIR;
}

/* Fills the zeroed @known for the absolute @path. False without memory. */
static bool known_directory_open(struct known_directory *known, const char *path, struct strv *out)
{
	known->path = resolve(path, out);
	if (!known->path)
		known->path = strdup(path);
	if (known->path)
		known_directory_load(known, out);
	out->failed |= !known->path;
	return known->path;
}

/* The directory at @below in @parent, whether or not it exists. NULL without memory. */
static struct known_directory *known_directory_find(struct known_directory *parent,
						    const char *below, struct strv *out)
{
	size_t size = strcspn(below, "/");
	const char *rest = below + size + (below[size] == '/');

	if (size == 0)
		return parent;
	for (size_t i = 0; i < parent->child_count; i++) {
		struct known_directory *child = &parent->children[i];

		if (strncmp(child->name, below, size) == 0 && !child->name[size])
			return known_directory_find(child, rest, out);
	}

	_cleanup_free_ char *name = strndup(below, size);
	_cleanup_free_ char *path = name ? path_join(parent->path, name) : NULL;
	if (!path || array_grow(&parent->children, parent->child_count, sizeof(*parent)) < 0)
		return NULL;

	struct known_directory *child = &parent->children[parent->child_count++];
	*child = (struct known_directory){ .path = TAKE_PTR(path),
					   .is_complete = true,
					   .name = TAKE_PTR(name) };
	if (may_exist(parent, below))
		known_directory_load(child, out);
	return known_directory_find(child, rest, out);
}

static bool is_system_path(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++)
		if (path_below(path, system_directories[i]))
			return true;
	return false;
}

static void add_targets(struct collector *collector, const char *path, bool is_inner,
			unsigned depth);

static void search_directory(struct collector *collector, const char *directory, unsigned depth)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;

	collector->out->failed |= open_listing_at(AT_FDCWD, directory, &listing) == -ENOMEM;
	while (listing && listing_next(listing, &entry) > 0) {
		if (entry->d_type == DT_REG || text_index(entry->d_name, unsearched_names) >= 0)
			continue;

		_cleanup_free_ char *path = path_join(directory, entry->d_name);
		if (path)
			add_targets(collector, path, true, depth - 1);
		else
			collector->out->failed = true;
	}
}

/*
 * A manager of dotfiles keeps the real files elsewhere, and symlinks to them. Masks what the masked
 * @path leads to, and what the symlinks down to @depth levels below it do.
 */
static void add_targets(struct collector *collector, const char *path, bool is_inner,
			unsigned depth)
{
	_cleanup_free_ char *target = NULL;
	struct stat status;

	if (lstat(path, &status) < 0)
		return;
	if (S_ISLNK(status.st_mode)) {
		target = resolve(path, collector->out);
		if (!target || path_below(target, "/dev") || masks_cover(collector->out, target))
			return;
		if (is_inner && (is_system_path(target) || path_below(collector->home, target)))
			return;
		strv_add(collector->out, target);
	}
	if (depth > 0 && (target || S_ISDIR(status.st_mode)))
		search_directory(collector, target ? target : path, depth);
}

/* A file that is too large to judge counts as one that does. */
static bool holds_secret(const char *path)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	if (secret_file_kind(path) == SECRET_FILE_WHOLE)
		return true;

	int r = read_file_at(AT_FDCWD, path, SETTINGS_SIZE_MAX, &text);
	return r < 0 ? r != -EACCES && r != -ENOENT
		     : tool_secrets_found(path, text.data, text.size);
}

/* For a name of @row that may exist. */
static void add_present(struct collector *collector, const char *directory, const char *name,
			const struct masked_directory *row)
{
	_cleanup_free_ char *path = path_join(directory, name);

	collector->out->failed |= !path;
	if (!path || (row->kind == MASK_IF_SECRET && !holds_secret(path)))
		return;
	if (row->kind == MASK_IF_SECRET)
		strv_add(collector->out, path);
	add_targets(collector, path, false, row->kind == MASK_SMALL ? LINK_SEARCH_DEPTH : 0);
}

/* Adds the names of @row in the directory at @below in @parent. */
static void add_row(struct collector *collector, struct known_directory *parent, const char *below,
		    const struct masked_directory *row)
{
	const struct known_directory *known = known_directory_find(parent, below, collector->out);
	_cleanup_free_ char *names = strdup(row->names);

	if (!known || !names) {
		collector->out->failed = true;
		return;
	}
	for (char *rest = names; rest;) {
		const char *name = strsep(&rest, " ");

		if (row->kind != MASK_IF_SECRET)
			strv_add_owned(collector->out, path_join(known->path, name));
		if (text_ends_with(name, "*")) {
			STRV_FOREACH(present, &known->names)
				if (strncmp(present, name, strlen(name) - 1) == 0)
					add_present(collector, known->path, present, row);
		} else if (may_exist(known, name)) {
			add_present(collector, known->path, name, row);
		}
	}
}

/* Masks @path only if it exists: otherwise each toolchain would be rebuilt around it. */
static void add_existing(struct strv *out, const char *path)
{
	if (path && access(path, F_OK) < 0)
		return;

	_cleanup_free_ char *resolved = resolve(path, out);
	if (resolved && !path_below(resolved, "/dev"))
		strv_add_unique(out, resolved);
}

static void add_settings(struct strv *out, const char *prefix)
{
	for (const char *const *name = installation_settings; *name; name++) {
		_cleanup_free_ char *path = path_join(prefix, *name);

		add_existing(out, path);
	}
}

void masks_add_installation(const char *prefix, struct strv *out)
{
	_cleanup_free_ char *envs = path_join(prefix, "envs");
	_cleanup_strv_ struct strv names = { 0 };

	add_settings(out, prefix);
	/* Each of conda's environments is an installation too. */
	_cleanup_close_ int fd = envs ? open(envs, O_LOOKUP | O_CLOEXEC) : -1;
	out->failed |= !envs || (fd >= 0 && list_names_at(fd, ".", &names) == -ENOMEM);
	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *env = path_join(envs, name);

		if (env)
			add_settings(out, env);
		else
			out->failed = true;
	}
}

/* Adds the secrets in @directory to @out, and its directories to @queue. */
static void search_for_secrets(const char *directory, struct strv *queue, struct strv *out)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;
	struct stat status;

	out->failed |= open_listing_at(AT_FDCWD, directory, &listing) == -ENOMEM;
	while (listing && listing_next(listing, &entry) > 0) {
		bool is_git = streq(entry->d_name, ".git");
		_cleanup_free_ char *path =
			path_join(directory, is_git ? ".git/config" : entry->d_name);

		/* A virtual environment may be called .env. */
		if (!path || ((is_git || secret_file_kind(path) != SECRET_FILE_NONE) &&
			      stat(path, &status) == 0 && S_ISREG(status.st_mode)))
			add_existing(out, path);
		else if (entry->d_type == DT_DIR && !is_git &&
			 queue->count < SEARCHED_DIRECTORIES &&
			 text_index(entry->d_name, generated_names) < 0)
			strv_add(queue, path);
	}
}

void masks_add_beside_programs(const char *directory, struct strv *out)
{
	_cleanup_free_ char *git = path_join(directory, ".git");
	_cleanup_strv_ struct strv queue = { 0 };
	bool is_checkout = git && access(git, F_OK) == 0;

	strv_add(&queue, directory);
	for (size_t i = 0; i < queue.count && (i == 0 || is_checkout); i++)
		search_for_secrets(queue.items[i], &queue, out);
	out->failed |= !git || queue.failed;
}

/* @pattern counts from @below in @top, whose own name is no pattern. @top may be NULL. */
static void add_matches(struct strv *out, const char *top, const char *below, const char *pattern)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	glob_t matches = { 0 };

	if (!top || top[0] != '/' || !below)
		return;
	for (const char *at = top; *at; at++)
		buffer_printf(&text, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	buffer_printf(&text, "/%s/%s", below, pattern);

	out->failed |= text.failed || glob(text.data, GLOB_NOSORT, NULL, &matches) == GLOB_NOSPACE;
	for (size_t i = 0; i < matches.gl_pathc; i++)
		if (text_ends_with(pattern, "/"))
			masks_add_installation(matches.gl_pathv[i], out);
		else
			add_existing(out, matches.gl_pathv[i]);
	globfree(&matches);
}

static void add_home(struct strv *out, struct known_directory *home)
{
	struct collector collector = { out, home->path };

	for (const struct masked_directory *row = masked_directories; row->names; row++)
		add_row(&collector, home, row->directory, row);
	for (const struct manager_secret *row = manager_secrets; row->pattern; row++)
		if (may_exist(home, row->directory))
			add_matches(out, home->path, row->directory, row->pattern);
}

static void add_moved_manager_secrets(struct strv *out, const char *home)
{
	for (const struct manager_secret *row = manager_secrets; row->pattern; row++) {
		const char *moved = getenv(row->moved_by);
		const char *in_home = moved ? path_below(moved, home) : NULL;

		if (!in_home || !streq(in_home, row->directory))
			add_matches(out, moved, "", row->pattern);
		add_matches(out, getenv("XDG_DATA_HOME"),
			    text_after(row->directory, ".local/share/"), row->pattern);
	}
}

static void add_moved(struct collector *collector, const struct masked_directory *row)
{
	_cleanup_(known_directory_clear) struct known_directory known = { 0 };
	size_t size = strcspn(row->moved_by, "/");
	const char *below = row->moved_by + size + (row->moved_by[size] == '/');
	_cleanup_free_ char *variable = strndup(row->moved_by, size);
	const char *value = variable ? getenv(variable) : NULL;

	collector->out->failed |= !variable;
	if (!value || value[0] != '/')
		return;

	/* Desktops often set a variable to its default, which add_home() has been through. */
	_cleanup_free_ char *moved = path_join(value, below);
	const char *in_home = moved ? path_below(moved, collector->home) : NULL;
	if (in_home && streq(in_home, row->directory))
		return;

	if (known_directory_open(&known, value, collector->out))
		add_row(collector, &known, below, row);
}

/* HISTFILE=/dev/null names no secret, and DOCKER_CONFIG=$HOME must not take the home away. */
static void add_named(struct collector *collector, const char *path, const char *home)
{
	struct strv *out = collector->out;
	_cleanup_free_ char *normalized = NULL;

	if (path[0] != '/')
		return;
	out->failed |= path_normalize(path, &normalized) < 0;
	if (!normalized || streq(normalized, "/dev/null") || path_below(home, normalized))
		return;

	_cleanup_free_ char *directory = path_dirname(normalized);
	_cleanup_free_ char *resolved = resolve(directory, out);
	if (out->failed || strv_add_owned(out, path_join(resolved ? resolved : directory,
							 path_basename(normalized))) < 0)
		return;
	add_targets(collector, out->items[out->count - 1], false, LINK_SEARCH_DEPTH);
}

static void add_variable(struct collector *collector, const char *variable, const char *home)
{
	_cleanup_strv_ struct strv paths = { 0 };
	const char *value = getenv(variable);

	collector->out->failed |= value && strv_split(&paths, value, ':') < 0;
	STRV_FOREACH(path, &paths)
		add_named(collector, path, home);
}

static void add_installations_on_path(struct strv *out)
{
	_cleanup_strv_ struct strv entries = { 0 };
	const char *search = getenv("PATH");

	out->failed |= search && strv_split(&entries, search, ':') < 0;
	STRV_FOREACH(entry, &entries) {
		if (entry[0] != '/' || streq(entry, "/bin") || !text_ends_with(entry, "/bin"))
			continue;

		_cleanup_free_ char *prefix = path_dirname(entry);
		if (prefix)
			masks_add_installation(prefix, out);
		else
			out->failed = true;
	}
}

static bool names_variable(const char *text, const char *assignment)
{
	size_t size = text ? strcspn(text, "/") : 0;

	return size > 0 && strncmp(assignment, text, size) == 0 && assignment[size] == '=';
}

bool masks_depend_on(const char *assignment)
{
	for (const struct masked_directory *row = masked_directories; row->names; row++)
		if (names_variable(row->moved_by, assignment))
			return true;
	for (const struct manager_secret *row = manager_secrets; row->pattern; row++)
		if (names_variable(row->moved_by, assignment))
			return true;
	for (const char *const *variable = masking_variables; *variable; variable++)
		if (names_variable(*variable, assignment))
			return true;
	return false;
}

int masks_collect(const char *state_dir, struct strv *out, struct sbx_error *err)
{
	_cleanup_(known_directory_clear) struct known_directory in_home = { 0 }, in_own = { 0 };
	_cleanup_free_ char *home = NULL, *own = NULL;

	int r = host_home(&home, err);
	if (r < 0)
		return r;

	strv_add(out, state_dir);
	if (!known_directory_open(&in_home, home, out))
		return error_oom(err);
	add_home(out, &in_home);

	/* A CI job or `sudo -E` has another HOME, and the account's keys are no less secret. */
	r = host_account_home(&own, err);
	if (r < 0)
		return r;
	if (own && !streq(own, home) && !streq(own, "/") && access(own, F_OK) == 0 &&
	    known_directory_open(&in_own, own, out))
		add_home(out, &in_own);

	struct collector collector = { out, in_home.path };
	for (const struct masked_directory *row = masked_directories; row->names; row++)
		if (row->moved_by)
			add_moved(&collector, row);
	for (const char *const *variable = masking_variables; *variable; variable++)
		add_variable(&collector, *variable, home);
	add_moved_manager_secrets(out, in_home.path);
	add_installations_on_path(out);
	return out->failed ? error_oom(err) : 0;
}

int masks_check_base(const struct strv *masks, const char *base, struct sbx_error *err)
{
	if (!base || !masks_cover(masks, base))
		return 0;
	return error_set(
		err, -EPERM,
		"the base '%s' is masked, as a place for credentials or history; copy what "
		"the command needs to another directory, or use --empty",
		base);
}
