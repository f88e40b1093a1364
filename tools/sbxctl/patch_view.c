/*
 * A diff on a terminal. A file's lines are the sandbox's own bytes, and one carriage return or
 * escape sequence among them could hide a line from the person who is deciding whether to apply it.
 */
#include "tools/sbxctl/patch_view.h"

#include "common/text.h"
#include "tools/sbxctl/pager.h"

enum section {
	IN_HEADER,
	IN_HUNK,
	IN_BINARY,
	IN_STAT,
};

struct view {
	struct output out;
	struct console *console;
	struct pager pager;
	bool started;
	struct sbx_error pager_error;
	enum section section;
	struct buffer line;
	struct strv notices; /* held back until the pager has left the screen */
};

static void print_styled(struct output *out, const char *style, const char *text, size_t size)
{
	if (size == 0)
		return;
	if (style)
		output_style(out, style);
	output_untrusted(out, text, size);
	output_end_untrusted(out);
	if (style)
		output_style(out, STYLE_RESET);
}

/* Every line of a hunk has a prefix, so a file's text cannot pass for a header. */
static const char *style_of(enum section *section, const char *line)
{
	if (text_after(line, "diff --git "))
		*section = IN_HEADER;
	else if (*section == IN_HEADER && streq(line, "GIT binary patch"))
		*section = IN_BINARY;
	else if (*section != IN_BINARY && text_after(line, "@@"))
		*section = IN_HUNK;

	if (*section != IN_HUNK)
		return *section == IN_HEADER ? STYLE_BOLD : NULL;
	if (line[0] == '@')
		return STYLE_CYAN;
	if (line[0] == '+')
		return STYLE_GREEN;
	return line[0] == '-' ? STYLE_RED : NULL;
}

/* " path | 5 +++--" */
static void print_stat_line(struct output *out, const char *line, size_t size)
{
	size_t removed = size;

	while (removed > 0 && line[removed - 1] == '-')
		removed--;

	size_t added = removed;
	while (added > 0 && line[added - 1] == '+')
		added--;
	print_styled(out, NULL, line, added);
	print_styled(out, STYLE_GREEN, line + added, removed - added);
	print_styled(out, STYLE_RED, line + removed, size - removed);
}

static void print_line(struct view *view)
{
	const char *line = view->line.data ? view->line.data : "";

	if (view->section == IN_STAT)
		print_stat_line(&view->out, line, view->line.size);
	else
		print_styled(&view->out, style_of(&view->section, line), line, view->line.size);
	output_write(&view->out, "\n", 1);
	buffer_truncate(&view->line, 0);
}

static int on_patch(void *userdata, const void *data, size_t size)
{
	struct view *view = userdata;
	const char *end = (const char *)data + size;

	/* An empty diff starts no pager. */
	if (!view->started) {
		view->started = true;
		console_end_progress(view->console);
		int r = pager_start(&view->pager, view->out.fd, &view->pager_error);
		if (r < 0)
			return r;
		if (view->pager.pid)
			view->out.fd = view->pager.input;
	}

	for (const char *at = data; at < end;) {
		const char *newline = memchr(at, '\n', (size_t)(end - at));

		if (buffer_append(&view->line, at, (size_t)((newline ? newline : end) - at)) < 0)
			return -ENOMEM;
		if (!newline)
			break;
		print_line(view);
		at = newline + 1;
	}
	return view->out.error;
}

static void hold_notice(void *userdata, const char *line)
{
	strv_add(userdata, line);
}

static int show(struct view *view, struct sbx_sandbox *sandbox, const char *const *paths,
		unsigned flags, struct sbx_error *err)
{
	int r = sbx_diff(sandbox, paths, flags, on_patch, view, err);
	if (r >= 0)
		r = output_flush(&view->out, err);
	/* The person has seen enough. */
	if (view->pager.pid && view->out.error == -EPIPE)
		r = 0;

	pager_finish(&view->pager, &view->pager_error);
	if (view->pager_error.code)
		return error_set(err, view->pager_error.code, "%s",
				 sbx_error_message(&view->pager_error));
	return r;
}

int patch_view(struct invocation *call, int fd, const char *const *paths, unsigned flags,
	       struct sbx_error *err)
{
	struct view view = {
		.console = &call->console,
		.section = flags & SBX_DIFF_STAT ? IN_STAT : IN_HEADER,
	};

	output_open(&view.out, fd, "the terminal");
	sbx_set_notice(call->sbx, hold_notice, &view.notices);
	sbx_set_progress(call->sbx, NULL, NULL);
	int r = show(&view, call->sandbox, paths, flags, err);
	console_attach(&call->console, call->sbx);

	STRV_FOREACH(notice, &view.notices)
		console_note(&call->console, "%s", notice);
	strv_clear(&view.notices);
	buffer_clear(&view.line);
	sbx_error_clear(&view.pager_error);
	output_clear(&view.out);
	return r;
}
