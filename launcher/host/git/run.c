/* Running the host's git without the caller's environment, and without hooks or transports. */
#include "launcher/host/git/run.h"

#include "common/file.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/path.h"

enum {
	MAX_ERRORS_SIZE = 4096,
	STREAM_COUNT = 4, /* input, output, errors, and the status */
};

/* A program that uses the library may reap every child, so a shell writes the status to a file. */
static const char *const status_reporter[] = {
	"/bin/sh", "-c", "\"$@\" 3>&-; echo $? >&3", "sh", NULL,
};

/* On the command line, these outrank the repository's config. */
static const char *const safe_settings[] = {
	"core.hooksPath=/dev/null",
	"core.fsmonitor=",
	"core.alternateRefsCommand=true",
	"submodule.recurse=false",
	/* Writing any split index leaves a file in the repository. */
	"core.splitIndex=false",
};

static const char *const safe_env[] = {
	"PATH=/usr/bin:/bin",
	"LC_ALL=C",
	"GIT_OPTIONAL_LOCKS=0",
	"GIT_TERMINAL_PROMPT=0",
	/* A partial clone would fetch what it lacks, through a transport that its config names. */
	"GIT_NO_LAZY_FETCH=1",
	"GIT_ALLOW_PROTOCOL=none",
	NULL,
};

static const char *const no_user_config[] = {
	"GIT_CONFIG_NOSYSTEM=1",
	"GIT_CONFIG_GLOBAL=/dev/null",
	NULL,
};

/* What decides whether git trusts another user's repository. */
static const char *const trust_variables[] = {
	"XDG_CONFIG_HOME",     "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM",
	"GIT_CONFIG_NOSYSTEM", "SUDO_UID",
};

bool is_object_id(const char *text, size_t size)
{
	if (size != 40 && size != 64)
		return false;
	for (size_t i = 0; i < size; i++)
		if (!text[i] || !strchr("0123456789abcdef", text[i]))
			return false;
	return true;
}

const char *git_error_line(char *errors)
{
	const char *last = "it gave no reason";
	char *rest = NULL;

	for (char *line = strtok_r(errors, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		const char *reason = text_after(line, "error: ");

		if (reason || (reason = text_after(line, "fatal: ")))
			return reason;
		last = line;
	}
	return last;
}

static const char *work_tree_of(const struct host_git *call)
{
	return call->work_tree ? call->work_tree : call->repository->work_tree;
}

static int build_argv(const struct host_git *call, struct strv *argv, struct sbx_error *err)
{
	char *program = NULL;

	int r = find_program("git", &program);
	if (r < 0)
		return error_errno(err, r, "cannot find git, which this needs; install it");

	strv_extend(argv, status_reporter);
	strv_add_owned(argv, program);
	strv_add_all(argv, "--no-pager", "--no-replace-objects", "--literal-pathspecs");
	for (size_t i = 0; i < ARRAY_SIZE(safe_settings); i++)
		strv_add_all(argv, "-c", safe_settings[i]);
	/* git checks the owner only of a repository that it finds by itself. */
	if (!call->check_owner) {
		strv_addf(argv, "--git-dir=%s", call->repository->git_dir);
		if (work_tree_of(call))
			strv_addf(argv, "--work-tree=%s", work_tree_of(call));
	}
	return strv_extend(argv, call->arguments) < 0 ? error_oom(err) : 0;
}

static int build_env(const struct host_git *call, struct strv *env, struct sbx_error *err)
{
	_cleanup_free_ char *home = NULL;

	int r = host_home(&home, err);
	if (r < 0)
		return r;

	strv_addf(env, "HOME=%s", home);
	strv_extend(env, safe_env);
	if (!call->check_owner)
		strv_extend(env, no_user_config);
	for (size_t i = 0; call->check_owner && i < ARRAY_SIZE(trust_variables); i++) {
		const char *value = getenv(trust_variables[i]);

		if (value)
			strv_env_set(env, trust_variables[i], value);
	}
	strv_extend(env, call->env);
	return env->failed ? error_oom(err) : 0;
}

static int check_status(const struct host_git *call, int status_fd, int errors_fd,
			struct sbx_error *err)
{
	char errors[MAX_ERRORS_SIZE] = "";
	char status = '\0';

	if (pread_full(status_fd, &status, 1, 0) != 1)
		return error_set(err, -EINTR, "git %s was interrupted", call->arguments[0]);
	if (status == '0')
		return 0;
	if (pread_full(errors_fd, errors, sizeof(errors) - 1, 0) < 0)
		errors[0] = '\0';
	return error_set(err, HOST_GIT_FAILED, "git %s failed: %s", call->arguments[0],
			 git_error_line(errors));
}

/* Closes @fd, which ends a git that writes too much, and waits for the end. */
static int collect(const struct host_git *call, pid_t pid, int fd, struct buffer *out,
		   struct sbx_error *err)
{
	int r = read_all(fd, HOST_GIT_MAX_OUTPUT, out);

	close(fd);
	spawn_wait(pid);
	if (r == -E2BIG)
		return error_set(err, r, "git %s wrote more than %d MiB", call->arguments[0],
				 HOST_GIT_MAX_OUTPUT >> 20);
	if (r >= 0)
		r = buffer_append(out, "", 0);
	return r < 0 ? error_errno(err, r, "cannot read from git %s", call->arguments[0]) : 0;
}

int host_git(const struct host_git *call, struct buffer *out, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer unwanted = { 0 };
	/* Input and errors go through files, so that there is only one pipe to wait on. */
	_cleanup_close_ int input_fd =
		call->input ? open_file_holding(call->input->data, call->input->size)
			    : open_anonymous_file();
	_cleanup_close_ int errors_fd = input_fd < 0 ? input_fd : open_anonymous_file();
	_cleanup_close_ int status_fd = errors_fd < 0 ? errors_fd : open_anonymous_file();
	_cleanup_strv_ struct strv argv = { 0 }, env = { 0 };
	int ends[2];

	int r = build_argv(call, &argv, err);
	if (r >= 0)
		r = build_env(call, &env, err);
	if (r < 0)
		return r;

	r = status_fd < 0 ? status_fd : open_pipe(ends);
	if (r < 0)
		return error_errno(err, r, "cannot start git");

	_cleanup_close_ int read_end = ends[0];
	const int fds[STREAM_COUNT] = {
		call->input_fd ? *call->input_fd : input_fd,
		call->output_fd ? *call->output_fd : ends[1],
		errors_fd,
		status_fd,
	};
	const char *cwd = work_tree_of(call) ? work_tree_of(call) : call->repository->git_dir;
	pid_t pid = 0;

	r = spawn_program(&(struct spawn){ strv_items(&argv), strv_items(&env), fds, STREAM_COUNT,
					   .cwd = cwd },
			  &pid, err);
	close(ends[1]);
	if (r >= 0)
		r = collect(call, pid, take_fd(&read_end), out ? out : &unwanted, err);
	return r < 0 ? r : check_status(call, status_fd, errors_fd, err);
}
