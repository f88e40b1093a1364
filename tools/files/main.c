/* sbx-files: see protocol.h. It is static, so that it runs in any image. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/path.h"
#include "common/subtree.h"
#include "common/text.h"
#include "tools/files/files.h"

enum {
	PIECE_BYTES = 64 << 10,
};

char *absolute_path(const char *given)
{
	const char *in_home = streq(given, "~") ? "" : text_after(given, "~/");
	_cleanup_free_ char *cwd = NULL;
	char *path;

	if (in_home && getenv("HOME"))
		path = path_join(getenv("HOME"), in_home);
	else if (given[0] == '/')
		path = strdup(given);
	else
		path = (cwd = getcwd(NULL, 0)) ? path_join(cwd, given) : NULL;

	for (size_t size = path ? strlen(path) : 0; size > 1 && path[size - 1] == '/'; size--)
		path[size - 1] = '\0';
	return path;
}

int make_parents(const char *path, struct sbx_error *err)
{
	_cleanup_free_ char *parent = path_dirname(path);

	int r = parent ? make_directories(parent, 0777) : -ENOMEM;
	/* To a client, "exists" means that the directory it asked for is there. */
	if (r == -EEXIST)
		r = -ENOTDIR;
	return r < 0 ? error_errno(err, r, "cannot create the directory of '%s'", path) : 0;
}

int print(struct buffer *lines, struct sbx_error *err)
{
	int r = lines->failed ? -ENOMEM : write_all(STDOUT_FILENO, lines->data, lines->size);

	buffer_clear(lines);
	return r < 0 ? error_errno(err, r, "cannot answer") : 0;
}

static int describe(const char *path, char *const *rest, struct sbx_error *err)
{
	_cleanup_(owner_names_clear) struct owner_names names = { 0 };
	_cleanup_buffer_ struct buffer line = { 0 };

	(void)rest;
	int r = append_entry(&line, path, &names);
	if (r < 0)
		return error_errno(err, r == -ENOTDIR ? -ENOENT : r, "cannot find '%s'", path);
	buffer_append_string(&line, "\n");
	return print(&line, err);
}

static int read_file(const char *path, char *const *rest, struct sbx_error *err)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char piece[PIECE_BYTES];
	struct stat status;
	ssize_t size;

	(void)rest;
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, negative_errno(), "cannot open '%s'", path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, -EINVAL, "'%s' is %s", path,
				 S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");

	while ((size = read_full(fd, piece, sizeof(piece))) > 0)
		if ((size = write_all(STDOUT_FILENO, piece, (size_t)size)) < 0)
			break;
	return size < 0 ? error_errno(err, (int)size, "cannot read '%s'", path) : 0;
}

static int make_directory(const char *path, char *const *rest, struct sbx_error *err)
{
	struct stat status;

	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return error_set(err, -EEXIST, "the directory '%s' exists", path);
	if (lstat(path, &status) == 0)
		return error_set(err, -ENOTDIR, "'%s' exists, and is not a directory", path);

	int r = make_parents(path, err);
	if (r >= 0 && mkdir(path, 0777) < 0)
		return error_errno(err, negative_errno(), "cannot create '%s'", path);
	return r < 0 ? r : describe(path, rest, err);
}

/* The workspace, the home and /tmp are three file systems, where a client expects one. */
static int move_across(const char *from, const char *to, struct sbx_error *err)
{
	struct stat source, target;
	int status;

	/* mv would move into a directory, not onto it. */
	if (stat(to, &target) == 0 && S_ISDIR(target.st_mode)) {
		if (lstat(from, &source) < 0 || !S_ISDIR(source.st_mode))
			return error_set(err, -EISDIR, "'%s' is a directory", to);
		if (rmdir(to) < 0)
			return error_errno(err, negative_errno(), "cannot replace '%s'", to);
	}

	pid_t pid = fork();
	if (pid == 0) {
		execve("/bin/mv", (char *[]){ "mv", "-f", (char *)from, (char *)to, NULL },
		       (char *[]){ NULL });
		_exit(EXIT_FAILURE);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || status != 0)
		return error_set(err, -EXDEV, "/bin/mv could not move '%s' to '%s'", from, to);
	return 0;
}

