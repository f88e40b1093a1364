/* The operations that find files, by their place and name or by what they hold. */
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/glob.h"
#include "common/text.h"
#include "tools/operations/operation.h"
#include "tools/sbxctl/report.h"
#include "tools/service/pattern.h"

enum {
	MAX_FILE_BYTES = 16 << 20,
	MAX_LINE_BYTES = 300, /* of what a result shows of one line */
	BINARY_PROBE_BYTES = 8000,
	ENTRY_OVERHEAD_BYTES = 16,
	MAX_GLOBS = 256,
	STOP = 1,
};

struct finder {
	struct call *call;
	struct glob_rules *glob; /* NULL: any name */
	bool glob_excludes;
	json_t *found;
	uint64_t room; /* in bytes of text */
	uint64_t deadline_ms;
	size_t too_large, passed_over; /* files, and ignored paths */

	pcre2_code *pattern;
	struct matcher matcher;
	const char *stopped; /* why, if it ended early */
};

static void finder_clear(struct finder *finder)
{
	glob_rules_free(finder->glob);
	json_decref(finder->found);
	pcre2_code_free(finder->pattern);
	matcher_clear(&finder->matcher);
}

static int stop(struct finder *finder, const char *why)
{
	finder->stopped = why;
	return STOP;
}

static int check_time(struct finder *finder)
{
	if (finder->call->cancellation->requested)
		return -ECANCELED;
	return monotonic_ms() < finder->deadline_ms
		       ? 0
		       : stop(finder, "It ran out of time: narrow it with path or glob.");
}

/* Takes @entry, which needs about @size bytes as text. */
static int add_found(struct finder *finder, json_t *entry, size_t size)
{
	if (size + ENTRY_OVERHEAD_BYTES > finder->room) {
		json_decref(entry);
		return stop(finder, "There is more: narrow it with path or glob.");
	}
	finder->room -= size + ENTRY_OVERHEAD_BYTES;
	return json_array_append_new(finder->found, entry) < 0 ? -ENOMEM : 0;
}

static bool has_wanted_name(const struct finder *finder, const struct sbx_entry *entry)
{
	bool matches = glob_rules_match(finder->glob, entry->path, S_ISDIR(entry->mode));

	return !finder->glob || matches != finder->glob_excludes;
}

/* The first "{" of a pair that has a comma and no other pair in it, or NULL. */
static const char *find_choice(const char *glob)
{
	for (const char *at = glob; (at = strchr(at, '{')); at++) {
		size_t size = strcspn(at + 1, "{}");

		if (at[1 + size] == '}' && memchr(at, ',', size + 1) &&
		    (at == glob || at[-1] != '\\'))
			return at;
	}
	return NULL;
}

/* Adds a glob for each choice in braces. With @anywhere, each may match at any depth. */
static int expand_glob(const char *glob, bool anywhere, struct strv *out, struct sbx_error *err)
{
	_cleanup_strv_ struct strv all = { 0 };

	strv_add(&all, text_after(glob, "./") ? glob + 1 : glob);
	for (size_t i = 0; i < all.count; i++) {
		const char *each = all.items[i], *open = find_choice(each);

		if (!open)
			strv_addf(out, "%s%s", anywhere ? "**/" : "",
				  each + (anywhere && *each == '/'));
		for (const char *at = open; at && *at != '}'; at += 1 + strcspn(at + 1, ",}")) {
			if (all.count == MAX_GLOBS)
				return error_set(err, -E2BIG, "'glob' has too many choices");
			strv_addf(&all, "%.*s%.*s%s", (int)(open - each), each,
				  (int)strcspn(at + 1, ",}"), at + 1, strchr(at, '}') + 1);
		}
	}
	return all.failed || out->failed ? error_oom(err) : 0;
}

/* A model writes globs as for ripgrep, and would take an empty result for the truth. */
static int read_glob(struct finder *finder, const char *glob, const char *path,
		     struct sbx_error *err)
{
	_cleanup_strv_ struct strv globs = { 0 };
	bool has_path = path && *path && !streq(path, ".");

	finder->glob_excludes = *glob == '!';

	int r = expand_glob(glob + finder->glob_excludes, has_path, &globs, err);
	return r < 0 ? r : glob_rules_new(strv_items(&globs), 0, &finder->glob, err);
}

