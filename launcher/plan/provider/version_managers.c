/*
 * Letting a version manager choose the version that it would choose outside. It needs its
 * directory, the variables that move or override it, and its files above the workspace.
 */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/mise_config.h"
#include "launcher/plan/provider/machine.h"

enum {
	LARGEST_CONFIG = 1 << 20,
};

#define XDG_DATA(name) ".local/share/" name, .xdg_variable = "XDG_DATA_HOME", .xdg_name = name

/* Where installed versions are kept. */
static const struct manager_directory {
	const char *variable;	  /* which moves it */
	const char *in_home;	  /* where it is otherwise; NULL if nowhere */
	const char *xdg_variable; /* which moves it too, but is not set inside */
	const char *xdg_name;
} manager_directories[] = {
	{ "ASDF_DATA_DIR", .in_home = ".asdf" },
	{ "ASDF_DIR", .in_home = NULL },
	{ "FNM_DIR", XDG_DATA("fnm") },
	{ "GOENV_ROOT", .in_home = ".goenv" },
	{ "JAVA_HOME", .in_home = NULL },
	{ "JENV_ROOT", .in_home = ".jenv" },
	{ "MISE_DATA_DIR", XDG_DATA("mise") },
	{ "NODENV_ROOT", .in_home = ".nodenv" },
	{ "NVM_DIR", .in_home = ".nvm" },
	{ "OPAMROOT", .in_home = ".opam" },
	{ "PYENV_ROOT", .in_home = ".pyenv" },
	{ "RBENV_ROOT", .in_home = ".rbenv" },
	{ "RUSTUP_HOME", .in_home = ".rustup" },
	{ "SDKMAN_DIR", .in_home = ".sdkman" },
	{ "UV_PYTHON_INSTALL_DIR", XDG_DATA("uv/python") },
	{ "VOLTA_HOME", .in_home = ".volta" },
};

/* Each names a version or a set of them. So do ASDF_*_VERSION and MISE_*_VERSION. */
static const char *const choosing_variables[] = {
	"GOENV_VERSION",  "JENV_VERSION",     "MISE_ENV",
	"NODENV_VERSION", "OPAMSWITCH",	      "PYENV_VERSION",
	"RBENV_VERSION",  "RUSTUP_TOOLCHAIN", NULL,
};

/* A manager looks for these in each directory above the current one. They hold no secrets. */
CONSTANT_STRV(version_files, ".asdfrc", ".go-version", ".java-version", ".node-version", ".nvmrc",
	      ".python-version", ".ruby-version", ".sdkmanrc", ".tool-versions", "rust-toolchain",
	      "rust-toolchain.toml");
/* Each may hold mise's config.toml and conf.d. */
CONSTANT_STRV(mise_directories, "mise", ".mise");

/* The path @below the one in @variable. NULL unless that is absolute. */
static char *path_from_variable(struct mount_planner *planner, const char *variable,
				const char *below)
{
	const char *value = getenv(variable);

	if (!value || value[0] != '/')
		return NULL;

	char *path = path_join(value, below);
	planner->mounts->failed |= !path;
	return path;
}

/* Returns whether the manager has a directory on this host. */
static bool show_directory(struct mount_planner *planner, const struct manager_directory *row,
			   const struct strv *home_names, struct strv *env)
{
	_cleanup_free_ char *moved = path_from_variable(planner, row->variable, "");

	if (!moved && row->xdg_variable)
		moved = path_from_variable(planner, row->xdg_variable, row->xdg_name);
	if (moved && show_tool_directory(planner, moved)) {
		strv_env_set(env, row->variable, moved);
		return true;
	}
	return row->in_home && show_in_home(planner, home_names, row->in_home);
}

static void pass_choices(struct strv *env)
{
	pass_variables(choosing_variables, env);
	for (char **variable = environ; variable && *variable; variable++) {
		const char *end = strchr(*variable, '='), *suffix = strstr(*variable, "_VERSION=");

		if (suffix && suffix < end &&
		    (text_after(*variable, "ASDF_") || text_after(*variable, "MISE_")))
			strv_env_put(env, *variable);
	}
}

/* The resolved path of the file @name in @directory, if the sandbox lacks that. */
static char *find_missing_file(struct mount_planner *planner, const char *directory,
			       const char *name)
{
	_cleanup_free_ char *path = path_join(directory, name);
	struct stat status;

	planner->mounts->failed |= !path;
	if (!path || access(path, F_OK) < 0)
		return NULL;

	_cleanup_free_ char *file = resolve_and_show_links(planner, path);
	if (!file || planner_shows(planner, file) || stat(file, &status) < 0 ||
	    !S_ISREG(status.st_mode))
		return NULL;
	return TAKE_PTR(file);
}

