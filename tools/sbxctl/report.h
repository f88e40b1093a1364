/* The library's JSON reports: passed on for --json, and otherwise laid out for a person. */
#pragma once

#include "tools/sbxctl/format.h"
#include "tools/sbxctl/invocation.h"

/* Returns 0 or -ENOMEM. */
typedef int report_fn(struct invocation *call, json_t *report);

/* Both take @json, and print it as it is for --json. Otherwise they lay it out. */
int report_print(struct invocation *call, char *json, report_fn *for_a_person,
		 struct sbx_error *err);
int report_table(struct invocation *call, char *json, const struct column *columns,
		 struct sbx_error *err);
/* Prints a report of our own making. NULL is a failed allocation. */
int report_value(struct invocation *call, const json_t *report, struct sbx_error *err);

/* Prints @id alone on a line, or as the field @key for --json. */
int report_id(struct invocation *call, const char *key, const char *id, struct sbx_error *err);
/* The same for a new sandbox. If printing fails, a sandbox without a name is removed. */
int report_new_sandbox(struct invocation *call, struct sbx_sandbox *sandbox, struct sbx_error *err);

/* "" if @object has no such string. */
const char *report_string(const json_t *object, const char *key);
/* 0 if @object has no such number. */
json_int_t report_integer(const json_t *object, const char *key);

struct time_text {
	char text[48];
};

/* In the local zone: "2025-03-01 14:05:09 CET". */
struct time_text format_time(json_int_t epoch_ms);

/* "M", a tab and the quoted path, without the end of the line. */
void changes_print_entry(struct output *out, enum sbx_change_kind kind, const char *path);

/* The whole list on stdout, as --json or -z asks, and on stderr what was left out of it. */
int changes_print(struct invocation *call, const struct sbx_changes *changes,
		  struct sbx_error *err);

/* "" for one, else "s". */
static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}
