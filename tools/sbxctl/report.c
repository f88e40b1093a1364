/* Printing the library's reports and lists of changes. */
#include "tools/sbxctl/report.h"

#include <time.h>

#include "common/text.h"
#include "tools/cli/ignored.h"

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

void changes_print_entry(struct output *out, enum sbx_change_kind kind, const char *path)
{
	output_style(out, style_of(kind));
	output_printf(out, "%c", kind);
	output_style(out, STYLE_RESET);
	output_write(out, "\t", 1);
	output_quoted(out, path);
}

/* @path as seen from @directory. Both count from the root, which is "". NULL without memory. */
static char *path_from(const char *directory, const char *path)
{
	struct buffer text = { 0 };

	while (*directory) {
		size_t size = strcspn(directory, "/");

		if (text.size == 0 && strncmp(path, directory, size) == 0 && path[size] == '/')
			path += size + 1;
		else
			buffer_append_string(&text, "../");
		directory += size + (directory[size] == '/');
	}
	buffer_append_string(&text, path);
	return buffer_take(&text);
}

static int print_lines(struct invocation *call, const struct sbx_changes *changes)
{
	_cleanup_free_ char *here = has_flag(call, FLAG_RELATIVE) ? getcwd(NULL, 0) : NULL;
	const char *below =
		here ? text_after(here, sbx_sandbox_workspace_path(call->sandbox)) : NULL;
	const char *directory = below && *below == '/' ? below + 1 : "";
	struct output *out = &call->out;
	bool nul = has_flag(call, FLAG_NUL);

	for (size_t i = 0; i < sbx_changes_count(changes); i++) {
		_cleanup_free_ char *path = path_from(directory, sbx_changes_path(changes, i));

		if (!path)
			return -ENOMEM;
		if (nul && !out->terminal)
			output_printf(out, "%c\t%s", sbx_changes_kind(changes, i), path);
		else if (streq(call->verb->name, "restore"))
			output_quoted(out, path);
		else
			changes_print_entry(out, sbx_changes_kind(changes, i), path);
		output_printf(out, "%c", nul ? '\0' : '\n');
	}
	return 0;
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
	} else if (print_lines(call, changes) < 0) {
		return error_oom(err);
	}

	int r = output_flush(&call->out, err);
	if (r < 0 || ignored == 0)
		return r;

	_cleanup_free_ char *names = ignored_to_text(changes);
	if (!names)
		return error_oom(err);
	console_note(&call->console, "left out %zu ignored file%s (%s); --ignored takes %s in",
		     ignored, plural(ignored), *names ? names : "Python's caches",
		     ignored == 1 ? "it" : "them");
	return 0;
}