static int move(const char *from, char *const *rest, struct sbx_error *err)
{
	_cleanup_free_ char *to = absolute_path(rest[0]);
	struct stat status;

	if (!to)
		return error_oom(err);
	if (lstat(from, &status) < 0)
		return error_errno(err, negative_errno(), "cannot find '%s'", from);

	int r = make_parents(to, err);
	if (r >= 0 && rename(from, to) < 0)
		r = errno == EXDEV ? move_across(from, to, err)
				   : error_errno(err, negative_errno(), "cannot move '%s' to '%s'",
						 from, to);
	return r < 0 ? r : describe(to, rest, err);
}

static int remove_path(const char *path, char *const *rest, struct sbx_error *err)
{
	_cleanup_free_ char *parent = path_dirname(path), *cwd = getcwd(NULL, 0);
	const char *name = path_basename(path);

	(void)rest;
	if (!parent || !cwd)
		return error_oom(err);
	/* Each would fail too, but only once it had been emptied. */
	if (!*name || streq(name, ".") || streq(name, "..") || path_below(cwd, path))
		return error_set(err, -EINVAL, "'%s' itself cannot be removed; name what is in it",
				 path);

	_cleanup_close_ int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int r = fd < 0 ? negative_errno() : subtree_remove(fd, name, NULL);
	return r < 0 && r != -ENOENT ? error_errno(err, r, "cannot remove '%s'", path) : 0;
}

/* What vanishes meanwhile, or cannot be read, is left out. A path's length bounds the recursion. */
static int list_below(const char *path, unsigned long depth, struct owner_names *names,
		      struct sbx_error *err)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_cleanup_strv_ struct strv children = { 0 };
	_cleanup_buffer_ struct buffer lines = { 0 };

	int r = fd < 0 ? negative_errno() : list_names_at(fd, ".", &children);
	if (r < 0)
		return error_errno(err, r, "cannot list '%s'", path);
	closep(&fd);
	strv_sort(&children);

	STRV_FOREACH(name, &children) {
		_cleanup_free_ char *child = path_join(path, name);
		int mode = child ? append_entry(&lines, child, names) : -ENOMEM;

		if (mode >= 0)
			buffer_append_string(&lines, "\n");
		if (mode >= 0 && S_ISDIR(mode) && depth > 1 && (r = print(&lines, err)) >= 0)
			mode = list_below(child, depth - 1, names, err);
		if (r < 0 || mode == -ENOMEM)
			return r < 0 ? r : error_oom(err);
	}
	return print(&lines, err);
}

static int list(const char *path, char *const *rest, struct sbx_error *err)
{
	_cleanup_(owner_names_clear) struct owner_names names = { 0 };

	return list_below(path, strtoul(rest[0], NULL, 10), &names, err);
}

static int watch(const char *path, char *const *rest, struct sbx_error *err)
{
	return watch_directory(path, streq(rest[0], FILES_YES), streq(rest[1], FILES_YES), err);
}

static int run(int count, char *const *words, struct sbx_error *err)
{
	static const struct {
		const char *name;
		int word_count;
		int (*run)(const char *path, char *const *rest, struct sbx_error *err);
	} acts[] = {
		{ "read", 2, read_file }, { "stat", 2, describe }, { "mkdir", 2, make_directory },
		{ "move", 3, move },	  { "list", 3, list },	   { "remove", 2, remove_path },
		{ "watch", 4, watch },
	};

	if (count % 2 == 1 && streq(words[0], "write"))
		return write_files(words + 1, err);

	for (size_t i = 0; i < ARRAY_SIZE(acts); i++) {
		if (count != acts[i].word_count || !streq(words[0], acts[i].name))
			continue;

		_cleanup_free_ char *path = absolute_path(words[1]);
		return path ? acts[i].run(path, words + 2, err) : error_oom(err);
	}
	return error_set(err, -EINVAL, FILES_NAME " is for `sbxctl serve` to run");
}

int main(int argc, char **argv)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	int r = run(argc - 1, argv + 1, &err);
	if (r >= 0)
		return 0;
	dprintf(STDERR_FILENO, "%s\n", sbx_error_message(&err));
	return -r <= FILES_MAX_ERRNO ? -r : EIO;
}
