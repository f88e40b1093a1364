/* Showing the programs on the caller's PATH, with the packages that they belong to. */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/plan/provider/machine.h"

/* Shown even if they are not on PATH. version_managers.c has more. */
CONSTANT_STRV(home_toolchains, ".bun/bin", ".cargo/bin", ".deno/bin", ".ghcup", ".local/bin",
	      ".local/lib", "go/bin");

/* Directories of the home that many programs share, and that are nobody's package. */
CONSTANT_STRV(shared_in_home, ".cache", ".cargo", ".config", ".local", ".local/share",
	      ".local/state", "go");
CONSTANT_STRV(shared_in_system, "/dev", "/home", "/media", "/mnt", "/proc", "/run", "/srv", "/tmp",
	      "/var", "/var/tmp");

/* Not searched: they have thousands of entries, whose symlinks stay in system directories. */
CONSTANT_STRV(distribution_dirs, "/bin", "/sbin", "/usr/bin", "/usr/sbin");

/* A directory that holds bin/ and one of these is an installation. */
static const char *const installation_marks[] = { "lib", "lib64", "libexec", "pkg" };

/* What runs a tool that keeps its programs, its settings and its logins in one directory. */
CONSTANT_STRV(running_parts, "bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share",
	      "pkg", "pkgs", "packages", "src", "plugins", "shims", "versions", "toolchains",
	      "envs", "opt", "ssl", "conda-meta", "Cellar", "Homebrew", "jre", "jmods", "conf",
	      "release", "pyvenv.cfg", "go.env", "VERSION");

static bool is_shared(const struct mount_planner *planner, const char *directory)
{
	const char *in_home = path_below(directory, planner->home);

	return path_below(planner->home, directory) ||
	       strv_contains(&shared_in_system, directory) ||
	       (in_home && strv_contains(&shared_in_home, in_home));
}

static bool holds(const char *directory, const char *name)
{
	_cleanup_free_ char *path = path_join(directory, name);

	return path && access(path, F_OK) == 0;
}

/* Whether @prefix is a tool's own directory, such as ~/.wasmer or ~/.local/share/wasmer. */
static bool keeps_settings(const struct mount_planner *planner, const char *prefix)
{
	const char *in_home = path_below(prefix, planner->home);

	if (!in_home || in_home[0] != '.')
		return false;

	const char *name = path_basename(in_home);
	return name == in_home || name == text_after(in_home, ".config/") ||
	       name == text_after(in_home, ".local/share/");
}

/* The project's own secrets, and those in what the caller chose to share, have other rules. */
static void mask_beside_programs(struct mount_planner *planner, const char *directory)
{
	if (!sandbox_could_write(planner, directory) && !planner_shows(planner, directory))
		masks_add_beside_programs(directory, &planner->masks);
	planner->mounts->failed |= planner->masks.failed;
}

/* Shows what runs the installation at @prefix, the directory that holds its bin/. */
static void show_installation(struct mount_planner *planner, const char *prefix)
{
	_cleanup_strv_ struct strv names = { 0 };

	masks_add_installation(prefix, &planner->masks);
	mask_beside_programs(planner, prefix);
	if (!keeps_settings(planner, prefix))
		show_read_only(planner, prefix);
	else
		planner->mounts->failed |= list_names_at(AT_FDCWD, prefix, &names) == -ENOMEM;
	planner->mounts->failed |= planner->masks.failed;

	STRV_FOREACH(name, &names) {
		if (!strv_contains(&running_parts, name))
			continue;

		_cleanup_free_ char *path = path_join(prefix, name);
		_cleanup_free_ char *resolved = path ? resolve_and_show_links(planner, path) : NULL;
		planner->mounts->failed |= !path;
		if (resolved && !is_shared(planner, resolved))
			show_read_only(planner, resolved);
	}
}

/* Shows a directory of programs, with the installation around it if there is one. */
static void show_programs(struct mount_planner *planner, const char *directory)
{
	_cleanup_free_ char *prefix = path_dirname(directory);
	const char *name = path_basename(directory);

	if (planner_shows(planner, directory) || is_shared(planner, directory))
		return;

	mask_beside_programs(planner, directory);
	if (prefix && (streq(name, "bin") || streq(name, "sbin")) && !is_shared(planner, prefix) &&
	    !holds(prefix, ".git"))
		for (size_t i = 0; i < ARRAY_SIZE(installation_marks); i++)
			if (holds(prefix, installation_marks[i])) {
				show_installation(planner, prefix);
				return;
			}
	show_read_only(planner, directory);
}