/* Walks, and makes the result {@key: [...], "truncated"}. */
static int find(struct finder *finder, unsigned depth, unsigned flags, sbx_entry_fn *visit,
		const char *key, struct sbx_error *err)
{
	struct call *call = finder->call;
	const struct shell *shell = &call->service->shell;
	const char *glob = field_text(call->arguments, "glob");
	const char *path = field_text(call->arguments, "path");

	finder->found = json_array();
	finder->room = shell->max_output_bytes;
	finder->deadline_ms = monotonic_ms() + shell_timeout_ms(shell, SHELL_FOREGROUND, 0);
	if (field_switch(call->arguments, "ignored"))
		flags |= SBX_WALK_IGNORED;

	int r = glob && *glob ? read_glob(finder, glob, path, err) : 0;
	if (r >= 0)
		r = sbx_walk(call->sandbox, path ? path : "", depth, flags, visit, finder, err);
	if (r < 0)
		return r;

	if (finder->stopped)
		strv_add(&call->notices, finder->stopped);
	if (finder->too_large > 0)
		strv_addf(&call->notices, "It left out %zu file%s over %d MiB.", finder->too_large,
			  plural(finder->too_large), MAX_FILE_BYTES >> 20);
	if (finder->passed_over > 0 && json_array_size(finder->found) == 0)
		strv_add(&call->notices,
			 "It left out what git ignores; set ignored to take that in.");
	return call_return(call,
			   json_pack("{s:O, s:b}", key, finder->found, "truncated",
				     finder->stopped || finder->too_large > 0),
			   err);
}

static const char *type_of(mode_t mode)
{
	if (S_ISDIR(mode))
		return "directory";
	return S_ISREG(mode) ? "file" : S_ISLNK(mode) ? "symlink" : "other";
}

static int list_entry(void *userdata, const struct sbx_entry *entry)
{
	struct finder *finder = userdata;

	finder->passed_over += entry->ignored && !field_switch(finder->call->arguments, "ignored");
	if (!has_wanted_name(finder, entry))
		return check_time(finder);
	return add_found(finder,
			 json_pack("{s:o, s:s, s:I, s:b}", "path", json_text(entry->path), "type",
				   type_of(entry->mode), "bytes",
				   (json_int_t)(S_ISREG(entry->mode) ? entry->size : 0), "ignored",
				   entry->ignored),
			 strlen(entry->path));
}

static int list_files(struct call *call, struct sbx_error *err)
{
	_cleanup_(finder_clear) struct finder finder = { .call = call };
	uint64_t depth = field_number(call->arguments, "depth");
	const char *glob = field_text(call->arguments, "glob");

	if (depth == 0)
		depth = glob && *glob ? UINT_MAX : 1;
	return find(&finder, depth < UINT_MAX ? (unsigned)depth : UINT_MAX, 0, list_entry,
		    "entries", err);
}

/* A name must not pass for several lines. */
static void append_path(struct buffer *to, const json_t *entry)
{
	const char *path = field_text(entry, "path");

	if (strchr(path, '\n'))
		text_append_quoted(to, path);
	else
		buffer_append_string(to, path);
}

static void list_to_text(struct call *call, size_t limit, struct buffer *to)
{
	const json_t *entries = json_object_get(call->result, "entries"), *entry;
	size_t index;

	(void)limit;
	json_array_foreach(entries, index, entry) {
		append_path(to, entry);
		buffer_printf(to, "%s%s\n",
			      streq(field_text(entry, "type"), "directory") ? "/" : "",
			      field_switch(entry, "ignored") ? " (ignored)" : "");
	}
	if (to->size == 0)
		buffer_append_string(to, "Nothing is there.");
}

/* Of a long line it shows the part around the match. */
static int add_match(struct finder *finder, const char *path, uint64_t number, const char *line,
		     size_t size)
{
	size_t at = pcre2_get_ovector_pointer(finder->matcher.data)[0];
	size_t start =
		size > MAX_LINE_BYTES && at > MAX_LINE_BYTES / 2 ? at - MAX_LINE_BYTES / 2 : 0;
	size_t shown = size - start < MAX_LINE_BYTES ? size - start : MAX_LINE_BYTES;
	_cleanup_buffer_ struct buffer text = { 0 };

	buffer_append_string(&text, start > 0 ? "[...]" : "");
	buffer_append(&text, line + start, shown);
	buffer_append_string(&text, start + shown < size ? "[...]" : "");
	if (text.failed)
		return -ENOMEM;
	return add_found(finder,
			 json_pack("{s:o, s:I, s:o}", "path", json_text(path), "line",
				   (json_int_t)number, "text",
				   json_text_sized(text.data, text.size)),
			 strlen(path) + text.size);
}

static int search_text(struct finder *finder, const char *path, const struct buffer *text)
{
	const char *line = text->data + utf8_mark_size(text->data, text->size);
	const char *end = text->data + text->size;
	int r = 0;

	for (uint64_t number = 1; r == 0 && line < end; number++) {
		const char *line_end = memchr(line, '\n', (size_t)(end - line)) ?: end;
		size_t size = (size_t)(line_end - line) - (line_end > line && line_end[-1] == '\r');

		r = matcher_run(&finder->matcher, finder->pattern, line, size);
		if (r > 0)
			r = add_match(finder, path, number, line, size);
		else if (r == 0)
			r = check_time(finder);
		else
			r = stop(finder,
				 "It stopped, since the pattern takes too long: simplify it.");
		line = line_end + 1;
	}
	return r;
}

