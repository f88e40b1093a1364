/*
 * Each check looks at the host directory as it will be after the apply: a path is read from the
 * journal if it has an entry there, and otherwise from the host.
 */
#include "fs/change/safety.h"

#include <strings.h>

#include "common/dot_git.h"
#include "common/glob.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/change/host_dir.h"
#include "fs/change/sorted.h"

enum {
	MAX_SYMLINKS = 40,
	SHA1_DIGITS = 40,
};

/* Files that host tools run, in gitignore syntax. Case is folded, as the host's disk may do. */
static const struct {
	const char *who;
	enum {
		ANYWHERE,
		AT_ROOT
	} read; /* the root is the base's, or a repository's in it */
	const char *rules;
} host_tools[] = {
	{ "a shell", ANYWHERE,
	  ".envrc\n.mise.toml\nmise.toml\n.profile\n.bashrc\n.bash_profile\n.bash_login\n"
	  ".bash_logout\n.zshenv\n.zshrc\n.zprofile\n**/.config/fish\n" },
	{ "an editor", ANYWHERE,
	  ".vscode\n*.code-workspace\n.idea\n.zed\n.devcontainer\n.devcontainer.json\n"
	  ".exrc\n.vimrc\n.nvim.lua\n.nvimrc\n.dir-locals.el\n" },
	{ "a coding agent", ANYWHERE,
	  ".claude\n.codex\n.cursor\n.gemini\n.windsurf\n.mcp.json\n.cursorrules\n"
	  ".aider.conf.yml\nopencode.json\nCLAUDE.md\nAGENTS.md\nGEMINI.md\n" },
	{ "CI", AT_ROOT,
	  "**/.github/workflows\n**/.github/actions\n.gitlab-ci.yml\n.circleci\n.buildkite\n"
	  ".travis.yml\n.drone.yml\n.woodpecker*\n.gitea\n.forgejo\nJenkinsfile\n"
	  "azure-pipelines.yml\nbitbucket-pipelines.yml\n" },
	{ "git", AT_ROOT, ".pre-commit-config.yaml\nlefthook.yml\n.lefthook*\n.gitmodules\n" },
	{ "git", ANYWHERE, ".husky\n.githooks\n.gitconfig\n.gitattributes\n**/.config/git\n" },
	{ "sbx", ANYWHERE, "**/.config/sbx\n" },
	{ "your desktop session", ANYWHERE,
	  "**/.config/systemd\n**/.config/autostart\n**/Library/LaunchAgents\n" },
	/* If one of these is a symlink, a harmless name elsewhere stands for a file above. */
	{ "a host tool", ANYWHERE, ".config\n.cargo\n.github\n!*/\n" },
	{ "a package manager", ANYWHERE,
	  ".npmrc\n.yarnrc\n.yarnrc.yml\n.pnpmfile.cjs\n**/.cargo/config\n"
	  "**/.cargo/config.toml\n" },
};

/* Installed packages. No tool is started in one, so none reads the settings that it ships. */
static const char packages[] = "**/node_modules/*/\n**/bower_components/*/\n**/site-packages/*/\n"
			       "**/dist-packages/*/\n**/vendor/bundle/*/\n**/pkg/mod/*/\n"
			       "**/registry/src/*/\n";

static int open_in_state(const struct safety_check *check, enum host_state state, const char *path,
			 struct content *out)
{
	const struct journal_entry *entry = sorted_find(SORTED(check->journal), path);
	const struct journal_version *version = entry ? entry_on_host(entry, state) : NULL;
	struct stat status;

	/* A directory that is to be removed stays if it holds other files, so ask the host. */
	if (entry && (version->mode != 0 || !S_ISDIR(entry->before.mode)))
		return journal_open(check->journal, version, out);

	int r = check->root_fd < 0 ? 0 : content_on_host(check->root_fd, path, out, &status);
	return r == -EACCES || r == -ENAMETOOLONG ? 0 : r;
}

/* The names that make a directory a repository. */
enum marker {
	MARKER_HEAD,
	MARKER_OBJECTS,
	MARKER_REFS,
	MARKER_COMMONDIR,
	MARKER_COUNT,
};

static const char *const marker_names[MARKER_COUNT] = { "HEAD", "objects", "refs", "commondir" };

static bool is_marker(const char *name)
{
	for (size_t i = 0; i < MARKER_COUNT; i++)
		if (strcasecmp(name, marker_names[i]) == 0)
			return true;
	return false;
}

/* The path of @name in @directory, in the letter case that the journal writes it in. */
static char *marker_path(const struct journal *journal, const char *directory, const char *name)
{
	struct sorted_range below = sorted_below(SORTED(journal), directory);

	for (size_t i = below.first; i < below.end; i++) {
		const char *path = journal->items[i].path;

		if (strcasecmp(path_below(path, directory), name) == 0)
			return strdup(path);
	}
	return path_join(directory, name);
}

