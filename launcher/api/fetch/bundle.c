/* Running `git bundle` in a sandbox, and keeping the pack that it writes. */
#include "common/file.h"
#include "common/text.h"
#include "launcher/api/fetch/quarantine.h"
#include "launcher/policy/command.h"

#define BUNDLE_TIMEOUT "10m"
#define MAX_BUNDLE_GIB 2

enum {
	CHUNK_SIZE = 32 << 10,
};

DEFINE_CLEANUP(struct sbx_command *, sbx_command_free)
DEFINE_CLEANUP(struct sbx_child *, sbx_child_free)
DEFINE_CLEANUP(struct sbx_result *, sbx_result_free)

static int start_git(struct sbx_sandbox *sandbox, const char *name, const struct buffer *exclusions,
		     struct sbx_child **ret, struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	_cleanup_free_ char *git_dir = git_own_dir_inside(&sandbox->spec);

	if (!git_dir)
		return error_oom(err);

	int r = sbx_command_new(GIT_WORDS("git", "--git-dir", git_dir, "--no-replace-objects",
					  "bundle", "create", "-", "--ignore-missing", name,
					  "--stdin", "--"),
				&command, err);
	if (r >= 0)
		r = sbx_command_set(command, "timeout", BUNDLE_TIMEOUT, err);
	if (r >= 0)
		r = sbx_command_set(command, "step", "fetch", err);
	if (r >= 0)
		r = sbx_command_set_input(command, exclusions->data, exclusions->size, err);
	if (r < 0)
		return r;

	command->is_internal = true;
	sbx_command_set_stdio(command, SBX_STDERR, SBX_STDIO_CAPTURE);
	return sbx_spawn(sandbox, command, ret, err);
}

/* The header ends at the first empty line. It is not trusted, so it is dropped. */
static int copy_pack(int from, int to)
{
	char chunk[CHUNK_SIZE];
	unsigned newlines = 0;
	uint64_t total = 0;

	for (;;) {
		ssize_t size = read_full(from, chunk, sizeof(chunk));
		if (size <= 0)
			return (int)size;

		total += (uint64_t)size;
		if (total > (uint64_t)MAX_BUNDLE_GIB << 30)
			return -E2BIG;

		ssize_t start = 0;
		for (; newlines < 2 && start < size; start++)
			newlines = chunk[start] == '\n' ? newlines + 1 : 0;

		int r = write_all(to, chunk + start, (size_t)(size - start));
		if (r < 0)
			return r;
	}
}

static int check_result(const struct sbx_result *result, struct sbx_error *err)
{
	if (sbx_result_status(result) == 0)
		return 0;
	if (sbx_result_timed_out(result))
		return error_set(err, -ETIMEDOUT,
				 "git in the sandbox made no bundle in " BUNDLE_TIMEOUT);

	_cleanup_free_ char *errors = strndup(sbx_result_output(result, SBX_STDERR, NULL), 1024);
	if (!errors)
		return error_oom(err);
	return error_set(err, -EIO, "git in the sandbox made no bundle (status %d): %s",
			 sbx_result_status(result), git_error_line(errors));
}

int bundle_receive(struct sbx_sandbox *sandbox, const char *name, const struct buffer *exclusions,
		   int pack_fd, struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;

	int r = start_git(sandbox, name, exclusions, &child, err);
	if (r < 0)
		return r;

	_cleanup_close_ int output = sbx_child_take_fd(child, SBX_STDOUT);
	r = output < 0 ? output : copy_pack(output, pack_fd);
	if (r == -E2BIG)
		return error_set(err, r, "the commits take more than %d GiB; fetch them in steps",
				 MAX_BUNDLE_GIB);
	if (r < 0)
		return error_errno(err, r, "cannot receive the commits");

	r = sbx_child_wait(child, &result, err);
	return r < 0 ? r : check_result(result, err);
}
