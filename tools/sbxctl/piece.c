/* Finding the parts of a hunk, and printing a piece as a patch has it. */
#include "tools/sbxctl/piece.h"

#include <string.h>
#include <sys/stat.h>

static bool is_context(const struct piece *piece, size_t line)
{
	return piece_line(piece, line)->kind == SBX_LINE_CONTEXT;
}

/* The first line from @line on that is no longer context, or no longer changed. */
static size_t skip(const struct piece *piece, size_t line, bool context)
{
	while (line < piece->end && is_context(piece, line) == context)
		line++;
	return line;
}

size_t piece_changes_first(const struct piece *piece)
{
	return skip(piece, piece->first, true);
}

size_t piece_changes_end(const struct piece *piece)
{
	size_t end = piece->end;

	while (end > piece->first && is_context(piece, end - 1))
		end--;
	return end;
}

bool piece_part_from(const struct piece *piece, size_t from, struct piece *ret)
{
	size_t changes = skip(piece, from, true);

	if (changes == piece->end)
		return false;
	*ret = (struct piece){ .review = piece->review,
			       .file = piece->file,
			       .first = from,
			       .end = skip(piece, skip(piece, changes, false), true) };
	return true;
}

void piece_choose(struct piece *piece, bool chosen)
{
	sbx_review_choose_lines(piece->review, piece->file, piece->first, piece->end - piece->first,
				chosen);
	piece->decided = true;
}

static const char *describe_kind(const struct sbx_file *file)
{
	if (file->kind == SBX_ADDED)
		return S_ISREG(file->new_mode) && (file->new_mode & S_IXUSR) ? " (new, executable)"
									     : " (new)";
	return file->kind == SBX_DELETED ? " (deleted)" : "";
}

void piece_print_file(struct output *out, const struct sbx_file *file)
{
	output_style(out, STYLE_BOLD);
	output_printf(out, "=== ");
	output_quoted(out, file->path);
	output_printf(out, "%s", describe_kind(file));
	if (file->run_by) {
		output_style(out, STYLE_YELLOW);
		output_printf(out, ": %s may run this unasked", file->run_by);
	}
	output_style(out, STYLE_RESET);
	output_printf(out, "\n");
}

static void print_line(struct output *out, const struct sbx_line *line)
{
	if (line->kind == SBX_LINE_NOTE)
		output_style(out, STYLE_YELLOW);
	else if (line->kind != SBX_LINE_CONTEXT)
		output_style(out, line->kind == SBX_LINE_ADDED ? STYLE_GREEN : STYLE_RED);
	output_printf(out, line->kind == SBX_LINE_NOTE ? "%c " : "%c", (char)line->kind);
	output_visible(out, line->text, line->size);
	output_style(out, STYLE_RESET);
	output_printf(out, "\n");
}

static void print_part_header(struct output *out, const struct piece *piece)
{
	size_t old_first = 0, old_count = 0, new_first = 0, new_count = 0;

	for (size_t i = piece->end; i-- > piece->first;) {
		const struct sbx_line *line = piece_line(piece, i);

		old_first = line->old_number ? line->old_number : old_first;
		new_first = line->new_number ? line->new_number : new_first;
		old_count += line->old_number > 0;
		new_count += line->new_number > 0;
	}
	output_printf(out, "@@ -%zu,%zu +%zu,%zu @@", old_first, old_count, new_first, new_count);
}

void piece_print(struct output *out, const struct piece *piece)
{
	if (!piece->header || *piece->header) {
		output_style(out, STYLE_CYAN);
		if (piece->header)
			output_visible(out, piece->header, strlen(piece->header));
		else
			print_part_header(out, piece);
		output_style(out, STYLE_RESET);
		output_printf(out, "\n");
	}
	for (size_t i = piece->first; i < piece->end; i++) {
		print_line(out, piece_line(piece, i));
		if (piece_line(piece, i)->no_newline)
			output_printf(out, "\\ No newline at end of file\n");
	}
}

void piece_print_summary(struct output *out, const struct piece *piece)
{
	print_line(out, piece_line(piece, piece_changes_first(piece)));
}