static int could_be_head(const struct content *content)
{
	char start[SHA1_DIGITS + 1] = { 0 };

	if (!S_ISREG(content->mode))
		return S_ISLNK(content->mode);

	ssize_t size = blob_read(&content->bytes, start, SHA1_DIGITS, 0);
	if (size < 0)
		return (int)size;
	return text_after(start, "ref:") || strspn(start, "0123456789abcdefABCDEF") == SHA1_DIGITS;
}

static int has_marker_at(const struct safety_check *check, enum host_state state, const char *path,
			 enum marker marker)
{
	_cleanup_content_ struct content content = CONTENT_INIT;

	int r = path ? open_in_state(check, state, path, &content) : -ENOMEM;
	if (r < 0)
		return r;
	return marker == MARKER_HEAD ? could_be_head(&content) : content.mode != 0;
}

static int has_marker(const struct safety_check *check, enum host_state state,
		      const char *directory, enum marker marker)
{
	_cleanup_free_ char *exact = path_join(directory, marker_names[marker]);

	int r = has_marker_at(check, state, exact, marker);
	if (r != 0 || state == BEFORE_APPLY)
		return r;

	_cleanup_free_ char *folded = marker_path(check->journal, directory, marker_names[marker]);
	return has_marker_at(check, state, folded, marker);
}

/* git asks for a HEAD, and for objects and refs there or where a commondir file points. */
static int is_repository(const struct safety_check *check, enum host_state state,
			 const char *directory)
{
	int r = has_marker(check, state, directory, MARKER_HEAD);
	if (r <= 0)
		return r;

	r = has_marker(check, state, directory, MARKER_COMMONDIR);
	if (r != 0)
		return r;

	r = has_marker(check, state, directory, MARKER_OBJECTS);
	return r <= 0 ? r : has_marker(check, state, directory, MARKER_REFS);
}

int safety_refuse_new_repository(const struct safety_check *check, struct sbx_error *err)
{
	for (size_t i = 0; i < check->journal->count; i++) {
		const struct journal_entry *entry = &check->journal->items[i];

		if (entry->after.mode == 0 || !is_marker(path_basename(entry->path)))
			continue;

		_cleanup_free_ char *directory = path_parent(entry->path);
		int is = directory ? is_repository(check, AFTER_APPLY, directory) : -ENOMEM;
		int was = is > 0 ? is_repository(check, BEFORE_APPLY, directory) : is;
		if (was < 0)
			return error_errno(err, was, "cannot look at '%s'", entry->path);
		if (is && !was)
			return error_set(
				err, -EPERM,
				"nothing was written: git would take '%s' for a repository and "
				"run what its config names; leave its HEAD out with a "
				"pathspec, or restore it",
				*directory ? directory : ".");
	}
	return 0;
}

/* A path that is being resolved one name at a time, as the kernel would after the apply. */
struct link_walk {
	struct buffer done; /* the part resolved so far, from the root */
	char *rest;
	size_t at; /* where the next name starts in @rest */
	unsigned symlinks;
};

static void link_walk_clear(struct link_walk *walk)
{
	buffer_clear(&walk->done);
	free(walk->rest);
}

static void go_up(struct link_walk *walk)
{
	const char *slash = strrchr(walk->done.data, '/');

	buffer_truncate(&walk->done, slash ? (size_t)(slash - walk->done.data) : 0);
}

/* If @done is a symlink, puts its target before the rest. -EXDEV if that leads outside. */
static int follow_if_symlink(const struct safety_check *check, struct link_walk *walk)
{
	_cleanup_content_ struct content content = CONTENT_INIT;
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = open_in_state(check, AFTER_APPLY, walk->done.data, &content);
	if (r < 0 || !S_ISLNK(content.mode))
		return r;
	if (++walk->symlinks > MAX_SYMLINKS)
		return -ELOOP;

	r = blob_read_all(&content.bytes, CONTENT_LOAD_LIMIT, &text);
	if (r < 0 || text.size == 0)
		return r;

	const char *target = text.data;
	go_up(walk);
	if (*target == '/') {
		buffer_truncate(&walk->done, 0);
		target = path_below(target, check->root_path);
		if (!target)
			return -EXDEV;
	}

	char *rest = text_format("%s/%s", target, walk->rest + walk->at);
	if (!rest)
		return -ENOMEM;
	free(walk->rest);
	walk->rest = rest;
	walk->at = 0;
	return 0;
}

static int resolve_next_name(const struct safety_check *check, struct link_walk *walk)
{
	const char *name = walk->rest + walk->at;
	int size = (int)strcspn(name, "/");

	walk->at += (size_t)size + (name[size] == '/');
	if (size == 0 || (size == 1 && *name == '.'))
		return 0;
	if (size == 2 && text_after(name, "..")) {
		if (walk->done.size == 0)
			return -EXDEV;
		go_up(walk);
		return 0;
	}

	int r = buffer_printf(&walk->done, "%s%.*s", walk->done.size > 0 ? "/" : "", size, name);
	return r < 0 ? r : follow_if_symlink(check, walk);
}