static int search_entry(void *userdata, const struct sbx_entry *entry)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	struct finder *finder = userdata;

	finder->passed_over += entry->ignored && !field_switch(finder->call->arguments, "ignored");
	if (entry->fd < 0 || !has_wanted_name(finder, entry))
		return check_time(finder);

	int r = entry->size > MAX_FILE_BYTES ? -E2BIG : read_all(entry->fd, MAX_FILE_BYTES, &text);
	finder->too_large += r == -E2BIG;
	if (r < 0 || text.size == 0 ||
	    memchr(text.data, '\0',
		   text.size < BINARY_PROBE_BYTES ? text.size : BINARY_PROBE_BYTES))
		return r < 0 && r != -E2BIG ? r : check_time(finder);
	return search_text(finder, entry->path, &text);
}

static bool must_stop(void *finder)
{
	return check_time(finder) != 0;
}

static int compile(struct finder *finder, struct sbx_error *err)
{
	const json_t *arguments = finder->call->arguments;
	const char *pattern = field_text(arguments, "pattern");
	uint32_t options = PCRE2_MATCH_INVALID_UTF |
			   (field_switch(arguments, "literal") ? PCRE2_LITERAL : 0) |
			   (field_switch(arguments, "ignore_case") ? PCRE2_CASELESS : 0);

	int r = pattern_compile(pattern, options, &finder->pattern, err);
	if (r < 0)
		return error_set(
			err, r,
			"'pattern' is no regular expression: %s; for plain text, set literal",
			sbx_error_message(err));
	finder->matcher = (struct matcher){ must_stop, .userdata = finder };
	return matcher_start(&finder->matcher) < 0 ? error_oom(err) : 0;
}

static int search_files(struct call *call, struct sbx_error *err)
{
	_cleanup_(finder_clear) struct finder finder = { .call = call };

	int r = compile(&finder, err);
	return r < 0 ? r : find(&finder, UINT_MAX, SBX_WALK_OPEN, search_entry, "matches", err);
}

static void search_to_text(struct call *call, size_t limit, struct buffer *to)
{
	const json_t *matches = json_object_get(call->result, "matches"), *match;
	size_t index;

	(void)limit;
	json_array_foreach(matches, index, match) {
		append_path(to, match);
		buffer_printf(to, ":%" PRIu64 ":%s\n", field_number(match, "line"),
			      field_text(match, "text"));
	}
	if (to->size == 0)
		buffer_append_string(to, "No matches.");
}

/* clang-format off */
#define WHERE \
	OPTIONAL("path", TEXT, .help = "A directory or a file. Default: the workspace's root."), \
	OPTIONAL("glob", TEXT, \
		 .help = "Only paths that match: *.py, *.{c,h}, src/**/test_*, or !tests for " \
			 "all others."), \
	OPTIONAL("ignored", SWITCH, .help = "Also look in what git ignores.")

const struct operation search_operations[] = {
	{
		.name = "listFiles", .route = "POST /api/sandboxes/{id}/list", .tool = "list",
		.summary = "List a directory, or find files by name",
		.description = "Gives paths from the workspace's root, in order.",
		.takes = SCHEMA(NULL, WHERE,
			OPTIONAL("depth", NUMBER,
				 .help = "How many levels to go down. Default: 1, or all with glob.")),
		.gives = AN_OBJECT(SCHEMA(NULL,
			REQUIRED("entries", OBJECT_LIST, .schema = SCHEMA("Entry",
				REQUIRED("path", TEXT),
				REQUIRED("type", TEXT, .choices = "file|directory|symlink|other"),
				REQUIRED("bytes", NUMBER), REQUIRED("ignored", SWITCH))),
			REQUIRED("truncated", SWITCH))),
		.run = list_files, .to_text = list_to_text,
		.flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "searchFiles", .route = "POST /api/sandboxes/{id}/search", .tool = "search",
		.summary = "Search the text of files",
		.description = "Gives each line that matches, with its path and number. It skips "
			       "binary files.",
		.takes = SCHEMA(NULL,
			REQUIRED("pattern", TEXT,
				 .help = "A Perl-style regular expression, for one line."), WHERE,
			OPTIONAL("literal", SWITCH, .help = "Take the pattern as plain text."),
			OPTIONAL("ignore_case", SWITCH)),
		.gives = AN_OBJECT(SCHEMA(NULL,
			REQUIRED("matches", OBJECT_LIST, .schema = SCHEMA("Match",
				REQUIRED("path", TEXT), REQUIRED("line", NUMBER),
				REQUIRED("text", DATA))),
			REQUIRED("truncated", SWITCH))),
		.run = search_files, .to_text = search_to_text,
		.flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{ 0 },
};
/* clang-format on */