static void show_mise_file(struct mount_planner *planner, const char *directory, const char *name)
{
	_cleanup_free_ char *file = find_missing_file(planner, directory, name);
	_cleanup_buffer_ struct buffer whole = { 0 }, kept = { 0 };

	if (!file || read_file_at(AT_FDCWD, file, LARGEST_CONFIG, &whole) < 0 || !whole.data)
		return;
	if (mise_config_filter(whole.data, &kept) < 0)
		planner->mounts->failed = true;
	else if (kept.size > 0)
		mount_list_add(planner->mounts, MOUNT_TEXT, kept.data, file);
}

/* Shows what mise reads in its own directory @name of @parent. */
static void show_mise_directory(struct mount_planner *planner, const char *parent, const char *name)
{
	_cleanup_free_ char *directory = path_join(parent, name);
	_cleanup_strv_ struct strv names = { 0 };
	bool holds_fragments = streq(name, "conf.d");

	_cleanup_close_ int fd = directory ? open(directory, O_LOOKUP | O_CLOEXEC) : -1;
	planner->mounts->failed |=
		!directory || (fd >= 0 && list_names_at(fd, ".", &names) == -ENOMEM);
	STRV_FOREACH(entry, &names) {
		if (streq(entry, "conf.d") && !holds_fragments)
			show_mise_directory(planner, directory, entry);
		else if (text_ends_with(entry, ".toml") &&
			 (holds_fragments || text_after(entry, "config.") ||
			  text_after(entry, "mise.")))
			show_mise_file(planner, directory, entry);
	}
}

static void show_files_in(struct mount_planner *planner, const char *directory,
			  const struct strv *names)
{
	STRV_FOREACH(name, names) {
		if (strv_contains(&version_files, name)) {
			_cleanup_free_ char *file = find_missing_file(planner, directory, name);

			if (file)
				show_read_only(planner, file);
		} else if (text_after(name + (name[0] == '.'), "mise.") &&
			   text_ends_with(name, ".toml")) {
			show_mise_file(planner, directory, name);
		} else if (strv_contains(&mise_directories, name)) {
			show_mise_directory(planner, directory, name);
		} else if (streq(name, ".config")) {
			show_mise_directory(planner, directory, ".config/mise");
			show_mise_file(planner, directory, ".config/mise.toml");
		}
	}
}

/* In /tmp and the like, anyone could plant a file, and there may be very many. */
static bool is_open_to_all(const char *directory)
{
	struct stat status;

	return stat(directory, &status) < 0 || (status.st_mode & S_IWOTH);
}

static void show_files_above(struct mount_planner *planner, const char *base)
{
	_cleanup_free_ char *directory = strdup(base);

	planner->mounts->failed |= !directory;
	for (char *slash; directory && (slash = strrchr(directory, '/')) > directory;) {
		_cleanup_strv_ struct strv names = { 0 };

		*slash = '\0';
		if (streq(directory, planner->home) || is_open_to_all(directory))
			continue;
		planner->mounts->failed |= list_names_at(AT_FDCWD, directory, &names) == -ENOMEM;
		show_files_in(planner, directory, &names);
	}
}

static void show_moved_mise_config(struct mount_planner *planner, struct strv *env)
{
	_cleanup_free_ char *directory = path_from_variable(planner, "MISE_CONFIG_DIR", "");
	_cleanup_free_ char *file = path_from_variable(planner, "MISE_GLOBAL_CONFIG_FILE", "");

	if (!directory)
		directory = path_from_variable(planner, "XDG_CONFIG_HOME", "mise");
	if (directory && access(directory, F_OK) == 0) {
		show_mise_directory(planner, directory, "");
		strv_env_set(env, "MISE_CONFIG_DIR", directory);
	}
	if (file) {
		show_mise_file(planner, file, "");
		strv_env_set(env, "MISE_GLOBAL_CONFIG_FILE", file);
	}
}

void show_version_managers(struct mount_planner *planner, const struct strv *home_names,
			   struct strv *env)
{
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(manager_directories); i++) {
		const struct manager_directory *row = &manager_directories[i];

		if (!show_directory(planner, row, home_names, env))
			continue;
		any = true;
		/* What the user has trusted is recorded outside. In here, any file may be. */
		if (streq(row->variable, "MISE_DATA_DIR"))
			strv_env_set(env, "MISE_TRUSTED_CONFIG_PATHS", "/");
	}

	pass_choices(env);
	/* Without mounts, a file can only be allowed whole, and the home is at another path. */
	if (!planner->host_system)
		return;
	show_files_in(planner, planner->home, home_names);
	show_moved_mise_config(planner, env);
	if (any && planner->spec->policy->base)
		show_files_above(planner, planner->spec->policy->base);
}
