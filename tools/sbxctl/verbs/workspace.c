/* The verbs that move files and commits into and out of a workspace. */
#include "common/file.h"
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

/*
 * The file is emptied only once this much, or all, has been read. So input that cannot be read
 * costs nothing, and `read ID f | sed ... | write ID f` works.
 */
enum {
	PIECE_SIZE = 16 << 20,
};

static int verb_write(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *piece = malloc(PIECE_SIZE);
	_cleanup_close_ int fd = -1;
	const char *path = operand(call, 1);
	ssize_t size;

	if (!piece)
		return error_oom(err);
	do {
		size = read_full(STDIN_FILENO, piece, PIECE_SIZE);
		if (size < 0)
			return error_errno(err, (int)size, "cannot read standard input");

		int r = fd < 0 ? sbx_open_write(call->sandbox, path, &fd, err) : 0;
		if (r < 0)
			return r;
		r = write_all(fd, piece, (size_t)size);
		if (r < 0)
			return error_errno(err, r, "cannot write '%s'", path);
	} while (size == PIECE_SIZE);

	if (close(take_fd(&fd)) < 0)
		return error_errno(err, negative_errno(), "cannot write '%s'", path);
	return 0;
}

static int verb_fork(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *copy = NULL;

	int r = sbx_fork(call->sandbox, call->arguments.options, flag_value(call, FLAG_NAME),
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
	int r = sbx_mount(call->sandbox, operand(call, 1), err);
	if (r < 0)
		return r;

	console_note(&call->console, "mounted at '%s'; to unmount: sbxctl stop %s",
		     operand(call, 1), sbx_sandbox_id(call->sandbox));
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
		.operands = { ONE("ID") },
		.flags = TAKES(CLEAN) | TAKES(NAME) | TAKES(TTL) | TAKES(JSON),
		.scopes = SBX_OPTION_POLICY,
		.run = verb_fork, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "fetch",
		.summary = "bring the sandbox's commits to a new branch of the base",
		.description =
			"It is for sandboxes with --git private, and prints the name of the "
			"branch. Commits that touch a protected or hidden path are refused.",
		.operands = { ONE("ID") },
		.flags = TAKES(BRANCH) | TAKES(JSON),
		.run = verb_fetch, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "mount",
		.summary = "show the workspace in a directory of the host",
		.description = "It stays there until the sandbox is stopped or destroyed.",
		.operands = { ONE("ID"), ONE("DIR") },
		.run = verb_mount, .needs = NEEDS_SANDBOX,
	},
	{ 0 },
};
/* clang-format on */
