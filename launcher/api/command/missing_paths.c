/*
 * We cannot see which paths a command failed to open, so we try those that it was given: its
 * program, that program's interpreter, and the words of its arguments. Each is followed on the
 * host, and each step is compared with the command's mounts. The workspace is looked at in its
 * base, so a command cannot plant a symlink that has us advise showing a path of its choice.
 */
#include "launcher/api/command/missing_paths.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/plan/provider/show.h"

#define WORD_SEPARATORS " \t\n=:,;&|<>()'\"`@"

enum {
	MAX_HINTS = 3,
	MAX_WORDS = 200,
	LONGEST_FIRST_LINE = 256,
};

/* The sandbox has its own, and `--read` cannot help. */
CONSTANT_STRV(never_the_hosts, "/dev", "/proc");

struct missing_paths {
	struct mount_list mounts;
	struct strv argv;
	struct strv env;
	char *directory; /* where the command started */
	char *state_dir;
};

struct path_walk {
	const struct missing_paths *search;
	const struct strv *masks;
	char *missing_link; /* the first symlink on the way that the sandbox lacks */
};

struct missing_paths *missing_paths_new(struct launch *launch)
{
	struct missing_paths *search = calloc(1, sizeof(*search));
	if (!search)
		return NULL;

	search->mounts = launch->mounts;
	search->argv = launch->argv;
	launch->mounts = (struct mount_list){ 0 };
	launch->argv = (struct strv){ 0 };
	search->directory = launch_working_directory(launch);
	search->state_dir = strdup(launch->spec->state_dir);
	strv_env_set(&search->env, "PATH", strv_env_get(&launch->env, "PATH") ?: "");
	strv_env_set(&search->env, "HOME", strv_env_get(&launch->env, "HOME") ?: "");
	if (search->directory && search->state_dir && !search->env.failed)
		return search;

	missing_paths_free(search);
	return NULL;
}

void missing_paths_free(struct missing_paths *search)
{
	if (!search)
		return;
	mount_list_clear(&search->mounts);
	strv_clear(&search->argv);
	strv_clear(&search->env);
	free(search->directory);
	free(search->state_dir);
	free(search);
}

static bool sandbox_has(const struct missing_paths *search, const char *path)
{
	const struct mount_entry *mount = mount_list_innermost(&search->mounts, path);

	if (mount_list_leads_to(&search->mounts, path))
		return true;
	if (!mount || mount->kind == MOUNT_EMPTY)
		return false;
	if (!mount_is_private(mount, search->state_dir))
		return true;

	_cleanup_free_ char *own = path_join(mount->source, path_below(path, mount->dest));
	struct stat status;
	return !own || lstat(own, &status) == 0;
}

/* A symlink_reader for the host. -EPERM where no hint may be given. */
static int look_on_host(void *data, const char *path, char **ret_target)
{
	struct path_walk *walk = data;

	if (masks_cover(walk->masks, path) || path_below_any(path, &never_the_hosts))
		return -EPERM;

	int r = read_link_at(AT_FDCWD, path, ret_target);
	if (r == 0 && !walk->missing_link && !sandbox_has(walk->search, path) &&
	    !(walk->missing_link = strdup(path)))
		return -ENOMEM;
	return r == -EINVAL ? 0 : r;
}

/* A program in the bin/ of an installation needs the lib/ beside it. Takes @path. */
static char *widen_to_installation(const struct missing_paths *search, char *path)
{
	_cleanup_free_ char *bin = path_dirname(path);
	_cleanup_free_ char *prefix = bin ? path_dirname(bin) : NULL;
	_cleanup_free_ char *lib = prefix ? path_join(prefix, "lib") : NULL;

	if (!lib || !streq(path_basename(bin), "bin") || access(lib, F_OK) < 0 ||
	    sandbox_has(search, prefix))
		return path;
	free(path);
	return TAKE_PTR(prefix);
}

