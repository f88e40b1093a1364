/* Looking at the sandbox again, and moving what has changed under the reader's cursors. */
#include "tools/review/follow.h"

#include "common/clock.h"
#include "common/text.h"
#include "tools/review/carry.h"
#include "tools/sbxctl/report.h"

/* After a look it rests this many times as long, so a large change leaves the keys quick. */
enum {
	REST_PER_WORK = 10
};

static int read_changes(struct screen *screen, bool always, struct sbx_error *err)
{
	_cleanup_(listing_clear) struct listing newer = { 0 };
	struct browser *browser = &screen->changes;
	/* The first screen does not wait for renames: see main.c. */
	const unsigned flags = screen->flags | (browser->listing.review ? SBX_DIFF_RENAMES : 0);

	int r = listing_open(screen->sandbox, SBX_NO_CHECKPOINT, SBX_NO_CHECKPOINT, flags, &newer,
			     err);
	if (r < 0 || (!always && carry_is_needless(&browser->listing, &newer)))
		return r;

	int lost = browser_replace(browser, &newer, err);
	if (lost > 0)
		screen_say(screen, "%d file%s changed after you chose; what is new is not chosen",
			   lost, plural((size_t)lost));
	return lost;
}

/* Takes @rows. The cursor stays on the next row that has the same @key. */
static void replace_rows(struct table *table, json_t *rows, const char *key)
{
	const json_t *value = json_object_get(table_cursor(table), key);

	table->scroll.count = json_array_size(rows);
	table->scroll.cursor = index_moved(table->scroll.cursor, 0, table->scroll.count);
	for (size_t i = 0, start = table->scroll.cursor; i < table->scroll.count; i++) {
		const size_t index = (start + i) % table->scroll.count;

		if (json_equal(json_object_get(json_array_get(rows, index), key), value)) {
			table->scroll.cursor = index;
			break;
		}
	}
	json_decref(table->rows);
	table->rows = rows;
}

/* A step that wrote nothing is left out, unless someone gave it a label. */
int follow_history(struct screen *screen, struct sbx_error *err)
{
	char *json;
	int r = sbx_history(screen->sandbox, &json, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *history = json_from_report(json), *rows = json_array();
	if (!history || !rows)
		return error_oom(err);
	for (size_t i = json_array_size(history); i-- > 0;) {
		json_t *step = json_array_get(history, i);

		if ((i == 0 || report_integer(step, "files") > 0 ||
		     *report_string(step, "label")) &&
		    json_array_append(rows, step) < 0)
			return error_oom(err);
	}
	replace_rows(&screen->steps, TAKE_PTR(rows), "number");
	return 0;
}

/* The log is in the order of the latest repeats, which would shuffle the rows. */
static int compare_refusals(const void *left, const void *right)
{
	const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;

	return refusal_is_of_host(b) - refusal_is_of_host(a) ?:
	       strcmp(report_string(a, "target"), report_string(b, "target")) ?:
	       strcmp(report_string(a, "op"), report_string(b, "op"));
}

static int read_refusals(struct screen *screen, struct sbx_error *err)
{
	uint64_t from_start = 0;
	char *json;
	int r = sbx_log(screen->sandbox, &from_start, &json, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *log = json_from_report(json), *rows = json_array();
	const size_t count = json_array_size(log);
	_cleanup_free_ json_t **sorted = calloc(count + 1, sizeof(json_t *));
	if (!log || !rows || !sorted)
		return error_oom(err);

	for (size_t i = 0; i < count; i++)
		sorted[i] = json_array_get(log, i);
	qsort(sorted, count, sizeof(json_t *), compare_refusals);
	for (size_t i = 0; i < count; i++)
		if (json_array_append(rows, sorted[i]) < 0)
			return error_oom(err);
	replace_rows(&screen->refused, TAKE_PTR(rows), "target");
	return 0;
}

static int read_host_rules(struct screen *screen, struct sbx_error *err)
{
	char *json;
	int r = sbx_inspect(screen->sandbox, &json, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *report = json_from_report(json);
	const json_t *rules = json_object_get(json_object_get(report, "policy"), "allow_host");

	strv_clear(&screen->host_rules);
	return report && json_read_bytes_list(rules, &screen->host_rules) >= 0 ? 0 : error_oom(err);
}

static int look(struct screen *screen, bool always, struct sbx_error *err)
{
	const uint64_t start = monotonic_ms();

	strv_clear(&screen->notices);
	int r = read_refusals(screen, err);
	/* Reading the rules costs as much as the changes do, so the first screen skips it. */
	if (r >= 0 && screen->changes.listing.review &&
	    refusal_is_of_host(json_array_get(screen->refused.rows, 0)))
		r = read_host_rules(screen, err);
	if (r >= 0)
		r = read_changes(screen, always, err);
	if (r >= 0 && screen->tab == TAB_HISTORY)
		r = follow_history(screen, err);

	const char *trouble = r < 0 ? sbx_error_message(err) : strv_items(&screen->notices)[0];
	free(screen->trouble);
	screen->trouble = trouble ? strdup(trouble) : NULL;
	screen->next_look_ms = monotonic_ms() + (monotonic_ms() - start) * REST_PER_WORK;
	return r;
}

int follow_now(struct screen *screen, struct sbx_error *err)
{
	return look(screen, true, err);
}

void follow_when_due(struct screen *screen)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;

	if (monotonic_ms() >= screen->next_look_ms)
		(void)look(screen, false, &problem);
}

static int open_step(struct screen *screen, struct sbx_error *err)
{
	const struct table *steps = &screen->steps;
	const json_t *before = json_array_get(steps->rows, steps->scroll.cursor + 1);
	const int64_t number = report_integer(table_cursor(steps), "number");

	if (number == screen->step_number)
		return 0;
	screen->step_number = number;
	browser_clear(&screen->step);
	if (!before)
		return 0;
	return listing_open(screen->sandbox, report_integer(before, "number"), number,
			    screen->flags | SBX_DIFF_RENAMES, &screen->step.listing, err);
}

int follow_cursors(struct screen *screen, struct sbx_error *err)
{
	struct browser *browser = screen_browser(screen);

	int r = screen->tab == TAB_HISTORY ? open_step(screen, err) : 0;
	if (r >= 0 && browser)
		r = browser_show(browser, err);
	if (browser && !browser->shown) {
		screen->pane = screen->tab == TAB_HISTORY ? PANE_TABLE : PANE_FILES;
		screen->wide = false;
	}
	return r;
}
