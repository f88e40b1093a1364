/* An agent's login, which outlasts its sandboxes. agent_home.h explains it. */
#include "common/file.h"
#include "common/lock.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/policy/agent.h"
#include "launcher/state/agent_home.h"

enum {
	MAX_LOGIN_BYTES = 1 << 20,
};

char *agent_login_dir(const struct sandbox_spec *spec)
{
	return text_format("%s/" STATE_HOMES "/%s/%s-login", spec->state_dir, spec->policy->plugin,
			   agent_text(spec->policy->agent, "name"));
}

int agent_login_exists(const struct sandbox_spec *spec, struct sbx_error *err)
{
	const json_t *files = agent_login_member(spec->policy->agent, "files");
	_cleanup_free_ char *directory = agent_login_dir(spec);
	struct stat status;

	for (size_t i = 0; i < json_array_size(files); i++) {
		const char *name = path_basename(json_string_value(json_array_get(files, i)));
		_cleanup_free_ char *path = directory ? path_join(directory, name) : NULL;

		if (!path)
			return error_oom(err);
		/* Some agents leave "{}" when they log out. */
		if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    status.st_size > (off_t)strlen("{}\n"))
			return 1;
	}
	return 0;
}

static bool is_newer(const struct stat *a, const struct stat *b)
{
	if (a->st_mtim.tv_sec != b->st_mtim.tv_sec)
		return a->st_mtim.tv_sec > b->st_mtim.tv_sec;
	return a->st_mtim.tv_nsec > b->st_mtim.tv_nsec;
}

static int open_login(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? negative_errno() : fd;
}

/* Moves the file @name from @dir_fd to @shared_fd, unless the one there is newer. */
static int share(int dir_fd, int shared_fd, const char *name)
{
	_cleanup_close_ int fd = open_login(dir_fd, name);
	_cleanup_buffer_ struct buffer text = { 0 };
	struct stat own, shared;
	int r = 0;

	if (fd < 0 || fstat(fd, &own) < 0)
		return fd < 0 ? fd : negative_errno();
	if (!S_ISREG(own.st_mode))
		return -EINVAL;

	if (fstatat(shared_fd, name, &shared, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !is_newer(&shared, &own)) {
		r = read_all(fd, MAX_LOGIN_BYTES, &text);
		if (r >= 0)
			r = write_file_at(shared_fd, name, text.data, text.size, 0600,
					  WRITE_FILE_SYNC);
	}
	return r >= 0 && unlinkat(dir_fd, name, 0) < 0 ? negative_errno() : r;
}

/* Through a symlink, one project's sandbox would choose a file for another's agent to write. */
static int remove_unless_plain(int shared_fd, const char *name)
{
	struct stat status;

	if (fstatat(shared_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISREG(status.st_mode))
		return 0;
	return subtree_remove(shared_fd, name, NULL);
}

/* Some agents also take settings from their login, and so would run what another project chose. */
static int check_content(const json_t *agent, int shared_fd, const char *name,
			 struct sbx_error *err)
{
	const json_t *words = agent_login_member(agent, "refuse");
	_cleanup_close_ int fd = words ? open_login(shared_fd, name) : -ENOENT;
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = fd < 0 ? fd : read_all(fd, MAX_LOGIN_BYTES, &text);
	if (r == -ENOENT || (r >= 0 && text.size == 0))
		return 0;

	bool is_refused = r < 0 || memchr(text.data, '\0', text.size);
	for (size_t i = 0; !is_refused && i < json_array_size(words); i++)
		is_refused = strstr(text.data, json_string_value(json_array_get(words, i)));
	if (!is_refused)
		return 0;
	return error_set(err, -EACCES,
			 "the shared %s may hold more than a login, from any project's sandbox; "
			 "run `sbxctl homes --remove %s-login`, and log in again",
			 name, agent_text(agent, "name"));
}

static int link_file(int home_fd, int shared_fd, const char *path, bool was_linked)
{
	const char *name = path_basename(path);
	_cleanup_free_ char *parent = path_dirname(path), *unused = NULL;
	_cleanup_free_ char *target = path_join(AGENT_LOGIN_INSIDE, name);
	_cleanup_close_ int dir_fd = parent ? open_beneath(home_fd, parent, O_LOOKUP) : -ENOMEM;
	bool has_parent = dir_fd >= 0;
	struct stat status;

	int r = !target		    ? -ENOMEM
		: dir_fd != -ENOENT ? dir_fd
				    : walk_beneath(home_fd, NULL, path, WALK_MAKE_PARENTS, &dir_fd,
						   &unused, NULL);
	if (r < 0)
		return r;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		r = S_ISLNK(status.st_mode) ? 0 : share(dir_fd, shared_fd, name);
	else if (errno == ENOENT && has_parent && was_linked)
		unlinkat(shared_fd, name, 0);
	if (r >= 0 && symlinkat(target, dir_fd, name) < 0 && errno != EEXIST)
		r = negative_errno();
	return r;
}

/* Whether @error only says that the sandbox has put something odd in the way. */
static bool is_obstacle(int error)
{
	return error == -ELOOP || error == -ENOTDIR || error == -EXDEV || error == -EACCES ||
	       error == -EINVAL || error == -E2BIG;
}

static int link_files(const struct sandbox_spec *spec, bool was_linked, struct sbx_error *err)
{
	const json_t *files = agent_login_member(spec->policy->agent, "files");
	_cleanup_free_ char *shared = agent_login_dir(spec);
	_cleanup_free_ char *home = path_join(spec->dir, SANDBOX_HOME);

	int r = shared && home ? make_directories(shared, 0700) : -ENOMEM;
	_cleanup_close_ int shared_fd = r < 0 ? r : open_directory_at(AT_FDCWD, shared);
	_cleanup_close_ int home_fd = shared_fd < 0 ? shared_fd : open_directory_at(AT_FDCWD, home);
	if (home_fd < 0)
		return error_errno(err, home_fd, "cannot open the agent's login");

	for (size_t i = 0; i < json_array_size(files); i++) {
		const char *path = json_string_value(json_array_get(files, i));

		r = remove_unless_plain(shared_fd, path_basename(path));
		if (r < 0)
			return error_errno(err, r, "cannot clear '%s'", shared);
		r = link_file(home_fd, shared_fd, path, was_linked);
		if (r < 0 && (was_linked || !is_obstacle(r)))
			return error_errno(err, r, "cannot keep ~/%s for other sandboxes", path);
		r = check_content(spec->policy->agent, shared_fd, path_basename(path), err);
		if (r < 0)
			return r;
	}
	return 0;
}

int agent_login_link(const struct sandbox_spec *spec, struct sbx_error *err)
{
	return agent_shares_login(spec->policy) ? link_files(spec, false, err) : 0;
}

void agent_login_collect(const struct sbx_sandbox *sandbox)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	if (!agent_shares_login(sandbox->spec.policy))
		return;

	/* A home that is being removed must not pass for a logout. */
	_cleanup_close_ int lock =
		sandbox_lock(sandbox, SANDBOX_LOCK_COMMAND, LOCK_FLAG_SHARED, NULL);
	if (lock < 0 || sandbox_is_gone(sandbox->dir_fd) || sandbox_has_left(sandbox))
		return;
	if (link_files(&sandbox->spec, true, &err) < 0)
		report_notice(&sandbox->sbx->reporter, "%s", sbx_error_message(&err));
}
