/* Editing a hunk in the user's editor, to apply something other than what the sandbox wrote. */
#include <fcntl.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "tools/sbxctl/piece.h"

enum {
	MAX_EDITED_SIZE = 512 << 20,
};

static const char guide[] =
	"# Change or delete '+' lines as you like. To keep a '-' line, make its '-' a space.\n"
	"# Lines that start with '#' are only here to be read. Delete all others to give up.\n";

static void append_hunk(struct buffer *out, const struct piece *piece)
{
	size_t first = piece_changes_first(piece), end = piece_changes_end(piece);

	for (size_t i = piece->first; i < piece->end; i++) {
		const struct sbx_line *line = piece_line(piece, i);
		bool editable = i >= first && i < end;

		buffer_printf(out, "%c", editable ? (char)line->kind : '#');
		buffer_append(out, line->text, line->size);
		buffer_append_string(out, editable && line->no_newline
						  ? "\n\\ No newline at end of file\n"
						  : "\n");
	}
	buffer_append_string(out, guide);
}

static int run_editor(const char *path, struct sbx_error *err)
{
	const struct spawn spawn = {
		.argv = (const char *const[]){ "/bin/sh", "-c",
					       "eval \"${VISUAL:-${EDITOR:-vi}}\" '\"$0\"'", path,
					       NULL },
		.envp = (const char *const *)environ,
		.fds = (const int[]){ STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO },
		.fd_count = 3,
	};
	pid_t pid;

	int r = spawn_program(&spawn, &pid, err);
	if (r < 0)
		return r;
	return spawn_wait(pid) == 0
		       ? 0
		       : error_set(err, -ECANCELED,
				   "the editor failed; VISUAL or EDITOR names another");
}

/* Replaces @text with what the user made of it. */
static int edit_text(struct buffer *text, struct sbx_error *err)
{
	const char *directory = getenv("TMPDIR");
	_cleanup_free_ char *path = text_format(
		"%s/sbx-hunk-XXXXXX.diff", directory && *directory == '/' ? directory : "/tmp");

	if (!path || text->failed)
		return error_oom(err);

	_cleanup_close_ int fd = mkostemps(path, (int)strlen(".diff"), O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, negative_errno(), "cannot make '%s'", path);

	int r = pwrite_all(fd, text->data, text->size, 0);
	buffer_truncate(text, 0);
	r = r < 0 ? error_errno(err, r, "cannot write '%s'", path) : run_editor(path, err);
	if (r >= 0 && (r = read_file_at(AT_FDCWD, path, MAX_EDITED_SIZE, text)) < 0)
		error_errno(err, r, "cannot read '%s'", path);
	unlink(path);
	return r;
}

/* Appends the new side of the hunk @text. Returns whether it has any lines but comments. */
static int read_new_side(const struct buffer *text, struct buffer *out, struct sbx_error *err)
{
	bool any = false, kept_last = false;

	for (size_t at = utf8_mark_size(text->data, text->size), number = 1; at < text->size;
	     number++) {
		const char *line = text->data + at, *newline = memchr(line, '\n', text->size - at);
		size_t size = newline ? (size_t)(newline - line) : text->size - at;
		/* Some editors trim the space of an empty context line. */
		char mark = (char)(size > 0 ? *line : ' ');

		if (!mark || !strchr(" +-#\\", mark))
			return error_set(err, -EINVAL,
					 "line %zu starts with none of '+', '-', '#' and a space",
					 number);
		if (mark == '\\' && kept_last && !out->failed)
			buffer_truncate(out, out->size - 1);
		kept_last = mark == ' ' || mark == '+';
		if (kept_last) {
			buffer_append(out, line + 1, size - (size > 0));
			buffer_append_string(out, "\n");
		}
		any |= mark != '#' && size > 0;
		at += size + 1;
	}
	return out->failed ? error_oom(err) : any;
}

int piece_edit(struct piece *piece, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer hunk = { 0 }, result = { 0 };
	size_t first = piece_changes_first(piece);

	append_hunk(&hunk, piece);
	int r = edit_text(&hunk, err);
	if (r >= 0)
		r = read_new_side(&hunk, &result, err);
	if (r <= 0)
		return r;

	r = sbx_review_rewrite_lines(piece->review, piece->file, first,
				     piece_changes_end(piece) - first, result.data, result.size,
				     err);
	piece->decided |= r >= 0;
	return r < 0 ? r : 1;
}
