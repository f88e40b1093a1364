/* The verbs that move files and commits into and out of a workspace. */
#include <fcntl.h>

#include "common/file.h"
#include "common/path.h"
#include "tools/sbxctl/report.h"
#include "tools/sbxctl/verbs/table.h"

static int verb_read(struct invocation *call, struct sbx_error *err)
{
	_cleanup_close_ int fd = -1;
	char piece[64 << 10];
	ssize_t size;

	int r = sbx_open_read(call->sandbox, operand(call, 1), &fd, err);
	if (r < 0)
		return r;

	while ((size = read_full(fd, piece, sizeof(piece))) > 0)
		if (output_untrusted(&call->out, piece, (size_t)size) < 0)
			break;
	output_end_untrusted(&call->out);
	return size < 0 ? error_errno(err, (int)size, "cannot read '%s'", operand(call, 1)) : 0;
}

enum {
	PIECE_SIZE = 16 << 20,
};

/* Writes the @size bytes in @piece to @fd, and then the rest of @input, if there may be any. */
static int copy_input(int input, char *piece, ssize_t size, int fd, const char *path,
		      struct sbx_error *err)
{
	for (;;) {
		int r = write_all(fd, piece, (size_t)size);
		if (r < 0)
			return error_errno(err, r, "cannot write '%s'", path);
		if (size < PIECE_SIZE)
			return 0;
		size = read_full(input, piece, PIECE_SIZE);
		if (size < 0)
			return error_errno(err, (int)size, "cannot read standard input");
	}
}

/* Returns a nameless file that holds the full @piece and the rest of stdin. */
static int spool_input(char *piece, struct sbx_error *err)
{
	const char *dir = getenv("TMPDIR");
	_cleanup_free_ char *path = path_join(dir && *dir ? dir : "/var/tmp", "sbx-write-XXXXXX");
	if (!path)
		return error_oom(err);

	_cleanup_close_ int fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, negative_errno(), "cannot create '%s'", path);
	unlink(path);

	int r = copy_input(STDIN_FILENO, piece, PIECE_SIZE, fd, path, err);
	if (r >= 0 && lseek(fd, 0, SEEK_SET) < 0)
		r = error_errno(err, negative_errno(), "cannot read '%s'", path);
	return r < 0 ? r : take_fd(&fd);
}

static bool may_have_contents(struct sbx_sandbox *sandbox, const char *path)
{
	_cleanup_close_ int fd = -1;
	char byte;

	int r = sbx_open_read(sandbox, path, &fd, NULL);
	return r < 0 ? r != -ENOENT : read_full(fd, &byte, 1) != 0;
}

/*
 * A file is emptied only once all the input has been read. So input that cannot be read costs
 * nothing, and `read ID f | sed ... | write ID f` works.
 */
static int verb_write(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *piece = malloc(PIECE_SIZE);
	_cleanup_close_ int fd = -1, spool = -1;
	const char *path = operand(call, 1);
	int input = STDIN_FILENO;

	if (!piece)
		return error_oom(err);

	ssize_t size = read_full(input, piece, PIECE_SIZE);
	if (size == PIECE_SIZE && may_have_contents(call->sandbox, path)) {
		input = spool = spool_input(piece, err);
		if (spool < 0)
			return error_prefix(err, spool, "'%s' is unchanged (try another TMPDIR)",
					    path);
		size = read_full(input, piece, PIECE_SIZE);
	}
	if (size < 0)
		return error_errno(err, (int)size, "cannot read standard input");

	int r = sbx_open_write(call->sandbox, path, &fd, err);
	if (r >= 0)
		r = copy_input(input, piece, size, fd, path, err);
	if (r >= 0 && close(take_fd(&fd)) < 0)
		return error_errno(err, negative_errno(), "cannot write '%s'", path);
	return r;
}

static int verb_fork(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *copy = NULL;

	int r = sbx_fork_at(call->sandbox, flag_checkpoint(call, FLAG_CHECKPOINT),
			    call->arguments.options, flag_value(call, FLAG_NAME),
			    flag_duration(call, FLAG_TTL),
			    flag_bits(call, FLAG_CLEAN, SBX_CREATE_CLEAN), &copy, err);
	return r < 0 ? r : report_new_sandbox(call, copy, err);
}

static int print_branch(struct invocation *call, json_t *report)
{
	size_t count = (size_t)report_integer(report, "commits");

	console_note(&call->console, "fetched %zu commit%s, up to %.12s", count, plural(count),
		     report_string(report, "commit"));
	output_quoted(&call->out, report_string(report, "branch"));
	output_printf(&call->out, "\n");
	return 0;
}

static int verb_fetch(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;

	int r = sbx_fetch(call->sandbox, flag_value(call, FLAG_BRANCH), &json, err);
	return r < 0 ? r : report_print(call, json, print_branch, err);
}

static int verb_mount(struct invocation *call, struct sbx_error *err)
{
	int r = has_flag(call, FLAG_READ_ONLY)
			? sbx_mount_read_only(call->sandbox, operand(call, 1), err)
			: sbx_mount(call->sandbox, operand(call, 1), err);
	if (r < 0)
		return r;

	console_note(&call->console, "mounted at '%s'; to unmount: sbxctl stop %s",
		     operand(call, 1), sbx_sandbox_label(call->sandbox));
	return 0;
}

/* clang-format off */
const struct verb workspace_verbs[] = {
	{
		.name = "read",
		.summary = "copy a file of the workspace to stdout",
		.description = "On a terminal, control characters in the file are escaped.",
		.operands = { ONE("ID"), ONE("PATH") },
		.run = verb_read, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "write",
		.summary = "copy stdin to a file of the workspace",
		.description = "Missing parent directories are created.",
		.operands = { ONE("ID"), ONE("PATH") },
		.run = verb_write, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "fork",
		.summary = "copy a sandbox, and print the new id",
		.description =
			"The copy has the workspace, home, native directories and private git of "
			"its origin. POLICY options go on top of the origin's.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(CLEAN) | TAKES(NAME) | TAKES(TTL) | TAKES(CHECKPOINT) | TAKES(JSON),
		.scopes = SBX_OPTION_POLICY,
		.run = verb_fork, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "fetch",
		.summary = "bring the sandbox's commits to a branch of the base",
		.description =
			"It is for sandboxes with --git private, and prints the name of the "
			"branch. Commits that touch a protected or hidden path are refused.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(BRANCH) | TAKES(JSON),
		.run = verb_fetch, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "mount",
		.summary = "show the workspace in a directory of the host",
		.description =
			"It stays there until the sandbox is stopped or destroyed, and commands "
			"may run meanwhile. Under --git private it needs --read-only.",
		.operands = { ONE("ID"), ONE("DIR") },
		.flags = TAKES(READ_ONLY),
		.run = verb_mount, .needs = NEEDS_SANDBOX,
	},
	{ 0 },
};
/* clang-format on */
