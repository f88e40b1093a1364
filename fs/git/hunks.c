/*
 * Line edits as the hunks of a git patch. It passes through both versions once, and keeps nothing
 * for a line. The context comes from the whole file, however little of it libgit2 compared.
 */
#include <string.h>

#include "common/text.h"
#include "fs/git/lines.h"

enum {
	HEADING_SIZE = 80,
	PIECE_SIZE = 64 << 10,
};

struct line {
	const char *data;
	size_t size; /* with the newline, if it has one */
};

struct line_reader {
	const char *at, *end;
	size_t number;	     /* of the next line */
	struct line heading; /* the last line read that may start a function */
};

struct hunk_walk {
	struct line_reader before, after;
	size_t lines_before; /* in the whole version */
	size_t context;
	const struct hunk_visitor *visitor;
	int failure;
};

static struct line read_line(struct line_reader *reader)
{
	const char *newline = memchr(reader->at, '\n', (size_t)(reader->end - reader->at));
	const char *next = newline ? newline + 1 : reader->end;
	const struct line line = { reader->at, (size_t)(next - reader->at) };
	char first = ascii_lower(*line.data);

	if ((first >= 'a' && first <= 'z') || first == '_' || first == '$')
		reader->heading = line;
	reader->at = next;
	reader->number++;
	return line;
}

static void skip_to(struct line_reader *reader, size_t number)
{
	while (reader->number < number)
		read_line(reader);
}

/* Passes on the next @count lines of the version, or of both versions, that @kind is from. */
static void visit_lines(struct hunk_walk *walk, enum sbx_line_kind kind, size_t count)
{
	for (; count > 0 && walk->failure >= 0; count--) {
		struct sbx_line visited = { .kind = kind };
		struct line line = { 0 };

		if (kind != SBX_LINE_REMOVED) {
			line = read_line(&walk->after);
			visited.new_number = walk->after.number;
		}
		if (kind != SBX_LINE_ADDED) {
			line = read_line(&walk->before);
			visited.old_number = walk->before.number;
		}
		visited.text = line.data;
		visited.no_newline = line.size == 0 || line.data[line.size - 1] != '\n';
		visited.size = line.size - !visited.no_newline;
		walk->failure = walk->visitor->line(walk->visitor->data, &visited);
	}
}

static void append_range(struct buffer *out, char mark, size_t first, size_t end)
{
	buffer_printf(out, " %c%zu", mark, first + (end > first));
	if (end - first != 1)
		buffer_printf(out, ",%zu", end - first);
}

static void append_heading(struct buffer *out, struct line heading)
{
	size_t size = heading.size < HEADING_SIZE ? heading.size : HEADING_SIZE;

	while (size > 0 && strchr(" \t\r\n", heading.data[size - 1]))
		size--;
	if (size > 0) {
		buffer_append_string(out, " ");
		buffer_append(out, heading.data, size - utf8_unfinished_tail(heading.data, size));
	}
}

static void visit_hunk(struct hunk_walk *walk, const struct line_edit *first,
		       const struct line_edit *last)
{
	_cleanup_buffer_ struct buffer header = { 0 };
	size_t end = last->before + last->removed, rest = walk->lines_before - end;
	size_t above = first->before < walk->context ? first->before : walk->context;
	size_t below = rest < walk->context ? rest : walk->context;

	skip_to(&walk->before, first->before - above);
	skip_to(&walk->after, first->after - above);
	buffer_append_string(&header, "@@");
	append_range(&header, '-', first->before - above, end + below);
	append_range(&header, '+', first->after - above, last->after + last->added + below);
	buffer_append_string(&header, " @@");
	append_heading(&header, walk->before.heading);
	walk->failure = header.failed ? -ENOMEM
				      : walk->visitor->header(walk->visitor->data, header.data,
							      header.size);

	for (const struct line_edit *edit = first; edit <= last; edit++) {
		visit_lines(walk, SBX_LINE_CONTEXT, edit->before - walk->before.number);
		visit_lines(walk, SBX_LINE_REMOVED, edit->removed);
		visit_lines(walk, SBX_LINE_ADDED, edit->added);
	}
	visit_lines(walk, SBX_LINE_CONTEXT, below);
}

static size_t lines_between(const struct line_edit *edit, const struct line_edit *next)
{
	return next->before - (edit->before + edit->removed);
}

static struct line_reader reader_of(const struct file_version *version)
{
	return (struct line_reader){ .at = bytes_of(version),
				     .end = bytes_of(version) + version->size };
}

int hunks_visit(const struct file_change *change, const struct line_edits *edits, unsigned context,
		const struct hunk_visitor *visitor)
{
	struct hunk_walk walk = {
		.before = reader_of(&change->before),
		.after = reader_of(&change->after),
		.lines_before = lines_in(change->before.data, change->before.size),
		.context = context,
		.visitor = visitor,
	};

	for (size_t first = 0, last; walk.failure >= 0 && first < edits->count; first = last + 1) {
		last = first;
		while (last + 1 < edits->count &&
		       lines_between(&edits->items[last], &edits->items[last + 1]) <=
			       2 * walk.context)
			last++;
		visit_hunk(&walk, &edits->items[first], &edits->items[last]);
	}
	return walk.failure < 0 ? walk.failure : 0;
}

struct hunk_writer {
	const struct patch_target *target;
	struct buffer pending;
};

/* Passes the text on once there are @size bytes of it. */
static int flush(struct hunk_writer *writer, size_t size)
{
	struct buffer *text = &writer->pending;

	if (text->failed)
		return -ENOMEM;
	if (text->size < size)
		return 0;

	int r = writer->target->write(writer->target->userdata, text->data, text->size);
	buffer_truncate(text, 0);
	return r;
}

static int write_header(void *data, const char *text, size_t size)
{
	struct hunk_writer *writer = data;

	buffer_append(&writer->pending, text, size);
	return buffer_append_string(&writer->pending, "\n");
}

static int write_line(void *data, const struct sbx_line *line)
{
	struct hunk_writer *writer = data;
	char mark = (char)line->kind;

	buffer_append(&writer->pending, &mark, 1);
	buffer_append(&writer->pending, line->text, line->size);
	buffer_append_string(&writer->pending,
			     line->no_newline ? "\n\\ No newline at end of file\n" : "\n");
	return flush(writer, PIECE_SIZE);
}

int hunks_write(const struct file_change *change, const struct line_edits *edits,
		const struct patch_target *target)
{
	struct hunk_writer writer = { .target = target };
	const struct hunk_visitor visitor = { write_header, write_line, &writer };

	int r = hunks_visit(change, edits, target->context, &visitor);
	if (r >= 0)
		r = flush(&writer, 1);
	buffer_clear(&writer.pending);
	return r;
}