static int warn_of_symlink(const struct safety_check *check, const char *path)
{
	_cleanup_(link_walk_clear) struct link_walk walk = { .rest = strdup(path) };
	int r = walk.rest ? 0 : -ENOMEM;

	while (r >= 0 && walk.rest[walk.at] != '\0')
		r = resolve_next_name(check, &walk);

	if (r == -EXDEV)
		report_notice(check->reporter, "warning: the symlink '%s' points outside the base",
			      path);
	else if (r >= 0 && walk.done.size > 0 && path_has_dot_git(walk.done.data))
		report_notice(check->reporter,
			      "warning: the symlink '%s' points into a git directory", path);
	return r == -EXDEV || r == -ELOOP ? 0 : r;
}

/* Whether @path is a hook, or the config of a bare repository that the base already holds. */
static int is_run_by_git(const struct safety_check *check, const char *path)
{
	/* The last two can lead git to settings and hooks that lie anywhere. */
	static const char *const settings[] = { "config", "config.worktree", "commondir", "hooks" };
	const char *hooks =
		check->hooks_path ? path_below(check->hooks_path, check->root_path) : NULL;
	if (hooks && path_overlaps(path, hooks))
		return 1;

	_cleanup_free_ char *parent = path_parent(path);
	_cleanup_free_ char *grandparent = parent ? path_parent(parent) : NULL;
	if (!grandparent)
		return -ENOMEM;
	if (strcasecmp(path_basename(parent), "hooks") == 0)
		return is_repository(check, AFTER_APPLY, grandparent);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (strcasecmp(path_basename(path), settings[i]) == 0)
			return is_repository(check, AFTER_APPLY, parent);
	return 0;
}

struct host_tool_rules {
	struct glob_rules *items[ARRAY_SIZE(host_tools)];
	struct glob_rules *packages;
};

void host_tool_rules_free(struct host_tool_rules *rules)
{
	if (!rules)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(host_tools); i++)
		glob_rules_free(rules->items[i]);
	glob_rules_free(rules->packages);
	free(rules);
}

struct host_tool_rules *host_tool_rules_new(void)
{
	struct host_tool_rules *rules = calloc(1, sizeof(*rules));

	int r = rules ? glob_rules_parse(packages, strlen(packages), 0, &rules->packages) : -ENOMEM;
	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(host_tools); i++)
		r = glob_rules_parse(host_tools[i].rules, strlen(host_tools[i].rules),
				     GLOB_FOLD_CASE, &rules->items[i]);
	if (r >= 0)
		return rules;
	host_tool_rules_free(rules);
	return NULL;
}

/* The directory in which a tool would have to start to read @path, which @rules match. */
static int find_tool_directory(const struct glob_rules *rules, const char *path, char **ret)
{
	char *top = *ret = strdup(path);
	const char *rule = NULL;
	if (!top)
		return -ENOMEM;

	for (char *slash = top; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		if (glob_rules_match_last(rules, top, true, &rule) == GLOB_MATCHED)
			break;
	}
	if (!rule)
		glob_rules_match_last(rules, top, false, &rule);

	bool two_names = rule && text_after(rule, "**/");
	for (int names = two_names ? 2 : 1; names > 0; names--) {
		char *slash = strrchr(top, '/');

		*(slash ? slash : top) = '\0';
	}
	return 0;
}

/* Whether the tool @index, whose rules match @path, would find it there. */
static int is_read_there(const struct safety_check *check, size_t index, const char *path)
{
	_cleanup_content_ struct content git = CONTENT_INIT;
	_cleanup_free_ char *directory = NULL;

	int r = find_tool_directory(check->rules->items[index], path, &directory);
	if (r < 0 || !*directory)
		return r < 0 ? r : 1;
	if (host_tools[index].read == ANYWHERE)
		return !glob_rules_match(check->rules->packages, directory, true);

	_cleanup_free_ char *dot_git = path_join(directory, ".git");
	r = dot_git ? open_in_state(check, BEFORE_APPLY, dot_git, &git) : -ENOMEM;
	return r < 0 ? r : git.mode != 0;
}

int safety_find_host_tool(const struct safety_check *check, const char *path, const char **ret)
{
	const char *who = "git (as a hook or its config)";

	int r = is_run_by_git(check, path);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(host_tools); i++) {
		who = host_tools[i].who;
		if (glob_rules_match(check->rules->items[i], path, false))
			r = is_read_there(check, i, path);
	}
	*ret = r > 0 ? who : NULL;
	return r;
}

int safety_warn(const struct safety_check *check, struct sbx_error *err)
{
	for (size_t i = 0; i < check->journal->count; i++) {
		const struct journal_entry *entry = &check->journal->items[i];
		mode_t mode = entry->after.mode;
		const char *who;

		if (!mode_is_file(mode) || !entry_changes_host(entry))
			continue;

		int r = safety_find_host_tool(check, entry->path, &who);
		if (who)
			report_notice(check->reporter,
				      "warning: %s may run what '%s' says, outside any sandbox; "
				      "read it first",
				      who, entry->path);
		if (r >= 0 && S_ISLNK(mode))
			r = warn_of_symlink(check, entry->path);
		if (r < 0)
			return error_errno(err, r, "cannot look at '%s'", entry->path);
	}
	return 0;
}
