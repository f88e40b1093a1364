/* The keys are those of `git add -p`. An answer is a line, so a script can give them too. */
#include "tools/sbxctl/pick.h"

#include <regex.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/text.h"
#include "common/units.h"
#include "tools/sbxctl/piece.h"

/* The questions about one file. */
struct picker {
	struct output *out;
	struct console *console;
	struct piece *pieces;
	size_t count;
	size_t at; /* the one that is asked; @count when the file is done */
	bool is_shown;
	bool quit;
};

static void picker_clear(struct picker *picker)
{
	free(picker->pieces);
}

/* NULL at the end of the input. The caller frees it. */
static char *ask(struct picker *picker)
{
	char *line = NULL;
	size_t capacity = 0;

	if (output_flush(picker->out, NULL) < 0 || getline(&line, &capacity, stdin) < 0) {
		free(line);
		output_printf(picker->out, "\n");
		picker->quit = true;
		return NULL;
	}
	line[strcspn(line, "\r\n")] = '\0';
	if (!isatty(STDIN_FILENO))
		output_line(picker->out, line);
	return line;
}

/* The nearest piece in the direction @step, or @count if there is none. */
static size_t neighbour(const struct picker *picker, int step, bool undecided)
{
	size_t at = picker->at;

	do
		at = step > 0 ? at + 1 : at - 1;
	while (at < picker->count && undecided && picker->pieces[at].decided);
	return at < picker->count ? at : picker->count;
}

static void go_to(struct picker *picker, size_t at)
{
	picker->at = at;
	picker->is_shown = false;
}

/* To the next undecided piece, starting over at the top if need be. */
static void go_on(struct picker *picker)
{
	size_t next = neighbour(picker, 1, true);

	for (size_t i = 0; next == picker->count && i < picker->at; i++)
		if (!picker->pieces[i].decided)
			next = i;
	go_to(picker, next);
}

static size_t destination(const struct picker *picker, char key)
{
	return neighbour(picker, ascii_lower(key) == 'j' ? 1 : -1, key == ascii_lower(key));
}

static bool can_move(const struct picker *picker, char key)
{
	return destination(picker, key) < picker->count;
}

static bool has_others(const struct picker *picker, char key)
{
	(void)key;
	return picker->count > 1;
}

static size_t count_parts(const struct piece *piece)
{
	struct piece part;
	size_t count = 0;

	for (size_t from = piece->first; piece_part_from(piece, from, &part);
	     from = piece_changes_end(&part))
		count++;
	return count;
}

static bool can_edit(const struct picker *picker, char key)
{
	const struct piece *piece = &picker->pieces[picker->at];

	(void)key;
	return piece_line(piece, piece->first)->kind != SBX_LINE_NOTE;
}

static bool can_split(const struct picker *picker, char key)
{
	return can_edit(picker, key) && count_parts(&picker->pieces[picker->at]) > 1;
}

static int decide(struct picker *picker, const char *answer)
{
	piece_choose(&picker->pieces[picker->at], *answer == 'y');
	go_on(picker);
	return 0;
}

static int decide_rest(struct picker *picker, const char *answer)
{
	for (size_t i = picker->at; i < picker->count; i++)
		if (i == picker->at || !picker->pieces[i].decided)
			piece_choose(&picker->pieces[i], *answer == 'a');
	go_on(picker);
	return 0;
}

static int quit(struct picker *picker, const char *answer)
{
	(void)answer;
	picker->quit = true;
	return 0;
}

static int move(struct picker *picker, const char *answer)
{
	go_to(picker, destination(picker, *answer));
	return 0;
}

static int print_again(struct picker *picker, const char *answer)
{
	(void)answer;
	picker->is_shown = false;
	return 0;
}

static int go_to_number(struct picker *picker, const char *answer)
{
	_cleanup_free_ char *asked = NULL;
	const char *text = answer + 1 + strspn(answer + 1, " ");
	uint64_t number;

	if (!*text) {
		for (size_t i = 0; i < picker->count; i++) {
			output_printf(picker->out, "%3zu: ", i + 1);
			piece_print_summary(picker->out, &picker->pieces[i]);
		}
		output_printf(picker->out, "Which hunk? ");
		text = asked = ask(picker);
	}
	if (text && parse_count(text, 1, picker->count, &number, NULL) >= 0)
		go_to(picker, (size_t)number - 1);
	else if (text)
		output_printf(picker->out, "The hunks are numbered from 1 to %zu.\n",
			      picker->count);
	return 0;
}

static int matches(const struct piece *piece, const regex_t *pattern)
{
	for (size_t i = piece->first; i < piece->end; i++) {
		const struct sbx_line *line = piece_line(piece, i);
		_cleanup_free_ char *text = strndup(line->text, line->size);

		if (!text)
			return -ENOMEM;
		if (regexec(pattern, text, 0, NULL, 0) == 0)
			return 1;
	}
	return 0;
}

static int search(struct picker *picker, const char *answer)
{
	_cleanup_free_ char *asked = NULL;
	const char *text = answer + 1;
	size_t at = picker->at;
	regex_t pattern;
	int r = 0;

	if (!*text) {
		output_printf(picker->out, "Search for? ");
		if (!(text = asked = ask(picker)))
			return 0;
	}
	if (regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB) != 0) {
		output_printf(picker->out, "That is no regular expression.\n");
		return 0;
	}
	for (size_t tried = 0; r == 0 && tried < picker->count; tried++) {
		at = (at + 1) % picker->count;
		r = matches(&picker->pieces[at], &pattern);
	}
	regfree(&pattern);
	if (r > 0)
		go_to(picker, at);
	else if (r == 0)
		output_printf(picker->out, "No hunk of this file matches.\n");
	return r;
}

