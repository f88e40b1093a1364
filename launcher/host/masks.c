/* The table of masks, and turning it into paths on this host. */
#include "launcher/host/masks.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"

/* Each row is a directory of the home, and the names that are masked in it. */
static const struct masked_directory {
	const char *directory;
	const char *moved_by; /* "VARIABLE[/PATH]": where it is if that variable is set */
	const char *names;
} masked_directories[] = {
	{ "", NULL,
	  ".ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .git-credentials "
	  ".vault-token .password-store .pgpass .my.cnf .s3cfg .boto .terraformrc .pki .mozilla "
	  ".Xauthority .claude.json .history .bash_history .zsh_history .zhistory .sh_history "
	  ".ash_history .python_history .node_repl_history .psql_history .mysql_history "
	  ".sqlite_history .irb_history .rediscli_history .lesshst .viminfo" },
	{ ".cargo", "CARGO_HOME", "credentials*" },
	{ ".config", "XDG_CONFIG_HOME",
	  "gcloud gh op hub glab-cli rclone sops github-copilot google-chrome chromium" },
	{ ".config/git", "XDG_CONFIG_HOME/git", "credentials" },
	{ ".config/containers", "XDG_CONFIG_HOME/containers", "auth.json" },
	{ ".local/share", "XDG_DATA_HOME", "keyrings kwalletd atuin" },
	{ ".local/share/fish", "XDG_DATA_HOME/fish", "fish_history" },
	{ ".local/state", "XDG_STATE_HOME", "sbx" },
	{ ".gem", NULL, "credentials" },
	{ ".terraform.d", NULL, "credentials.tfrc.json" },
	{ ".claude", "CLAUDE_CONFIG_DIR", ".credentials.json" },
	{ ".codex", "CODEX_HOME", "auth.json" },
#ifdef __APPLE__
	{ "Library", NULL, "Keychains Cookies" },
#endif
};

/* Each names a masked file or directory itself, or several with colons between them. */
static const char *const masking_variables[] = {
	"AWS_CONFIG_FILE",
	"AWS_SHARED_CREDENTIALS_FILE",
	"AZURE_CONFIG_DIR",
	"CLOUDSDK_CONFIG",
	"DOCKER_CONFIG",
	"GH_CONFIG_DIR",
	"GNUPGHOME",
	"GOOGLE_APPLICATION_CREDENTIALS",
	"HISTFILE",
	"KUBECONFIG",
	"NETRC",
	"NPM_CONFIG_USERCONFIG",
	"PASSWORD_STORE_DIR",
	"PGPASSFILE",
	"RCLONE_CONFIG",
	"REGISTRY_AUTH_FILE",
	"XAUTHORITY",
};

/* A manager of dotfiles keeps the real file elsewhere, and a symlink to it. */
static void add_link_target(struct strv *out, const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISLNK(status.st_mode))
		return;

	_cleanup_free_ char *target = realpath(path, NULL);
	if (!target && errno == ENOMEM)
		out->failed = true;
	if (target && !text_after(target, "/dev/"))
		strv_add(out, target);
}

static void add_prefix_targets(struct strv *out, const char *directory, const char *pattern)
{
	_cleanup_strv_ struct strv names = { 0 };

	out->failed |= list_names_at(AT_FDCWD, directory, &names) == -ENOMEM;
	STRV_FOREACH(name, &names) {
		if (strncmp(name, pattern, strlen(pattern) - 1) != 0)
			continue;

		_cleanup_free_ char *path = path_join(directory, name);
		if (path)
			add_link_target(out, path);
		else
			out->failed = true;
	}
}