/* Shows the program @file with its package. Returns its directory if that is a package's bin/. */
static char *show_package(struct mount_planner *planner, const char *file)
{
	const char *modules = strstr(file, "/node_modules/");
	_cleanup_free_ char *directory =
		modules ? strndup(file, (size_t)(modules - file) + strlen("/node_modules"))
			: path_dirname(file);
	_cleanup_free_ char *prefix = directory ? path_dirname(directory) : NULL;

	if (!prefix) {
		planner->mounts->failed = true;
		return NULL;
	}

	bool in_bin = streq(path_basename(directory), "bin");
	/* A script in ~/Documents is no reason to show the documents. */
	bool personal =
		streq(prefix, planner->home) && !modules && path_basename(directory)[0] != '.';
	bool alone = personal || is_shared(planner, directory);

	if (!alone)
		mask_beside_programs(planner, directory);
	if (in_bin && !is_shared(planner, prefix))
		show_installation(planner, prefix);
	else
		show_read_only(planner, alone ? file : directory);
	return in_bin ? TAKE_PTR(directory) : NULL;
}

/* Adds to @more the bin/ of each package: a virtual environment's python is a symlink again. */
static void show_link_targets(struct mount_planner *planner, const char *directory,
			      struct strv *more)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;
	struct stat status;

	if (sandbox_could_write(planner, directory) ||
	    open_listing_at(AT_FDCWD, directory, &listing) < 0)
		return;

	while (listing_next(listing, &entry) > 0) {
		if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
			continue;

		_cleanup_free_ char *link = path_join(directory, entry->d_name);
		_cleanup_free_ char *file = link ? resolve_and_show_links(planner, link) : NULL;
		if (!file || planner_shows(planner, file) || stat(file, &status) < 0 ||
		    !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
			continue;

		_cleanup_free_ char *bin = show_package(planner, file);
		if (bin && more)
			strv_add_unique(more, bin);
	}
}

bool show_tool_directory(struct mount_planner *planner, const char *path)
{
	_cleanup_free_ char *resolved = resolve_and_show_links(planner, path);

	if (!resolved || is_shared(planner, resolved))
		return false;
	if (streq(path_basename(path), "bin"))
		mask_beside_programs(planner, resolved);
	show_read_only(planner, resolved);
	return true;
}

bool show_in_home(struct mount_planner *planner, const struct strv *home_names, const char *path)
{
	_cleanup_free_ char *first = strndup(path, strcspn(path, "/"));
	_cleanup_free_ char *whole = path_join(planner->home, path);

	planner->mounts->failed |= !first || !whole;
	return first && whole && strv_contains(home_names, first) && access(whole, F_OK) == 0 &&
	       show_tool_directory(planner, whole);
}

void show_toolchains(struct mount_planner *planner, const struct strv *home_names)
{
	_cleanup_strv_ struct strv entries = { 0 }, directories = { 0 }, packages = { 0 };
	/* The caller's PATH, never the policy's: a manifest may set that one. */
	const char *search = getenv("PATH");

	STRV_FOREACH(path, &home_toolchains)
		show_in_home(planner, home_names, path);

	strv_split(&entries, search ? search : "", ':');
	STRV_FOREACH(entry, &entries) {
		if (entry[0] != '/' || strv_contains(&distribution_dirs, entry))
			continue;

		_cleanup_free_ char *directory = resolve_and_show_links(planner, entry);
		if (directory && !is_shared(planner, directory) &&
		    !strv_contains(&distribution_dirs, directory))
			strv_add_unique(&directories, directory);
	}

	STRV_FOREACH(directory, &directories)
		show_programs(planner, directory);
	STRV_FOREACH(directory, &directories)
		show_link_targets(planner, directory, &packages);
	STRV_FOREACH(directory, &packages)
		show_link_targets(planner, directory, NULL);

	planner->mounts->failed |= entries.failed || directories.failed || packages.failed;
}