static int split(struct picker *picker, const char *answer)
{
	struct piece whole = picker->pieces[picker->at];
	size_t parts = count_parts(&whole), from = whole.first;

	(void)answer;
	struct piece *pieces =
		realloc(picker->pieces, (picker->count + parts - 1) * sizeof(*pieces));
	if (!pieces)
		return -ENOMEM;
	picker->pieces = pieces;
	pieces += picker->at;
	memmove(pieces + parts, pieces + 1, (picker->count - picker->at - 1) * sizeof(*pieces));
	picker->count += parts - 1;

	piece_choose(&whole, false);
	for (; piece_part_from(&whole, from, pieces); pieces++)
		from = piece_changes_end(pieces);
	output_printf(picker->out, "Split into %zu hunks.\n", parts);
	picker->is_shown = false;
	return 0;
}

static int edit(struct picker *picker, const char *answer)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;

	(void)answer;
	int r = piece_edit(&picker->pieces[picker->at], &problem);
	if (r > 0)
		go_on(picker);
	else if (r < 0)
		console_error(picker->console, &problem);
	return 0;
}

static const struct key {
	char letter;
	const char *help;
	int (*act)(struct picker *picker, const char *answer);	   /* negative only for -ENOMEM */
	bool (*is_offered)(const struct picker *picker, char key); /* NULL: always */
} keys[] = {
	{ 'y', "apply it", decide, NULL },
	{ 'n', "leave it in the sandbox", decide, NULL },
	{ 'q', "stop asking, and apply what is chosen so far", quit, NULL },
	{ 'a', "apply it, and the rest of this file", decide_rest, NULL },
	{ 'd', "leave it, and the rest of this file", decide_rest, NULL },
	{ 'j', "go down to a hunk without an answer", move, can_move },
	{ 'J', "go down one hunk", move, can_move },
	{ 'k', "go up to a hunk without an answer", move, can_move },
	{ 'K', "go up one hunk", move, can_move },
	{ 'g', "go to a hunk by its number", go_to_number, has_others },
	{ '/', "go to a hunk that matches a regular expression", search, has_others },
	{ 's', "split it", split, can_split },
	{ 'e', "edit it, and apply the result", edit, can_edit },
	{ 'p', "show it again", print_again, NULL },
};

static bool is_offered(const struct picker *picker, const struct key *key)
{
	return !key->is_offered || key->is_offered(picker, key->letter);
}

static void prompt(struct picker *picker)
{
	output_style(picker->out, STYLE_BOLD);
	output_printf(picker->out, "(%zu/%zu) Apply this [", picker->at + 1, picker->count);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (is_offered(picker, &keys[i]))
			output_printf(picker->out, "%c,", keys[i].letter);
	output_printf(picker->out, "?]? ");
	output_style(picker->out, STYLE_RESET);
}

/* Only 'g' and '/' go on after their letter, so that "dunno" decides nothing. */
static int take_answer(struct picker *picker, char *answer)
{
	/* Capitals differ only in moving. */
	if (*answer != 'J' && *answer != 'K')
		*answer = ascii_lower(*answer);

	bool is_word = streq(answer, "yes") || streq(answer, "no") || streq(answer, "quit");

	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++)
		if (key->letter == *answer && is_offered(picker, key) &&
		    (!answer[1] || is_word || key->is_offered == has_others))
			return key->act(picker, answer);
	for (const struct key *key = keys; *answer && key < keys + ARRAY_SIZE(keys); key++)
		if (is_offered(picker, key))
			output_printf(picker->out, "%c  %s\n", key->letter, key->help);
	return 0;
}

/* A file that comes, goes or is a symlink is one question, whatever notes it has. */
static int list_pieces(struct picker *picker, struct sbx_review *review, size_t file)
{
	const struct sbx_file *info = sbx_review_file(review, file);
	bool is_whole = !S_ISREG(info->old_mode) || !S_ISREG(info->new_mode);
	const struct sbx_hunk *hunk;

	for (size_t i = 0; (hunk = sbx_review_hunk(review, file, i)); i++) {
		if (i == 0 || !is_whole) {
			if (array_grow(&picker->pieces, picker->count, sizeof(struct piece)) < 0)
				return -ENOMEM;
			picker->pieces[picker->count++] = (struct piece){
				.review = review,
				.file = file,
				.first = hunk->first,
				.header = hunk->header,
			};
		}
		picker->pieces[picker->count - 1].end = hunk->first + hunk->count;
	}
	return 0;
}

/* Returns 1 if the user has quit. */
static int pick_in_file(struct invocation *call, struct sbx_review *review, size_t file,
			struct sbx_error *err)
{
	_cleanup_(picker_clear) struct picker picker = { .out = &call->out,
							 .console = &call->console };

	int r = sbx_review_load(review, file, err);
	if (r < 0)
		return r;

	r = list_pieces(&picker, review, file);
	piece_print_file(picker.out, sbx_review_file(review, file));
	while (r >= 0 && picker.at < picker.count && !picker.quit) {
		if (!picker.is_shown)
			piece_print(picker.out, &picker.pieces[picker.at]);
		picker.is_shown = true;
		prompt(&picker);

		_cleanup_free_ char *answer = ask(&picker);
		r = answer ? take_answer(&picker, answer) : 0;
	}
	sbx_review_unload(review, file);
	return r < 0 ? error_oom(err) : picker.quit;
}

int pick_hunks(struct invocation *call, struct sbx_review *review, struct sbx_error *err)
{
	int r = 0;

	console_end_progress(&call->console);
	for (size_t file = 0; r == 0 && file < sbx_review_count(review); file++)
		r = pick_in_file(call, review, file, err);
	return r < 0 ? r : output_flush(&call->out, err);
}
