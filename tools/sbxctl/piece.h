/* What one question of `apply -p` is about: a hunk, a part of one, or a whole file. */
#pragma once

#include "tools/sbxctl/output.h"

struct piece {
	struct sbx_review *review;
	size_t file;
	size_t first, end;  /* its lines. Parts of one hunk share the context between them. */
	const char *header; /* NULL for a part, whose header is worked out */
	bool decided;
};

void piece_print_file(struct output *out, const struct sbx_file *file);
void piece_print(struct output *out, const struct piece *piece);
/* Its first changed line, for a list. */
void piece_print_summary(struct output *out, const struct piece *piece);

/* Gives the part around the first run of changed lines from line @from on. False if none. */
bool piece_part_from(const struct piece *piece, size_t from, struct piece *ret);
/* Where the changed lines of @piece start, and where they end. */
size_t piece_changes_first(const struct piece *piece);
size_t piece_changes_end(const struct piece *piece);

void piece_choose(struct piece *piece, bool chosen);
/* Lets the user edit it, and chooses the result. Returns 1, or 0 if the user gave up. */
int piece_edit(struct piece *piece, struct sbx_error *err);

static inline const struct sbx_line *piece_line(const struct piece *piece, size_t line)
{
	return sbx_review_line(piece->review, piece->file, line);
}
