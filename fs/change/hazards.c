/* Everything here is judged on the base as it will be: the journal, laid over the host. */
#include "fs/change/hazards.h"

#include <strings.h>

#include "common/dot_git.h"
#include "common/glob.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/change/host.h"
#include "fs/change/sorted.h"

enum {
	MAX_SYMLINKS = 40,
	SHA1_DIGITS = 40,
};

/* In gitignore syntax. Letter case is folded, as the host's disk may fold it. */
static const struct {
	const char *who;
	const char *rules;
} runners[] = {
	{ "a shell",
	  ".envrc\n.mise.toml\nmise.toml\n.profile\n.bashrc\n.bash_profile\n.bash_login\n"
	  ".bash_logout\n.zshenv\n.zshrc\n.zprofile\n**/.config/fish\n" },
	{ "an editor", ".vscode\n*.code-workspace\n.idea\n.zed\n.devcontainer\n.devcontainer.json\n"
		       ".exrc\n.vimrc\n.nvim.lua\n.nvimrc\n.dir-locals.el\n" },
	{ "a coding agent",
	  ".claude\n.codex\n.cursor\n.gemini\n.windsurf\n.mcp.json\n.cursorrules\n"
	  ".aider.conf.yml\nopencode.json\nCLAUDE.md\nAGENTS.md\nGEMINI.md\n" },
	{ "CI", "**/.github/workflows\n**/.github/actions\n.gitlab-ci.yml\n.circleci\n.buildkite\n"
		".travis.yml\n.drone.yml\n.woodpecker*\n.gitea\n.forgejo\nJenkinsfile\n"
		"azure-pipelines.yml\nbitbucket-pipelines.yml\n" },
	{ "git",
	  ".husky\n.githooks\n.pre-commit-config.yaml\nlefthook.yml\n.lefthook*\n.gitconfig\n"
	  ".gitmodules\n.gitattributes\n**/.config/git\n" },
	{ "sbx", "**/.config/sbx\n" },
	{ "your desktop session",
	  "**/.config/systemd\n**/.config/autostart\n**/Library/LaunchAgents\n" },
	/* As a symlink, it can lead to any of the files above under a harmless name. */
	{ "a host tool", ".config\n.cargo\n.github\n!*/\n" },
	{ "a package manager", ".npmrc\n.yarnrc\n.yarnrc.yml\n.pnpmfile.cjs\n**/.cargo/config\n"
			       "**/.cargo/config.toml\n" },
};

static int open_on_side(const struct hazard_context *context, enum journal_side side,
			const char *path, struct content *out)
{
	const struct journal_entry *entry =
		sorted_find(SORTED(context->journal), path, strlen(path));
	struct stat status;

	/* A directory that is to go stays if the host has more in it, so it is asked about. */
	if (entry && (entry->sides[side].mode != 0 || !S_ISDIR(entry->sides[SIDE_BEFORE].mode)))
		return journal_open(context->journal, &entry->sides[side], out);

	int r = content_on_host(context->root_fd, path, out, &status);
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
	if (content->bytes.fd < 0)
		return 1;

	ssize_t size = blob_read(&content->bytes, start, SHA1_DIGITS, 0);
	if (size < 0)
		return (int)size;
	return text_after(start, "ref:") || strspn(start, "0123456789abcdefABCDEF") == SHA1_DIGITS;
}

static int has_marker_at(const struct hazard_context *context, enum journal_side side,
			 const char *path, enum marker marker)
{
	_cleanup_content_ struct content content = CONTENT_INIT;

	int r = path ? open_on_side(context, side, path, &content) : -ENOMEM;
	if (r < 0)
		return r;
	return marker == MARKER_HEAD ? could_be_head(&content) : content.mode != 0;
}

static int has_marker(const struct hazard_context *context, enum journal_side side,
		      const char *directory, enum marker marker)
{
	_cleanup_free_ char *exact = path_join(directory, marker_names[marker]);

	int r = has_marker_at(context, side, exact, marker);
	if (r != 0 || side == SIDE_BEFORE)
		return r;

	_cleanup_free_ char *folded =
		marker_path(context->journal, directory, marker_names[marker]);
	return has_marker_at(context, side, folded, marker);
}

/* git asks for a HEAD, and for objects and refs there or where a commondir file points. */
static int is_repository(const struct hazard_context *context, enum journal_side side,
			 const char *directory)
{
	int r = has_marker(context, side, directory, MARKER_HEAD);
	if (r <= 0)
		return r;

	r = has_marker(context, side, directory, MARKER_COMMONDIR);
	if (r != 0)
		return r;

	r = has_marker(context, side, directory, MARKER_OBJECTS);
	return r <= 0 ? r : has_marker(context, side, directory, MARKER_REFS);
}

