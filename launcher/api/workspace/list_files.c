/* sbx_walk(): listing a workspace through its mount, with the .gitignore files met on the way. */
#include "common/file.h"
#include "common/glob.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/api/workspace/files.h"

enum {
	MAX_DEPTH = 128, /* each level holds a descriptor */
	MAX_RULES_BYTES = 1 << 20,
};

struct ignore_rules {
	struct glob_rules *rules;
	size_t start; /* where the names below its directory start in a path */
};

struct file_walk {
	struct attached_workspace workspace;
	unsigned flags;
	sbx_entry_fn *visit;
	void *userdata;
	struct buffer path;
	struct ignore_rules *levels;
	size_t level_count;
	bool visitor_failed;
};

static void pop_rules(struct file_walk *walk, size_t count)
{
	while (walk->level_count > count)
		glob_rules_free(walk->levels[--walk->level_count].rules);
}

static void file_walk_clear(struct file_walk *walk)
{
	pop_rules(walk, 0);
	free(walk->levels);
	buffer_clear(&walk->path);
	attached_workspace_clear(&walk->workspace);
}

/* As git does, it passes over a .gitignore that is a symlink or cannot be read. */
static int push_rules(struct file_walk *walk, int dir_fd, size_t path_size)
{
	struct ignore_rules level = { .start = path_size > 0 ? path_size + 1 : 0 };
	_cleanup_close_ int fd = open_regular(dir_fd, ".gitignore", O_RDONLY);
	_cleanup_buffer_ struct buffer text = { 0 };

	if (fd < 0 || read_all(fd, MAX_RULES_BYTES, &text) < 0 || text.size == 0)
		return 0;

	int r = array_grow(&walk->levels, walk->level_count, sizeof(level));
	if (r >= 0)
		r = glob_rules_parse(text.data, text.size, 0, &level.rules);
	if (r >= 0)
		walk->levels[walk->level_count++] = level;
	return r;
}

static int push_rules_above(struct file_walk *walk, const char *path)
{
	int r = *path ? push_rules(walk, walk->workspace.link.root_fd, 0) : 0;

	for (const char *slash = path; r >= 0 && (slash = strchr(slash, '/')); slash++) {
		_cleanup_free_ char *parent = strndup(path, (size_t)(slash - path));
		if (!parent)
			return -ENOMEM;

		_cleanup_close_ int fd =
			open_beneath(walk->workspace.link.root_fd, parent, O_LOOKUP);
		r = fd < 0 ? 0 : push_rules(walk, fd, strlen(parent));
	}
	return r;
}

static bool is_ignored(const struct file_walk *walk, bool is_directory)
{
	for (size_t i = walk->level_count; i-- > 0;) {
		enum glob_verdict verdict = glob_rules_match_last(
			walk->levels[i].rules, walk->path.data + walk->levels[i].start,
			is_directory, NULL);

		if (verdict != GLOB_UNDECIDED)
			return verdict == GLOB_MATCHED;
	}
	return false;
}

static int visit_entry(struct file_walk *walk, int dir_fd, const char *name,
		       const struct stat *status, bool ignored)
{
	bool opens = (walk->flags & SBX_WALK_OPEN) && S_ISREG(status->st_mode) &&
		     (!ignored || (walk->flags & SBX_WALK_IGNORED));
	_cleanup_close_ int fd = opens ? open_regular(dir_fd, name, O_RDONLY) : -1;
	const struct sbx_entry entry = {
		.path = walk->path.data,
		.mode = status->st_mode,
		.size = (uint64_t)status->st_size,
		.ignored = ignored,
		.fd = fd < 0 ? -1 : fd,
	};

	int r = walk->visit(walk->userdata, &entry);
	walk->visitor_failed = r < 0;
	return r;
}

static int walk_directory(struct file_walk *walk, int parent_fd, const char *name, unsigned depth,
			  bool ignored);

/* A command may remove or replace the entry meanwhile, so what cannot be opened is passed over. */
static int walk_entry(struct file_walk *walk, int dir_fd, const char *name, unsigned depth,
		      bool parent_ignored)
{
	struct stat status;

	if (streq(name, ".git") || fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (path_append(&walk->path, name) < 0)
		return -ENOMEM;

	bool ignored = parent_ignored || is_ignored(walk, S_ISDIR(status.st_mode));
	int r = visit_entry(walk, dir_fd, name, &status, ignored);
	if (r != 0 || !S_ISDIR(status.st_mode) || depth <= 1 ||
	    (ignored && !(walk->flags & SBX_WALK_IGNORED)))
		return r;

	r = walk_directory(walk, dir_fd, name, depth - 1, ignored);
	bool cannot_open = r == -ENOENT || r == -EACCES || r == -ENOTDIR || r == -ELOOP;
	return cannot_open && !walk->visitor_failed ? 0 : r;
}

static int walk_directory(struct file_walk *walk, int parent_fd, const char *name, unsigned depth,
			  bool ignored)
{
	size_t level_count = walk->level_count, path_size = walk->path.size;
	_cleanup_strv_ struct strv names = { 0 };

	for (const struct graft *graft = walk->workspace.grafts; graft->path; graft++) {
		if (streq(graft->path, walk->path.data)) {
			parent_fd = graft->fd;
			name = ".";
		}
	}

	_cleanup_close_ int fd = open_directory_at(parent_fd, name);
	int r = fd < 0 ? fd : list_names_at(fd, ".", &names);
	if (r >= 0)
		r = push_rules(walk, fd, path_size);
	strv_sort(&names);
	for (size_t i = 0; r == 0 && i < names.count; i++) {
		r = walk_entry(walk, fd, names.items[i], depth, ignored);
		buffer_truncate(&walk->path, path_size);
	}
	pop_rules(walk, level_count);
	return r;
}

int sbx_walk(struct sbx_sandbox *sandbox, const char *path, unsigned depth, unsigned flags,
	     sbx_entry_fn *visit, void *userdata, struct sbx_error *err)
{
	_cleanup_(file_walk_clear) struct file_walk walk = {
		.workspace.link = KEEPER_LINK_INIT,
		.flags = flags,
		.visit = visit,
		.userdata = userdata,
	};
	_cleanup_free_ char *name = NULL, *resolved = NULL;
	_cleanup_close_ int dir_fd = -1;
	struct stat status;

	int r = flags_check(flags, SBX_WALK_IGNORED | SBX_WALK_OPEN, err);
	if (r >= 0)
		r = attach_workspace(sandbox, &walk.workspace, err);
	if (r < 0)
		return r;
	sandbox_touch(sandbox);

	r = walk_workspace(&walk.workspace, *path ? path : ".", 0, &dir_fd, &name, &resolved);
	if (r >= 0 && fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		r = negative_errno();
	if (r >= 0)
		r = buffer_append_string(&walk.path, resolved);
	if (r >= 0)
		r = push_rules_above(&walk, resolved);
	if (r >= 0)
		r = S_ISDIR(status.st_mode)
			    ? walk_directory(&walk, dir_fd, name,
					     depth < MAX_DEPTH ? depth : MAX_DEPTH, false)
			    : visit_entry(&walk, dir_fd, name, &status, false);
	return r < 0 ? error_workspace_path("list", path, r, err) : r;
}
