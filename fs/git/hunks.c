/*
 * Line edits as the hunks of a git patch. It passes through both versions once, and keeps nothing
 * for a line. The context comes from the whole file, however little of it libgit2 compared.
 */
#include <string.h>

#include "common/text.h"
#include "fs/git/lines.h"

enum {
	CONTEXT_LINES = 3,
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

struct hunk_writer {
	struct line_reader before, after;
	size_t lines_before; /* in the whole version */
	struct buffer pending;
	sbx_write_fn *write;
	void *userdata;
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

static void flush(struct hunk_writer *writer)
{
	if (writer->pending.failed)
		writer->failure = -ENOMEM;
	if (writer->failure >= 0 && writer->pending.size > 0)
		writer->failure =
			writer->write(writer->userdata, writer->pending.data, writer->pending.size);
	buffer_truncate(&writer->pending, 0);
}

/* Writes the lines of @reader up to, but not including, line @end. */
static void write_lines(struct hunk_writer *writer, char mark, struct line_reader *reader,
			size_t end)
{
	while (reader->number < end && writer->failure >= 0) {
		struct line line = read_line(reader);

		buffer_append(&writer->pending, &mark, 1);
		buffer_append(&writer->pending, line.data, line.size);
		if (line.data[line.size - 1] != '\n')
			buffer_append_string(&writer->pending, "\n\\ No newline at end of file\n");
		if (writer->pending.size >= PIECE_SIZE)
			flush(writer);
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
	buffer_append_string(out, "\n");
}

static void write_hunk(struct hunk_writer *writer, const struct line_edit *first,
		       const struct line_edit *last)
{
	size_t end = last->before + last->removed, rest = writer->lines_before - end;
	size_t above = first->before < CONTEXT_LINES ? first->before : CONTEXT_LINES;
	size_t below = rest < CONTEXT_LINES ? rest : CONTEXT_LINES;

	skip_to(&writer->before, first->before - above);
	buffer_append_string(&writer->pending, "@@");
	append_range(&writer->pending, '-', first->before - above, end + below);
	append_range(&writer->pending, '+', first->after - above,
		     last->after + last->added + below);
	buffer_append_string(&writer->pending, " @@");
	append_heading(&writer->pending, writer->before.heading);

	for (const struct line_edit *edit = first; edit <= last; edit++) {
		write_lines(writer, ' ', &writer->before, edit->before);
		write_lines(writer, '-', &writer->before, edit->before + edit->removed);
		skip_to(&writer->after, edit->after);
		write_lines(writer, '+', &writer->after, edit->after + edit->added);
	}
	write_lines(writer, ' ', &writer->before, end + below);
}

static bool contexts_meet(const struct line_edit *edit, const struct line_edit *next)
{
	return next->before - (edit->before + edit->removed) <= (size_t)2 * CONTEXT_LINES;
}

int hunks_write(const struct file_version *before, const struct file_version *after,
		const struct line_edits *edits, sbx_write_fn *write, void *userdata)
{
	struct hunk_writer writer = {
		.before = { .at = bytes_of(before), .end = bytes_of(before) + before->size },
		.after = { .at = bytes_of(after), .end = bytes_of(after) + after->size },
		.lines_before = lines_in(before->data, before->size),
		.write = write,
		.userdata = userdata,
	};

	for (size_t first = 0, last; writer.failure >= 0 && first < edits->count;
	     first = last + 1) {
		last = first;
		while (last + 1 < edits->count &&
		       contexts_meet(&edits->items[last], &edits->items[last + 1]))
			last++;
		write_hunk(&writer, &edits->items[first], &edits->items[last]);
	}
	flush(&writer);
	buffer_clear(&writer.pending);
	return writer.failure < 0 ? writer.failure : 0;
}