static void add_names_in(struct strv *out, const char *parent, const char *below, const char *list)
{
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_free_ char *directory = path_join(parent, below);
	bool exists = directory && access(directory, F_OK) == 0;
	_cleanup_free_ char *resolved = exists ? realpath(directory, NULL) : NULL;

	if (!directory || (exists && !resolved) || strv_split(&names, list, ' ') < 0) {
		out->failed = true;
		return;
	}

	STRV_FOREACH(name, &names) {
		if (strv_add_owned(out, path_join(exists ? resolved : directory, name)) < 0)
			return;
		if (exists && text_ends_with(name, "*"))
			add_prefix_targets(out, resolved, name);
		else if (exists)
			add_link_target(out, out->items[out->count - 1]);
	}
}

static void add_home(struct strv *out, const char *home)
{
	_cleanup_free_ char *resolved = realpath(home, NULL);

	out->failed |= !resolved && errno == ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(masked_directories); i++)
		add_names_in(out, resolved ? resolved : home, masked_directories[i].directory,
			     masked_directories[i].names);
}

static void add_moved(struct strv *out, const struct masked_directory *row)
{
	size_t size = strcspn(row->moved_by, "/");
	_cleanup_free_ char *variable = strndup(row->moved_by, size);
	const char *value = variable ? getenv(variable) : NULL;

	out->failed |= !variable;
	if (!value || value[0] != '/')
		return;

	_cleanup_free_ char *resolved = realpath(value, NULL);
	out->failed |= !resolved && errno == ENOMEM;
	if (resolved)
		add_names_in(out, resolved, row->moved_by + size + (row->moved_by[size] == '/'),
			     row->names);
}

/* HISTFILE=/dev/null names no secret, and DOCKER_CONFIG=$HOME must not take the home away. */
static void add_named(struct strv *out, const char *path, const char *home)
{
	_cleanup_free_ char *normalized = NULL;

	if (path[0] != '/')
		return;
	out->failed |= path_normalize(path, &normalized) < 0;
	if (!normalized || streq(normalized, "/dev/null") || path_below(home, normalized))
		return;

	_cleanup_free_ char *directory = path_dirname(normalized);
	_cleanup_free_ char *resolved = directory ? realpath(directory, NULL) : NULL;
	out->failed |= !directory || (!resolved && errno == ENOMEM);
	if (out->failed || strv_add_owned(out, path_join(resolved ? resolved : directory,
							 path_basename(normalized))) < 0)
		return;
	add_link_target(out, out->items[out->count - 1]);
}

static void add_variable(struct strv *out, const char *variable, const char *home)
{
	_cleanup_strv_ struct strv paths = { 0 };
	const char *value = getenv(variable);

	out->failed |= value && strv_split(&paths, value, ':') < 0;
	STRV_FOREACH(path, &paths)
		add_named(out, path, home);
}

static bool names_variable(const char *text, const char *assignment)
{
	size_t size = text ? strcspn(text, "/") : 0;

	return size > 0 && strncmp(assignment, text, size) == 0 && assignment[size] == '=';
}

bool masks_depend_on(const char *assignment)
{
	for (size_t i = 0; i < ARRAY_SIZE(masked_directories); i++)
		if (names_variable(masked_directories[i].moved_by, assignment))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(masking_variables); i++)
		if (names_variable(masking_variables[i], assignment))
			return true;
	return false;
}

int masks_collect(const char *state_dir, struct strv *out, struct sbx_error *err)
{
	_cleanup_free_ char *home = NULL, *own = NULL;

	int r = host_home(&home, err);
	if (r < 0)
		return r;

	strv_add(out, state_dir);
	add_home(out, home);

	/* A CI job or `sudo -E` has another HOME, and the account's keys are no less secret. */
	r = host_account_home(&own, err);
	if (r < 0)
		return r;
	if (own && !streq(own, home) && !streq(own, "/") && access(own, F_OK) == 0)
		add_home(out, own);

	for (size_t i = 0; i < ARRAY_SIZE(masked_directories); i++)
		if (masked_directories[i].moved_by)
			add_moved(out, &masked_directories[i]);
	for (size_t i = 0; i < ARRAY_SIZE(masking_variables); i++)
		add_variable(out, masking_variables[i], home);
	return out->failed ? error_oom(err) : 0;
}
