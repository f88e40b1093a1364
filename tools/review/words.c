/*
 * Each removed line is paired with the first of the next few added lines that is much like it. What
 * is outside the longest common subsequence of their words is marked.
 */
#include "tools/review/words.h"

#include <string.h>

enum {
	MAX_WORDS = 200, /* between a line's common start and end; the rest counts as one word */
	CANDIDATES = 8,	 /* added lines that are tried for one removed line */
	MAX_WORK = 20 << 20, /* comparisons for one page */
	ALIKE_PERCENT = 40,  /* of two lines' bytes, indentation aside, that they must share */
};

struct side {
	struct page_line *line;
	struct span words[MAX_WORDS];
	bool common[MAX_WORDS];
	size_t count;
};

struct pairing {
	struct side old, new;
	uint8_t longest[MAX_WORDS + 1][MAX_WORDS + 1];
	size_t work;
};

static bool is_word_byte(char byte)
{
	return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') ||
	       (byte >= 'A' && byte <= 'Z') || byte == '_' || (uint8_t)byte >= 0x80;
}

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

static bool is_inside_word(const struct page_line *line, size_t at)
{
	return at > 0 && at < line->size && is_word_byte(line->text[at - 1]) &&
	       is_word_byte(line->text[at]);
}

static void split(struct side *side, size_t start, size_t end)
{
	for (side->count = 0; start < end; side->count++) {
		size_t next = side->count == MAX_WORDS - 1 ? end : start + 1;

		while (next < end && is_inside_word(side->line, next))
			next++;
		side->words[side->count] = (struct span){ start, next };
		side->common[side->count] = false;
		start = next;
	}
}

/* Splits what lies between the words with which both lines start, and those with which they end. */
static void split_middles(struct pairing *pairing)
{
	const struct page_line *old = pairing->old.line, *new = pairing->new.line;
	const size_t shorter = old->size < new->size ? old->size : new->size;
	size_t head = 0, tail = 0;

	while (head < shorter && old->text[head] == new->text[head])
		head++;
	while (is_inside_word(old, head) || is_inside_word(new, head))
		head--;
	while (head + tail < shorter &&
	       old->text[old->size - tail - 1] == new->text[new->size - tail - 1])
		tail++;
	while (is_inside_word(old, old->size - tail) || is_inside_word(new, new->size - tail))
		tail--;
	split(&pairing->old, head, old->size - tail);
	split(&pairing->new, head, new->size - tail);
	pairing->work += old->size + new->size + pairing->old.count * pairing->new.count + 1;
}

static bool same_word(const struct pairing *pairing, size_t i, size_t j)
{
	const struct span a = pairing->old.words[i], b = pairing->new.words[j];
	const char *old_text = pairing->old.line->text, *new_text = pairing->new.line->text;

	return a.end - a.start == b.end - b.start &&
	       memcmp(old_text + a.start, new_text + b.start, a.end - a.start) == 0;
}

static void find_common(struct pairing *pairing)
{
	const size_t rows = pairing->old.count, columns = pairing->new.count;
	uint8_t(*longest)[MAX_WORDS + 1] = pairing->longest;

	for (size_t i = rows + 1; i-- > 0;)
		for (size_t j = columns + 1; j-- > 0;) {
			if (i == rows || j == columns)
				longest[i][j] = 0;
			else if (same_word(pairing, i, j))
				longest[i][j] = longest[i + 1][j + 1] + 1;
			else if (longest[i + 1][j] > longest[i][j + 1])
				longest[i][j] = longest[i + 1][j];
			else
				longest[i][j] = longest[i][j + 1];
		}

	for (size_t i = 0, j = 0; i < rows && j < columns;) {
		if (same_word(pairing, i, j))
			pairing->old.common[i++] = pairing->new.common[j++] = true;
		else if (longest[i + 1][j] > longest[i][j + 1])
			i++;
		else
			j++;
	}
}

/* Adds the side's bytes past its indentation to *@all, and the changed ones to *@changed. */
static void count_bytes(const struct side *side, size_t *all, size_t *changed)
{
	const struct page_line *line = side->line;
	size_t indent = 0;

	while (indent < line->size && is_blank(line->text[indent]))
		indent++;
	*all += line->size - indent;
	for (size_t i = 0; i < side->count; i++)
		if (!side->common[i] && side->words[i].start >= indent)
			*changed += side->words[i].end - side->words[i].start;
}

/* Changed words with one byte between them make one mark, which is easier to read. */
static int mark(const struct side *side)
{
	struct page_line *line = side->line;

	for (size_t i = 0; i < side->count; i++) {
		size_t count = line->word_count;

		if (side->common[i])
			continue;
		if (count > 0 && line->words[count - 1].end + 1 >= side->words[i].start)
			line->words[count - 1].end = side->words[i].end;
		else if (array_grow(&line->words, count, sizeof(*line->words)) < 0)
			return -ENOMEM;
		else
			line->words[line->word_count++] = side->words[i];
	}
	return 0;
}

static bool are_alike(struct pairing *pairing, struct page_line *old, struct page_line *new)
{
	size_t all = 0, changed = 0;

	pairing->old.line = old;
	pairing->new.line = new;
	split_middles(pairing);
	find_common(pairing);
	count_bytes(&pairing->old, &all, &changed);
	count_bytes(&pairing->new, &all, &changed);
	return (all - changed) * 100 >= all * ALIKE_PERCENT;
}

static void mark_block(struct pairing *pairing, struct page *page, struct span removed,
		       struct span added)
{
	for (size_t i = removed.start; i < removed.end && pairing->work < MAX_WORK; i++)
		for (size_t j = added.start; j < added.end && j < added.start + CANDIDATES; j++) {
			if (page->lines[i].look != LOOK_REMOVED ||
			    page->lines[j].look != LOOK_ADDED ||
			    !are_alike(pairing, &page->lines[i], &page->lines[j]))
				continue;
			page->failed |= mark(&pairing->old) < 0 || mark(&pairing->new) < 0;
			added.start = j + 1;
			break;
		}
}

/* The lines of @look from @start on, with the remarks among them. */
static struct span run_of(const struct page *page, size_t start, enum look look)
{
	size_t end = start;

	while (end < page->line_count &&
	       (page->lines[end].look == look || page->lines[end].look == LOOK_FAINT))
		end++;
	return (struct span){ start, end };
}

static void mark_blanks(struct page_line *line)
{
	while (line->look == LOOK_ADDED && line->blanks < line->size &&
	       is_blank(line->text[line->size - line->blanks - 1]))
		line->blanks++;
}

void words_mark(struct page *page)
{
	_cleanup_free_ struct pairing *pairing = calloc(1, sizeof(*pairing));

	page->failed |= !pairing;
	for (size_t i = 0; i < page->line_count; i++)
		mark_blanks(&page->lines[i]);
	for (size_t at = 0; pairing && at < page->line_count;) {
		const struct span removed = run_of(page, at, LOOK_REMOVED);
		const struct span added = run_of(page, removed.end, LOOK_ADDED);

		mark_block(pairing, page, removed, added);
		at = added.end > at ? added.end : at + 1;
	}
}