/* What to `--read` for the absolute @path, or NULL. */
static char *find_cure(const struct missing_paths *search, const struct strv *masks,
		       const char *path)
{
	struct path_walk walk = { search, masks, NULL };
	_cleanup_free_ char *end = NULL;
	struct stat status;

	int r = follow_symlinks(path, look_on_host, &walk, &end);
	_cleanup_free_ char *link = walk.missing_link;
	if (r < 0 || stat(end, &status) < 0 ||
	    (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
		return NULL;
	if (link)
		return TAKE_PTR(link);
	return sandbox_has(search, end) ? NULL : widen_to_installation(search, TAKE_PTR(end));
}

/* As a shell inside would read @word. */
static char *absolute_path(const struct missing_paths *search, const char *word)
{
	const char *in_home = text_after(word, "~/") ?: text_after(word, "$HOME/");

	if (in_home)
		return path_join(strv_env_get(&search->env, "HOME"), in_home);
	return path_join(word[0] == '/' ? "" : search->directory, word);
}

/* The host's file for the program @name, by the command's PATH; or NULL. */
static char *find_on_host(const struct missing_paths *search, const char *name)
{
	_cleanup_strv_ struct strv directories = { 0 };

	if (strchr(name, '/'))
		return absolute_path(search, name);

	strv_split(&directories, strv_env_get(&search->env, "PATH"), ':');
	STRV_FOREACH(directory, &directories) {
		_cleanup_free_ char *typed = path_join(directory, name);
		_cleanup_free_ char *path = typed ? absolute_path(search, typed) : NULL;

		if (path && access(path, X_OK) == 0)
			return TAKE_PTR(path);
	}
	return NULL;
}

/* Adds the interpreter of the script @program, and what `env` would run in its place. */
static void list_interpreters(const struct missing_paths *search, const char *program,
			      struct strv *out)
{
	char line[LONGEST_FIRST_LINE + 1] = "", *rest;
	struct stat status;

	if (stat(program, &status) < 0 || !S_ISREG(status.st_mode))
		return;

	_cleanup_close_ int fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || read_full(fd, line, LONGEST_FIRST_LINE) < 0 || !text_after(line, "#!"))
		return;

	line[strcspn(line, "\n")] = '\0';
	for (char *word = strtok_r(line + 2, " \t", &rest); word;
	     word = strtok_r(NULL, " \t", &rest)) {
		char *path = find_on_host(search, word);

		if (path)
			strv_add_owned(out, path);
	}
}

static void list_candidates(const struct missing_paths *search, struct strv *out)
{
	_cleanup_free_ char *program = find_on_host(search, search->argv.items[0]);

	if (program) {
		strv_add(out, program);
		list_interpreters(search, program, out);
	}
	for (size_t i = 1; i < search->argv.count && out->count < MAX_WORDS; i++) {
		_cleanup_free_ char *text = strdup(search->argv.items[i]);
		char *rest;

		strv_add_owned(out, absolute_path(search, search->argv.items[i]));
		for (char *word = text ? strtok_r(text, WORD_SEPARATORS, &rest) : NULL;
		     word && out->count < MAX_WORDS; word = strtok_r(NULL, WORD_SEPARATORS, &rest))
			strv_add_owned(out, absolute_path(search, word));
	}
}

static void add_hint(json_t *hints, const char *cure)
{
	_cleanup_buffer_ struct buffer line = { 0 };
	const char *quote = strpbrk(cure, WORD_SEPARATORS "$*?") ? "'" : "";
	_cleanup_free_ char *raw = text_format(
		"the sandbox lacks the host's '%s'; use --read %s%s%s", cure, quote, cure, quote);

	if (raw && text_append_printable(&line, raw, strlen(raw)) == 0)
		json_array_append_new(hints, json_text(line.data));
}

void missing_paths_add_hints(const struct missing_paths *search, json_t *hints)
{
	_cleanup_strv_ struct strv candidates = { 0 }, masks = { 0 }, cures = { 0 };

	if (masks_collect(search->state_dir, &masks, NULL) < 0)
		return;

	list_candidates(search, &candidates);
	for (size_t i = 0; i < candidates.count && cures.count < MAX_HINTS; i++) {
		_cleanup_free_ char *cure = find_cure(search, &masks, candidates.items[i]);

		if (cure && !path_below_any(cure, &cures) && strv_add(&cures, cure) == 0)
			add_hint(hints, cure);
	}
}