int hazards_refuse(const struct hazard_context *context, struct sbx_error *err)
{
	for (size_t i = 0; i < context->journal->count; i++) {
		const struct journal_entry *entry = &context->journal->items[i];

		if (entry->sides[SIDE_AFTER].mode == 0 || !is_marker(path_basename(entry->path)))
			continue;

		_cleanup_free_ char *directory = path_parent(entry->path);
		int is = directory ? is_repository(context, SIDE_AFTER, directory) : -ENOMEM;
		int was = is > 0 ? is_repository(context, SIDE_BEFORE, directory) : is;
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

/* A symlink's target, on its way to being resolved. */
struct trail {
	struct buffer done; /* from the root */
	char *rest;
	size_t at; /* in @rest */
	unsigned symlinks;
};

static void trail_clear(struct trail *trail)
{
	buffer_clear(&trail->done);
	free(trail->rest);
}

static void trail_go_up(struct trail *trail)
{
	const char *slash = strrchr(trail->done.data, '/');

	buffer_truncate(&trail->done, slash ? (size_t)(slash - trail->done.data) : 0);
}

/* If the trail has reached a symlink, puts its target before the rest. -EXDEV if that leads out. */
static int trail_follow(const struct hazard_context *context, struct trail *trail)
{
	_cleanup_content_ struct content content = CONTENT_INIT;
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = open_on_side(context, SIDE_AFTER, trail->done.data, &content);
	if (r < 0 || !S_ISLNK(content.mode))
		return r;
	if (++trail->symlinks > MAX_SYMLINKS)
		return -ELOOP;

	r = blob_read_all(&content.bytes, CONTENT_LOAD_LIMIT, &text);
	if (r < 0 || text.size == 0)
		return r;

	const char *target = text.data;
	trail_go_up(trail);
	if (*target == '/') {
		buffer_truncate(&trail->done, 0);
		target = path_below(target, context->root_path);
		if (!target)
			return -EXDEV;
	}

	char *rest = text_format("%s/%s", target, trail->rest + trail->at);
	if (!rest)
		return -ENOMEM;
	free(trail->rest);
	trail->rest = rest;
	trail->at = 0;
	return 0;
}

static int trail_step(const struct hazard_context *context, struct trail *trail)
{
	const char *name = trail->rest + trail->at;
	int size = (int)strcspn(name, "/");

	trail->at += (size_t)size + (name[size] == '/');
	if (size == 0 || (size == 1 && *name == '.'))
		return 0;
	if (size == 2 && text_after(name, "..")) {
		if (trail->done.size == 0)
			return -EXDEV;
		trail_go_up(trail);
		return 0;
	}

	int r = buffer_printf(&trail->done, "%s%.*s", trail->done.size > 0 ? "/" : "", size, name);
	return r < 0 ? r : trail_follow(context, trail);
}

static int warn_of_symlink(const struct hazard_context *context, const char *path)
{
	_cleanup_(trail_clear) struct trail trail = { .rest = strdup(path) };
	int r = trail.rest ? 0 : -ENOMEM;

	while (r >= 0 && trail.rest[trail.at] != '\0')
		r = trail_step(context, &trail);

	if (r == -EXDEV)
		report_notice(context->reporter,
			      "warning: the symlink '%s' points outside the base", path);
	else if (r >= 0 && trail.done.size > 0 && path_has_dot_git(trail.done.data))
		report_notice(context->reporter,
			      "warning: the symlink '%s' points into a git directory", path);
	return r == -EXDEV || r == -ELOOP ? 0 : r;
}

/* A hook, or the config of a bare repository that the base already holds. */
static int is_run_by_git(const struct hazard_context *context, const char *path)
{
	/* The last two can lead git to settings and hooks that lie anywhere. */
	static const char *const settings[] = { "config", "config.worktree", "commondir", "hooks" };
	const char *hooks =
		context->hooks_path ? path_below(context->hooks_path, context->root_path) : NULL;
	if (hooks && path_overlaps(path, hooks))
		return 1;

	_cleanup_free_ char *parent = path_parent(path);
	_cleanup_free_ char *grandparent = parent ? path_parent(parent) : NULL;
	if (!grandparent)
		return -ENOMEM;
	if (strcasecmp(path_basename(parent), "hooks") == 0)
		return is_repository(context, SIDE_AFTER, grandparent);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (strcasecmp(path_basename(path), settings[i]) == 0)
			return is_repository(context, SIDE_AFTER, parent);
	return 0;
}

struct runner_rules {
	struct glob_rules *items[ARRAY_SIZE(runners)];
};

static void runner_rules_clear(struct runner_rules *rules)
{
	for (size_t i = 0; i < ARRAY_SIZE(runners); i++)
		glob_rules_free(rules->items[i]);
}

static int warn_of_runner(const struct hazard_context *context, const struct runner_rules *rules,
			  const char *path)
{
	int r = is_run_by_git(context, path);
	const char *who = r > 0 ? "git (as a hook or its config)" : NULL;

	for (size_t i = 0; !who && i < ARRAY_SIZE(runners); i++)
		if (glob_rules_match(rules->items[i], path, false))
			who = runners[i].who;
	if (who)
		report_notice(
			context->reporter,
			"warning: %s may run what '%s' says, outside any sandbox; read it first",
			who, path);
	return r;
}

int hazards_warn(const struct hazard_context *context, struct sbx_error *err)
{
	_cleanup_(runner_rules_clear) struct runner_rules rules = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(runners); i++)
		if (glob_rules_parse(runners[i].rules, strlen(runners[i].rules), GLOB_FOLD_CASE,
				     &rules.items[i]) < 0)
			return error_oom(err);

	for (size_t i = 0; i < context->journal->count; i++) {
		const struct journal_entry *entry = &context->journal->items[i];
		mode_t mode = entry->sides[SIDE_AFTER].mode;

		if (!mode_is_file(mode) || !entry_moves_host(entry))
			continue;

		int r = warn_of_runner(context, &rules, entry->path);
		if (r >= 0 && S_ISLNK(mode))
			r = warn_of_symlink(context, entry->path);
		if (r < 0)
			return error_errno(err, r, "cannot look at '%s'", entry->path);
	}
	return 0;
}
