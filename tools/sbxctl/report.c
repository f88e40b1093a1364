/* Printing the library's reports and lists of changes. */
#include "tools/sbxctl/report.h"

#include <time.h>

#include "common/text.h"

const char *report_string(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

json_int_t report_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Takes @json. Prints it for --json, and otherwise parses it into *@ret. */
static int print_or_parse(struct invocation *call, char *json, json_t **ret, struct sbx_error *err)
{
	console_end_progress(&call->console);
	if (!has_flag(call, FLAG_JSON))
		return (*ret = json_from_report(json)) ? 0 : error_oom(err);
	output_json(&call->out, json);
	free(json);
	return 0;
}

int report_print(struct invocation *call, char *json, report_fn *for_a_person,
		 struct sbx_error *err)
{
	_cleanup_json_ json_t *report = NULL;
	int r = print_or_parse(call, json, &report, err);

	return report && for_a_person(call, report) < 0 ? error_oom(err) : r;
}

int report_table(struct invocation *call, char *json, const struct column *columns,
		 struct sbx_error *err)
{
	_cleanup_json_ json_t *report = NULL;
	int r = print_or_parse(call, json, &report, err);

	return report && format_table(&call->out, columns, report) < 0 ? error_oom(err) : r;
}

int report_value(struct invocation *call, const json_t *report, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int r = json_to_text(report, &json, err);
	if (r < 0)
		return r;
	console_end_progress(&call->console);
	output_json(&call->out, json);
	return 0;
}

int report_id(struct invocation *call, const char *key, const char *id, struct sbx_error *err)
{
	if (has_flag(call, FLAG_JSON)) {
		_cleanup_json_ json_t *report = json_pack("{s:s}", key, id);

		int r = report_value(call, report, err);
		if (r < 0)
			return r;
	} else {
		console_end_progress(&call->console);
		output_printf(&call->out, "%s\n", id);
	}
	return output_flush(&call->out, err);
}

int report_new_sandbox(struct invocation *call, struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	const char *id = sbx_sandbox_id(sandbox);

	int r = report_id(call, "id", id, err);
	if (r < 0 && !has_flag(call, FLAG_NAME))
		sbx_destroy(call->sbx, id, NULL);
	return r;
}

struct time_text format_time(json_int_t epoch_ms)
{
	struct time_text result = { "" };
	time_t seconds = (time_t)(epoch_ms / 1000);
	struct tm local;

	if (!localtime_r(&seconds, &local) ||
	    !strftime(result.text, sizeof(result.text), "%F %T %Z", &local))
		return (struct time_text){ "?" };
	return result;
}

static const char *style_of(enum sbx_change_kind kind)
{
	if (kind == SBX_ADDED)
		return STYLE_GREEN;
	return kind == SBX_DELETED || kind == SBX_CONFLICTED ? STYLE_RED : STYLE_YELLOW;
}

void changes_print_entry(struct output *out, const struct sbx_changes *changes, size_t index)
{
	enum sbx_change_kind kind = sbx_changes_kind(changes, index);

	output_style(out, style_of(kind));
	output_printf(out, "%c", kind);
	output_style(out, STYLE_RESET);
	output_write(out, "\t", 1);
	output_quoted(out, sbx_changes_path(changes, index));
}

static void print_lines(struct invocation *call, const struct sbx_changes *changes)
{
	struct output *out = &call->out;
	bool nul = has_flag(call, FLAG_NUL);

	for (size_t i = 0; i < sbx_changes_count(changes); i++) {
		const char *path = sbx_changes_path(changes, i);

		if (nul && !out->terminal)
			output_printf(out, "%c\t%s", sbx_changes_kind(changes, i), path);
		else if (streq(call->verb->name, "restore"))
			output_quoted(out, path);
		else
			changes_print_entry(out, changes, i);
		output_printf(out, "%c", nul ? '\0' : '\n');
	}
}

int changes_print(struct invocation *call, const struct sbx_changes *changes, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;
	size_t ignored = sbx_changes_ignored(changes);

	console_end_progress(&call->console);
	if (has_flag(call, FLAG_JSON)) {
		int r = sbx_changes_json(changes, &json, err);
		if (r < 0)
			return r;
		output_json(&call->out, json);
	} else {
		print_lines(call, changes);
	}

	int r = output_flush(&call->out, err);
	if (r >= 0 && ignored > 0)
		console_note(&call->console, "left out %zu ignored file%s; --ignored takes %s in",
			     ignored, plural(ignored), ignored == 1 ? "it" : "them");
	return r;
}
